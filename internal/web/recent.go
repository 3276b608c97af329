package web

import (
	"slices"
	"sync"
)

// recent is a small cache that forgets what was used longest ago.
type recent[K comparable, V any] struct {
	most int
	mu   sync.Mutex
	// entries has the latest last.
	entries []entry[K, V]
}

type entry[K comparable, V any] struct {
	key   K
	value *V
}

// at returns a key's value, which is the zero value at first. Callers share it, so V needs a lock of its own.
func (c *recent[K, V]) at(key K) *V {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := entry[K, V]{key, new(V)}
	if i := slices.IndexFunc(c.entries, func(e entry[K, V]) bool { return e.key == key }); i >= 0 {
		found = c.entries[i]
		c.entries = slices.Delete(c.entries, i, i+1)
	} else if len(c.entries) == c.most {
		c.entries = slices.Delete(c.entries, 0, 1)
	}
	c.entries = append(c.entries, found)
	return found.value
}
