package engine

import (
	"cmp"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// create stores a new task in the state "submitted".
func (s *step) create(run *pb.Run, task *pb.Task, machine workflow.Machine) {
	task.State, task.CreatedAt, task.RunId = string(workflow.Submitted), s.now, run.GetId()
	task.Project = cmp.Or(run.GetProject(), task.GetProject())
	machine.Begin(task)
	s.tasks[task.GetId()] = task
	s.emit(run, task, &pb.Event{Kind: &pb.Event_Transition{Transition: &pb.Transition{Operation: string(workflow.Create), To: task.GetState(), Stage: task.GetStage()}}})
}

func (s *step) carryOut(run *pb.Run, task *pb.Task, decision consequence) {
	for _, event := range decision.Events {
		s.emit(run, task, event)
	}
	for _, move := range decision.Moves {
		s.move(run, task, move)
	}
}

// force puts a task in a state on the hub's own authority.
func (s *step) force(run *pb.Run, task *pb.Task, state workflow.State, reason string) {
	s.move(run, task, workflow.Move{Op: workflow.SetState, To: state, Role: workflow.Hub, Reason: reason})
}

// move is the only way that a task changes state. An illegal move discards the whole change.
func (s *step) move(run *pb.Run, task *pb.Task, move workflow.Move) {
	transition, err := s.machine(task.GetWorkflow()).Apply(task, move)
	if err != nil {
		s.records.Fail(err)
		return
	}
	if c := task.GetCycle(); c != nil {
		c.TakenBy = ""
	}
	s.emit(run, task, &pb.Event{Kind: &pb.Event_Transition{Transition: transition}})
	if move.Op == workflow.Revive {
		s.recordAnswer(run, task, workflow.OpenQuestion(task), move.Reason, move.Decides)
	}
	s.dropQuestion(&task.Questions)
	if workflow.StateOf(task) == workflow.Waiting {
		s.ask(run, task, workflow.NewQuestion(move.Asks, move.Reason))
	}
	reopened := workflow.State(transition.GetFrom()) == workflow.Completed && vocab.Origin(task.GetPlacement().GetOrigin()) == vocab.FromPlan
	if move.Op == workflow.Advance || reopened {
		// A brief is written for one stage.
		s.records.PutBrief(task.GetId(), "")
	}
}

// CreateTask makes a task that belongs to no run.
type CreateTask struct{ *pb.CreateTaskRequest }

func (in CreateTask) apply(s *step) error {
	switch {
	case blank(in.GetTitle()):
		return refuse.Invalid.Errorf("a task needs a title")
	case len(in.GetTitle())+len(in.GetDescription()) > refuse.MaxText:
		return refuse.Invalid.Errorf("a task's title and description may be 1 MiB at most")
	}
	if err := refuse.BadName("project", in.GetProject(), refuse.MaxName); err != nil && in.GetProject() != "" {
		return err
	}
	machine, err := s.adopt(in.GetPipeline(), in.GetWorkflow())
	if err != nil {
		return err
	}
	role, err := machine.FirstRole(in.GetRole())
	if err != nil {
		return refuse.Invalid.Wrap(err)
	}
	id := s.records.NewID(vocab.TaskIDs)
	s.Task = &pb.Task{Id: id, Title: in.GetTitle(), Description: in.GetDescription(), Project: in.GetProject()}
	s.act(func() { s.create(nil, s.Task, machine) })
	s.Task.Role = string(role)
	s.holdAtGate(nil, s.Task)
	s.records.PlaceTask("", vocab.Serial(id), id)
	return nil
}

// MoveTask makes one move by hand, as a compare-and-swap.
type MoveTask struct{ *pb.TransitionTaskRequest }

func (in MoveTask) apply(s *step) error {
	if err := refuse.LongReason(in.GetReason()); err != nil {
		return err
	}
	task := s.task(in.GetTaskId())
	if s.Task = task; task == nil {
		return refuse.NoTask(in.GetTaskId())
	}
	move := workflow.Move{
		Op: workflow.Operation(in.GetOperation()), Reason: in.GetReason(),
		To: workflow.State(in.GetToState()), Asks: workflow.QuestionType(in.GetQuestionType()),
	}
	if err := s.machine(task.GetWorkflow()).Check(move); err != nil {
		return refuse.Invalid.Wrap(err)
	}
	s.takeUp(s.run(task.GetRunId()))
	if err := compare(task, in.TransitionTaskRequest); err != nil {
		s.decline(task, in.GetOperation(), err)
		return nil
	}
	s.moveByHand(task, move, s.by.Who)
	return nil
}

func compare(task *pb.Task, req *pb.TransitionTaskRequest) error {
	if expected := req.GetExpectedState(); expected != "" && expected != task.GetState() {
		return refuse.Stale.Errorf("task %s is in state %s, not %.60s: read it again", task.GetId(), task.GetState(), expected)
	}
	if expected := req.GetExpectedAttempt(); expected != 0 && expected != task.GetAttempt() {
		return refuse.Stale.Errorf("task %s is at attempt %d, not %d: read it again", task.GetId(), task.GetAttempt(), expected)
	}
	return nil
}

func (s *step) moveByHand(task *pb.Task, move workflow.Move, who *pb.Identity) {
	run := s.run(task.GetRunId())
	move.Holder = who.GetName()
	wasReverted, wasTaken := reverted(task), task.GetCycle().GetTakenBy() != ""
	if err := s.admit(run, task, &move, who); err != nil {
		s.decline(task, string(move.Op), err)
		return
	}
	if run != nil {
		s.withdraw(run, task, who.GetName()+" moved the task by hand")
	}
	// The reason of a suspension is a question, and that of a revival is recorded as its answer.
	if move.Op != workflow.Suspend && move.Op != workflow.Revive {
		s.decide(run, task, &pb.Decision{Kind: string(move.Op), Text: move.Reason})
	}
	s.act(func() { s.move(run, task, move) })
	if wasTaken {
		// It was left with its person when it came to need another.
		s.holdBack(run, task, func(string) bool { return false })
	}
	if wasReverted && !reverted(task) {
		s.reopenRun(run, append(s.withdrawReverts(run, task), task)...)
		return
	}
	s.followUp(run, task)
}

// followUp draws the consequences of what a person did to a task. That takes up a run which had ended,
// but giving up a task is no reason to set agents going on a run that had failed or was cancelled.
func (s *step) followUp(run *pb.Run, task *pb.Task) {
	if run == nil {
		s.holdAtGate(nil, task)
		return
	}
	state := vocab.RunState(run.GetState())
	if givenUp := state == vocab.RunError && workflow.StateOf(task) == workflow.Failed; state.Ended() && !givenUp {
		s.revive(run, task)
		return
	}
	s.settle(run, task)
}

// revive sets the whole of an ended run going: also the tasks that its end stopped, and those that became ready while it stood still.
func (s *step) revive(run *pb.Run, changed ...*pb.Task) {
	changed = append(s.retryCancelled(run), changed...)
	s.setState(run, vocab.RunRunning, nil)
	s.settle(run, append(changed, s.inPlay(run)...)...)
}

// admit checks a caller's move, and sets its role.
func (s *step) admit(run *pb.Run, task *pb.Task, move *workflow.Move, who *pb.Identity) error {
	machine := s.machine(task.GetWorkflow())
	to, err := machine.Target(task, *move)
	if err != nil {
		return refuse.Illegal.Wrap(err)
	}
	if move.Role, err = machine.Authorize(task, move.Op, who); err != nil {
		return refuse.Denied.Wrap(err)
	}
	if gate := machine.GateAhead(task); gate != nil && move.Op.Gated() {
		return refuse.Illegal.Errorf("cannot %s task %s until %s opens the gate before %s: hub why %s", move.Op, task.GetId(), workflow.Superuser, gate.GetGate(), vocab.ShellWord(task.GetId()))
	}
	if run == nil {
		return nil
	}
	if err := inPlan(task); err != nil {
		return err
	}
	if err := ByHand(task, *move, to, run, machine); err != nil {
		return refuse.Illegal.Wrap(err)
	}
	return nil
}

func inPlan(task *pb.Task) error {
	if task.GetPlacement().GetPosition() == dropped {
		return refuse.Illegal.Errorf("task %s is no longer in the plan of run %s", task.GetId(), task.GetRunId())
	}
	return nil
}
