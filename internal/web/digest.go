package web

import (
	"cmp"
	"context"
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
	first := d.seq == 0
	entries := slices.Collect(report.Entries(slices.Values(events)))
	for _, event := range entries {
		if d.seq = event.GetSeq(); event.GetJobFinished() != nil {
			d.attempts = append(d.attempts, endedAttempt(event))
		}
	}
	d.moments = latestMoments(d.moments, entries)
	if first || slices.ContainsFunc(events, replans) {
		res, err := hub.GetPlan(ctx, &pb.GetPlanRequest{RunId: runID})
		if err != nil {
			return d, err
		}
		d.plan, d.written = res.GetPlan(), res.GetPlan().GetTasks()
	}
	if first {
		d.tasks, err = hub.AllTasks(ctx, runID, "")
	} else {
		d.tasks, err = tasksAfter(ctx, hub, runID, d.tasks, events)
	}
	return d, err
}

func replans(event *pb.Event) bool { return event.GetRunChanged().GetSettings() != nil }

// tasksAfter returns, in the run's order, a new list of some of its tasks and of all those that some events have changed.
func tasksAfter(ctx context.Context, hub *client.Client, runID string, known []*pb.Task, events []*pb.Event) ([]*pb.Task, error) {
	landed := map[string]bool{}
	for _, event := range events {
		// These may add tasks, or change some that no event names.
		if replans(event) || event.GetSteered() != nil || len(landed) > maxSingleReads {
			return hub.AllTasks(ctx, runID, "")
		}
		if id := event.GetTaskId(); id != "" {
			landed[id] = landed[id] || event.GetTaskLanded() != nil
		}
	}
	tasks := slices.DeleteFunc(slices.Clone(known), func(task *pb.Task) bool {
		_, changed := landed[task.GetId()]
		return changed
	})
	for id, hasLanded := range landed {
		res, err := hub.GetTask(ctx, &pb.GetTaskRequest{TaskId: id})
		switch task := res.GetTask(); {
		case err != nil:
			return nil, err
		case hasLanded && task.GetPurpose() != nil:
			// A revision or a revert changes the task that it is about.
			return hub.AllTasks(ctx, runID, "")
		case task.GetPlacement().GetPosition() >= 0:
			tasks = append(tasks, task)
		}
	}
	slices.SortFunc(tasks, func(a, b *pb.Task) int {
		return cmp.Compare(a.GetPlacement().GetPosition(), b.GetPlacement().GetPosition())
	})
	return tasks, nil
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
