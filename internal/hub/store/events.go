package store

import (
	"iter"
	"slices"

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
