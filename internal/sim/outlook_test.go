package sim

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/dispatch"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// checkOutlook holds that the outlook, which the front page, "hub status" and "hub why" show, is stalled exactly when a run
// cannot move, and that "hub why" then gives one of its reasons for every task that is held up.
func (w *world) checkOutlook(p *project, run *pb.Run, tasks []*pb.Task, jobs []*pb.Job) {
	fleet, open := w.fleet(), map[string]*pb.Job{}
	moving := run.GetState() == string(vocab.RunRunning) && len(jobs) == 0 && engine.PhaseOf(run) == engine.Tick
	for _, j := range jobs {
		open[j.GetId()] = j
		switch held := w.leases[j.GetId()]; {
		case run.GetSetAside():
		case j.GetWorkerId() == "":
			moving = moving || fleet.Why(run, w.records.task(j.GetTaskId()), j).Cause == dispatch.ForSlot
		case slices.ContainsFunc(w.workers, func(k *worker) bool { return k.id == j.GetWorkerId() && k.connected }):
			moving = true
		default:
			j.LostUntil = timestamppb.New(held.ends)
		}
	}
	around := report.Surroundings{
		Run: run, Fleet: fleet, Task: w.records.task, Job: func(id string) *pb.Job { return open[id] },
		Machine: func(task *pb.Task) workflow.Machine { return engine.StoredWorkflow(w.records.Tx, task.GetWorkflow()) },
		TaskAt:  func(position int) *pb.Task { return tasks[position] },
	}
	outlook, cannotMove := report.Outlook(around, jobs), !moving && p.state != vocab.RunSuccess
	w.require(outlook.GetStalled() == cannotMove, "run %s is %s and moves: %t, but its outlook is: %v", run.GetId(), p.state, moving, outlook)
	if !cannotMove || run.GetSetAside() {
		return
	}
	for _, obstacle := range outlook.GetObstacles() {
		w.seen["stalled for "+obstacle.GetExplanation().GetWaitsFor()] = true
	}
	needsPerson := slices.ContainsFunc(outlook.GetObstacles(), func(o *pb.Obstacle) bool { return o.GetExplanation().GetNeedsPerson() })
	w.require(needsPerson || p.state == vocab.RunRunning, "run %s is %s, and its outlook asks nothing of a person: %v", run.GetId(), p.state, outlook)
	for position, task := range tasks {
		// What lacks a task that is left out is explained by that one, which holds up nothing else.
		lacks := run.GetStandings()[position] == pb.Standing_STANDING_SKIPPED && slices.Contains(run.GetStandings(), pb.Standing_STANDING_EXCLUDED)
		if workflow.StateOf(task) == workflow.Completed || engine.Excluded(task) || lacks {
			continue
		}
		why := report.Explain(task, around)
		w.require(slices.ContainsFunc(outlook.GetObstacles(), func(o *pb.Obstacle) bool {
			return strings.Contains(why.GetReason(), o.GetExplanation().GetReason()) && why.GetNeedsPerson() == o.GetExplanation().GetNeedsPerson()
		}), "task %s waits for %v, and its run for %v", task.GetId(), why, outlook)
	}
}
