package sim

import (
	"slices"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/dispatch"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// checkRun holds, between commits, that a run's records agree, and that a run which is not over can move or says why not.
func (w *world) checkRun(p *project) {
	run := w.records.run(p.runID)
	// One whose own record cannot be read or written is only hidden from dispatch, until the hub restarts.
	if run == nil || p.unreadable {
		return
	}
	tasks, jobs := w.records.tasksOf(p.runID), w.records.JobsOf(p.runID)
	w.require(run.GetState() == string(p.state), "run %s changed its state with no event", p.runID)
	w.require(w.git.contains(run.GetTip(), p.tip), "the tip of run %s lost work", p.runID)
	p.heldByPerson = false
	w.checkOutlook(p, run, tasks, jobs)
	if run.GetSetAside() {
		w.require(p.state != vocab.RunRunning && run.GetError() != nil && w.records.CountReady(p.runID) == 0, "run %s is set aside, and goes on", p.runID)
		return
	}
	w.checkRecords(run, tasks, jobs)
	if !p.state.Live() {
		w.require(len(jobs) == 0, "run %s is %s, and has jobs", p.runID, p.state)
		return
	}
	if timeout := run.GetSettings().GetTimeout().AsDuration(); timeout > 0 && p.state == vocab.RunRunning && !p.harmed {
		w.require(w.timers[engine.Due{RunID: p.runID}].Equal(w.now.Add(timeout-p.ranFor)), "run %s has run for %s, and will not time out after %s", p.runID, p.ranFor, timeout)
	}
	moving := engine.PhaseOf(run) == engine.Tick && slices.ContainsFunc(w.drafts, func(drafting *pb.Run) bool { return drafting.GetId() == p.runID })
	fleet, unserved := w.fleet(), false
	for _, j := range jobs {
		switch cause, queued := w.checkJob(fleet, run, j); {
		case !queued || cause <= dispatch.ForRest:
			moving = true
		case cause == dispatch.ForWorker:
			unserved = true
		}
	}
	p.heldByPerson = slices.ContainsFunc(tasks, func(task *pb.Task) bool {
		return workflow.StateOf(task) == workflow.Running && task.GetJobId() == "" && !engine.Excluded(task)
	})
	if p.state == vocab.RunRunning {
		// With no worker, or with a task in a person's hands, every view says so.
		w.require(moving || unserved || p.heldByPerson, "run %s is running, and nothing can move it", p.runID)
		return
	}
	w.require(!moving || unserved || w.onlyBackingOff(jobs), "run %s waits, and could move", p.runID)
	w.require(run.GetError() != nil || workflow.OpenQuestion(run) != nil || slices.ContainsFunc(tasks, engine.AwaitsPerson), "run %s waits, and does not say for what", p.runID)
}

// onlyBackingOff reports whether no job is held or ready, so that dispatch has not looked at the run since.
func (w *world) onlyBackingOff(jobs []*pb.Job) bool {
	return !slices.ContainsFunc(jobs, func(j *pb.Job) bool { return j.GetWorkerId() != "" }) && slices.ContainsFunc(jobs, func(j *pb.Job) bool { return j.GetNotBefore() != nil })
}

func (w *world) checkRecords(run *pb.Run, tasks []*pb.Task, jobs []*pb.Job) {
	open := 0
	if run.GetJobId() != "" {
		open++
	}
	for position, task := range tasks {
		state, standing := workflow.StateOf(task), run.GetStandings()[position]
		w.require((state == workflow.Completed) == (standing == pb.Standing_STANDING_COMPLETED) && (state == workflow.Failed && !engine.Excluded(task)) == (standing == pb.Standing_STANDING_FAILED),
			"task %s is %s, and its run has it as %s", task.GetId(), state, standing)
		w.require(standing != pb.Standing_STANDING_READY || task.GetJobId() != "" || !vocab.RunState(run.GetState()).Live(), "task %s is ready, and has no job", task.GetId())
		if task.GetJobId() != "" {
			open++
			w.require(slices.ContainsFunc(jobs, func(j *pb.Job) bool { return j.GetId() == task.GetJobId() }), "task %s names a job that is gone", task.GetId())
		}
	}
	w.require(open == len(jobs), "run %s has %d jobs, and its records name %d", run.GetId(), len(jobs), open)
}

// checkJob holds that a job is in flight under a deadline, has a timer set, or is queued for a true reason, which it returns.
func (w *world) checkJob(fleet dispatch.Fleet, run *pb.Run, j *pb.Job) (_ dispatch.Cause, queued bool) {
	_, timed := w.timers[engine.Due{RunID: run.GetId(), JobID: j.GetId()}]
	if j.GetWorkerId() != "" {
		w.require(timed && w.leases[j.GetId()].attempt() == j.GetAttempt(), "job %s is held with no deadline or no lease", j.GetId())
		return 0, false
	}
	if j.GetNotBefore() != nil {
		w.require(timed, "job %s backs off with no timer", j.GetId())
		return 0, false
	}
	wait := fleet.Why(run, w.records.task(j.GetTaskId()), j)
	w.seen["budget"], w.seen["repair"] = w.seen["budget"] || wait.Cause == dispatch.ForBudget, w.seen["repair"] || wait.Cause == dispatch.ForRepair
	w.require(wait.Cause == dispatch.ForSlot || wait.Reason != "", "job %s waits, and does not say for what", j.GetId())
	w.require(wait.Cause != dispatch.ForRest || !w.redispatch.IsZero(), "job %s waits for a rest that no timer ends", j.GetId())
	w.require(!fleet.AwaitsWriter(j) || !w.redispatch.IsZero(), "job %s waits for a writer with no timer", j.GetId())
	if wait.Cause != dispatch.ForSlot || fleet.AwaitsWriter(j) {
		return wait.Cause, true
	}
	// Worked out here from the workers themselves, and not by dispatch.
	busy, _ := w.records.Load()
	willFree := !w.redispatch.IsZero()
	for _, k := range fleet.Workers {
		sound := job.FailuresOn(j, k.ID) == 0 && len(k.Owed) == 0 && !slices.ContainsFunc(k.Rests, func(r dispatch.Rest) bool { return r.Until.IsZero() || r.Until.After(w.now) })
		w.require(!sound || busy[k.ID] >= int(k.Self.GetSlots()), "job %s waits beside an idle slot of worker %s", j.GetId(), k.ID)
		w.seen["suspect"] = w.seen["suspect"] || slices.ContainsFunc(k.Rests, func(r dispatch.Rest) bool { return r.Kind == dispatch.Suspect })
		willFree = willFree || busy[k.ID] > 0
	}
	w.require(willFree, "job %s waits for a slot that nothing will free", j.GetId())
	return wait.Cause, true
}
