package engine

import (
	"cmp"
	"fmt"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// Take stops a task's agents, and leaves it to a person until it is handed back. A writer that is stopped may still upload its work.
type Take struct{ TaskID string }

func (in Take) apply(s *step) error {
	run, task, err := s.target("", in.TaskID)
	if err = cmp.Or(err, inPlan(task), s.notForPeople(task)); err != nil {
		return err
	}
	switch c := task.GetCycle(); {
	case workflow.StateOf(task) == workflow.Completed || reverted(task):
		return refuse.Illegal.Errorf(`task %s is no longer under way: "hub revise" changes landed work, and "hub task retry" does a reverted task again`, task.GetId())
	case c.GetTakenBy() != "" && c.GetTakenBy() != s.by.Name:
		return refuse.Taken.Errorf(`%s has taken task %s: they hand it back, or "hub task fail %s" takes it from them`, c.GetTakenBy(), task.GetId(), vocab.ShellWord(task.GetId()))
	case c.GetBase() == "" && !schedule.Admitted(run.GetStandings()[task.GetPlacement().GetPosition()]):
		return refuse.Illegal.Errorf(`task %s cannot start yet: "hub why" says what it waits for`, task.GetId())
	}
	reason := s.by.Name + " took it"
	s.steered(run, task, vocab.Take, "")
	s.withdraw(run, task, reason)
	claim(task, run.GetTip())
	s.move(run, task, workflow.Move{Op: workflow.SetState, To: workflow.Running, Role: workflow.Hub, Holder: s.by.Name, Reason: reason})
	task.Cycle.TakenBy, task.Placement.Excluded = s.by.Name, ""
	s.followUp(run, task)
	return nil
}

// HandBack submits a person's commit for a run's task that has failed or been taken. It gets the checks and a full review.
type HandBack struct {
	// Seen is the task as it was when Work was read from git, and Unfit what git found wrong.
	Seen   *pb.Task
	Work   Mending
	Unfit  error
	Reason string
}

func (in HandBack) apply(s *step) (err error) {
	task := s.task(in.Seen.GetId())
	if s.Task = task; task == nil {
		return refuse.NoTask(in.Seen.GetId())
	}
	run := s.run(task.GetRunId())
	s.takeUp(run)
	move := workflow.Move{Op: workflow.Retry, Reason: fmt.Sprintf("handed back as %.7s: %s", in.Work.Commit, cmp.Or(in.Reason, "mended by hand"))}
	move.Role, err = s.machine(task.GetWorkflow()).Authorize(task, move.Op, s.by.Who)
	if err := cmp.Or(refuse.Denied.Wrap(err), mendable(task, in.Seen), s.notForPeople(task), in.Unfit); err != nil {
		s.decline(task, "hand-back", err)
		return nil
	}
	if workflow.StateOf(task) != workflow.Failed {
		move.Op, move.To = workflow.SetState, workflow.Submitted
	}
	takeMending(task, in.Work, s.by.Name+" "+move.Reason)
	task.Placement.Excluded = ""
	s.decide(run, task, &pb.Decision{Kind: string(vocab.HandBack), Text: in.Reason})
	s.act(func() { s.move(run, task, move) })
	s.holdBack(run, task, func(string) bool { return false })
	s.followUp(run, task)
	return nil
}

func mendable(task, seen *pb.Task) error {
	switch id := vocab.ShellWord(task.GetId()); {
	case workflow.StateOf(task) != workflow.Failed && task.GetCycle().GetTakenBy() == "":
		return refuse.Illegal.Errorf(`task %s is in state %s, and only a task that has failed or been taken can be handed back; "hub take %s" takes it from its agents`, task.GetId(), task.GetState(), id)
	case task.GetCycle().GetBase() == "":
		return refuse.Illegal.Errorf(`task %s never began, so there is nothing to mend: "hub task retry %s" queues it again`, task.GetId(), id)
	case task.GetCycle().GetBase() != seen.GetCycle().GetBase():
		return refuse.Stale.Errorf("task %s has just moved: try again", task.GetId())
	}
	return inPlan(task)
}

// Mending is a person's work on a task.
type Mending struct {
	// Commit descends from Base.
	Commit, Base string
	// Authors are those of the person's own commits, and Message is that of the first.
	Authors []*pb.Author
	Message string
}

func takeMending(task *pb.Task, work Mending, remark string) {
	c := task.GetCycle()
	submit(c, work.Commit, nil)
	if work.Base != c.GetBase() {
		rebase(c, work.Base)
	}
	credit(c, work.Authors)
	// A message that no hook has passed may be just what the task failed on.
	if c.GetFinishedCommit() == "" || c.GetMessage() == "" {
		c.Message = cmp.Or(work.Message, c.GetMessage())
	}
	c.Round, c.RoundBase, c.Repairs, c.Asked = 0, "", 0, 0
	c.GreenCommit, c.ReviewedCommit, c.Requeued, c.Conversation = "", "", false, nil
	c.Report = &pb.Report{Status: string(vocab.Done), FixReport: remark, Notes: c.GetReport().GetNotes(), StepsNotDone: c.GetStepsNotDone()}
}
