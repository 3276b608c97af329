package hub

import (
	"maps"
	"sync"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// maxReported bounds what a worker that sends results and no heartbeats can make the hub remember.
const maxReported = 4 * vocab.MaxSlots

// overdue holds the attempts that a worker still has although their leases are over. Their
// work is kept only until another attempt begins, so the worker must report them first.
type overdue struct {
	mu       sync.Mutex
	expected map[attemptKey]bool
	// reported is kept until a heartbeat drops the attempt, since one that crosses the acknowledgement still names it.
	reported map[attemptKey]bool
}

func newOverdue() *overdue {
	return &overdue{expected: map[attemptKey]bool{}, reported: map[attemptKey]bool{}}
}

type attemptKey struct {
	job    string
	number int32
}

func keyOf(fence *pb.Fence) attemptKey { return attemptKey{fence.GetJobId(), fence.GetAttempt()} }

func (o *overdue) expect(fence *pb.Fence) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.reported[keyOf(fence)] {
		o.expected[keyOf(fence)] = true
	}
}

func (o *overdue) received(fence *pb.Fence) {
	o.mu.Lock()
	defer o.mu.Unlock()
	// What is not remembered costs only the wait for another heartbeat.
	if len(o.reported) < maxReported {
		o.reported[keyOf(fence)] = true
	}
	delete(o.expected, keyOf(fence))
}

// keepOnly forgets the attempts that the worker no longer names, and reports whether any was still expected.
func (o *overdue) keepOnly(named []*pb.Fence) (freed bool) {
	still := make(map[attemptKey]bool, len(named))
	for _, fence := range named {
		still[keyOf(fence)] = true
	}
	dropped := func(key attemptKey, _ bool) bool { return !still[key] }
	o.mu.Lock()
	defer o.mu.Unlock()
	before := len(o.expected)
	maps.DeleteFunc(o.expected, dropped)
	maps.DeleteFunc(o.reported, dropped)
	return len(o.expected) < before
}

func (o *overdue) pending() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.expected) > 0
}
