package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

// atOnce leaves room for a loaded machine, and none for a command that waits or keeps trying.
const atOnce = 10 * time.Second

// refused checks that a command fails at once, with a message for people that holds every phrase, and no result.
func (p *process) refused(phrases ...string) *process {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(atOnce):
		p.t.Fatalf("%s was not refused at once", p.name)
	}
	if status := p.cmd.ProcessState.ExitCode(); status != 1 && status != 2 {
		p.t.Errorf("%s ended with %v, want status 1 or 2", p.name, p.cmd.ProcessState)
	}
	wantEqual(p.t, "standard output", p.stdout.String(), "")
	wantNoText(p.t, p.stderr.String(), "rpc error", "fatal:", "Usage:")
	return p.says(phrases...)
}

// oneMessage checks that standard error holds a few lines at most, and none of them twice.
func (p *process) oneMessage() {
	p.t.Helper()
	said := p.stderr.String()
	for line := range strings.Lines(said) {
		if strings.Count(said, "\n") > 4 || len(line) > 20 && strings.Count(said, line) > 1 {
			p.t.Fatalf("%s said more than one message", p.name)
		}
	}
}

func TestRunOutsideARepositoryIsRefused(t *testing.T) {
	w := newWorld(t)
	w = w.in(w.folder("plain"))
	w.plan("Hello")
	w.runPlan(change).refused("git repository", "git init").oneMessage()
	left, err := os.ReadDir(w.Dir)
	expect.OK(t, err)
	wantEqual(t, "entries in the folder", len(left), 1)
}

func TestRepositoryWithNoCommitsIsRefused(t *testing.T) {
	w := newWorld(t).in(gittest.New(t).Dir)
	w.plan("Hello")
	w.runPlan(change).refused("no commit", "git commit").oneMessage()

	w.Commit("Begin", nil)
	w.run("--no-checks").exit(0)
}

func TestUnreadablePlanIsRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		plan    string
		phrases []string
	}{
		"no such plan": {"openspec/changes/gret", []string{"openspec/changes/gret", change}},
		"no tasks":     {"openspec/changes/empty", []string{"openspec/changes/empty", "no tasks", "- [ ]"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			w.Write(files{"openspec/changes/empty/tasks.md": "# Tasks\n\nTo be decided.\n"})
			before := w.snapshot()
			w.runPlan(c.plan).refused(c.phrases...).exit(2).oneMessage()

			wantEqual(t, "the error's code", w.runPlan(c.plan, "--json").result(2).GetError().GetCode(), "invalid_input")
			wantEqual(t, "the checkout", w.snapshot(), before)
			w.wantCalls("")
		})
	}
}

func TestMissingAgentIsRefused(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.hub("run", change).refused("claude", "npm install", "--agent-cmd").oneMessage()
	w.hub("run", change, "--agent", "claude").refused("claude", "npm install").oneMessage()
	wantEqual(t, "the first run's id", w.run().result(0).GetRun(), "r1")

	w.serve()
	w.start("worker", "run", "--data", w.folder("worker")).refused("claude", "--agent-cmd").oneMessage()
}

func TestRedBaseStopsTheRunBeforeAnyAgentIsPaid(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.Commit("Break", files{"broken": "greeting_test: FAIL\n"})
	run := w.runPlan(change).exit(1).says("sh check.sh", "greeting_test: FAIL", "--check", "--allow-red-base", "--no-checks")
	wantEqual(t, "times the way out is shown", strings.Count(run.stderr.String()+run.stdout.String(), "--allow-red-base"), 1)
	w.wantNothingLanded(w.run().result(1), "red_base")
	w.wantCalls("")

	w.Git("rm", "--quiet", "broken")
	w.Commit("Mend", nil)
	w.run().exit(0)
	w.wantWork(branch, "task-1.txt")
}

func TestAllowedRedBaseStillNeedsGreenWork(t *testing.T) {
	w := newWorld(t)
	w.plan("Mend the tests")
	w.Commit("Break", files{"broken": "FAIL\n"})
	w.agent(`fix:1) rm broken; behave ;;`)
	w.run("--allow-red-base").exit(0)
	w.wantCalls("implement:1 fix:1 review:1 final:")
}

func TestHubThatIsDownIsReported(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	hub := w.serve()
	id := w.hub("task", "create", "--title", "Kept").ok()
	hub.interrupt()
	hub.exit(0)
	w.runPlan(change).refused(hub.address, "hub serve").oneMessage()
	w.hub("status").refused(hub.address, "hub serve").oneMessage()

	w.serve()
	wantEqual(t, "the title", w.task(id).GetTitle(), "Kept")
}

func TestWrongTokenIsRefused(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	hub := w.serve()
	parts := strings.Split(hub.token, "/")
	for _, c := range []struct{ token, phrase string }{
		{parts[0] + "/" + parts[1] + "/WRONGSECRET", "hub token create"},
		{parts[0] + "/" + strings.Repeat("0", len(parts[1])) + "/WRONGSECRET", "token"},
		{"WRONGSECRET", "hub token create"},
	} {
		stranger := w.with("FELLOE_TOKEN=" + c.token)
		for _, p := range []*process{
			stranger.runPlan(change),
			stranger.hub("task", "list"),
			stranger.start("worker", "run", "--data", w.folder("worker"), "--agent-cmd", agentCmd),
		} {
			p.refused(c.phrase).oneMessage()
			wantNoText(t, p.stderr.String(), "WRONGSECRET")
		}
	}
	w.as("fleet", "worker").runPlan(change).refused("owner.operator").oneMessage()
	w.as("dana", "owner.operator").start("worker", "run", "--data", w.folder("worker"), "--agent-cmd", agentCmd).refused("worker").oneMessage()
	wantNoText(t, w.hub("task", "list").ok(), "Hello")
}

func TestAgentCommandIsRefusedAgainstARemoteHub(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.serve()
	w.runPlan(change, "--agent-cmd", agentCmd).refused("--agent-cmd", "worker run").exit(2).oneMessage()
}

func TestDataFolderInUseIsRefused(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	hub := w.serve()
	w.worker("ann")
	w.hub("serve", "--data", hub.data, "--listen", "127.0.0.1:0").refused(hub.data, "in use", "--data").oneMessage()
	w.start("worker", "run", "--data", w.folder("worker-ann"), "--agent-cmd", agentCmd).refused("worker-ann", "in use", "--data").oneMessage()

	wantEqual(t, "admin.token", strings.TrimSpace(w.read(hub.data+"/admin.token")), hub.token)
	w.run().exit(0)
}
