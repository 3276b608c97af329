package engine

import (
	"fmt"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/mergeq"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// SetAside stops a run that has met a fault which trying again did not cure, so that it harms no other.
// It touches no task and no job, since any of those records may be the fault.
type SetAside struct {
	RunID string
	// Cause says what is wrong, and Remedy what would mend it.
	Cause  error
	Remedy string
}

// BadRecords returns the input that sets a run aside for a fault in its records, or in the code that reads them.
func BadRecords(runID string, cause error) SetAside {
	return SetAside{runID, fmt.Errorf("its records caused a fault in the hub: %w", cause), "restore the hub from a backup, or upgrade it"}
}

// Failure is the reason that the run then gives.
func (in SetAside) Failure() *pb.RunError {
	return Stopped(vocab.CodeSetAside, strings.ToValidUTF8(fmt.Sprintf(`run %s is set aside, since %.1000v
Its work is kept, and other runs go on. To mend it, %s. "hub resume %[1]s" then tries again, and "hub run --fresh" starts anew`, in.RunID, in.Cause, in.Remedy), "\uFFFD"))
}

func (in SetAside) apply(s *step) error {
	if run := s.run(in.RunID); live(run) {
		s.setAside(run, vocab.RunWaiting, in.Failure(), in.Cause)
	} else {
		s.effect(StopRun{in.RunID, in.Cause})
	}
	return nil
}

func (s *step) setAside(run *pb.Run, state vocab.RunState, failure *pb.RunError, cause error) {
	for _, j := range s.heldJobs(run) {
		s.records.MarkUnbilled(j, true, s.now.AsTime())
	}
	run.SetAside = true
	s.records.HideJobs(run.GetId())
	s.setState(run, state, failure)
	s.effect(StopRun{run.GetId(), cause})
}

// heldJobs returns the jobs of a run that workers hold, or none if they cannot be read or have been stopped already.
func (s *step) heldJobs(run *pb.Run) (held []*pb.Job) {
	if run.GetSetAside() || Guard(s.records, func() error { held = s.records.JobsOf(run.GetId()); return nil }) != nil {
		return nil
	}
	return slices.DeleteFunc(held, func(j *pb.Job) bool { return j.GetWorkerId() == "" })
}

type inputFunc func(*step) error

func (f inputFunc) apply(s *step) error { return f(s) }

// isolate sets aside the run of a step that has failed, and keeps what it can of the input.
func (e *Engine) isolate(failed *step, in Input, cause error) Output {
	aside := BadRecords(failed.runID, cause)
	delete(e.plans, aside.RunID)
	cancel, cancelling := in.(CancelRun)
	var out Output
	attempt := func(by Actor, in Input) bool {
		s := e.newStep(failed.records, by, failed.now.AsTime())
		if s.try(in) != nil {
			return false
		}
		out.Events, out.Effects, out.Run = append(out.Events, s.Events...), append(out.Effects, s.Effects...), s.runs[aside.RunID]
		return true
	}
	// A person can always end a run.
	if cancelling && attempt(failed.by, inputFunc(func(s *step) error {
		s.act(func() { s.setAside(s.run(aside.RunID), vocab.RunError, cancel.failure(s.by), aside.Cause) })
		return nil
	})) {
		return out
	}
	if !attempt(Hub(), aside) {
		// Not even the run's own record can be read.
		failed.records.HideJobs(aside.RunID)
		out.Effects = append(out.Effects, StopRun{aside.RunID, aside.Cause})
	} else if out.Run == nil {
		// The step was to create it.
		return Output{Refusal: cause}
	} else if result, is := in.(Result); is {
		attempt(failed.by, result)
	}
	out.Refusal = refuse.Illegal.Errorf("%s", aside.Failure().GetMessage())
	return out
}

// takeUp gives a run that was set aside another try, because a person acts on it. run may be nil.
func (s *step) takeUp(run *pb.Run) {
	if !run.GetSetAside() {
		return
	}
	run.SetAside = false
	const reason = "the run was set aside"
	for _, j := range s.records.JobsOf(run.GetId()) {
		task := s.task(j.GetTaskId())
		if j.GetWorkerId() != "" {
			s.endAttempt(run, task, j, job.Fail(&pb.Outcome{}, pb.FailureKind_FAILURE_KIND_RELEASED, reason))
		}
		s.closeJob(run, task)
		if task != nil {
			s.carryOut(run, task, afterSetback(task, &pb.Failure{Message: reason}, job.Setback{}))
		}
	}
	if live(run) {
		s.act(func() { s.setState(run, vocab.RunRunning, nil) })
		s.settle(run, s.inPlay(run)...)
	} else {
		s.end(run, vocab.RunError, run.GetError())
	}
}

// LoseCommits says that the hub's repository no longer has some commits of a task that has not landed. What they held is done again.
type LoseCommits struct {
	TaskID  string
	Commits []string
}

func (in LoseCommits) apply(s *step) error {
	task := s.task(in.TaskID)
	run, c := s.run(task.GetRunId()), task.GetCycle()
	if !live(run) || run.GetSetAside() || workflow.StateOf(task).Finished() {
		return nil
	}
	reason := fmt.Sprintf("the hub's repository has lost commit %.7s of task %s, so that work is done again", in.Commits[0], task.GetPlacement().GetKey())
	s.warnOnce(run, reason)
	s.withdraw(run, task, reason)
	if slices.Contains(in.Commits, c.GetCheckpoint()) {
		c.Checkpoint = ""
	}
	// The merge queue builds its candidate anew.
	run.Queue = mergeq.Without(run.GetQueue(), task.GetId())
	if slices.Contains(in.Commits, c.GetHead()) {
		restart(run, task, s.machine(task.GetWorkflow()), reason)
		startAdded(run, task)
		s.force(run, task, workflow.Submitted, reason)
	}
	s.carryOut(run, task, afterSetback(task, &pb.Failure{Message: reason}, job.Setback{}))
	s.settle(run, task)
	return nil
}
