package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

const brokenRule = "a rule is broken: "

func (w *world) require(holds bool, format string, args ...any) {
	if !holds {
		panic(brokenRule + fmt.Sprintf(format, args...))
	}
}

// memory is what really happened in a run, learnt from its events and from the workers.
type memory struct {
	state vocab.RunState
	tip   string
	// ranFor is how long it has been running since its timeout started.
	ranFor time.Duration
	// heldByPerson means that a person has claimed one of its tasks.
	heldByPerson bool
	// proven has the trees that were green, by the check in force; reviewed and judged the commits that had a verdict.
	proven           map[proof]bool
	reviewed, judged map[string]bool
	// raised has the alarms of each commit's latest probes, and accepted the last word on each.
	raised   map[string][]*pb.Alarm
	accepted map[alarmKey]bool
	// By task id: its state, the commit that it landed as, and the latest edit of its file that the hub was given.
	states map[string]workflow.State
	landed map[string]string
	kept   map[string]int32
	files  map[string]int
	// wrote has the files that its agents have written, under any of its titles.
	wrote map[string][files]bool
	// By the file that a task of the plan writes: how often it has landed, whether that is all that is wanted of it, and whether its text has changed since.
	landings         [files]int
	settled, changed [files]bool
	landedBy         [files]string
	// told has the words of people's decisions.
	told []string
	// reopened has the tasks that a person took up again by hand. What they had landed is still there to build on.
	reopened map[string]bool
	// failedOnOthers has the jobs that have failed on two workers besides their latest, or have waited for another in vain three times.
	failedOnOthers map[string]bool
}

type proof struct {
	check string
	tree  tree
}

func newMemory(base string) memory {
	return memory{
		tip: base, proven: map[proof]bool{}, reviewed: map[string]bool{}, judged: map[string]bool{}, raised: map[string][]*pb.Alarm{}, accepted: map[alarmKey]bool{},
		states: map[string]workflow.State{}, landed: map[string]string{}, kept: map[string]int32{}, files: map[string]int{}, wrote: map[string][files]bool{}, reopened: map[string]bool{}, failedOnOthers: map[string]bool{},
	}
}

func (w *world) proofOf(settings *pb.RunSettings, commit string) proof {
	t := w.git.tree(commit)
	t[boxes] = 0
	return proof{settings.GetChecks()[0].GetCommand(), t}
}

func (w *world) noteProof(p *project, a *attempt, outcome *pb.Outcome) {
	commit := a.GetJob().GetCommit()
	switch {
	case outcome.GetChecks() != nil && w.git.tree(commit).green():
		p.proven[w.proofOf(a.GetSettings(), commit)] = true
	case outcome.GetReview() != nil || outcome.GetRereview() != nil:
		p.reviewed[commit] = true
	case outcome.GetFinal() != nil:
		p.judged[commit] = true
	}
}

// noteWork remembers a commit from the last attempt that set out to write a task.
func (w *world) noteWork(p *project, in engine.Result) {
	if task := w.records.task(in.TaskID); in.Outcome.GetCommit() != "" && engine.MayWrite(task, in.Fence) && w.records.damaged == "" {
		p.files[in.TaskID] = fileOf(task.GetTitle())
		p.kept[in.TaskID] = w.git.tree(in.Outcome.GetCommit())[fileOf(task.GetTitle())]
	}
}

// checkAssignment holds that no work is lost, and that no attempt is without a deadline.
func (w *world) checkAssignment(a *pb.Assignment) {
	j, p := a.GetJob(), w.project(a.GetJob().GetRunId())
	p.failedOnOthers[j.GetId()] = len(j.GetFailedOn()) > 2 || len(j.GetFailedOn()) == 2 && job.FailuresOn(j, j.GetWorkerId()) == 0 ||
		j.GetRetries() > a.GetSettings().GetMaxRetries()+2
	if under := w.records.task(w.records.task(j.GetTaskId()).GetCycle().GetAhead().GetTaskId()); under != nil {
		w.require(workflow.StateOf(under) != workflow.Failed, "task %s runs ahead on %s, which has failed", j.GetTaskId(), under.GetId())
		gates := w.records.run(p.runID).GetSettings().GetWorkflow().GetGates()
		isGated := len(gates) == 2 && gates[1].GetBefore() == "land" && w.git.tree(under.GetCycle().GetBase())[shared] != w.git.tree(j.GetBase())[shared]
		isFirst := j.GetStepIndex() == 0 && j.GetAttempt() == 1
		w.require(!isGated || !isFirst || workflow.StateOf(under) == workflow.Completed, "task %s starts ahead of a gate", j.GetTaskId())
	}
	if file := fileOf(a.GetTaskTitle()); job.KindOf(j).Writes() && file != added {
		wrote := p.wrote[j.GetTaskId()]
		wrote[file] = true
		p.wrote[j.GetTaskId()] = wrote
		// A task that took another's id and place has taken its record too.
		replaced := fileOf(w.records.task(p.landedBy[file]).GetTitle()) != file
		w.require(!p.settled[file] || p.changed[file] || replaced, "task %s has landed, and is implemented again", j.GetTaskId())
		w.require(w.git.tree(j.GetCommit())[file] >= p.kept[j.GetTaskId()], "job %s starts without the work that task %s had done", j.GetId(), j.GetTaskId())
	}
	w.require((job.KindOf(j) == job.Check) == (j.GetSubject() != ""), "job %s is a %s of %q", j.GetId(), j.GetKind(), j.GetSubject())
	if job.KindOf(j).NeedsAgent() {
		for _, text := range p.told {
			w.require(strings.Contains(a.GetBrief(), text), "the brief of job %s lacks the decision %q", j.GetId(), text)
		}
		w.require(!engine.Excluded(w.records.task(j.GetTaskId())), "task %s is left out, and has an agent", j.GetTaskId())
		run := w.records.run(p.runID)
		w.require(job.Spent(run.GetSettings().GetRunBudget(), run.GetUsage()) == "", "job %s starts over the budget", j.GetId())
	}
}

func (w *world) checkEvent(in engine.Input, event *pb.Event) {
	if w.trace != nil {
		w.log("    %s %.200s", cmp.Or(event.GetTaskId(), event.GetRunId()), strings.Join(strings.Fields(gist(event)), " "))
	}
	p, id := w.project(event.GetRunId()), event.GetTaskId()
	switch e := event.GetKind().(type) {
	case *pb.Event_RunChanged:
		w.checkTimeout(p, e.RunChanged)
	case *pb.Event_Transition:
		from, to, reason := workflow.State(e.Transition.GetFrom()), workflow.State(e.Transition.GetTo()), e.Transition.GetReason()
		w.require(from == p.states[id], "task %s changed its state with no event", id)
		w.require(workflow.Operation(e.Transition.GetOperation()) != workflow.Complete || p.landed[id] != "", "task %s completed without landing", id)
		_, byHand := in.(engine.MoveTask)
		_, reverts := in.(engine.Revert)
		if from == workflow.Completed {
			p.reopened[id] = byHand || reverts
		}
		if p.states[id] = to; from == workflow.Completed && to != from {
			delete(p.landed, id)
		}
		if from == workflow.Completed && byHand || reverts && to == workflow.Failed {
			delete(p.kept, id)
			p.settled[fileOf(w.records.task(id).GetTitle())] = false
		}
		// A new task in the place of a removed one counts as a change to it, and has a file of its own.
		if task := w.records.task(id); strings.Contains(reason, "text in the plan changed") && p.files[id] != fileOf(task.GetTitle()) {
			delete(p.kept, id)
		}
		w.seen["held back"] = w.seen["held back"] || strings.HasPrefix(reason, "it now waits for")
	case *pb.Event_TaskLanded:
		w.checkLanding(p, w.records.task(id), e.TaskLanded)
		w.checkAlarms(p, w.records.task(id), e.TaskLanded.GetApproved())
	case *pb.Event_QuestionAnswered:
		w.noteAnswer(p, e.QuestionAnswered)
	case *pb.Event_TaskBlocked:
		w.seen["blocked"] = true
		w.checkBlame(in, id)
	case *pb.Event_QuestionAsked:
		w.seen[map[bool]string{true: "question", false: "gate"}[e.QuestionAsked.GetGate() == ""]] = true
	case *pb.Event_JobFinished:
		w.checkManifest(e.JobFinished.GetOutcome().GetManifest())
		if _, due := in.(engine.Due); due && e.JobFinished.GetOutcome().GetFailure().GetKind() == pb.FailureKind_FAILURE_KIND_WORKER {
			w.seen["deadline"] = true
		}
	}
}

func gist(event *pb.Event) string {
	if j := cmp.Or(event.GetJobStarted(), event.GetJobFinished().GetJob()); j != nil {
		return fmt.Sprintf("%s %s %s/%d on %s at %s %v", j.GetKind(), j.GetSubject(), j.GetId(), j.GetAttempt(), j.GetWorkerId(), j.GetCommit(), event.GetJobFinished().GetOutcome())
	}
	return fmt.Sprint(event.GetKind())
}

// checkBlame holds that a fault of a machine is never charged to a task.
func (w *world) checkBlame(in engine.Input, taskID string) {
	result, is := in.(engine.Result)
	if !is || result.TaskID != taskID || result.Outcome.GetFailure() == nil {
		return
	}
	kind := result.Outcome.GetFailure().GetKind()
	w.require(kind == pb.FailureKind_FAILURE_KIND_AGENT || kind == pb.FailureKind_FAILURE_KIND_WORKER, "task %s is blocked for %s", taskID, kind)
	if w.odds.agents == 0 && kind == pb.FailureKind_FAILURE_KIND_AGENT {
		// Every such failure is a sick machine's.
		w.require(!result.Elsewhere || w.project(schedule.RunID(taskID)).failedOnOthers[result.Fence.GetJobId()], "task %s is blocked while a sound worker has not tried it", taskID)
	}
}

// checkTimeout holds that the timeout counts all the time that a run was running, and no other.
func (w *world) checkTimeout(p *project, changed *pb.RunChanged) {
	timeout := w.records.run(p.runID).GetSettings().GetTimeout().AsDuration()
	if vocab.ErrorCode(changed.GetError().GetCode()) == vocab.CodeTimeout {
		w.seen["timeout"] = true
		w.require(p.ranFor == timeout || p.harmed, "run %s timed out after %s of %s", p.runID, p.ranFor, timeout)
	}
	if p.state = vocab.RunState(changed.GetTo()); changed.GetSettings() != nil || p.state.Ended() {
		p.ranFor = 0
	}
}

// checkLanding holds that the branch gains only proven work, once, in order, and past no gate.
func (w *world) checkLanding(p *project, task *pb.Task, landing *pb.TaskLanded) {
	run, id, tip := w.records.run(p.runID), task.GetId(), landing.GetTip()
	w.require(p.landed[id] == "", "task %s landed twice", id)
	w.require(w.git.tree(tip) == w.git.tree(landing.GetBase()) || p.proven[w.proofOf(run.GetSettings(), tip)], "task %s landed a tree that never had green checks", id)
	w.require(p.reviewed[landing.GetApproved()] || landing.GetUnreviewed() && landing.GetApproved() == cmp.Or(engine.BringsIn(task), task.GetPurpose().GetDraft()), "task %s was never reviewed", id)
	w.require(w.git.contains(tip, p.tip), "the tip lost work when task %s landed", id)
	if file := fileOf(task.GetTitle()); file != added {
		for other := 1; other <= maxTasks; other++ {
			w.require(other == file || w.git.tree(tip)[other] == w.git.tree(landing.GetBase())[other] || p.wrote[id][other], "task %s brought another's work in file %d to the branch", id, other)
		}
		w.seen["ran ahead"] = w.seen["ran ahead"] || task.GetCycle().GetAhead() != nil
		w.seen["carried"] = w.seen["carried"] || task.GetCycle().GetAhead() != nil && !w.git.contains(tip, task.GetCycle().GetAhead().GetCommit())
		w.require(w.git.tree(tip)[file] >= p.kept[id], "task %s landed without its latest work", id)
		// An edit that the hub has yet to hear of still counts.
		p.changed[file] = p.changed[file] && !slices.ContainsFunc(p.request.GetPlan().GetTasks(), func(written *pb.PlanTask) bool { return written.GetTitle() == task.GetTitle() })
		p.settled[file], p.landedBy[file] = true, id
		p.landings[file]++
	}
	if target := w.records.task(task.GetPurpose().GetTaskId()); landing.GetUnreviewed() && len(target.GetEarlierParts()) == 1 {
		for file, edit := range w.git.tree(task.GetPurpose().GetReverts()) {
			was := w.git.tree(target.GetEarlierParts()[0].GetLandedOn())[file]
			w.require(edit == was || w.git.tree(tip)[file] != edit, "task %s is reverted, and its edit to file %d is on the branch", target.GetId(), file)
		}
	}
	for _, edge := range task.GetPlacement().GetEdges() {
		needed := schedule.TaskID(run, edge.GetKey())
		w.require(!edge.GetNeeded() || p.states[needed] == workflow.Completed || p.reopened[needed] || p.reopened[id], "task %s landed before %s, which it needs", id, needed)
	}
	gates := run.GetSettings().GetWorkflow().GetGates()
	if len(gates) == 2 && gates[1].GetBefore() == "land" && engine.BringsIn(task) == "" && w.git.tree(task.GetCycle().GetBase())[shared] != w.git.tree(landing.GetApproved())[shared] {
		w.require(slices.ContainsFunc(task.GetQuestions(), func(q *pb.Question) bool {
			return q.GetSubject() == landing.GetApproved() && workflow.Decision(q.GetDecision()) == workflow.Yes
		}), "task %s landed past a gate", id)
	}
	p.landed[id], p.tip = tip, tip
}

// checkSuccess holds that success means what it says.
func (w *world) checkSuccess() {
	for _, p := range w.projects {
		run := w.records.run(p.runID)
		for _, task := range w.records.tasksOf(p.runID) {
			out := vocab.Exclusion(task.GetPlacement().GetExcluded()) == vocab.Reverted
			w.require(workflow.StateOf(task) == workflow.Completed || out, "run %s succeeded without task %s", p.runID, task.GetId())
		}
		if p.tip != run.GetBase() {
			w.require(w.git.tree(run.GetTip()).green(), "run %s succeeded with a red tip", p.runID)
			w.require(slices.ContainsFunc(slices.Collect(maps.Keys(p.judged)), func(commit string) bool { return w.git.contains(commit, p.tip) }), "run %s succeeded with no final review of its work", p.runID)
		}
	}
}
