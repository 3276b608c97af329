package cycle

import (
	"cmp"
	"fmt"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// Who says that a task is completed, when nothing of it landed.
const (
	DoneByPlan   = "plan"
	DoneByLedger = "ledger"
	DoneByPerson = "person"
)

// ByHand keeps a run's task consistent with a legal move that a caller makes, or refuses the move for want of evidence.
func ByHand(task *pb.Task, move workflow.Move, to workflow.State, run *pb.Run) error {
	c, from := task.GetCycle(), workflow.StateOf(task)
	switch {
	case move.Op == workflow.Complete:
		return fmt.Errorf("task %s completes when the merge queue lands it, which needs green checks on the merged tree", task.GetId())
	case move.Op == workflow.SetState && to == workflow.Approved:
		return fmt.Errorf("task %s cannot be set to approved, since set-state never lands code: green checks and a passed review approve it", task.GetId())
	case to == workflow.Review && underRepair(c):
		return fmt.Errorf("task %s must first be repaired on top of the result branch, which takes an agent: return it to submitted", task.GetId())
	case to == workflow.Approved && !Proven(task):
		return fmt.Errorf("task %s cannot be approved: there is no record of green checks and a passed review for its commit", task.GetId())
	case from == workflow.Completed && to != workflow.Completed:
		c = &pb.Cycle{}
		task.Cycle, task.Placement.DoneBy = c, ""
		if task.GetPlacement().GetOrigin() != string(vocab.FromPlan) {
			// The schedule knows only the plan's tasks, so any other starts at once.
			c.Base = run.GetTip()
		}
	}
	switch {
	case to == workflow.Running:
		Claim(task, run.GetTip())
		c.Writer = nil
	case to == workflow.Review:
		submit(c, Claim(task, run.GetTip()))
	case to == workflow.Completed && from != workflow.Completed:
		task.Placement.DoneBy = DoneByPerson
	case move.Op == workflow.Reject:
		c.Open = append(c.Open, adopt(c, &pb.Finding{
			Severity: string(vocab.Important), Description: cmp.Or(move.Reason, "rejected with no reason given"),
		}, fromPerson))
		startRound(c)
	case move.Op == workflow.Retry:
		Refresh(task, run.GetSettings())
	case move.Op == workflow.SetState && to == workflow.Submitted:
		c.HeadStands = false
	}
	return nil
}
