package engine

import (
	"cmp"
	"fmt"
	"slices"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/mergeq"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

func live(run *pb.Run) bool { return vocab.RunState(run.GetState()).Live() }

// standingOf leaves a task that has not started as the schedule last judged it.
func standingOf(task *pb.Task, was pb.Standing) pb.Standing {
	switch state := workflow.StateOf(task); {
	case state == workflow.Completed:
		return pb.Standing_STANDING_COMPLETED
	case Excluded(task):
		return pb.Standing_STANDING_EXCLUDED
	case state == workflow.Failed:
		return pb.Standing_STANDING_FAILED
	case AwaitsPerson(task):
		return pb.Standing_STANDING_WAITING
	case started(task):
		return pb.Standing_STANDING_ACTIVE
	case schedule.Unstarted(was):
		return was
	}
	return pb.Standing_STANDING_HELD
}

// settle draws every consequence of a change to a run or some of its tasks. All
// commands end here, so jobs, the merge queue and the run's state follow from
// the records alone, whatever changed them.
func (s *step) settle(run *pb.Run, changed ...*pb.Task) {
	var layers []int32
	settleTask := func(task *pb.Task) {
		if s.settleTask(run, task) {
			layers = append(layers, task.GetPlacement().GetLayer())
		}
	}
	for _, task := range changed {
		settleTask(task)
	}
	for live(run) && !s.records.Failed() {
		mergeq.Restack(run.GetTip(), run.GetQueue())
		due := mergeq.Due(run.GetQueue())
		if due == nil {
			break
		}
		s.credit(Hub(), func() { settleTask(s.takeFromQueue(run, due)) })
	}
	s.syncQueueJobs(run)
	admitted := s.tendAhead(run, changed)
	graph := s.planOf(run).graph
	for _, now := range graph.Assess(run) {
		task := s.taskAt(run, now.Position)
		run.Standings[now.Position] = now.Standing
		if now.Standing == pb.Standing_STANDING_READY && IsAhead(task) {
			s.admitAhead(run, task)
			admitted = append(admitted, task)
		}
		if now.Standing == pb.Standing_STANDING_READY {
			catchUp(task, run.GetTip())
		}
		if now.Standing == pb.Standing_STANDING_SKIPPED {
			s.emit(run, task, &pb.Event{Kind: &pb.Event_TaskSkipped{TaskSkipped: &pb.TaskSkipped{Reason: now.Reason}}})
			layers = append(layers, task.GetPlacement().GetLayer())
		}
		if !slices.Contains(admitted, task) {
			s.syncJob(run, task)
		}
	}
	if graph.Wide || run.GetSettings().GetParallel() {
		s.closeLayers(run, graph, layers)
	}
	if len(admitted) > 0 && !s.records.Failed() {
		s.settle(run, admitted...)
	} else if live(run) && !s.records.Failed() {
		s.settlePhase(run)
	}
}

func (s *step) syncQueueJobs(run *pb.Run) {
	for _, candidate := range run.GetQueue() {
		s.syncJob(run, s.task(candidate.GetTaskId()))
	}
}

// settleTask reports whether the task has just landed or been blocked.
func (s *step) settleTask(run *pb.Run, task *pb.Task) (ended bool) {
	machine := s.machine(task.GetWorkflow())
	for d := proceed(task, machine); len(d.Moves) > 0 && !s.records.Failed(); d = proceed(task, machine) {
		s.carryOut(run, task, d)
	}
	if machine.NextStage(task) == nil {
		awaitFooting(task)
	}
	if workflow.StateOf(task) != workflow.Approved || Excluded(task) || IsAhead(task) || machine.GateAhead(task) != nil {
		run.Queue = mergeq.Without(run.GetQueue(), task.GetId())
	} else if mergeq.Find(run.GetQueue(), task.GetId()) == nil {
		run.Queue = append(run.Queue, candidateOf(task))
	}
	standing := &run.Standings[task.GetPlacement().GetPosition()]
	was := *standing
	*standing = standingOf(task, was)
	s.syncJob(run, task)
	if *standing == was {
		return false
	}
	if *standing == pb.Standing_STANDING_FAILED && workflow.Cause(task.GetCause()) != workflow.Cancelled {
		task.Cycle.TimesBlocked++
		s.emit(run, task, &pb.Event{Kind: &pb.Event_TaskBlocked{TaskBlocked: &pb.TaskBlocked{Reason: task.GetReason()}}})
		return true
	}
	return *standing == pb.Standing_STANDING_COMPLETED && task.GetPlacement().GetDoneBy() == ""
}

// takeFromQueue lands or ejects the front of the merge queue. Landing is this one
// write of the tip: git already holds the commit, under a ref that never moves.
func (s *step) takeFromQueue(run *pb.Run, due *pb.Candidate) *pb.Task {
	task := s.task(due.GetTaskId())
	s.withdraw(run, task, "the merge queue has decided")
	if mergeq.Bad(due) {
		if len(due.GetConflicts()) > 0 {
			if run.Conflicts == nil {
				run.Conflicts = map[int32]int32{}
			}
			run.Conflicts[task.GetPlacement().GetLayer()]++
		}
		s.carryOut(run, task, eject(task, due, run.GetSettings()))
		return task
	}
	// A candidate that adds nothing was not checked, but even it calls for a new verdict and new ticks.
	run.BaseChecked = run.GetBaseChecked() || due.GetCommit() != run.GetTip()
	keepTipChecks(run, due.GetCommit(), checksOfCandidate(run, task, due))
	// A test that failed before this task may yet have been broken by an earlier one, under the earlier checks.
	if due.GetCommit() != run.GetTip() && everyCheckRuns(run) && len(run.GetStillFailing()) == 0 {
		run.TipUnproven = false
	}
	run.Tip, run.FinalCommit, run.TickedCommit = due.GetCommit(), "", ""
	if run.GetNextBase() != "" && run.GetNextBase() == task.GetPlacement().GetDigest() {
		run.Base, run.NextBase = run.GetNextBase(), ""
	}
	// A candidate that was not checked has the files of the task's head, or adds none. Only the base may drop a check.
	found := cmp.Or(due.GetDetected(), task.GetCycle().GetDetected())
	s.pin(run, &pb.Detected{Checks: found.GetChecks(), Setup: found.GetSetup()})
	s.carryOut(run, task, land(task, due))
	s.fulfil(run, task)
	return task
}

func (s *step) pin(run *pb.Run, found *pb.Detected) {
	pinned := withPinned(run.GetDetected(), found)
	if pinned == nil {
		return
	}
	s.emit(run, nil, &pb.Event{Kind: &pb.Event_Detected{Detected: pinned}})
	for _, dropped := range pinned.GetDropped() {
		if slices.Contains(run.GetDetected().GetDropped(), dropped) {
			continue
		}
		s.warn(run, "check `%s` is not run, since it fails on the base: %s", job.CheckName(dropped.GetCheck()), dropped.GetReason())
	}
	run.Detected = pinned
}

func (s *step) closeLayers(run *pb.Run, graph *schedule.Graph, layers []int32) {
	slices.Sort(layers)
	for _, layer := range slices.Compact(layers) {
		// A blocked task stops the run, and so leaves its layer incomplete, unless partial results are allowed.
		stopped := !run.GetSettings().GetAllowPartial() && graph.LayerHas(int(layer), run.GetStandings(), pb.Standing_STANDING_FAILED)
		if merged, ended := graph.LayerEnded(int(layer), run.GetStandings()); ended && merged > 0 && !stopped {
			s.emit(run, nil, &pb.Event{Kind: &pb.Event_LayerCompleted{LayerCompleted: &pb.LayerCompleted{
				Layer: layer, Merged: int32(merged), Conflicts: run.GetConflicts()[layer],
			}}})
		}
	}
}

func (s *step) settlePhase(run *pb.Run) {
	phase := PhaseOf(run)
	if s.holdAtFinish(run, phase) {
		phase = AwaitAnswer
	}
	if phase != Tick {
		run.TickDraft = ""
	}
	s.ensureJob(run, nil, needOfRun(run, phase))
	switch phase {
	case CheckBase, Work, ReviewAll, Tick, WritePlan:
		s.setState(run, vocab.RunRunning, nil)
	case AwaitAnswer:
		s.setState(run, vocab.RunWaiting, nil)
	case FixAll:
		s.settle(run, s.addFinalFix(run))
	case Succeed:
		s.end(run, vocab.RunSuccess, nil)
	case EndPartly:
		s.end(run, vocab.RunPartial, s.blockedError(run))
	case EndBlocked:
		s.end(run, vocab.RunError, s.blockedError(run))
	case EndRejected:
		s.end(run, vocab.RunError, rejectedError(run.GetFinalReview()))
	}
}

func (s *step) blockedError(run *pb.Run) *pb.RunError {
	if failed := slices.Index(run.GetStandings(), pb.Standing_STANDING_FAILED); failed >= 0 {
		return blockedError(s.taskAt(run, failed))
	}
	skipped := s.taskAt(run, slices.Index(run.GetStandings(), pb.Standing_STANDING_SKIPPED)).GetPlacement().GetPlanId()
	failure := Stopped(vocab.CodeBlocked, fmt.Sprintf(`task %s needs a task that is left out of the run: "hub why %[1]s" says which`, skipped))
	failure.TaskId = skipped
	return failure
}
