package engine

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/mergeq"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// PauseRun withdraws a run's jobs, keeping their work.
type PauseRun struct{ RunID string }

func (in PauseRun) apply(s *step) error { return s.steer(in.RunID, vocab.RunPaused) }

// ResumeRun lets a run go on that is paused or set aside.
type ResumeRun struct{ RunID string }

func (in ResumeRun) apply(s *step) error { return s.steer(in.RunID, vocab.RunRunning) }

func (s *step) steer(id string, state vocab.RunState) error {
	run, err := s.unfinishedRun(id)
	if err != nil {
		return err
	}
	s.act(func() { s.setState(run, state, nil) })
	if !live(run) {
		s.withdraw(run, nil, "the run is paused")
	}
	s.settle(run, s.inPlay(run)...)
	s.effect(TryAgain{id})
	return nil
}

// CancelRun stops a run's agents and ends it.
type CancelRun struct{ RunID, Reason string }

func (in CancelRun) apply(s *step) error {
	run, err := s.unfinishedRun(in.RunID)
	if err == nil {
		failure := in.failure(s.by)
		s.windUp(run, failure)
		s.act(func() { s.setState(run, vocab.RunError, failure) })
	}
	return err
}

func (in CancelRun) failure(by Actor) *pb.RunError {
	return Stopped(vocab.CodeCancelled, fmt.Sprintf("%s cancelled the run: %.1000s", by.Name, cmp.Or(in.Reason, "no reason given")))
}

// DismissRun takes a run that has ended off the list of what needs a person, until it goes on again.
type DismissRun struct{ RunID string }

func (in DismissRun) apply(s *step) error {
	switch s.Run = s.run(in.RunID); {
	case s.Run == nil:
		return refuse.NoRun(in.RunID)
	case !vocab.RunState(s.Run.GetState()).Ended():
		return refuse.Illegal.Errorf(`run %s has not ended: "hub cancel %[1]s" ends it`, in.RunID)
	case !s.Run.GetDismissed():
		// Its age, by which it is pruned, stays.
		updated := s.Run.GetUpdatedAt()
		s.steered(s.Run, nil, vocab.Dismiss, "")
		s.Run.Dismissed, s.Run.UpdatedAt = true, updated
	}
	return nil
}

// HoldRun is dispatch's word that no job of a run can start until a person acts or, with no reason, that one can.
type HoldRun struct {
	RunID  string
	Reason *pb.RunError
}

func (in HoldRun) apply(s *step) error {
	state := vocab.RunWaiting
	if in.Reason == nil {
		state = vocab.RunRunning
	}
	s.setState(s.run(in.RunID), state, in.Reason)
	return nil
}

func (s *step) unfinishedRun(id string) (*pb.Run, error) {
	run := s.run(id)
	if s.Run = run; run == nil {
		return nil, refuse.NoRun(id)
	}
	if vocab.RunState(run.GetState()).Ended() {
		return nil, refuse.Illegal.Errorf(`run %s has already ended (%s): its "hub run" command takes it up again`, id, run.GetState())
	}
	s.takeUp(run)
	return run, nil
}

// inPlay returns the tasks that have a job, or may get one without any other task moving.
func (s *step) inPlay(run *pb.Run) []*pb.Task {
	var tasks []*pb.Task
	for position, standing := range run.GetStandings() {
		if schedule.Admitted(standing) || standing == pb.Standing_STANDING_WAITING {
			tasks = append(tasks, s.taskAt(run, position))
		}
	}
	return tasks
}

// end gives a run its result, and stops whatever is still in flight.
func (s *step) end(run *pb.Run, state vocab.RunState, failure *pb.RunError) {
	s.windUp(run, failure)
	s.setState(run, state, failure)
}

func (s *step) windUp(run *pb.Run, failure *pb.RunError) {
	reason := "the run ended: " + failure.GetCode()
	s.withdraw(run, nil, reason)
	s.dropQuestion(&run.Questions)
	run.TickDraft = ""
	for _, task := range s.inPlay(run) {
		position := task.GetPlacement().GetPosition()
		if started(task) {
			s.stop(run, task, reason)
		}
		s.withdraw(run, task, reason)
		if workflow.StateOf(task) != workflow.Waiting {
			s.dropQuestion(&task.Questions)
		}
		run.Standings[position] = standingOf(task, pb.Standing_STANDING_HELD)
	}
	s.effect(ReleaseRefs{run})
}

// stop fails an unfinished task, keeping its commits.
func (s *step) stop(run *pb.Run, task *pb.Task, reason string) {
	s.withdraw(run, task, reason)
	run.Queue = mergeq.Without(run.GetQueue(), task.GetId())
	if !workflow.StateOf(task).Finished() {
		s.move(run, task, workflow.Move{Op: workflow.Fail, Role: workflow.Hub, Cause: workflow.Cancelled, Reason: reason})
	}
}

// WasCancelled reports whether a run has ended because a person wanted it to.
func WasCancelled(run *pb.Run) bool {
	return vocab.ErrorCode(run.GetError().GetCode()) == vocab.CodeCancelled
}

// Cancelled reports whether a task failed only because its run ended under it.
func Cancelled(task *pb.Task) bool {
	return workflow.StateOf(task) == workflow.Failed && workflow.Cause(task.GetCause()) == workflow.Cancelled && !Excluded(task)
}

// retryCancelled takes up the tasks that the end of a run stopped. Left as they are, they would end it again.
func (s *step) retryCancelled(run *pb.Run) (retried []*pb.Task) {
	for position, standing := range run.GetStandings() {
		if standing != pb.Standing_STANDING_FAILED {
			continue
		}
		if task := s.taskAt(run, position); Cancelled(task) {
			s.retryOnResume(run, task)
			retried = append(retried, task)
		}
	}
	return retried
}

func (s *step) retryOnResume(run *pb.Run, task *pb.Task) {
	refresh(task, run.GetSettings())
	requeue(task)
	s.move(run, task, workflow.Move{Op: workflow.Retry, Role: workflow.Hub, Reason: "the run was resumed"})
}

func (s *step) setState(run *pb.Run, state vocab.RunState, failure *pb.RunError) {
	if vocab.RunState(run.GetState()) != state || !proto.Equal(run.GetError(), failure) {
		s.enter(run, &pb.RunChanged{To: string(state), Error: failure})
	}
}

// enter changes a run's state. Its timeout runs only while it does, so waiting for a person is free. It starts anew with each "hub run", and after an end.
func (s *step) enter(run *pb.Run, changed *pb.RunChanged) {
	timeout := run.GetSettings().GetTimeout().AsDuration()
	if changed.GetSettings() != nil || vocab.RunState(changed.GetTo()).Ended() {
		run.TimeUsed = nil
	} else if run.GetDeadline() != nil {
		run.TimeUsed = durationpb.New(timeout - run.GetDeadline().AsTime().Sub(s.now.AsTime()))
	}
	changed.From = run.GetState()
	run.State, run.Error, run.Deadline, run.Dismissed = changed.GetTo(), changed.GetError(), nil, false
	if timeout > 0 && vocab.RunState(run.GetState()) == vocab.RunRunning {
		run.Deadline = s.in(timeout - run.GetTimeUsed().AsDuration())
	}
	s.emit(run, nil, &pb.Event{Kind: &pb.Event_RunChanged{RunChanged: changed}})
}
