package query

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/hub/access"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// eventBatch is the size at which a batch of events is sent, so that no read stays open long.
const eventBatch = 256 << 10

// Watch sends events in order. It reads them from the store at the receiver's pace, so a slow one holds nothing up.
func (v *Views) Watch(ctx context.Context, req *pb.WatchEventsRequest, send func(*pb.WatchEventsResponse) error) error {
	after := req.GetAfterSeq()
	var activity *pb.RunActivity
	heard := v.Writer.Complaint()
	for first := true; ; first = false {
		committed, progressed := v.Writer.Changed(), v.progressFor(req)
		batch, more, err := v.readEvents(ctx, req, after)
		if err != nil {
			return err
		}
		if latest := v.Writer.Complaint(); latest != heard {
			heard, batch.Trouble = latest, latest.TextFor(access.Caller(ctx))
		}
		if count := len(batch.GetEvents()); count > 0 || first || batch.GetTrouble() != "" || !proto.Equal(batch.GetActivity(), activity) {
			activity = batch.GetActivity()
			if count > 0 {
				after = batch.GetEvents()[count-1].GetSeq()
			}
			if err := send(batch); err != nil {
				return err
			}
		}
		if more {
			continue
		}
		if !req.GetFollow() {
			return nil
		}
		if req.GetWithActivity() {
			time.Sleep(activityPause)
		}
		select {
		case <-committed:
		case <-progressed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (v *Views) readEvents(ctx context.Context, req *pb.WatchEventsRequest, after uint64) (batch *pb.WatchEventsResponse, more bool, err error) {
	batch = &pb.WatchEventsResponse{}
	err = v.Store.View(func(tx *store.Tx) error {
		run := tx.Run(req.GetRunId())
		if req.GetRunId() != "" && run == nil {
			return refuse.NoRun(req.GetRunId())
		}
		if req.GetTaskId() != "" && tx.Task(req.GetTaskId()) == nil {
			return refuse.NoTask(req.GetTaskId())
		}
		size := 0
		for event := range tx.Events(req.GetRunId(), req.GetTaskId(), after) {
			if more = size >= eventBatch; more {
				return nil
			}
			batch.Events, size = append(batch.Events, event), size+proto.Size(event)
		}
		batch.Run = run
		if run != nil && req.GetWithActivity() {
			batch.Activity = v.activityOf(ctx, tx, run)
		}
		return nil
	})
	return batch, more, err
}

// FollowProgress tells a run's progress whenever it changes and at an interval, until the run ends or waits for a person.
func (v *Views) FollowProgress(ctx context.Context, runID string, interval time.Duration, tell func(*pb.RunProgress) error) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var told uint64
	for due := true; ; {
		committed := v.Writer.Changed()
		var run *pb.Run
		var progress *pb.RunProgress
		if err := v.viewRun(runID, func(tx *store.Tx, read *pb.Run) { run, progress = read, progressOf(tx, read) }); err != nil {
			return err
		}
		if due || run.GetLastEvent() != told {
			if err := tell(progress); err != nil {
				return err
			}
		}
		if vocab.RunState(run.GetState()).AtRest() {
			return nil
		}
		select {
		case <-committed:
			told, due = run.GetLastEvent(), false
		case <-ticker.C:
			due = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
