package engine

import (
	"cmp"
	"fmt"
	"slices"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// StartRun starts a run, or resumes the one on its branch.
type StartRun struct {
	Request *pb.StartRunRequest
	// Branch, Plan and Settings are those of the request, checked and completed.
	Branch   string
	Plan     *Plan
	Settings *pb.RunSettings
	// Updates are the commits to bring in that the run's tip lacks.
	Updates []Update
	// Rewrite is nil unless a person has amended or rebased the result branch. Updates are then those that its tip lacks.
	Rewrite *Rewrite
}

// Update is a person's commit that is to be brought in.
type Update struct {
	Commit string
	// Follows is the run's tip as it was seen, if the commit contains it.
	Follows string
}

func (in StartRun) apply(s *step) error {
	req, branch := in.Request, in.Branch
	for n := 2; req.GetFresh() && (s.records.RunOn(req.GetProject(), branch) != "" || slices.Contains(req.GetTakenBranches(), branch)); n++ {
		branch = fmt.Sprintf("%s-%d", in.Branch, n)
	}
	if run := s.run(s.records.RunOn(req.GetProject(), branch)); run != nil {
		s.Run, s.ResumedAfter = run, run.GetLastEvent()
		return s.resume(run, in)
	}
	machine, err := s.adopt(in.Settings.GetPipeline(), in.Settings.GetWorkflow())
	edit := planEdit{pairs: make([]pair, len(in.Plan.plan.GetTasks()))}
	if err = cmp.Or(err, edit.checkSelection(in.Plan, in.Settings.GetTasks())); err == nil {
		s.Run = s.begin(branch, in, edit, machine)
	}
	return err
}

func (s *step) begin(branch string, in StartRun, edit planEdit, machine workflow.Machine) *pb.Run {
	run := &pb.Run{
		Id: s.records.NewID(vocab.RunIDs), Project: in.Request.GetProject(), Branch: branch, Owner: s.by.Owner,
		Base: in.Request.GetBase(), Tip: in.Request.GetBase(), Settings: in.Settings, Workflow: machine.GetVersion(), CreatedAt: s.now,
		Draft: in.Request.GetDraftRequest() != "",
	}
	s.runs[run.GetId()] = run
	s.records.PlaceRun(run)
	s.announce(run)
	prior := in.Request.GetPriorLedger()
	if len(prior.GetLines()) > 0 {
		s.emit(run, nil, &pb.Event{Kind: &pb.Event_LedgerAdopted{LedgerAdopted: &pb.LedgerAdopted{Lines: prior.GetLines()}}})
	}
	s.settle(run, s.install(run, in.Plan, edit, prior.GetCompletedKeys())...)
	return run
}

func (s *step) resume(run *pb.Run, in StartRun) error {
	if run.GetOwner() != s.by.Owner && in.Request.GetAdopt() {
		s.steered(run, nil, vocab.Adopt, "from "+run.GetOwner())
		run.Owner = s.by.Owner
	}
	if run.GetOwner() != s.by.Owner {
		return refuse.Taken.Errorf("the branch %s belongs to run %s, which %s started: take it over with --adopt, or choose another with --branch", run.GetBranch(), run.GetId(), run.GetOwner())
	}
	if run.GetPlanSource() != in.Plan.plan.GetSource() {
		return refuse.Taken.Errorf("the branch %s belongs to run %s, of another plan (%s): choose another with --branch", run.GetBranch(), run.GetId(), run.GetPlanSource())
	}
	if in.Rewrite != nil {
		if err := s.checkRewrite(run, in.Rewrite); err != nil {
			return err
		}
	}
	s.takeUp(run)
	flow, err := s.resumedWorkflow(run, in.Settings)
	if err != nil {
		return err
	}
	settings, kept := resumedSettings(run, in.Settings)
	edit := s.compare(run, in.Plan.plan)
	in.Plan = edit.withoutOwnTicks(in.Plan)
	plan := in.Plan.plan
	if err := edit.checkSelection(in.Plan, settings.GetTasks()); err != nil {
		return err
	}
	s.Edits, s.ChangedDocuments = edit.describe(plan, settings.GetTasks()), edit.documents
	for _, added := range s.addedTasks(run) {
		if in.Request.GetDryRun() && workflow.StateOf(added) != workflow.Completed && !Excluded(added) {
			s.Edits = append(s.Edits, &pb.TaskEdit{Kind: string(vocab.New), TaskId: added.GetId(), PlanId: added.GetPlacement().GetPlanId(), Title: added.GetTitle(), Runs: true})
		}
	}
	sameWork, samePlanChecks := edit.sameWork(plan, settings.GetTasks()), samePlanChecks(settings, edit.last, plan)
	asksMore := !sameWork || len(in.Updates) > 0 || in.Rewrite != nil || len(flow.added) > 0 || !samePlanChecks || stricter(run, settings)
	if !asksMore && vocab.RunState(run.GetState()) == vocab.RunSuccess {
		return nil
	}
	for _, what := range kept {
		s.warn(run, "this command leaves out what the run had, so it keeps %s", what)
	}
	for _, check := range abandonedChecks(run, settings) {
		s.warnOnce(run, fmt.Sprintf("check `%s` was taken out when the run was resumed", job.CheckName(check)))
	}
	s.takeWorkflow(run, flow)
	sameGate := sameGate(run.GetSettings(), settings) && samePlanChecks
	reselected := !slices.Equal(run.GetSettings().GetTasks(), settings.GetTasks())
	run.Settings, run.FinalFixSpent, run.TickDraft = settings, false, ""
	if !run.GetBaseChecked() {
		// A red base may have kept checks from being tried, and so from being dropped.
		run.Detected = nil
	}
	s.announce(run)
	// A final review names tasks by their ids, and is about those that were selected.
	if !sameWork || edit.renumbered(plan) || reselected {
		run.FinalReview = nil
		s.judgeAgain(run, "the plan changed")
	}
	if in.Rewrite != nil {
		s.takeRewrite(run, in.Rewrite)
	}
	tasks := s.install(run, in.Plan, edit, nil)
	if len(edit.documents) > 0 {
		s.reviewAgain(run, tasks)
	}
	s.applyGates(run, tasks, flow.added)
	claimed := slices.ContainsFunc(tasks, func(task *pb.Task) bool { return task.GetAttempt() > 0 })
	// Until an agent has worked there is nothing to pin the base for, and a red base is mended by a new commit.
	rebased := !claimed && run.GetTip() == run.GetBase() && run.GetBase() != in.Request.GetBase()
	if rebased {
		run.Base, run.Tip = in.Request.GetBase(), in.Request.GetBase()
	}
	if rebased || !sameGate {
		s.distrust(run, tasks)
	}
	if in.Rewrite != nil {
		tasks = append(tasks, s.addRewritten(run, in.Rewrite))
	}
	for _, u := range in.Updates {
		if u.Commit != run.GetTip() && !slices.ContainsFunc(tasks, func(task *pb.Task) bool { return BringsIn(task) == u.Commit && !Excluded(task) }) {
			tasks = append(tasks, s.addUpdate(run, u, u.Commit == in.Request.GetBase()))
		}
	}
	for _, j := range s.records.JobsOf(run.GetId()) {
		j.Retries, j.Losses, j.Undelivered, j.FailedOn = 0, 0, 0, nil
		s.putJob(j)
	}
	s.settle(run, tasks...)
	s.effect(TryAgain{run.GetId()})
	return nil
}

// announce sets a run going, and records the settings in force.
func (s *step) announce(run *pb.Run) {
	s.act(func() { s.enter(run, &pb.RunChanged{To: string(vocab.RunRunning), Settings: run.GetSettings()}) })
}
