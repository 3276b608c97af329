package mask

import (
	"slices"
	"sync"
)

// sightings keeps the latest credentials, up to a size that is cheap to search for.
type sightings struct {
	mu     sync.Mutex
	values []string
	size   int
}

func (s *sightings) add(value []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.ContainsFunc(s.values, func(known string) bool { return known == string(value) }) {
		return
	}
	for s.values, s.size = append(s.values, string(value)), s.size+len(value); s.size > 2*reach; {
		s.values, s.size = s.values[1:], s.size-len(s.values[0])
	}
}

func (s *sightings) list() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.values)
}
