// Package proc runs one child process and ends everything that it started.
package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/worker/guard"
)

// The limits that a command can run into.
var (
	ErrTimeout = errors.New("timed out")
	ErrIdle    = errors.New("printed nothing")
)

// ErrStart marks a program that could not be started.
var ErrStart = errors.New("cannot start")

// Command is a program to run.
type Command struct {
	Argv []string
	Dir  string
	// Env is the complete environment. Run adds only PWD and the mark of the tree.
	Env []string
	// Stdin need not be read by the program. Nil means empty.
	Stdin io.Reader
	// Stdout and Stderr may be the same writer, which keeps their order, or nil.
	// Their errors are ignored, and they are not written to after Run returns.
	Stdout, Stderr io.Writer
	// Timeout limits the whole run, and IdleTimeout the time with no output. Zero means no limit.
	Timeout, IdleTimeout time.Duration
	// Busy, if set, says that the program has a reason to be silent. It is called from another goroutine.
	Busy func() bool
	// Owner marks the whole tree, so that Reap can find it. With one, Dir is a folder where nobody else works.
	Owner string
	// guard, if set, is what the program may see of the file system.
	guard guard.Rules
	// Services, if set, takes over what a command that succeeds leaves running.
	Services *Services
}

// Services are processes that outlive the command that started them, such as a database that setup starts.
// What they print is thrown away. The zero value holds none.
type Services struct{ trees []*tree }

// Stop ends them.
func (s *Services) Stop() (err error) {
	for _, t := range s.trees {
		err = errors.Join(err, t.end())
	}
	s.trees = nil
	return err
}

// Shell returns the arguments that run script.
func Shell(script string) []string { return []string{"sh", "-c", script} }

// InFolder returns a script that runs another in a folder below the current one.
func InFolder(dir, script string) string {
	if dir = path.Clean(dir); dir == "." {
		return script
	}
	return "cd " + vocab.ShellQuote("./"+dir) + " || exit\n" + script
}

// Run runs c and then ends whatever it left running, also in other sessions.
//
// A non-zero exit is no error, and death by a signal is 128 plus its number.
// With an error the code is -1, and the error wraps ErrTimeout, ErrIdle,
// ErrStart or the context's cause.
func Run(ctx context.Context, c Command) (exitCode int, err error) {
	if ctx.Err() != nil {
		return -1, context.Cause(ctx)
	}
	if len(c.Argv) == 0 {
		return -1, fmt.Errorf("%w: the command is empty", ErrStart)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	limit := newAlarm(c.Timeout, func() { stop(fmt.Errorf("%w after %s", ErrTimeout, c.Timeout)) })
	defer limit.stop()
	idle := newAlarm(c.IdleTimeout, func() {
		// Only output can end the reason, and that sets the alarm again.
		if c.Busy == nil || !c.Busy() {
			stop(fmt.Errorf("%w for %s", ErrIdle, c.IdleTimeout))
		}
	})
	defer idle.stop()

	mark := newMark(c.Owner)
	cmd := exec.Command(c.Argv[0], c.Argv[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = childEnviron(c, mark)
	cmd.SysProcAttr = childAttributes()
	neverRan, err := c.guard.Enclose(cmd)
	if err != nil {
		return -1, fmt.Errorf("%w %s: %w", ErrStart, c.Argv[0], err)
	}
	defer func() {
		if why := neverRan(); why != nil {
			exitCode, err = -1, fmt.Errorf("%w %s: %w", ErrStart, c.Argv[0], why)
		}
	}()

	// Linux kills the child when the thread that started it ends, so hold on to this one.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	var streams pipes
	defer streams.close()
	if err := streams.start(cmd, c, idle.reset); err != nil {
		return -1, fmt.Errorf("%w %s: %w", ErrStart, c.Argv[0], err)
	}
	family := newTree(mark, cmd.Process.Pid)
	if c.Owner != "" && filepath.IsAbs(c.Dir) {
		family.folder, _ = filepath.EvalSymlinks(c.Dir)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()

	select {
	case err := <-exited:
		if cmd.ProcessState == nil {
			return -1, errors.Join(err, family.end())
		}
		if c.Services != nil && cmd.ProcessState.Success() && family.outlivesRoot() {
			c.Services.trees = append(c.Services.trees, family)
			streams.keepOpen.Store(true)
		} else if err := family.end(); err != nil {
			return -1, err
		}
		return statusOf(cmd.ProcessState), nil
	case <-ctx.Done():
		return -1, errors.Join(context.Cause(ctx), family.end())
	}
}

func statusOf(state *os.ProcessState) int {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// alarm is a timer that never rings when its period is zero.
type alarm struct {
	timer  *time.Timer
	period time.Duration
}

func newAlarm(period time.Duration, ring func()) alarm {
	if period <= 0 {
		return alarm{}
	}
	return alarm{time.AfterFunc(period, ring), period}
}

func (a alarm) reset() {
	if a.timer != nil {
		a.timer.Reset(a.period)
	}
}

func (a alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}
