package e2e

import (
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
)

// freeze is SIGSTOP, until the function that it returns is called or the test ends.
func (p *process) freeze() (thaw func()) {
	p.t.Helper()
	expect.OK(p.t, p.cmd.Process.Signal(syscall.SIGSTOP))
	thaw = func() { _ = p.cmd.Process.Signal(syscall.SIGCONT) } // It fails once the process has ended.
	p.t.Cleanup(thaw)
	return thaw
}

// awaitSignal waits for a channel to close or to be sent to.
func (w *world) awaitSignal(what string, signal <-chan struct{}) {
	w.t.Helper()
	select {
	case <-signal:
	case <-time.After(patience):
		w.t.Fatalf("it never came to pass that %s", what)
	}
}

// awaitCheckpoint asks again and again, since a checkpoint is no event.
func (w *world) awaitCheckpoint(id string) {
	w.t.Helper()
	for began := time.Now(); w.task(id).GetCycle().GetCheckpoint() == ""; time.Sleep(100 * time.Millisecond) {
		if time.Since(began) > patience {
			w.t.Fatalf("the hub never had a checkpoint of %s", id)
		}
	}
}

// setbacks lists the kinds of the latest run's failed attempts.
func (w *world) setbacks() (kinds []pb.FailureKind) {
	w.t.Helper()
	for _, event := range w.events() {
		if failure := event.GetJobFinished().GetOutcome().GetFailure(); failure != nil {
			kinds = append(kinds, failure.GetKind())
		}
	}
	return kinds
}

func outcomeIn(message proto.Message) *pb.Outcome {
	up, _ := message.(*pb.WorkRequest)
	return up.GetResult().GetOutcome()
}

// firstOf deals a fate to the first message that matches, and closes the channel when it does.
func firstOf(matches func(proto.Message) bool, deal func() fate) (meddling, <-chan struct{}) {
	var done atomic.Bool
	seen := make(chan struct{})
	return meddling{message: func(message proto.Message) fate {
		if !matches(message) || done.Swap(true) {
			return passed
		}
		close(seen)
		return deal()
	}}, seen
}
