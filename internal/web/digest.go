package web

import (
	"context"
	"maps"
	"slices"
	"sync"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/client"
	"github.com/felloe-hq/felloe/internal/report"
)

const (
	// maxSingleReads is where reading all of a run's tasks becomes cheaper than reading those that changed.
	maxSingleReads = 50
	maxMoments     = 12
)

// digest is what a run's page keeps between updates, so that each reads only the new events and the tasks that they name.
type digest struct {
	seq uint64
	// tasks is in the order of the run's standings.
	tasks []*pb.Task
	plan  *pb.Plan
	// written is the plan's tasks, by position.
	written []*pb.PlanTask
	// attempts are those that have ended, oldest first.
	attempts []attempt
	// moments are the latest events that are worth a line, newest first.
	moments []moment
}

// moment is an event in words.
type moment struct {
	*pb.Event
	Text string
}

// digestKey has the session in it, so that nobody is shown what was read with another's token.
type digestKey struct{ session, run string }

type keptDigest struct {
	sync.Mutex
	digest
}

func (v *visit) digestOf(ctx context.Context, run *pb.Run) (digest, error) {
	kept := v.digests.at(digestKey{v.id, run.GetId()})
	kept.Lock()
	defer kept.Unlock()
	if kept.seq < run.GetLastEvent() {
		next, err := kept.advanced(ctx, v.hub, run.GetId())
		if err != nil {
			return digest{}, err
		}
		kept.digest = next
	}
	return kept.digest, nil
}

// advanced returns the digest brought up to date. It changes nothing that an earlier one holds.
func (d digest) advanced(ctx context.Context, hub *client.Client, runID string) (digest, error) {
	events, err := hub.Events(ctx, &pb.WatchEventsRequest{RunId: runID, AfterSeq: d.seq})
	if err != nil {
		return d, err
	}
	replanned, touched := d.seq == 0, map[string]bool{}
	entries := slices.Collect(report.Entries(slices.Values(events)))
	for _, event := range entries {
		d.seq, touched[event.GetTaskId()] = event.GetSeq(), true
		replanned = replanned || event.GetRunChanged().GetSettings() != nil
		if event.GetJobFinished() != nil {
			d.attempts = append(d.attempts, endedAttempt(event))
		}
	}
	d.moments = latestMoments(d.moments, entries)
	if replanned {
		res, err := hub.GetPlan(ctx, &pb.GetPlanRequest{RunId: runID})
		if err != nil {
			return d, err
		}
		d.plan, d.written = res.GetPlan(), res.GetPlan().GetTasks()
	}
	delete(touched, "")
	if replanned || len(touched) > maxSingleReads || slices.ContainsFunc(events, d.reachesOthers) {
		d.tasks, err = hub.AllTasks(ctx, runID, "")
		return d, err
	}
	d.tasks = slices.Clone(d.tasks)
	for _, id := range slices.Sorted(maps.Keys(touched)) {
		res, err := hub.GetTask(ctx, &pb.GetTaskRequest{TaskId: id})
		if err != nil {
			return d, err
		}
		if i := slices.IndexFunc(d.tasks, func(task *pb.Task) bool { return task.GetId() == id }); i >= 0 {
			d.tasks[i] = res.GetTask()
		} else if res.GetTask().GetPlacement().GetPosition() >= 0 {
			d.tasks = append(d.tasks, res.GetTask())
		}
	}
	return d, nil
}

// reachesOthers reports whether an event may add tasks, or change some that no event names, as when a revert lands.
func (d digest) reachesOthers(event *pb.Event) bool {
	return event.GetSteered() != nil || event.GetTaskLanded() != nil &&
		slices.ContainsFunc(d.tasks, func(task *pb.Task) bool { return task.GetId() == event.GetTaskId() && task.GetPurpose() != nil })
}

func latestMoments(earlier []moment, events []report.Entry) []moment {
	var latest []moment
	for i := len(events) - 1; i >= 0 && len(latest) < maxMoments; i-- {
		if text := report.Narrate(events[i]); text != "" {
			latest = append(latest, moment{events[i].Event, text})
		}
	}
	latest = append(latest, earlier...)
	return latest[:min(len(latest), maxMoments)]
}
