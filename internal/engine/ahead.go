package engine

import (
	"fmt"
	"slices"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// A task runs ahead when it starts on the green commit of one that has not landed, its footing. It is checked and reviewed on that commit.
// Then it goes back to the schedule, which lets it into the merge queue when it would have let it start.

const (
	// patience is how many reviews in a row may reject before a run stops running ahead.
	patience = 2
	// maxAhead bounds the tasks of one run that are ahead at once, since every step looks at each.
	maxAhead = 16
)

// IsAhead reports whether a task is built on one that it has yet to be told has landed.
func IsAhead(task *pb.Task) bool { return task.GetCycle().GetAhead().GetTaskId() != "" }

// heldAhead reports whether a task that ran ahead has gone as far as it may.
func heldAhead(task *pb.Task) bool { return task.GetCycle().GetAhead().GetHeld() }

// noteReview counts rejections. Only a first review that passes ends a series, since a fix is expected to.
func noteReview(run *pb.Run, task *pb.Task, isFull bool) {
	if c := task.GetCycle(); c.GetPassedCommit() != c.GetHead() {
		run.Rejections++
	} else if isFull {
		run.Rejections = 0
	}
}

// bearsWork reports whether a task's commit is one to build on: green, and with only its review between it and the branch.
func bearsWork(task *pb.Task, machine workflow.Machine) bool {
	c, state := task.GetCycle(), workflow.StateOf(task)
	return (state == workflow.Review || state == workflow.Approved) && c.GetHeadStands() && c.GetGreenCommit() == c.GetHead() &&
		!AwaitsPerson(task) && !Excluded(task) && !machine.MayHold(task, probeDue(c))
}

// mustLandFirst reports whether a task brings a check, which binds later tasks only once it has landed, or has no budget left for its review.
func mustLandFirst(run *pb.Run, task *pb.Task) bool {
	bringsCheck := withPinned(run.GetDetected(), &pb.Detected{Checks: task.GetCycle().GetDetected().GetChecks()}) != nil
	return bringsCheck || job.Spent(run.GetSettings().GetTaskBudget(), task.GetUsage()) != ""
}

// fallen reports whether a task is not on its way to the branch.
func fallen(task *pb.Task) bool {
	state, c := workflow.StateOf(task), task.GetCycle()
	if landed(task) && state == workflow.Completed {
		return false
	}
	return state.Finished() || Excluded(task) || c.GetTakenBy() != "" || task.GetPlacement().GetPosition() == dropped ||
		c.GetBase() == "" || c.GetRequeued() || heldAhead(task) && state != workflow.Approved
}

// outdated reports whether a footing has landed as another commit than the one that a task is built on.
func outdated(c *pb.Cycle, under *pb.Task) bool {
	return landed(under) && under.GetCycle().GetLandedCommit() != c.GetBase()
}

// stackOf returns the positions of a task and of the unlanded ones under it, and the commit under them all.
// It returns none if any has been fixed since, so that no more is built on what will not land.
func (s *step) stackOf(run *pb.Run, task *pb.Task) (unlanded map[int]bool, bottom string) {
	unlanded = map[int]bool{}
	for {
		c := task.GetCycle()
		unlanded[int(task.GetPlacement().GetPosition())] = true
		if !IsAhead(task) {
			if c.GetBase() == c.GetAhead().GetCommit() && c.GetBase() != run.GetTip() {
				return nil, ""
			}
			return unlanded, c.GetBase()
		}
		under := s.task(c.GetAhead().GetTaskId())
		switch {
		case fallen(under) || outdated(c, under) || under.GetCycle().GetHead() != c.GetBase() || !under.GetCycle().GetHeadStands() || len(unlanded) > maxAhead:
			return nil, ""
		case landed(under):
			return unlanded, c.GetBase()
		}
		task = under
	}
}

// startAhead starts the tasks that wait only for one whose checks are green.
func (s *step) startAhead(run *pb.Run, task *pb.Task) {
	graph, position := s.planOf(run).graph, int(task.GetPlacement().GetPosition())
	limit := int(run.GetSettings().GetAhead())
	if limit == 0 || run.GetRejections() >= patience || position < 0 || position >= len(graph.Nodes) || !bearsWork(task, s.machine(task.GetWorkflow())) {
		return
	}
	unlanded, bottom := s.stackOf(run, task)
	if len(unlanded) == 0 || len(unlanded) > limit || graph.Halted(run) || mustLandFirst(run, task) {
		return
	}
	for _, next := range graph.Next(position, run.GetStandings()) {
		only, followsOthers := graph.WaitsOnlyFor(next, unlanded, run.GetStandings())
		// What else it follows is sure to be in the commit only if that has the tip.
		if !only || followsOthers && bottom != run.GetTip() || len(run.GetAhead()) == maxAhead {
			continue
		}
		follower := s.taskAt(run, next)
		c := follower.GetCycle()
		if c.GetBase() != "" || c.GetWriter() != nil || workflow.StateOf(follower) != workflow.Submitted || s.machine(follower.GetWorkflow()).GateAhead(follower) != nil {
			continue
		}
		// The same goes for what it has itself landed before.
		if len(follower.GetEarlierParts()) > 0 && bottom != run.GetTip() {
			continue
		}
		c.Base = task.GetCycle().GetHead()
		c.Ahead, run.Ahead = &pb.Ahead{TaskId: task.GetId(), Commit: c.GetBase()}, append(run.Ahead, follower.GetId())
		s.settleTask(run, follower)
	}
}

// tendAhead deals with what has become of each footing, and starts what the changed tasks now allow. It returns the tasks that it has admitted.
func (s *step) tendAhead(run *pb.Run, changed []*pb.Task) (admitted []*pb.Task) {
	for _, id := range slices.Clone(run.GetAhead()) {
		task := s.task(id)
		if s.isDue(run, task) {
			s.admitAhead(run, task)
			admitted = append(admitted, task)
		}
		if !s.stillAhead(run, task) {
			run.Ahead = slices.DeleteFunc(run.Ahead, func(other string) bool { return other == id })
			if task.GetPlacement().GetPosition() != dropped {
				s.settleTask(run, task)
			}
		}
		changed = append(slices.Clip(changed), task)
	}
	for _, task := range changed {
		if live(run) && !s.records.Failed() {
			s.startAhead(run, task)
		}
	}
	return admitted
}

// isDue reports whether an approved task waits for nothing but its turn. It is work in flight, so it lands even if a blocked task lets nothing new start.
func (s *step) isDue(run *pb.Run, task *pb.Task) bool {
	position := int(task.GetPlacement().GetPosition())
	if !IsAhead(task) || workflow.StateOf(task) != workflow.Approved || position == dropped {
		return false
	}
	only, _ := s.planOf(run).graph.WaitsOnlyFor(position, nil, run.GetStandings())
	return only && workflow.StateOf(s.task(task.GetCycle().GetAhead().GetTaskId())) == workflow.Completed
}

// stillAhead takes back a start that nothing came of, and sets aside the work on a footing that has fallen.
func (s *step) stillAhead(run *pb.Run, task *pb.Task) bool {
	c, state := task.GetCycle(), workflow.StateOf(task)
	if !IsAhead(task) || state == workflow.Completed {
		return false
	}
	under := s.task(c.GetAhead().GetTaskId())
	isGone := fallen(under) || c.GetBase() != c.GetAhead().GetCommit() && !landed(under)
	switch isUnused := !HasWork(c) && c.GetWriter() == nil && state == workflow.Submitted; {
	case isUnused && (isGone || under.GetCycle().GetHead() != c.GetBase() || !bearsWork(under, s.machine(under.GetWorkflow()))):
		c.Base, c.Ahead, c.Requeued = "", nil, false
		s.records.PutBrief(task.GetId(), "")
		return false
	case !isGone && outdated(c, under) && state == workflow.Submitted && !c.GetHeadStands():
		// Its next agent is to see what landed, and not what was rejected.
	case !isGone:
		return true
	}
	c.Ahead.Held = true
	if c.GetTakenBy() == "" && state != workflow.Failed && state != workflow.Submitted {
		reason := fmt.Sprintf("it is built on task %s, which is not on the branch; its work is kept", under.GetPlacement().GetPlanId())
		s.withdraw(run, task, reason)
		s.force(run, task, workflow.Submitted, reason)
	}
	return false
}

// admitAhead takes the schedule's word that a task which ran ahead no longer waits for anything. Finished work on a footing that has
// landed goes on to the merge queue. Any other goes back to its implementer, on the tip, and is judged anew.
func (s *step) admitAhead(run *pb.Run, task *pb.Task) {
	c := task.GetCycle()
	under := s.task(c.GetAhead().GetTaskId())
	footing, hasLanded := c.GetAhead().GetCommit(), landed(under) && workflow.StateOf(under) == workflow.Completed
	c.Ahead = &pb.Ahead{Commit: footing}
	// To have found nothing to do on code that was then rejected says nothing. And work that was moved, as by a rewrite, lacks its footing.
	isSound := c.GetBase() == footing && (c.GetHead() != footing || under.GetCycle().GetHead() == footing)
	if hasLanded && (!outdated(c, under) || isSound && c.GetHeadStands()) {
		return
	}
	reason, advice := "it began on task "+under.GetPlacement().GetPlanId(), ": the worktree has your work on the branch as it is now, so resolve any conflicts and finish the task there"
	if hasLanded {
		reason += ", which has landed in another form"
	} else {
		reason += ", which is not on the branch"
		s.records.PutBrief(task.GetId(), "")
	}
	if c.HeadStands, c.Requeued = false, true; HasWork(c) {
		rebase(c, run.GetTip())
		c.Conflicts = []string{"."}
		raise(c, fromMerge, reason+advice)
	}
	if workflow.StateOf(task) != workflow.Submitted {
		s.force(run, task, workflow.Submitted, reason)
	}
}

// awaitFooting holds a task that ran ahead once it is approved.
func awaitFooting(task *pb.Task) {
	if IsAhead(task) && workflow.StateOf(task) == workflow.Approved {
		task.Cycle.Ahead.Held = true
	}
}

// notForPeople refuses to give a person work that holds another task's unlanded commit, which their own git commands could bring along.
func (s *step) notForPeople(task *pb.Task) error {
	if under := s.task(task.GetCycle().GetAhead().GetTaskId()); under != nil && !landed(under) {
		return refuse.Illegal.Errorf(`task %s is built on task %s, which has not landed: see to that one first, or wait for it. "hub fetch %s" gets the work to look at`,
			task.GetId(), under.GetId(), vocab.ShellWord(task.GetId()))
	}
	return nil
}

// footingNote tells a task's agents and reviewers that what it starts on may yet change.
func (s *step) footingNote(task *pb.Task) string {
	var b brief
	if under := s.task(task.GetCycle().GetAhead().GetTaskId()); under != nil {
		b.section("It starts before its predecessor has landed", fmt.Sprintf("This task begins on the commit of task %s, which is still in review. If that task is then fixed, this work is "+
			"carried onto the fix. Whatever the fix removes or changes was rejected, and this task must not bring it back, also not in a conflict.", under.GetPlacement().GetPlanId()))
	}
	return b.String()
}
