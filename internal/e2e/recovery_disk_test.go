package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/disk"
	"github.com/felloe-hq/felloe/internal/expect"
)

const smallDisk = disk.Reserve + 8<<20

// mounting returns the same world with a small disk in memory on a folder. Only the program that it starts sees that.
func (w *world) mounting(dir string) *world {
	w.t.Helper()
	other := *w
	other.wrapper = []string{
		systemTool(w.t, "unshare"), "--map-root-user", "--mount", filepath.Join(bin, "sh"), "-c",
		fmt.Sprintf(`%s -t tmpfs -o size=%d small "$0" && exec "$@"`, systemTool(w.t, "mount"), smallDisk), dir,
	}
	if said, err := exec.Command(other.wrapper[0], other.wrapper[1:]...).CombinedOutput(); err != nil {
		w.t.Skipf("this system gives users no disk of their own: %s", said)
	}
	return &other
}

// fill leaves no room on a process's small disk, until the function that it returns is called.
func (p *process) fill(dir string) (makeRoom func()) {
	p.t.Helper()
	dir = fmt.Sprintf("/proc/%d/root%s", p.cmd.Process.Pid, dir)
	if disk.Room(dir) > smallDisk {
		p.t.Fatalf("%s is not the small disk", dir)
	}
	ballast := filepath.Join(dir, "ballast")
	if err := os.WriteFile(ballast, make([]byte, smallDisk+1), 0o600); !errors.Is(err, syscall.ENOSPC) {
		p.t.Fatalf("fill the disk: %v", err)
	}
	return func() { expect.OK(p.t, os.Remove(ballast)) }
}

func TestFullDiskOnTheHubHoldsARunUpAndCostsItNothing(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, c := range map[string]struct{ folder, job string }{
		"store":  {"store", "implement:1"},
		"upload": {"hub/git", "implement:1"},
		"commit": {"hub/git", "final:"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Commit("Plan", files{change + "/tasks.md": tasksFile("Hello")})
			w.agent(c.job + `) hold job; behave ;;`)
			expect.OK(t, os.Symlink(filepath.Join(w.folder("store"), "hub.db"), filepath.Join(w.folder("hub"), "hub.db")))
			dir := w.folder(c.folder)
			hub := w.mounting(dir).serve()
			w.sendTo(hub)
			w.worker("ann")
			run := w.run()
			agent := w.held("job", run)
			makeRoom := hub.fill(dir)
			agent.release()
			run.await(run.stderr, "the hub's disk is full: make room in "+hub.data)
			hub.await(hub.stderr, "ERROR.*disk is full")
			if name == "store" {
				w.hub("task", "create", "--title", "More", "--description", strings.Repeat("x", 60_000)).exit(1).says("disk is full")
			}
			makeRoom()
			run.exit(0)
			w.wantCalls("implement:1 review:1 final:")
			wantEqual(t, "failed attempts", w.setbacks(), nil)
			wantText(t, w.Git("show", branch+":"+change+"/tasks.md"), "[x]")
		})
	}
}

func TestFullDiskOnAWorkerKeepsTheAgentsWorkAndCostsNothing(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, c := range map[string]struct{ script, calls string }{
		"after the agent": {`behave; hold work`, "implement:1 review:1 final:"},
		"under the agent": {`hold work; behave`, "implement:1 implement:1 review:1 final:"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			w.agent(`implement:1) if first try; then echo half >half.txt; fi; ` + c.script + ` ;;`)
			w.serve()
			dir := w.folder("worker-ann")
			worker, run := w.mounting(dir).worker("ann"), w.run("--max-retries", "0")
			agent := w.held("work", run)
			makeRoom := worker.fill(dir)
			agent.release()
			worker.await(worker.stderr, "waiting for room")
			run.await(run.stderr, "on ann, the worker's disk is full")
			makeRoom()
			run.exit(0)
			w.wantCalls(c.calls)
			w.wantWork(branch, "half.txt", "task-1.txt")
			wantEqual(t, "attempts that spent a budget", slices.DeleteFunc(w.setbacks(), isMachines), nil)
		})
	}
}

func isMachines(kind pb.FailureKind) bool { return kind == pb.FailureKind_FAILURE_KIND_MACHINE }

func TestCheckThatAFullDiskTurnsRedStartsNoFixRound(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`review:1) hold review; behave ;;`)
	w.serve("--lease", "4s")
	dir := w.folder("worker-ann")
	worker := w.mounting(dir).worker("ann")
	flags := []string{"--check", script(`[ ! -e task-1.txt ] || hold check; echo built >output`), "--max-fix-rounds", "0"}
	run := w.run(flags...)
	building := w.held("check", run)
	makeRoom := worker.fill(dir)
	building.release()
	run.exit(4).says("worker ann", "is full: make room")
	wantText(t, w.hub("workers").ok(), "is full")

	makeRoom()
	w.held("review", worker).release()
	w.run(flags...).exit(0)
	w.wantCalls("implement:1 review:1 final:")
}
