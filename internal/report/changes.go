package report

import (
	"cmp"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
)

// Change is a range of commits that a task or a run is shown by.
type Change struct {
	*pb.DiffRequest
	State ChangeState
}

// ChangeState says where a change is.
type ChangeState string

// Where a change can be.
const (
	Landed     ChangeState = "landed"
	Reverted   ChangeState = "reverted"
	Unlanded   ChangeState = "not landed"
	Unfinished ChangeState = "unfinished"
)

// Changes returns a task's whole change, oldest part first, or with a nil task all that has landed in the run.
func Changes(run *pb.Run, task *pb.Task) (changes []Change) {
	add := func(base, head string, state ChangeState) {
		changes = append(changes, Change{&pb.DiffRequest{Project: run.GetProject(), Base: base, Head: head}, state})
	}
	if task == nil {
		add(run.GetBase(), run.GetTip(), Landed)
		return changes
	}
	c := task.GetCycle()
	parts, state := engine.OnBranch(task), Landed
	if len(parts) == 0 && !engine.HasWork(c) {
		parts, state = task.GetEarlierParts(), Reverted
	}
	for _, part := range parts {
		add(part.GetLandedOn(), part.GetLandedCommit(), state)
	}
	if engine.HasWork(c) && c.GetLandedCommit() == "" {
		if state = Unlanded; c.GetCheckpoint() != "" {
			state = Unfinished
		}
		add(c.GetBase(), cmp.Or(c.GetCheckpoint(), c.GetHead()), state)
	}
	return changes
}
