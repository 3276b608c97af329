package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestHubAndTwoWorkersFinishAPlan(t *testing.T) {
	w := newWorld(t)
	w.plan("One", "Two", "Three", "Four")
	w.agent(`implement:*) hold "task-$FELLOE_TASK"; behave ;;`)
	w.serve()
	fleet := w.as("fleet", "worker")
	fleet.worker("ann", "--slots", "1")
	fleet.worker("bob", "--slots", "1")
	wantText(t, w.hub("workers").ok(), "ann", "bob")

	// Another run keeps one worker busy for the first two tasks, and then the other for the last two.
	w.Write(files{
		"early/task-manifest.json": `{"tasks": [{"id": "early", "title": "Keep a worker busy"}]}`,
		"late/task-manifest.json":  `{"tasks": [{"id": "late", "title": "Keep a worker busy"}]}`,
	})
	early := w.held("task-early", w.runPlan("early/task-manifest.json", "--branch", "early"))
	run := w.as("dana", "owner.operator").run()
	w.held("task-1", run).release()
	second := w.held("task-2", run)
	w.hub("pause", "r2").ok()
	second.wantStopped()
	w.held("task-late", w.runPlan("late/task-manifest.json", "--branch", "late"))
	w.hub("cancel", "r1").ok()
	early.wantStopped()
	w.hub("resume", "r2").ok()
	w.held("task-3", run).release()
	w.held("task-4", run).release()
	wantStates(t, run.result(0), "completed", "completed", "completed", "completed")

	if first, last := w.last("implement:1").worker, w.last("implement:4").worker; first == last {
		t.Errorf("%s implemented both the first task and the last", first)
	}
	var earlier []string
	for n := 1; n <= 4; n++ {
		own, implement := fmt.Sprintf("task-%d.txt", n), w.last(fmt.Sprint("implement:", n))
		wantText(t, implement.saw("files"), earlier...)
		wantText(t, implement.saw("directory"), "/worker-"+implement.worker+"/")
		wantNoText(t, implement.saw("env"), "FELLOE_TOKEN")
		diff := w.last(fmt.Sprint("review:", n)).saw("diff")
		wantText(t, diff, "+++ b/"+own)
		wantEqual(t, "files in the diff of "+own, strings.Count(diff, "diff --git"), 1)
		earlier = append(earlier, own)
	}
	w.wantWork(branch, earlier...)
}

func TestRunWithNoWorkerSaysSoAndStartsWhenOneJoins(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.serve()
	w.worker("plain")
	run := w.run("--label", "gpu")
	run.await(run.stderr, `(?i)no .*worker.*gpu`)
	w.worker("strong", "--label", "gpu")
	run.exit(0)
	for _, c := range w.calls("") {
		wantEqual(t, "the worker of "+c.name, c.worker, "strong")
	}
}

func TestInterruptOnlyStopsFollowingARemoteRun(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) hold work; behave ;;`)
	w.serve()
	w.worker("ann")
	run := w.run()
	agent := w.held("work", run)
	run.await(run.stderr, "implement started")
	run.interrupt()
	agent.release()
	w.hub("watch").exit(0)

	w.wantCalls("implement:1 review:1 final:")
	w.hub("fetch").ok()
	w.wantWork(branch, "task-1.txt")
}

func TestWorkerKeepsWorkingWhileTheHubIsKilledAndRestarted(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello", "Goodbye")
	w.agent(`implement:2) hold work; behave ;;`)
	hub := w.serve()
	w.worker("ann")
	run := w.run()
	agent := w.held("work", run)
	hub.kill()
	agent.release()
	wantEqual(t, "the admin's token", w.serve("--listen", hub.address).token, hub.token)
	run.exit(0)

	w.wantCalls("implement:1 review:1 implement:2 review:2 final:")
	w.wantWork(branch, "task-1.txt", "task-2.txt")
	w.wantLedger("Task 1: complete (commits A..B, review clean)", "Task 2: complete (commits A..B, review clean)")
}

func TestLostWorkersJobGoesToAnotherAtNoCostInRetries(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`review:1) hold review; behave ;;`)
	w.serve("--lease", "2s")
	lost := w.worker("ann")
	run := w.run("--max-retries", "0")
	agent := w.held("review", run)
	lost.kill()
	agent.release()
	w.worker("bob")
	run.exit(0)

	wantEqual(t, "the reviewer", w.last("review").worker, "bob")
	for _, c := range w.calls("implement") {
		wantEqual(t, "the implementer", c.worker, "ann")
	}
	w.wantWork(branch, "task-1.txt")
}

func TestStoppedWorkerHandsItsUnfinishedWorkToAnother(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) if first try; then echo half >half.txt; hold work; fi; behave ;;`)
	w.serve()
	leaving := w.worker("ann")
	run := w.run("--max-retries", "0")
	agent := w.held("work", run)
	w.worker("bob")
	leaving.interrupt()
	agent.wantStopped()
	run.exit(0)

	wantEqual(t, "the last implementer", w.last("implement").worker, "bob")
	w.wantWork(branch, "half.txt", "task-1.txt")
}

func TestLoginSelectsTheHubForLaterCommands(t *testing.T) {
	w := newWorld(t)
	plain := w.with()
	hub := w.serve()
	id := w.hub("task", "create", "--title", "On the served hub").ok()
	wantNoText(t, plain.hub("login", hub.token).ok(), hub.token)
	wantEqual(t, "the title", plain.task(id).GetTitle(), "On the served hub")
}

func TestAnotherOwnersBranchIsRefused(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.serve()
	w.worker("ann")
	w.as("dana", "owner.operator").run().exit(0)
	w.as("eve", "owner.operator").runPlan(change).refused("dana", "--branch")
	w.wantCalls("implement:1 review:1 final:")
}
