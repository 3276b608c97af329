package store

import (
	"iter"
	"slices"
	"sort"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// Append gives an event the next sequence number and adds it to the log.
func (tx *Tx) Append(event *pb.Event) {
	event.Seq = tx.next(eventSeqs)
	seq := number(event.GetSeq())
	tx.put(key(events, seq), event)
	if event.GetRunId() != "" {
		tx.set(key(runEvents, event.GetRunId(), seq), []byte(seq))
	}
	// A task's events are chained, not indexed: an index would dirty a page for each task in a commit, and the chain only grows at its end.
	if event.GetTaskId() != "" {
		latest := key(latestEvents, event.GetTaskId())
		tx.set(key(earlierEvents, seq), slices.Clone(tx.get(latest)))
		tx.set(latest, []byte(seq))
	}
}

// Events yields, from just after a sequence number on, a task's events, else a run's, else all.
func (tx *Tx) Events(runID, taskID string, after uint64) iter.Seq[*pb.Event] {
	return func(yield func(*pb.Event) bool) {
		for seq := range tx.eventSeqs(runID, taskID, number(after)) {
			if !yield(decode[pb.Event](tx, tx.get(key(events, seq)))) {
				return
			}
		}
	}
}

func (tx *Tx) eventSeqs(runID, taskID, after string) iter.Seq[string] {
	if taskID != "" {
		var chain []string
		for seq := string(tx.get(key(latestEvents, taskID))); seq > after; seq = string(tx.get(key(earlierEvents, seq))) {
			chain = append(chain, seq)
		}
		slices.Reverse(chain)
		return slices.Values(chain)
	}
	prefix := within(events)
	if runID != "" {
		prefix = within(runEvents, runID)
	}
	return func(yield func(string) bool) {
		for seq := range tx.under(prefix, after+separator) {
			if !yield(seq) {
				return
			}
		}
	}
}

// EventsBefore is Events from just before a sequence number back, newest first.
func (tx *Tx) EventsBefore(runID, taskID string, before uint64) iter.Seq[*pb.Event] {
	return func(yield func(*pb.Event) bool) {
		// A back end scans only forwards, so this reads one stretch after another, wider while they are sparse.
		const dense = 256
		for end, width := min(before, tx.last(eventSeqs)+1), uint64(2*dense); end > 1; {
			after := end - 1 - min(end-1, width)
			var stretch []string
			for seq := range tx.eventSeqs(runID, taskID, number(after)) {
				if seq >= number(end) {
					break
				}
				stretch = append(stretch, seq)
			}
			for _, seq := range slices.Backward(stretch) {
				if !yield(decode[pb.Event](tx, tx.get(key(events, seq)))) {
					return
				}
			}
			if end = after + 1; len(stretch) < dense {
				width *= 2
			}
		}
	}
}

// LastSeqBefore returns the sequence number after which events are from a time on. It takes the hub's clock never to have gone back.
func (tx *Tx) LastSeqBefore(at time.Time) uint64 {
	return uint64(sort.Search(int(tx.last(eventSeqs)), func(after int) bool {
		for event := range tx.Events("", "", uint64(after)) {
			return !event.GetTime().AsTime().Before(at)
		}
		return true
	}))
}
