package hub

import (
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/hub/store"
)

// activityPause bounds what a watcher of activity costs, however busy the hub and its agents are.
const activityPause = 100 * time.Millisecond

// progressFor returns a channel that closes when any agent says what it is doing, or nil if the watcher does not care.
func (h *Hub) progressFor(req *pb.WatchEventsRequest) <-chan struct{} {
	if !req.GetWithActivity() {
		return nil
	}
	return h.progressed.wait()
}

func (h *Hub) activityOf(tx *store.Tx, run *pb.Run) *pb.RunActivity {
	activity := &pb.RunActivity{Questions: openQuestions(tx, run.GetId())}
	addJob := func(id string) {
		if job := tx.Job(id); job != nil {
			h.fleet.with(job.GetWorkerId(), fenceOf(job), func(l *lease) { job.Activity = l.activity })
			activity.Jobs = append(activity.Jobs, job)
		}
	}
	addJob(run.GetJobId())
	for position, standing := range run.GetStandings() {
		if standing != pb.Standing_STANDING_ACTIVE && standing != pb.Standing_STANDING_WAITING {
			continue
		}
		task := tx.Task(tx.TaskAt(run.GetId(), uint64(position)))
		addJob(task.GetJobId())
		activity.Tasks = append(activity.Tasks, &pb.Task{
			Id: task.GetId(), Title: task.GetTitle(), State: task.GetState(), Stage: task.GetStage(), JobId: task.GetJobId(), Usage: task.GetUsage(),
			Placement: &pb.Placement{Key: task.GetPlacement().GetKey()}, Cycle: &pb.Cycle{Round: task.GetCycle().GetRound()},
		})
	}
	if live(run) {
		activity.Unserved = unserved(run, h.fleet.available())
	}
	return activity
}
