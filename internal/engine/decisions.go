package engine

import (
	"cmp"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// decide records what a person said about a task or, with a nil task, about the run. A task of its own has no decisions.
func (s *step) decide(run *pb.Run, task *pb.Task, decision *pb.Decision) {
	if run == nil || blank(decision.GetText()) {
		return
	}
	decision.TaskId, decision.TaskPlanId, decision.TaskTitle = task.GetId(), task.GetPlacement().GetPlanId(), task.GetTitle()
	decision.By, decision.At = s.by.Name, s.now
	s.records.AddDecision(run.GetId(), decision)
}

func (s *step) steered(run *pb.Run, task *pb.Task, operation vocab.Steering, text string) {
	s.act(func() {
		s.emit(run, task, &pb.Event{Kind: &pb.Event_Steered{Steered: &pb.Steered{Operation: string(operation), Text: text}}})
	})
}

// target returns the run and the task that a command names, either of which gives the run.
func (s *step) target(runID, taskID string) (*pb.Run, *pb.Task, error) {
	task := s.task(taskID)
	run := s.run(cmp.Or(task.GetRunId(), runID))
	switch {
	case taskID != "" && (task == nil || runID != "" && task.GetRunId() != runID):
		return nil, nil, refuse.NoTask(taskID)
	case task != nil && task.GetRunId() == "":
		return nil, nil, refuse.Illegal.Errorf("task %s belongs to no run, so no agent works on it", taskID)
	case run == nil:
		return nil, nil, refuse.NoRun(runID)
	case run.GetDraft():
		return nil, nil, refuse.Illegal.Errorf("run %s only drafts a plan: edit that plan, or draft another", runID)
	}
	s.Run, s.Task = run, task
	s.takeUp(run)
	return run, task, nil
}

// Tell records a decision for a run or one task. A task that is under way goes back to its implementer, with its work.
type Tell struct{ RunID, TaskID, Text string }

func (in Tell) apply(s *step) error {
	run, task, err := s.target(in.RunID, in.TaskID)
	switch {
	case err != nil:
		return err
	case blank(in.Text) || len(in.Text) > refuse.MaxText:
		return refuse.Invalid.Errorf("say what the agents should know, in 1 MiB at most")
	case vocab.RunState(run.GetState()) == vocab.RunSuccess && schedule.Count(run, pb.Standing_STANDING_EXCLUDED) == 0:
		return refuse.Illegal.Errorf(`run %s has succeeded, so no agent is left to tell: "hub revise" changes its work`, run.GetId())
	}
	s.steered(run, task, vocab.Tell, in.Text)
	s.decide(run, task, &pb.Decision{Kind: string(vocab.Tell), Text: in.Text})
	if vocab.RunState(run.GetState()) != vocab.RunSuccess {
		s.judgeAgain(run, "a person told the run something")
	}
	var changed []*pb.Task
	if task != nil && inPlan(task) == nil {
		changed, s.Interrupted = append(changed, task), s.interrupt(run, task, in.Text)
	}
	if !vocab.RunState(run.GetState()).Ended() {
		s.settle(run, changed...)
	}
	return nil
}

// judgeAgain forgets which commit the final review has judged, and stops one that is under way.
func (s *step) judgeAgain(run *pb.Run, reason string) {
	if run.FinalCommit = ""; job.KindOf(s.records.Job(run.GetJobId())) == job.Final {
		s.withdraw(run, nil, reason)
	}
}

// interrupt makes sure that what a person said gets into a task's work, at no cost in retries or rounds. It reports whether it stopped a step to do so.
func (s *step) interrupt(run *pb.Run, task *pb.Task, text string) bool {
	c, state := task.GetCycle(), workflow.StateOf(task)
	if state == workflow.Completed || c.GetTakenBy() != "" {
		return false
	}
	finished := c.GetHeadStands() || unjudged(task)
	// A re-review looks only at findings.
	c.ReviewedCommit, c.PassedCommit, c.HeadStands = "", "", false
	if finished {
		object(c, text)
	}
	if state == workflow.Failed || !finished && s.records.Job(task.GetJobId()).GetWorkerId() == "" {
		return false
	}
	reason := s.by.Name + " told it something"
	s.withdraw(run, task, reason)
	s.force(run, task, workflow.Submitted, reason)
	return true
}
