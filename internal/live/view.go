// Package live shows a run in a terminal: a view that stays below the printed lines, and the run's questions.
//
// It draws in place and leaves signals to the terminal, so history, Ctrl-C and job control work as for any command.
package live

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// tick moves the clocks on, and notices a job that was brought to the front, which no signal need announce.
const tick = 250 * time.Millisecond

// Files are a process's standard streams.
type Files struct{ In, Out, Err *os.File }

// Config describes a view.
type Config struct {
	Files
	// Plain draws nothing, and asks in ordinary lines.
	Plain bool
	// HasWorker says that this process brings a worker, so having none is only a moment's matter.
	HasWorker bool
	// Answer gives the hub an answer. Without it, nothing is asked.
	Answer func(context.Context, *pb.AnswerQuestionRequest) error
	// Tell gives the hub a decision for a task or, with none, for the run. Without it, none is offered.
	Tell func(ctx context.Context, task, text string) error
	// Caller, if known, is offered and asked only what its roles allow.
	Caller *pb.Identity
	// Leave is called whenever the run waits for a person and nothing is left to ask here.
	Leave func()
}

// View has a terminal, until it is closed. A nil one shows and asks nothing.
type View struct {
	config Config
	// ctx ends when the view is closed.
	ctx  context.Context
	stop context.CancelFunc
	// changed wakes the loop, which may have another keyboard to listen to.
	changed chan struct{}
	running sync.WaitGroup

	mu    sync.Mutex
	tty   tty
	scene scene
	shown frame
	// size is the window's when shown was drawn.
	size   [2]int
	closed bool
	asker
}

// Open returns a view, or nil when the output is no terminal or there is nothing to show or ask on it.
func Open(config Config) *View {
	if !isTerminal(config.In) {
		config.Answer, config.Tell = nil, nil
	}
	if !isTerminal(config.Out) || !isTerminal(config.Err) || config.Plain && config.Answer == nil {
		return nil
	}
	v := &View{config: config, changed: make(chan struct{}, 1), tty: tty{file: config.Out}}
	v.ctx, v.stop = context.WithCancel(context.Background())
	v.settled = map[string]step{}
	v.scene.onlooker = config.Caller != nil && !workflow.Holds(config.Caller, workflow.Operator)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGWINCH)
	if canStop() {
		signal.Notify(signals, syscall.SIGTSTP)
	}
	v.running.Go(func() {
		defer signal.Stop(signals)
		v.loop(signals)
	})
	return v
}

// Close takes the view away, and leaves the terminal as it was found.
func (v *View) Close() {
	v.update(func() { v.closed = true })
	v.stop()
	v.running.Wait()
}

// Write prints whole lines, already made safe, above the view.
func (v *View) Write(lines []byte) (int, error) {
	v.update(func() { v.unprinted = append(v.unprinted, lines...) })
	return len(lines), nil
}

// Show takes the next batch of a stream that carries activity.
func (v *View) Show(batch *pb.WatchEventsResponse) {
	v.update(func() {
		for _, event := range batch.GetEvents() {
			if event.GetRunChanged().GetSettings() != nil {
				v.scene.since = event.GetTime().AsTime()
			}
		}
		if batch.GetRun() == nil {
			return
		}
		v.scene.run, v.scene.activity, v.scene.away = batch.GetRun(), batch.GetActivity(), false
		if v.config.HasWorker && v.scene.activity.GetUnserved() != "" {
			v.scene.activity.StalledBy = nil
		}
	})
}

// Away shows that the hub is away, until the next batch.
func (v *View) Away() { v.update(func() { v.scene.away = true }) }

// Asking reports whether a question is being asked, or its answer is on its way.
func (v *View) Asking() (asking bool) {
	v.update(func() { asking = v.busy(v.scene) })
	return asking
}

func (v *View) loop(signals <-chan os.Signal) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		var (
			from  *keyboard
			typed <-chan []byte
		)
		v.update(func() {
			if from = v.keyboard; from != nil {
				typed = from.typed
			}
		})
		select {
		case <-v.ctx.Done():
			return
		case <-v.changed:
		case <-ticker.C:
		case keys := <-typed:
			v.update(func() { v.takeLocked(from, keys) })
		case received := <-signals:
			if received == syscall.SIGTSTP {
				v.suspend()
			}
		}
	}
}

// suspend is Ctrl-Z: it hands the shell a clean terminal, and returns when the job goes on.
func (v *View) suspend() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.refreshLocked(false)
	// The signal may stop another thread first, so only its opposite shows that the stop is over.
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	if syscall.Kill(os.Getpid(), syscall.SIGSTOP) == nil {
		<-continued
	}
}

// update makes a change, and brings the terminal up to date.
func (v *View) update(change func()) {
	if v == nil {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
	v.refreshLocked(!v.closed)
	if !v.closed && v.config.Leave != nil && v.scene.waits() && !v.busy(v.scene) {
		v.config.Leave()
	}
}

// refreshLocked draws and asks if the view is to be present, and otherwise only prints.
func (v *View) refreshLocked(present bool) {
	if !v.tty.inFront() {
		// The shell has the terminal, and has set it and written on it as it likes.
		v.shown, v.tty.mode, present = frame{}, asFound, false
	}
	present = present && v.scene.run != nil
	v.askLocked(present)
	width, height := v.tty.size()
	next, mode := frame{}, asFound
	if present && !v.config.Plain {
		var asked *prompt
		if mode = quiet; v.keyboard != nil {
			mode, asked = byKey, v.prompt
		}
		var clipped bool
		// The last column is left free, since terminals differ over a line that fills it.
		if next, clipped = compose(v.scene, asked, max(width-1, 1), height-1, time.Now()); clipped {
			v.printQuestion(width - 1)
		}
	}
	v.tty.set(mode)
	size := [2]int{width, height}
	if len(v.unprinted) > 0 || size != v.size || next.column != v.shown.column || !slices.Equal(next.lines, v.shown.lines) {
		_, _ = v.tty.file.WriteString(repaint(v.shown, v.unprinted, next, width))
	}
	v.shown, v.size, v.unprinted = next, size, nil
}
