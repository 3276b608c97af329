package hub_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

func TestActivityIsPushedWhenItChangesAndNotTooOften(t *testing.T) {
	inWorld(t, func(w *world) {
		holder := w.begin(1, w.request("", "1"))
		ctx, cancel := context.WithCancel(w.ctx)
		defer cancel()
		batches := make(chan string, 200)
		go func() {
			_ = w.Watch(ctx, &pb.WatchEventsRequest{RunId: "r1", Follow: true, WithActivity: true}, func(batch *pb.WatchEventsResponse) error {
				activity := batch.GetActivity()
				batches <- fmt.Sprintf("%d:%s:%s", len(activity.GetTasks()), activity.GetTasks()[0].GetId(), activity.GetJobs()[0].GetActivity())
				return nil
			})
		}()
		say := func(doing string) {
			holder.session.Receive(&pb.WorkRequest{Message: &pb.WorkRequest_Progress{Progress: &pb.Progress{Fence: holder.fences()[0], Activity: doing}}})
			w.settle()
		}
		w.same("1:r1-1:", <-batches)
		for i := range 100 {
			say(fmt.Sprint("step ", i))
		}
		w.sleep(time.Second)
		w.same("1:r1-1:step 99", <-batches)
		say("step 99")
		w.sleep(time.Second)
		w.same("0", len(batches))
	})
}

func TestWatchersAreToldWhenAWorkerFallsSilentAndWhenItIsBack(t *testing.T) {
	inWorld(t, func(w *world) {
		holder := w.begin(1, w.request(""))
		w.sleep(time.Second)
		ctx, cancel := context.WithCancel(w.ctx)
		defer cancel()
		var lost atomic.Bool
		go func() {
			_ = w.Watch(ctx, &pb.WatchEventsRequest{RunId: "r1", Follow: true, WithActivity: true}, func(batch *pb.WatchEventsResponse) error {
				lost.Store(batch.GetActivity().GetJobs()[0].GetLostUntil() != nil)
				return nil
			})
		}()
		for _, silent := range []bool{false, true, false} {
			holder.silent = silent
			w.sleep(lease * 3 / 4)
			w.same(fmt.Sprint(silent), lost.Load())
		}
	})
}
