package runner

import (
	"slices"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/report"
)

// Narrator says the lines of progress of a run that is being followed.
type Narrator struct {
	Say Say
	// After is the last event that is not to be told.
	After uint64
	held  []*pb.Event
}

// Tell takes the next batch. One with no run may end between a review and what it led to, so it waits for the rest.
func (n *Narrator) Tell(batch *pb.WatchEventsResponse) {
	for _, event := range batch.GetEvents() {
		if event.GetSeq() > n.After {
			n.held = append(n.held, event)
		}
	}
	if batch.GetRun() == nil {
		return
	}
	for entry := range report.Entries(slices.Values(n.held)) {
		if line := report.Narrate(entry); line != "" {
			n.Say("%s %s", entry.GetTime().AsTime().Local().Format(time.TimeOnly), line)
		}
	}
	n.held = nil
}
