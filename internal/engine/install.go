package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/mergeq"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// dropped is the position of a task that has left its run's plan.
const dropped = -1

// install makes a run's tasks match a plan, retries those that failed, and returns them all.
func (s *step) install(run *pb.Run, o *Plan, edit planEdit, doneInLedger []string) []*pb.Task {
	var before []*pb.Task
	waitedFor := map[string][]string{}
	for position := range run.GetStandings() {
		task := s.taskAt(run, position)
		for _, edge := range task.GetPlacement().GetEdges() {
			waitedFor[task.GetId()] = append(waitedFor[task.GetId()], schedule.TaskID(run, edge.GetKey()))
		}
		before, task.Placement.Position = append(before, task), dropped
		s.records.PlaceTask(run.GetId(), uint64(position), "")
	}
	edited := run.GetPlanDigest() != o.digest
	run.PlanName, run.PlanSource, run.PlanDigest = o.plan.GetName(), o.plan.GetSource(), o.digest
	run.TotalTasks, run.Standings, run.TaskIds = int32(len(o.plan.GetTasks())), nil, map[string]string{}
	s.records.PutPlan(run.GetId(), o.plan)
	s.plans[run.GetId()] = o

	inLedger, selected := setOf(doneInLedger), setOf(run.GetSettings().GetTasks())
	var tasks []*pb.Task
	for position, written := range o.plan.GetTasks() {
		task := s.installTask(run, o, position, edit, len(selected) == 0 || selected[schedule.Key(written)])
		switch {
		case reverted(task):
		case written.GetDone():
			s.markDone(run, task, DoneByPlan, cmp.Or(written.GetSkipReason(), "the plan marks it done"))
		case inLedger[schedule.Key(written)]:
			s.markDone(run, task, DoneByLedger, "the ledger marks it done")
		}
		if edited && workflow.StateOf(task) != workflow.Completed {
			s.records.PutBrief(task.GetId(), "")
		}
		tasks = append(tasks, task)
	}
	run.RemovedTaskIds = slices.DeleteFunc(run.RemovedTaskIds, func(id string) bool { return s.task(id).GetPlacement().GetPosition() != dropped })
	for position, task := range before {
		origin := vocab.Origin(task.GetPlacement().GetOrigin())
		// A fix for a final review that no longer holds has nothing to fix. What a person asked for still stands.
		forReview := origin == vocab.FromFinal && strings.HasPrefix(task.GetPlacement().GetKey(), finalFix)
		moot := forReview && run.GetFinalReview() == nil && workflow.StateOf(task) != workflow.Completed
		if origin != vocab.FromPlan && !moot {
			s.place(run, task)
			tasks = append(tasks, task)
		} else if task.GetPlacement().GetPosition() == dropped {
			s.stop(run, task, "it is no longer in the plan")
			inherit(run, task)
			// Should it come back, the checks may have changed meanwhile.
			task.Cycle.GreenCommit, task.Cycle.Detected = "", nil
			if !moot {
				task.Placement.Removed, run.RemovedTaskIds = edit.last.GetTasks()[position], append(run.RemovedTaskIds, task.GetId())
			}
		}
	}
	for _, task := range tasks {
		if task.GetCycle().GetTakenBy() == "" {
			s.holdBack(run, task, func(other string) bool { return !slices.Contains(waitedFor[task.GetId()], other) })
		}
		if workflow.StateOf(task) == workflow.Failed && !Excluded(task) {
			s.retryOnResume(run, task)
		}
	}
	return tasks
}

func setOf(keys []string) map[string]bool {
	set := make(map[string]bool, len(keys))
	for _, key := range keys {
		set[key] = true
	}
	return set
}

// holdBack returns a task to the schedule if it has started and must now wait for another: one that it needs, or
// one that it newly comes after. It goes on from its work when that has landed.
func (s *step) holdBack(run *pb.Run, task *pb.Task, newly func(otherID string) bool) {
	// One that runs ahead meets the schedule again before it lands.
	if !started(task) || IsAhead(task) || workflow.StateOf(task) == workflow.Completed {
		return
	}
	waitsFor := slices.IndexFunc(task.GetPlacement().GetEdges(), func(edge *pb.Edge) bool {
		other := s.task(schedule.TaskID(run, edge.GetKey()))
		return (edge.GetNeeded() || newly(other.GetId()) && !Excluded(other)) && workflow.StateOf(other) != workflow.Completed
	})
	if waitsFor < 0 {
		return
	}
	reason := "it now waits for task " + task.GetPlacement().GetEdges()[waitsFor].GetKey()
	s.withdraw(run, task, reason)
	task.Cycle.HeadStands = false
	requeue(task)
	if state := workflow.StateOf(task); state != workflow.Failed && state != workflow.Submitted {
		s.force(run, task, workflow.Submitted, reason)
	}
}

func (s *step) installTask(run *pb.Run, o *Plan, position int, edit planEdit, selected bool) *pb.Task {
	written, node := o.plan.GetTasks()[position], o.graph.Nodes[position]
	pair := edit.pairs[position]
	task := pair.task
	if task == nil {
		task = &pb.Task{Id: s.freeID(run.GetId()+"-"+node.Key, "+"), Cycle: &pb.Cycle{}, Placement: &pb.Placement{Key: node.Key}}
		s.create(run, task, s.machine(run.GetWorkflow()))
	}
	if task.GetId() != schedule.TaskID(run, node.Key) {
		run.TaskIds[node.Key] = task.GetId()
	}
	task.Placement.Key = node.Key
	if pair.redone(written) {
		s.redo(run, pair, edit.last)
	}
	was := task.GetPlacement()
	task.Title = written.GetTitle()
	task.Placement = &pb.Placement{
		PlanId: written.GetId(), Key: node.Key, Origin: string(vocab.FromPlan), Digest: was.GetDigest(),
		Layer: int32(node.Layer), Chain: int32(node.Chain), Tier: string(node.Tier), Edges: o.graph.EdgesOf(position),
		DoneBy: was.GetDoneBy(),
	}
	if pair.task == nil || pair.changed {
		task.Placement.Digest = Digest(o.plan, written)
	}
	if vocab.Exclusion(was.GetExcluded()) == vocab.Reverted {
		task.Placement.Excluded = was.GetExcluded()
	} else if !selected {
		task.Placement.Excluded = string(vocab.Unselected)
	}
	if written.GetDone() && task.GetCycle().GetLandedCommit() == "" {
		task.Placement.SkipReason = written.GetSkipReason()
	}
	s.place(run, task)
	return task
}

// freeID returns an id that no task has: the one wanted, or else that with a mark and a number.
func (s *step) freeID(wanted, mark string) string {
	id := wanted
	for n := 2; s.task(id) != nil; n++ {
		id = fmt.Sprint(wanted, mark, n)
	}
	return id
}

// place puts a task at the end of its run.
func (s *step) place(run *pb.Run, task *pb.Task) {
	task.Placement.Position = int32(len(run.GetStandings()))
	s.records.PlaceTask(run.GetId(), uint64(len(run.GetStandings())), task.GetId())
	run.Standings = append(run.Standings, standingOf(task, pb.Standing_STANDING_HELD))
}

func (s *step) markDone(run *pb.Run, task *pb.Task, by, reason string) {
	if workflow.StateOf(task) == workflow.Completed {
		return
	}
	s.withdraw(run, task, reason)
	task.Placement.DoneBy = by
	s.force(run, task, workflow.Completed, reason)
	s.emit(run, task, &pb.Event{Kind: &pb.Event_TaskSkipped{TaskSkipped: &pb.TaskSkipped{Reason: reason}}})
}

// distrust forgets what the checks have shown of unlanded work, for when the checks or the base have changed.
func (s *step) distrust(run *pb.Run, tasks []*pb.Task) {
	const reason = "the checks changed"
	run.BaseChecked, run.Detected, run.StillFailing = false, nil, nil
	run.TipUnproven = run.GetTip() != run.GetBase() || slices.ContainsFunc(tasks, landed)
	mergeq.Distrust(run.GetQueue())
	s.withdraw(run, nil, reason)
	for _, task := range tasks {
		if workflow.StateOf(task) == workflow.Completed {
			continue
		}
		if workflow.StateOf(task).Added() && proven(task) {
			// No job runs in such a state, and nobody could approve the task from it without green checks.
			s.force(run, task, workflow.Review, reason)
		}
		task.Cycle.GreenCommit, task.Cycle.Detected = "", nil
		if job.Kind(s.records.Job(task.GetJobId()).GetKind()) == job.Check {
			s.withdraw(run, task, reason)
		}
	}
}
