package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
)

// nothingToSpend makes any failure that is charged to a task block it.
func nothingToSpend(flags ...string) []string {
	return append(flags, "--max-retries", "0", "--max-fix-rounds", "0")
}

// withTools returns the same world with a folder of its own on the PATH.
func (w *world) withTools(name string) *world { return w.with("PATH=" + bin + ":" + w.folder(name)) }

func (w *world) installTool(folder, name, body string) {
	expect.OK(w.t, os.WriteFile(filepath.Join(w.folder(folder), name), []byte("#!/bin/sh\n"+body+"\n"), 0o700))
}

func TestWorkerWithNoAgentProgramSaysSoAndComesBackByItself(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, command := range map[string]string{"first": "my-agent", "later": "true; my-agent"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			w.serve()
			worker := w.withTools("tools").worker("ann", "--agent-cmd", command)
			w.run(nothingToSpend()...).exit(4).says("my-agent", "not found")
			wantText(t, w.hub("workers").ok(), "my-agent")

			w.installTool("tools", "my-agent", agentCmd)
			worker.await(worker.stderr, "taking jobs again")
			w.run(nothingToSpend()...).exit(0)
			w.wantCalls("implement:1 review:1 final:")
		})
	}
}

func TestCheckThatOnlyThisMachineFailsStartsNoFixRound(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, c := range map[string]struct{ check, setup, reason string }{
		"program of a script": {"my-tool", "true", "needs the program my-tool"},
		"program of setup":    {"true", "my-tool", "needs the program my-tool"},
		"no word of why":      {"my-tool 2>/dev/null || exit 1", "true", "where it is known to pass"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Commit("Check", files{"check.sh": c.check + "\n"})
			w.plan("Hello")
			w.agent(`implement:1) hold work; behave ;;`)
			w.installTool("good", "my-tool", "")
			w.serve()
			flags := nothingToSpend("--setup", c.setup)
			ann, run := w.withTools("good").worker("ann"), w.run(flags...)
			w.held("work", run)
			w.worker("bob")
			ann.interrupt()
			run.exit(4).says("bob", c.reason)

			cat := w.withTools("good").worker("cat")
			cat.await(cat.stderr, "job started")
			w.run(flags...).exit(0)
			wantEqual(t, "fix rounds", len(w.calls("fix")), 0)
		})
	}
}

func TestTaskThatBreaksAProgramIsNotExcused(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, harm := range map[string]string{"removes": "rm tool.sh", "calls a missing one": "echo no-such-tool >tool.sh"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Commit("Check", files{"check.sh": ". ./tool.sh\n", "tool.sh": "true\n"})
			w.plan("Hello")
			w.agent(`implement:1) ` + harm + `; behave ;; fix:1) echo : >tool.sh; behave ;;`)
			w.serve()
			w.worker("ann")
			w.run().exit(0)
			w.wantCalls("implement:1 fix:1 review:1 final:")
			wantEqual(t, "failed attempts", w.setbacks(), nil)
		})
	}
}

func TestProgramThatTheBaseNeedsIsTheWorkersLackOnlyOnASharedHub(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	local := w.run("--check", "my-tool").result(1)
	w.wantNothingLanded(local, "red_base")
	wantText(t, local.GetError().GetMessage(), "my-tool", "not found")

	w.serve()
	worker := w.withTools("tools").worker("ann")
	w.run("--check", "my-tool").exit(4).says("needs the program my-tool")
	w.installTool("tools", "my-tool", "")
	worker.await(worker.stderr, "taking jobs again")
	w.run("--check", "my-tool").exit(0)
}

func TestTypoInALocalAgentCommandEndsTheRunAndCostsNothing(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.hub(nothingToSpend("run", change, "--agent-cmd", "cd .; my-agnet")...).exit(4).says("my-agnet: not found")
	w.run(nothingToSpend()...).exit(0)
}

func TestCloneThatIsDamagedUnderAJobMendsItselfAndKeepsTheWork(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, damage := range map[string]string{
		"packs":  `for f in objects/pack/*.pack; do : >$f; done`,
		"config": `echo '[junk' >config`,
		"refs":   `rm -r refs`,
		"all":    `rm -rf ./*`,
	} {
		for _, job := range []string{"implement:1", "review:1"} {
			t.Run(name+" in "+job, func(t *testing.T) {
				w := newWorld(t)
				w.plan("Hello")
				w.agent(job + `) behave; hold job ;;`)
				w.serve()
				worker, run := w.worker("ann"), w.run(nothingToSpend()...)
				agent := w.held("job", run)
				w.damageClone("ann", damage)
				agent.release()
				run.exit(0)
				worker.await(worker.stderr, "the clone was damaged.*mended=true")
				w.wantCalls("implement:1 review:1 final:")
				wantEqual(t, "attempts that spent a budget", len(slices.DeleteFunc(w.setbacks(), isMachines)), 0)
			})
		}
	}
}

func TestWorkThatAPowerCutLeavesInADamagedCloneIsCommittedFromItsFiles(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, damage := range map[string]string{
		"empty objects":    `for f in objects/??/*; do : >$f; done`,
		"cut objects":      `for f in objects/??/*; do head -c 20 $f >p; mv p $f; done`,
		"cut trees":        `for f in objects/??/*; do [ $(git cat-file -t $(echo ${f#*/} | tr -d /)) != tree ] || { head -c $(($(wc -c <$f) - 6)) $f >p; mv p $f; }; done`,
		"empty git folder": `for f in ../slots/0/git/HEAD ../slots/0/git/config; do : >$f; done`,
		"empty indexes":    `: >../slots/0/index; : >../slots/0/work/.git/index`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			w.agent(`implement:1) if first try; then echo half >half.txt; hold work; fi; behave ;;`)
			w.serve()
			// The commit is made, and never reaches the hub.
			worker, run := w.blockingOnce("pack-objects").worker("ann", "--checkpoint-every", "200ms"), w.run(nothingToSpend()...)
			w.held("work", run)
			upload := w.held("pack-objects", run)
			worker.kill()
			upload.release()
			w.damageClone("ann", damage)
			w.worker("ann")
			run.exit(0)
			w.wantWork(branch, "half.txt", "task-1.txt")
		})
	}
}

// damageClone runs a script in a worker's only clone.
func (w *world) damageClone(worker, script string) {
	w.in(expect.Must(filepath.Glob(w.scratch + "/worker-" + worker + "/projects/*/repo.git"))[0]).Sh("chmod -R u+w .; " + script)
}
