package cycle

import (
	"fmt"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// maxRepairs caps how often the merge queue sends one task back.
const maxRepairs = 3

// Land completes a task whose candidate has become the tip.
func Land(task *pb.Task, tip string) Decision {
	c := task.GetCycle()
	c.LandedCommit = tip
	d := Decision{Events: []*pb.Event{{Kind: &pb.Event_TaskLanded{TaskLanded: &pb.TaskLanded{
		Base: c.GetBase(), Head: c.GetHead(), Tip: tip, WithParked: len(c.GetParked()) > 0,
	}}}}}
	d.move(workflow.Complete, workflow.PM, "landed as "+tip)
	return d
}

// Eject sends a task that conflicts with the tip, or turns it red, back to its implementer.
// The repair builds on that tip and gets a full review.
func Eject(task *pb.Task, candidate *pb.Candidate, settings *pb.RunSettings) Decision {
	var d Decision
	c := task.GetCycle()
	c.Base, c.ReviewedCommit, c.GreenCommit, c.PassedCommit = candidate.GetOnto(), "", "", ""
	if failed := FailedCheck(candidate.GetChecks()); failed != nil {
		raise(c, fromMerge, "merged with the result branch, "+describeCheck(failed), failed.GetOutput())
	} else {
		c.Conflicts = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.GetConflicts(), candidate.GetConflicts()))))
		raise(c, fromMerge, "it conflicts with the result branch in "+strings.Join(candidate.GetConflicts(), ", "), "")
	}
	d.repair(c, settings)
	return d
}

func (d *Decision) repair(c *pb.Cycle, settings *pb.RunSettings) {
	c.HeadStands = false
	if limit := min(maxRepairs, settings.GetMaxFixRounds()); c.GetRepairs() >= limit {
		d.fail(workflow.Blocked, fmt.Sprintf("no repair is left (%d allowed): %s", limit, Summaries(c.GetOpen())))
		return
	}
	c.Repairs++
	d.sendBack(Summaries(c.GetOpen()))
}
