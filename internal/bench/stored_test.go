package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/felloe-hq/felloe/internal/expect"
)

// measures are the things that must not slow down as a hub's history grows.
type measures struct{ dispatch, status, startUp func() time.Duration }

// withHistory returns the measures of a hub that has finished so many runs of 100 tasks.
func (r *rig) withHistory(runs int) measures {
	data := fmt.Sprint("hub-", runs)
	hub := r.serve(data)
	base, tasks := hub.publishSmall(), independent(100)
	for _, task := range tasks {
		task.Done = true
	}
	for run := range runs {
		hub.startRun(fmt.Sprint("old-", run), base, tasks)
	}
	return measures{
		dispatch: hub.newRelay(base, 1, 1).passOne,
		status: func() time.Duration {
			return timed(func() { expect.OK(r.b, r.command("hub", "status", "--token", hub.Token.Encode()).Run()) })
		},
		startUp: func() time.Duration {
			hub.stop()
			return timed(func() { hub = r.serve(data) })
		},
	}
}

func BenchmarkStoredTasks(b *testing.B) {
	r := newRig(b)
	small, large := r.withHistory(10), r.withHistory(1000)
	figures := map[string]float64{}
	compare := func(name string, count int, onSmall, onLarge func() time.Duration) {
		var few, many []time.Duration
		for range count {
			few, many = append(few, onSmall()), append(many, onLarge())
		}
		figures["ms-"+name], figures["x-"+name] = millis(percentile(many, 50)), float64(percentile(many, 50))/float64(percentile(few, 50))
	}
	compare("dispatch", 500, small.dispatch, large.dispatch)
	compare("status", 40, small.status, large.status)
	compare("start-up", 20, small.startUp, large.startUp)
	show(b, figures)
}
