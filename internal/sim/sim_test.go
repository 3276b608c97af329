package sim

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/felloe-hq/felloe/internal/engine"
)

var (
	runs = flag.Int("runs", 400, "how many seeds to simulate")
	seed = flag.Int("seed", 0, "the first seed; with -runs 1 -v, its steps are printed")
)

func simulate(seed int, trace io.Writer) (*world, error) {
	w := newWorld(uint64(seed), trace)
	return w, w.run()
}

// run throws trouble at a hub, and then lets it calm down. Every run must end, and when it is resumed, succeed.
func (w *world) run() error {
	return engine.Recovered(func() error {
		for _, p := range w.projects {
			w.start(p)
		}
		for range 10 + w.IntN(70) {
			w.trouble()
		}
		w.calm()
		w.checkSuccess()
		return nil
	})
}

// In this seed a task that has landed is edited, and could then run ahead on a commit that lacks its work.
func TestATaskRunsAheadOnlyOnACommitThatHasWhatItLanded(t *testing.T) {
	if _, err := simulate(6191, nil); err != nil {
		t.Error(explain(err))
	}
}

func TestEveryRunKeepsTheRulesAndEnds(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(2000))
	var (
		next, steps, failures atomic.Int64
		group                 sync.WaitGroup
		mu                    sync.Mutex
		seen                  = map[string]int{}
	)
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() {
			for n := int(next.Add(1)) - 1; n < *runs && failures.Load() < 5; n = int(next.Add(1)) - 1 {
				var trace io.Writer
				if *runs == 1 {
					trace = t.Output()
				}
				w, err := simulate(*seed+n, trace)
				if steps.Add(int64(w.steps)); err != nil {
					failures.Add(1)
					t.Errorf("seed %d, step %d: %s\nreplay it: go test ./internal/sim -run EveryRun -v -runs 1 -seed %[1]d", *seed+n, w.steps, explain(err))
				}
				mu.Lock()
				for what, met := range w.seen {
					if met {
						seen[what]++
					}
				}
				mu.Unlock()
			}
		})
	}
	group.Wait()
	t.Logf("%d seeds, %d steps; the seeds that met each thing: %v", *runs, steps.Load(), seen)
	// A simulation that has stopped reaching something passes for the wrong reason.
	for _, what := range []string{
		"budget", "repair", "gate", "question", "blocked", "conflict", "timeout", "set aside", "deadline", "lease lost", "rate limit", "restart", "held back", "ran ahead", "carried", "suspect", "lost commit",
		"stalled for answer", "stalled for gate", "stalled for person", "stalled for retry", "stalled for resume", "stalled for worker", "stalled for lost", "stalled for rest", "stalled for budget",
		"alarm landed", "alarm rejected", "alarm left out", "alarms gate", "not probed",
		"feedback", "feedback again", "tell", "interrupted", "revise", "revert", "take", "adopt", "selection", "renumbered", "document",
		"kept, landed true", "changed, landed false", "changed, landed true", "new, landed false", "removed, landed true",
	} {
		if *runs >= 400 && seen[what] == 0 && !t.Failed() {
			t.Errorf("no seed met: %s", what)
		}
	}
}

func explain(err error) string {
	if panicked, is := errors.AsType[*engine.Panic](err); is && !strings.HasPrefix(panicked.Cause, brokenRule) {
		return fmt.Sprintf("%v\n%s", err, panicked.Stack)
	}
	return strings.TrimPrefix(err.Error(), "panic: ")
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range 20 {
		var first, second strings.Builder
		_, err := simulate(seed, &first)
		_, again := simulate(seed, &second)
		if err != nil || again != nil || first.String() != second.String() || first.Len() == 0 {
			t.Errorf("seed %d went two ways (%v, %v)", seed, err, again)
		}
	}
}
