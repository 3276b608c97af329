package worker

import (
	"context"
	"slices"
	"sync"
)

// slots hands out worktrees' numbers. A job waits for one only while a cancelled job is still stopping.
type slots struct {
	free chan struct{}

	mu       sync.Mutex
	busy     []bool
	lastTask []string
}

func newSlots(count int) *slots {
	s := &slots{free: make(chan struct{}, count), busy: make([]bool, count), lastTask: make([]string, count)}
	for range count {
		s.free <- struct{}{}
	}
	return s
}

// take prefers the slot that last had the task, and then the lowest, so that few worktrees are made and those stay warm.
func (s *slots) take(ctx context.Context, taskID string) (int, error) {
	select {
	case <-s.free:
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	slot := slices.Index(s.lastTask, taskID)
	if taskID == "" || slot < 0 || s.busy[slot] {
		slot = slices.Index(s.busy, false)
	}
	s.busy[slot], s.lastTask[slot] = true, taskID
	return slot, nil
}

func (s *slots) release(slot int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.busy[slot] = false
	s.free <- struct{}{}
}
