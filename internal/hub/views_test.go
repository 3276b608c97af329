package hub_test

import (
	"bytes"
	"context"
	"strings"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/hub/joblog"
)

func TestAStuckWatcherHoldsNothingUpAndMissesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(1, w.request("", "1"))
		ctx, cancel := context.WithCancel(w.ctx)
		defer cancel()
		unstuck := make(chan struct{})
		var seen []*pb.Event
		var last *pb.Run
		go func() {
			_ = w.Watch(ctx, &pb.WatchEventsRequest{RunId: "r1", Follow: true}, func(batch *pb.WatchEventsResponse) error {
				<-unstuck
				seen, last = append(seen, batch.GetEvents()...), batch.GetRun()
				return nil
			})
		}()
		w.doAll()
		close(unstuck)
		w.settle()
		w.same("success true", last.GetState(), len(seen) == len(w.events(0)))
	})
}

func TestOutputIsKeptUpToACapAndOnlyFromTheLeaseHolder(t *testing.T) {
	inWorld(t, func(w *world) {
		holder := w.begin(1, w.request(""))
		say := func(from *worker, data []byte) {
			from.session.Receive(&pb.WorkRequest{Message: &pb.WorkRequest_Output{Output: &pb.Output{Fence: holder.fences()[0], Data: data}}})
		}
		say(w.join("b", 1), []byte("stray"))
		for range 3 {
			say(holder, bytes.Repeat([]byte("#"), joblog.MaxAttemptBytes*2/3))
		}
		var log strings.Builder
		w.ok(w.CopyLog(w.ctx, &pb.ReadLogRequest{TaskId: "r1-1"}, &log))
		w.same("true 1 0", strings.Count(log.String(), "#") == joblog.MaxAttemptBytes, strings.Count(log.String(), "is not kept"), strings.Count(log.String(), "stray"))
	})
}

func TestTasksAreListedInPlanOrderPageByPage(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(w.request(make([]string, 11)...))
		var ends []string
		for req := (&pb.ListTasksRequest{RunId: "r1", PageSize: 5}); ends == nil || req.GetPageToken() != ""; {
			page := expect.Must(w.ListTasks(w.ctx, req))
			ends, req.PageToken = append(ends, page.GetTasks()[len(page.GetTasks())-1].GetId()), page.GetNextPageToken()
		}
		w.same("[r1-5 r1-10 r1-11]", ends)
	})
}
