package agent

import "sync"

// running holds the commands that an agent has started and not yet seen end.
// Agents print nothing while they wait for one, and are not idle for that.
type running struct {
	mu  sync.Mutex
	ids map[string]bool
}

func (r *running) started(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ids == nil {
		r.ids = map[string]bool{}
	}
	r.ids[id] = true
}

func (r *running) ended(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.ids, id)
}

func (r *running) busy() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.ids) > 0
}
