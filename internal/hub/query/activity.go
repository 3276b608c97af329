package query

import (
	"context"
	"slices"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// activityPause bounds what a watcher of activity costs, however busy the hub and its agents are.
const activityPause = 100 * time.Millisecond

// progressFor returns a channel that closes when any agent says what it is doing, or nil if the watcher does not care.
func (v *Views) progressFor(req *pb.WatchEventsRequest) <-chan struct{} {
	if !req.GetWithActivity() {
		return nil
	}
	return v.Fleet.Progressed()
}

func (v *Views) activityOf(ctx context.Context, tx *store.Tx, run *pb.Run) *pb.RunActivity {
	activity := &pb.RunActivity{Questions: openQuestions(tx, run.GetId())}
	if run.GetSetAside() {
		return activity
	}
	addJob := func(id string) {
		if j := tx.Job(id); j != nil {
			activity.Jobs = append(activity.Jobs, v.Fleet.Describe(j))
		}
	}
	addJob(run.GetJobId())
	ahead := map[int]bool{}
	for _, id := range run.GetAhead() {
		ahead[int(tx.Task(id).GetPlacement().GetPosition())] = true
	}
	for position, standing := range run.GetStandings() {
		if standing != pb.Standing_STANDING_ACTIVE && standing != pb.Standing_STANDING_WAITING && !ahead[position] {
			continue
		}
		task := tx.Task(tx.TaskAt(run.GetId(), uint64(position)))
		addJob(task.GetJobId())
		activity.Tasks = append(activity.Tasks, &pb.Task{
			Id: task.GetId(), Title: task.GetTitle(), State: task.GetState(), Stage: task.GetStage(), JobId: task.GetJobId(), Usage: task.GetUsage(),
			Placement: &pb.Placement{Key: task.GetPlacement().GetKey()}, Cycle: &pb.Cycle{Round: task.GetCycle().GetRound(), TakenBy: task.GetCycle().GetTakenBy()},
		})
	}
	around := v.surroundings(ctx, tx, run)
	if vocab.RunState(run.GetState()).Live() {
		activity.Unserved = around.Fleet.Unserved(run)
	}
	// The outlook reads every queued job, which a run that is plainly moving can be spared.
	if !slices.ContainsFunc(activity.GetJobs(), report.UnderWay) {
		if outlook := outlookOf(tx, around, v.jobsOf(tx, run)); outlook.GetStalled() {
			activity.StalledBy = outlook.GetObstacles()[0]
		}
	}
	return activity
}
