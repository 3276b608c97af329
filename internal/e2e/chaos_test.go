package e2e

import (
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"
)

var (
	schedules = flag.Uint64("schedules", 3, "how many fault schedules a chaos test runs")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first fault schedule")
)

// fullChaos is the number of schedules from which every kind of fault must strike.
const fullChaos = 200

func TestChaos(t *testing.T) {
	slow(t)
	t.Parallel()
	chaos(t, "", func(*world) {})
}

// chaos runs the schedules in worlds that prepare has set up. A replay needs the flags.
func chaos(t *testing.T, flags string, prepare func(*world)) {
	test := t.Name()
	var mu sync.Mutex
	struck := map[faultKind]int{}
	t.Cleanup(func() {
		var table strings.Builder
		total := 0
		for _, kind := range catalogue() {
			if total += struck[kind]; struck[kind] > 0 {
				fmt.Fprintf(&table, "\n%4d  %s", struck[kind], kind)
			} else if *schedules >= fullChaos {
				t.Errorf("no schedule got to %s", kind)
			}
		}
		t.Logf("%d faults of %d kinds struck in %d schedules:%s", total, len(struck), *schedules, &table)
	})
	for seed := *firstSeed; seed < *firstSeed+*schedules; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			w, faults := newWorld(t), scheduleOf(seed)
			defer func() {
				if t.Failed() {
					t.Logf("replay this with: go test ./internal/e2e %s -run '%s$' -schedules 1 -seed %d\nits faults: %q", flags, test, seed, faults)
				}
			}()
			prepare(w)
			s := newStorm(w, faults)
			s.weather()
			s.audit()
			mu.Lock()
			defer mu.Unlock()
			for _, kind := range s.struck() {
				struck[kind]++
			}
		})
	}
}
