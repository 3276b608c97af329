package sim

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/dispatch"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/mergeq"
	"github.com/felloe-hq/felloe/internal/vocab"
)

type sickness int

const (
	healthy sickness = iota
	// crashing agents fail every job, and no probe shows it.
	crashing
	// lacking workers fail their probe, and say so.
	lacking
	// flapping workers fail their probe, and say that they have mended it.
	flapping
	// stuck workers send heartbeats for ever, and no result.
	stuck
	// refusing workers give every job back at once.
	refusing
	loggedOut
	rateLimited
	sicknesses
)

type worker struct {
	id       string
	self     *pb.Worker
	sickness sickness
	// A silent worker's stream is open. It is suspected once it has let a lease run out.
	connected, silent, suspected bool
	held                         []*attempt
}

type attempt struct {
	*pb.Assignment
	worker *worker
	// owedSince is when the hub began to wait for the report of an attempt that it has stopped.
	owedSince time.Time
}

func (k *worker) heard() bool         { return k.connected && !k.silent }
func (k *worker) actor() engine.Actor { return engine.Actor{Name: "worker:" + k.id} }

func (k *worker) holding(j *pb.Job) *attempt {
	for _, a := range k.held {
		if a.GetJob().GetId() == j.GetId() && a.GetJob().GetAttempt() == j.GetAttempt() {
			return a
		}
	}
	return nil
}

func (w *world) worker(id string) *worker { return w.workers[id[0]-'a'] }

func (w *world) cancel(j *pb.Job) {
	if a := w.worker(j.GetWorkerId()).holding(j); a != nil && a.owedSince.IsZero() {
		a.owedSince = w.now
	}
}

// connect opens a new stream, as the hub's Join does.
func (w *world) connect(k *worker) {
	w.log("worker %s connects", k.id)
	k.connected, k.silent, k.suspected, w.healths[k.id] = true, false, false, dispatch.NewHealth()
	for _, a := range k.held {
		if a.owedSince = (time.Time{}); w.leases[a.GetJob().GetId()].attempt() != a.GetJob().GetAttempt() {
			a.owedSince = w.now
		}
	}
	for _, j := range w.records.HeldBy(k.id) {
		if k.holding(j) == nil {
			w.apply(engine.Abandon{Attempt: j, Kind: pb.FailureKind_FAILURE_KIND_RELEASED, Reason: "it never arrived"}, k.actor())
		}
	}
	w.settle()
}

func (w *world) troubleWorker(k *worker) {
	switch {
	case !k.heard():
		w.connect(k)
		return
	case w.chance(20):
		w.log("worker %s goes", k.id)
		if k.connected = false; w.chance(50) {
			k.held = nil
		}
	case w.chance(15):
		w.log("worker %s sleeps", k.id)
		k.silent = true
	default:
		k.sickness = oneOf(w, healthy, sickness(w.IntN(int(sicknesses))))
		w.log("worker %s has sickness %d", k.id, k.sickness)
		w.healths[k.id].SetTroubles(nil, w.now)
	}
	w.settle()
}

// work ends one attempt or one effect, and reports whether there was any. With well, agents do good work.
func (w *world) work(well bool) bool {
	var all []*attempt
	for _, k := range w.workers {
		if k.heard() && k.sickness != stuck {
			all = append(all, k.held...)
		}
	}
	if len(w.drafts) > 0 && (len(all) == 0 || w.chance(50)) {
		run, draft := w.drafts[0], w.git.tree(w.drafts[0].GetTip())
		w.drafts, draft[boxes] = w.drafts[1:], w.git.edit()
		w.input(engine.Drafted{RunID: run.GetId(), Tip: run.GetTip(), Draft: oneOf(w, run.GetTip(), w.git.commit(draft, run.GetTip()))}, engine.Hub())
		return true
	}
	if len(all) == 0 {
		return false
	}
	a := oneOf(w, all...)
	// The checks of merges mostly come last, so that the merge queue grows deep.
	if job.SubjectOf(a.GetJob()) == job.OfMerge {
		a = oneOf(w, all...)
	}
	j, k := a.GetJob(), a.worker
	in := engine.Result{WorkerID: k.id, TaskID: j.GetTaskId(), Fence: job.FenceOf(j)}
	p, current := w.project(j.GetRunId()), engine.HeldJob(w.records.Tx, k.id, in.Fence)
	if !well && job.KindOf(j).Writes() && w.chance(10) {
		in.Outcome = &pb.Outcome{Commit: w.write(a, -1)}
		w.noteWork(p, in)
		w.input(engine.Checkpoint(in), k.actor())
		return true
	}
	in.Outcome, in.Evidence = w.outcome(a, well)
	in.Elsewhere = current != nil && w.fleet().Elsewhere(w.records.run(p.runID), current)
	k.held = slices.DeleteFunc(k.held, func(other *attempt) bool { return other == a })
	w.noteWork(p, in)
	w.noteProof(p, a, in.Outcome)
	if current != nil && !w.records.run(p.runID).GetSetAside() && w.records.damaged != p.runID {
		w.noteAlarms(p, a, in.Outcome)
	}
	again := in
	again.Outcome = proto.CloneOf(in.Outcome)
	accepted := w.input(in, k.actor()).Refusal == nil
	w.require(!accepted || current != nil, "a stale result of job %s was accepted", j.GetId())
	if w.chance(3) {
		w.require(w.input(again, k.actor()).Refusal != nil || !accepted, "the result of job %s was accepted twice", j.GetId())
	}
	return true
}

func failed(kind pb.FailureKind) *pb.Outcome { return job.Fail(&pb.Outcome{}, kind, "it broke") }

// sickOutcome returns nil for a job that the worker's sickness spares.
func (w *world) sickOutcome(a *attempt) *pb.Outcome {
	switch k, hasAgent := a.worker, job.KindOf(a.GetJob()).NeedsAgent(); {
	case k.sickness == lacking:
		trouble := oneOf(w, &pb.Trouble{}, &pb.Trouble{Agent: a.GetJob().GetAgent()}, &pb.Trouble{RunId: a.GetJob().GetRunId()})
		trouble.Reason = "a program is missing"
		w.healths[k.id].SetTroubles([]*pb.Trouble{trouble}, w.now)
		return failed(pb.FailureKind_FAILURE_KIND_MACHINE)
	case k.sickness == flapping:
		return failed(pb.FailureKind_FAILURE_KIND_MACHINE)
	case k.sickness == refusing:
		return failed(pb.FailureKind_FAILURE_KIND_RELEASED)
	case k.sickness == crashing && hasAgent:
		return failed(pb.FailureKind_FAILURE_KIND_AGENT)
	case k.sickness == loggedOut && hasAgent:
		return failed(pb.FailureKind_FAILURE_KIND_LOGIN)
	case k.sickness == rateLimited && hasAgent:
		w.seen["rate limit"] = true
		return failed(pb.FailureKind_FAILURE_KIND_RATE_LIMITED)
	}
	return nil
}

func (w *world) outcome(a *attempt, well bool) (outcome *pb.Outcome, evidence engine.Evidence) {
	j, kind := a.GetJob(), job.KindOf(a.GetJob())
	badly := func() bool { return !well && w.chance(w.odds.agents) }
	if outcome = w.sickOutcome(a); outcome != nil {
		return outcome, evidence
	}
	switch {
	case badly():
		outcome = failed(oneOf(w, pb.FailureKind_FAILURE_KIND_AGENT, pb.FailureKind_FAILURE_KIND_WORKER))
	case kind.Writes():
		status, also := vocab.Done, -1
		if badly() {
			status = oneOf(w, vocab.Blocked, vocab.NeedsContext, vocab.NeedsContext, vocab.InProgress, "garbled")
		} else if !well && w.odds.agents > 0 {
			also = oneOf(w, -1, -1, shared, shared, left, right, broken)
		}
		outcome = &pb.Outcome{Commit: w.write(a, also), Result: &pb.Outcome_Report{Report: &pb.Report{Status: string(status), Concerns: "which?"}}}
		evidence.Finished = w.chance(90)
	case kind.Judges():
		outcome = verdict(a, !well && w.chance(2*w.odds.agents), w.chance(50))
		w.rule(a, outcome, well)
	case kind == job.Plan:
		outcome = w.manifest(!well && w.chance(30))
	case kind == job.Probe:
		outcome = w.probe(well)
	case kind == job.Check:
		result := &pb.CheckResult{Name: "test", Passed: w.git.tree(j.GetCommit()).green()}
		outcome = &pb.Outcome{Result: &pb.Outcome_Checks{Checks: &pb.CheckRun{Results: []*pb.CheckResult{result}}}}
		outcome.GetChecks().NeedsProbe = w.odds.alarms > 0 && result.GetPassed() && job.SubjectOf(j) == job.OfTask && w.chance(90)
		evidence.Changes = w.git.changes(j.GetBase(), j.GetCommit())
	default:
		merged, conflict := w.git.carry(j.GetCommit(), j.GetBase(), a.GetCommitTerms().GetBuiltOn())
		if conflict {
			w.seen["conflict"], evidence.Merge.Conflicts = true, []string{"shared"}
		} else {
			evidence.Merge = mergeq.Merge{
				Commit:         w.git.commit(merged, j.GetBase(), a.GetCommitTerms().GetBringsIn()),
				SameTreeAsHead: merged == w.git.tree(j.GetCommit()), SameTreeAsOnto: merged == w.git.tree(j.GetBase()),
			}
		}
		outcome = &pb.Outcome{Commit: evidence.Merge.Commit, Result: &pb.Outcome_Committed{Committed: &pb.Committed{Conflicts: evidence.Merge.Conflicts}}}
	}
	if kind.NeedsAgent() {
		outcome.Usage = &pb.Usage{CostUsd: proto.Float64(oneOf(w, 1.0, 1, 1, 5))}
	}
	return outcome, evidence
}

// fileOf returns the file that a task writes. Its title says which, since its number may change.
func fileOf(title string) int {
	if letter, inPlan := strings.CutPrefix(title, "Part "); inPlan {
		return int(letter[0]-'a') + 1
	}
	return added
}

// write commits a task's work on the job's base. It mends the checks, and may then write one more file.
func (w *world) write(a *attempt, also int) string {
	t, _ := w.git.carry(a.GetJob().GetCommit(), a.GetJob().GetBase(), a.GetCommitTerms().GetBuiltOn())
	t[fileOf(a.GetTaskTitle())] = w.git.edit()
	if !t.green() {
		t[broken], t[left], t[right] = 0, 0, 0
	}
	if also >= 0 {
		t[also] = w.git.edit()
	}
	return w.git.commit(t, a.GetJob().GetBase(), a.GetCommitTerms().GetBringsIn())
}

func verdict(a *attempt, rejects, loadBearing bool) *pb.Outcome {
	yes := proto.Bool(true)
	var findings []*pb.Finding
	if rejects {
		findings = append(findings, &pb.Finding{Severity: string(vocab.Important), Description: "it leaks", IsLoadBearing: &loadBearing})
	}
	switch job.KindOf(a.GetJob()) {
	case job.Review:
		return &pb.Outcome{Result: &pb.Outcome_Review{Review: &pb.Review{SpecCompliant: yes, QualityApproved: yes, Findings: findings}}}
	case job.Rereview:
		for _, open := range a.GetFindings() {
			findings = append(findings, &pb.Finding{Id: open.GetId(), Addressed: yes})
		}
		return &pb.Outcome{Result: &pb.Outcome_Rereview{Rereview: &pb.Rereview{Findings: findings}}}
	}
	final := &pb.FinalReview{Findings: findings}
	for _, criterion := range a.GetCriteria() {
		final.Criteria = append(final.Criteria, &pb.CriterionVerdict{Id: criterion.GetId(), Met: yes})
	}
	for _, alarm := range a.GetAlarms() {
		final.Rulings = append(final.Rulings, &pb.Ruling{Id: alarm.GetId(), Accepted: proto.Bool(!rejects), Reason: "so it seems"})
	}
	for _, doubt := range a.GetDoubts() {
		final.Rulings = append(final.Rulings, &pb.Ruling{Id: doubt.GetId(), Accepted: yes, Reason: "it is fine"})
	}
	return &pb.Outcome{Result: &pb.Outcome_Final{Final: final}}
}
