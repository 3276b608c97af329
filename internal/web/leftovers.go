package web

import (
	"context"
	"slices"
	"sync"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/client"
	"github.com/felloe-hq/felloe/internal/report"
)

// keptLeftovers is the tasks of a run that have any, as of an event.
type keptLeftovers struct {
	sync.Mutex
	seq   uint64
	tasks []*pb.Task
}

// advance reads only the tasks that have changed.
func (kept *keptLeftovers) advance(ctx context.Context, hub *client.Client, run *pb.Run) (err error) {
	var tasks []*pb.Task
	if kept.seq == 0 {
		tasks, err = hub.AllTasks(ctx, run.GetId(), "")
	} else {
		var events []*pb.Event
		if events, err = hub.Events(ctx, &pb.WatchEventsRequest{RunId: run.GetId(), AfterSeq: kept.seq}); err == nil {
			tasks, err = tasksAfter(ctx, hub, run.GetId(), kept.tasks, events)
		}
	}
	if err == nil {
		kept.seq, kept.tasks = run.GetLastEvent(), slices.DeleteFunc(tasks, func(task *pb.Task) bool { return !report.HasLeftovers(task) })
	}
	return err
}

// leftoversOf is for pages that need no other task of the run.
func (v *visit) leftoversOf(ctx context.Context, run *pb.Run, removed []*pb.Task) ([]report.Leftover, error) {
	kept := v.leftovers.at(digestKey{v.id, run.GetId()})
	kept.Lock()
	defer kept.Unlock()
	if kept.seq < run.GetLastEvent() {
		if err := kept.advance(ctx, v.hub, run); err != nil {
			return nil, err
		}
	}
	return report.Leftovers(report.Account{Run: run, Tasks: kept.tasks, Removed: removed}), nil
}
