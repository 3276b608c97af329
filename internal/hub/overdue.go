package hub

import (
	"maps"
	"sync"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// overdue holds the attempts that a worker still has although their leases are over. Their
// work is kept only until another attempt begins, so the worker must report them first.
type overdue struct {
	mu sync.Mutex
	// reported stays true until a heartbeat drops the attempt, since one that crosses the acknowledgement still names it.
	reported map[attemptKey]bool
}

type attemptKey struct {
	job    string
	number int32
}

func keyOf(fence *pb.Fence) attemptKey { return attemptKey{fence.GetJobId(), fence.GetAttempt()} }

func (o *overdue) expect(fence *pb.Fence) { o.note(fence, false) }

func (o *overdue) received(fence *pb.Fence) { o.note(fence, true) }

func (o *overdue) note(fence *pb.Fence, reported bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.reported == nil {
		o.reported = map[attemptKey]bool{}
	}
	o.reported[keyOf(fence)] = reported || o.reported[keyOf(fence)]
}

// keepOnly forgets the attempts that the worker no longer names, and reports whether any was still expected.
func (o *overdue) keepOnly(named []*pb.Fence) (freed bool) {
	still := make(map[attemptKey]bool, len(named))
	for _, fence := range named {
		still[keyOf(fence)] = true
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.DeleteFunc(o.reported, func(key attemptKey, reported bool) bool {
		freed = freed || !still[key] && !reported
		return !still[key]
	})
	return freed
}

func (o *overdue) any() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, reported := range o.reported {
		if !reported {
			return true
		}
	}
	return false
}
