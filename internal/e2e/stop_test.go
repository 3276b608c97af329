package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/felloe-hq/felloe/internal/expect"
)

// soon is far more than a command's own limits add up to, and less than the minute for which a client waits for a hub that restarts.
const soon = 50 * time.Second

// endsSoon fails the test if the process is still there after its own limits have passed.
func (p *process) endsSoon() *process {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(soon):
		_ = p.cmd.Process.Kill()
		p.t.Fatalf("%s is still there after %s", p.name, soon)
	}
	return p
}

// ctrlC is interrupt, without the wait.
func (p *process) ctrlC() *process {
	p.t.Helper()
	expect.OK(p.t, syscall.Kill(-p.cmd.Process.Pid, syscall.SIGINT))
	return p
}

// stallGit makes git stop at "hold git" when its arguments match a shell pattern. A deaf one ignores SIGTERM, as on a dead mount.
func (w *world) stallGit(pattern string, deaf bool) {
	w.t.Helper()
	tools, git := w.folder("stalled"), expect.Must(exec.LookPath("git"))
	trap := ""
	if deaf {
		trap = "trap '' TERM; "
	}
	wrapper := fmt.Sprintf("#!/bin/sh\ncase \"$*\" in %s) (E2E=%q; %s%s) ;; esac\nexec %q \"$@\"\n", pattern, w.scratch, trap, script("hold git"), git)
	expect.OK(w.t, os.WriteFile(filepath.Join(tools, "git"), []byte(wrapper), 0o700))
	w.setenv("PATH=" + tools + ":" + bin)
}

func TestCommandsNameAFrozenLocalHubAndGiveUp(t *testing.T) {
	slow(t)
	w := newWorld(t)
	w.plan("Hello")
	w.Write(files{"other.md": "### Task 9: Other\n\n- [ ] Do it\n"})
	w.agent(`implement:1) hold work; behave ;;
		implement:9) if first try; then echo half >half.txt; hold other; fi; behave ;;`)
	holder := w.run()
	agent := w.held("work", holder)
	other, watch := w.runPlan("other.md"), w.hub("watch", "r1")
	otherAgent := w.held("other", other)
	watch.await(watch.stdout, "implement started")

	thaw := holder.freeze()
	named := fmt.Sprintf("process %d", holder.cmd.Process.Pid)
	for _, command := range []*process{w.hub("status"), w.hub("cancel", "r1"), w.run(), watch, other} {
		command.endsSoon().exit(1).says("waiting for "+named, "cannot reach the hub", "kill -CONT")
	}
	otherAgent.wantStopped()

	thaw()
	agent.release()
	holder.exit(0)
	w.runPlan("other.md").exit(0)
	w.wantWork("felloe/other", "half.txt", "task-9.txt")
}

func TestCommandsNameAFrozenServedHub(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	hub := w.serve()
	run := w.run()
	run.await(run.stderr, "so the run waits")

	thaw := hub.freeze()
	byToken, byFolder := w.hub("status"), w.with("FELLOE_TOKEN=").hub("status", "--data", hub.data)
	byToken.endsSoon().exit(1).says("waiting for the hub at "+hub.address, "cannot reach the hub")
	byFolder.endsSoon().exit(1).says("waiting for the process that serves "+hub.data, "cannot reach the hub")

	// A remote run does not depend on its follower, which so has nothing to gain by leaving.
	run.await(run.stderr, "waiting for the hub at "+hub.address)
	thaw()
	w.worker("ann")
	run.exit(0)
}

var stops = map[string]func(*process){"interrupt": (*process).interrupt, "kill": (*process).kill}

func TestSecondCommandTakesOverTheRunWhenTheFirstStops(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, stop := range stops {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			w.agent(`implement:1) if first try; then echo half >half.txt; hold work; fi; behave ;;`)
			first := w.run("--max-retries", "0")
			agent := w.held("work", first)
			second := w.run("--max-retries", "0")
			second.await(second.stderr, "taking over if it stops")
			stop(first)

			second.endsSoon().exit(0)
			agent.wantStopped()
			w.wantCalls("implement:1 implement:1 review:1 final:")
			w.wantWork(branch, "half.txt", "task-1.txt")
		})
	}
}

func TestOnlyTheLastCommandToLeavePausesTheRun(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) hold first; hold second ;;`)
	first := w.run()
	w.held("first", first)
	second, third := w.run(), w.run()
	second.await(second.stderr, "taking over if it stops")
	third.await(third.stderr, "taking over if it stops")

	third.ctrlC().exit(1).says("run r1 goes on")
	first.ctrlC().exit(1).says("run r1 goes on")
	w.held("second", second)
	second.ctrlC().exit(1)
	wantText(t, w.hub("status").ok(), "paused")
}

func TestRunOfAnotherPlanOutlivesTheCommandThatServedItsHub(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, stop := range stops {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			w.Write(files{"other.md": "### Task 9: Other\n\n- [ ] Do it\n"})
			w.agent(`implement:1) hold work; behave ;; implement:9) hold other; behave ;;`)
			first := w.run()
			w.held("work", first)
			other := w.runPlan("other.md")
			agent := w.held("other", other)
			stop(first)
			agent.release()

			other.endsSoon().exit(0)
			wantEqual(t, "tries at the other plan's task", len(w.calls("implement:9")), 1)
			w.run().exit(0)
		})
	}
}

func TestCommandEndsThoughItsWorkerWillNotStop(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, stop := range map[string]func(*world, *process){
		"Ctrl-C": func(_ *world, run *process) { run.ctrlC().endsSoon().exit(1).says("waiting for the jobs to stop") },
		// As at a timeout, it is the hub that ends the run.
		"cancel": func(w *world, run *process) {
			w.hub("cancel").ok()
			wantEqual(w.t, "the error", run.endsSoon().result(1).GetError().GetCode(), "cancelled")
		},
		"Ctrl-C twice": func(w *world, run *process) {
			run.ctrlC().await(run.stderr, "waiting for the jobs to stop")
			run.ctrlC().endsSoon()
			wantEqual(w.t, "what ended it", run.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(), syscall.SIGINT)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			w.agent(`implement:1) if first try; then echo half >half.txt; fi; behave ;;`)
			w.stallGit(`*" add "*`, true)
			run := w.run()
			git := w.held("git", run)
			stop(w, run)

			git.release()
			git.wantStopped()
			w.run().exit(0)
			w.wantWork(branch, "half.txt", "task-1.txt")
		})
	}
}

func TestCtrlCEndsGitInTheUsersRepository(t *testing.T) {
	slow(t)
	t.Parallel()
	for step, pattern := range map[string]string{"upload": `*pack-objects*`, "deliver": `*"felloe: deliver"*`} {
		t.Run(step, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			w.stallGit(pattern, false)
			run := w.run()
			git := w.held("git", run)
			run.await(run.stderr, "waiting for git to "+step)
			run.ctrlC().endsSoon().exit(1)
			git.wantStopped()

			w.run().exit(0)
			w.wantCalls("implement:1 review:1 final:")
			w.wantWork(branch, "task-1.txt")
		})
	}
}

func TestCtrlCEndsACommandThatIsStuckOnAFile(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	out := w.folder("out")
	ledger := filepath.Join(out, "progress.md")
	expect.OK(t, syscall.Mkfifo(ledger, 0o600))
	run := w.run("--out", out)
	// This returns once the command has opened the ledger, and then keeps its read waiting.
	pipe := expect.Must(os.OpenFile(ledger, os.O_WRONLY, 0))
	defer pipe.Close()
	run.ctrlC().endsSoon().exit(1).says("did not stop")
}
