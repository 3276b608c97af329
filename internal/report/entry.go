package report

import (
	"iter"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// Entry is an event of the log. The end of an attempt comes with what the engine made of it, since an agent's own word decides nothing.
type Entry struct {
	*pb.Event
	// Then is what the same step of the engine went on to record about the attempt's task.
	Then []*pb.Event
}

// Entries reads events, which must not stop in the middle of a step.
func Entries(events iter.Seq[*pb.Event]) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		// held is the end of an attempt, and all that its step has recorded so far.
		var held []*pb.Event
		release := func() bool {
			for i, event := range held {
				entry := Entry{Event: event}
				if i == 0 {
					entry.Then = held[1:]
				}
				if !yield(entry) {
					return false
				}
			}
			held = nil
			return true
		}
		for event := range events {
			if len(held) > 0 && !followsFrom(held[0], event) && !release() {
				return
			}
			if len(held) > 0 || event.GetJobFinished() != nil {
				held = append(held, event)
			} else if !yield(Entry{Event: event}) {
				return
			}
		}
		release()
	}
}

// followsFrom counts on the events of one step having one time. A warning about the run may come between those of the task.
func followsFrom(finished, event *pb.Event) bool {
	own := event.GetTaskId() == finished.GetTaskId() || event.GetTaskId() == "" && event.GetNotice() != nil
	return own && event.GetJobStarted() == nil && event.GetJobFinished() == nil && event.GetTime().AsTime().Equal(finished.GetTime().AsTime())
}
