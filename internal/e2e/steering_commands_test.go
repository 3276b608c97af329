package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
)

// onEitherHub runs a test with the repository's local hub, and with a served one that has a worker.
func onEitherHub(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) { test(t, newWorld(t)) })
	t.Run("served", func(t *testing.T) {
		w := newWorld(t)
		w.serve()
		w.worker("one")
		test(t, w)
	})
}

func TestSteeringTellInterruptsATaskWhichGoesOnFromItsWork(t *testing.T) {
	slow(t)
	onEitherHub(t, func(t *testing.T, w *world) {
		w.plan("Hello")
		w.agent(`implement:1) if first try; then echo half >half.txt; hold work; fi; behave ;;`)
		run := w.run()
		agent := w.held("work", run)
		w.hub("tell", "--task", "7", "Be brief.").exit(1)
		wantText(t, w.hub("tell", "Be brief.").ok(), "run r1 has your decision")
		wantText(t, w.hub("tell", "--task", "1", "Greet in Welsh.").ok(), "task 1 (Hello) is interrupted")
		agent.wantStopped()
		run.exit(0).says("task 1: admin says: Greet in Welsh.")
		wantText(t, w.last("implement:1").saw("brief"), "Be brief.", "Greet in Welsh.")
		w.wantWork(branch, "half.txt", "task-1.txt")
	})
}

func TestSteeringReviseRevertAndDiffAFinishedRun(t *testing.T) {
	slow(t)
	onEitherHub(t, func(t *testing.T, w *world) {
		next := map[bool]string{false: "hub run ", true: `"hub watch r1"`}[w.remote]
		w.plan("Hello", "Goodbye")
		w.agent(`implement:2) printf 'dos\r\n\033[2Jred\n' >task-2.txt; report done ;;`)
		w.run().exit(0)
		diff := w.hub("diff", "2").ok()
		wantText(t, diff, "+++ b/task-2.txt", "+dos\r\n+red")
		wantNoText(t, diff, "task-1.txt")
		wantText(t, w.hub("diff", "--stat").ok(), "task-1.txt |", "task-2.txt |", "2 files changed, 3 insertions")

		w.hub("revise").exit(2)
		w.hub("revise", "--deferred").exit(1).says("no finding")
		wantText(t, w.hub("revise", "--task", "1", "Say it twice.").exit(0).says(next).ok(), "task revise (Say it twice.) is added")
		wantText(t, w.runPlan(change).ok(), "Completed tasks: 2/2\n- Added tasks completed: 1/1")
		w.wantWork(branch, "task-1.txt", "task-2.txt", "task-revise.txt")

		w.hub("revert", "2", "--reason", "Nobody leaves.").exit(0).says(next)
		w.run().exit(0)
		w.wantWork(branch, "task-1.txt", "task-revise.txt")
		wantText(t, w.hub("why", "2").ok(), "It was reverted", "Nobody leaves.", "hub task retry r1-2")
		wantText(t, w.hub("diff", "2").exit(0).says("was reverted").ok(), "+++ b/task-2.txt")
		wantText(t, w.read(outDir+"/progress.md"), "Task 2: reverted — Nobody leaves.")
		wantNoText(t, w.read(outDir+"/progress.md")+w.hub("status").ok()+w.hub("watch").ok(), "BLOCKED", "blocked")
	})
}

func TestSteeringTakeGivesTheAgentsLastWorkAndHandBackReturnsIt(t *testing.T) {
	slow(t)
	onEitherHub(t, func(t *testing.T, w *world) {
		w.plan("Hello")
		w.agent(`implement:1) echo half >half.txt; hold work ;;`)
		run := w.run()
		agent := w.held("work", run)
		untouched := func() string { return w.Git("status", "--porcelain=v2", "--branch") + w.read(".git/config") }
		before, dir := untouched(), filepath.Join(w.scratch, "mine")

		w.hub("take", "1").exit(2).says("--dir")
		w.hub("take", "1", "--dir", w.scratch).exit(2).says("not empty")
		wantEqual(t, "who has taken it", w.task("r1-1").GetCycle().GetTakenBy(), "")
		wantText(t, w.hub("take", "1", "--dir", dir).ok(), "hub hand-back r1-1")
		agent.wantStopped()
		run.exit(4)
		wantEqual(t, "the agent's work", w.read(filepath.Join(dir, "half.txt")), "half\n")
		wantText(t, w.hub("why", "1").ok(), "admin has taken it", "hub hand-back r1-1")
		wantText(t, w.hub("status").ok(), "with admin")
		wantText(t, w.hub("diff", "1").ok(), "+half")

		// A folder that was deleted can be had again.
		expect.OK(t, os.RemoveAll(dir))
		w.hub("take", "1", "--dir", dir).ok()
		mine := w.in(dir)
		mine.Write(files{"rest.txt": "the rest\n"})
		mine.hub("hand-back", "1").exit(2).says("commit rest.txt first")
		mine.Commit("Finish it", nil)
		mine.hub("hand-back", "1").ok()
		w.run().exit(0)
		w.wantWork(branch, "half.txt", "rest.txt")
		w.wantCalls("implement:1 review:1 final:")
		wantEqual(t, "the user's checkout", untouched(), before)
	})
}

func TestSteeringTasksRunsASelectionAndThenTheRest(t *testing.T) {
	slow(t)
	w := newWorld(t)
	w.plan("One", "Two", "Three", "Four")
	w.run("--tasks", "1-9").exit(2).says(`"1-9" is no task`, "1, 2, 3, 4")
	w.run("--tasks", "1-2,4").exit(0)
	w.wantWork(branch, "task-1.txt", "task-2.txt", "task-4.txt")
	wantText(t, w.hub("why", "3").ok(), "--tasks", "hub run ")
	wantText(t, w.hub("status").ok(), "left out by --tasks")
	w.run().exit(0)
	w.wantCalls("implement:1 review:1 implement:2 review:2 implement:4 review:4 final: implement:3 review:3 final:")
}

func TestSteeringEditsAreShownAndARemovedTaskCanBeReverted(t *testing.T) {
	slow(t)
	w := newWorld(t)
	plan := func(titles ...string) {
		w.Write(files{change + "/tasks.md": regexp.MustCompile(`\d\.1 `).ReplaceAllString(tasksFile(titles...), "")})
	}
	plan("Hello", "Telemetry", "Goodbye")
	w.runPlan(change, "--dry-run").ok()
	if made, _ := os.ReadDir(w.folder("state")); len(made) > 0 {
		t.Errorf("a dry run made %v", made)
	}
	w.run().exit(0)

	plan("Hello", "Goodbye")
	events := len(w.events())
	const offer = `its code stays on the branch; "hub revert r1-2"`
	wantText(t, w.runPlan(change, "--dry-run").ok(), "kept: task 1, Hello: it has landed", "kept: task 2, Goodbye: it has landed (it was task 3)", "removed: task 2, Telemetry", offer)
	wantEqual(t, "events after a dry run", len(w.events()), events)
	w.run().exit(0).says("3 is now 2", offer)
	w.run().exit(0).says("already succeeded", offer)
	wantText(t, w.hub("diff", "2").ok(), "task-3.txt")
	wantText(t, w.hub("why", "r1-2").ok(), "hub revert r1-2")
	wantText(t, w.read(outDir+"/progress.md"), "Task r1-2: complete", "Task 2: complete")
	wantNoText(t, w.read(outDir+"/progress.md"), "Task 3:")

	plan("Hello")
	w.run().exit(0)
	w.hub("revert", "2").exit(2).says("several tasks")
	w.assistant().ok("revert_task", arguments{"task_id": "r1-2"})
	w.run().exit(0)
	w.wantWork(branch, "task-1.txt", "task-3.txt")
}

func TestSteeringAdviceFitsTheCallerAndARunCanBeAdopted(t *testing.T) {
	slow(t)
	w := newWorld(t)
	w.serve()
	w.worker("one")
	w.plan("Hello")
	w.Write(files{"felloe.yaml": "checks: [\"true\"]\nworkflow:\n  gates:\n    - {before: land}\n"})
	ann, bob, reader := w.as("ann", "owner.operator"), w.as("bob", "owner.operator"), w.as("eve", "owner.reader")
	for _, p := range []*process{ann.run().exit(4), ann.hub("why", "1").exit(0), ann.hub("questions").exit(0), ann.hub("watch").exit(0)} {
		wantNoText(t, p.stdout.String()+p.stderr.String(), "hub answer")
	}
	ann.run().exit(4).says("owner.superuser")
	wantNoText(t, ann.assistant().ok("get_run_result", arguments{"run_id": "r1"}), "hub answer")
	wantText(t, w.hub("why", "1").ok(), "hub answer q1 --approve")
	w.hub("questions").exit(0).says("hub answer q1 --approve")

	w.hub("pause").ok()
	wantNoText(t, reader.hub("status").ok(), "hub resume")
	wantText(t, ann.hub("status").ok(), "hub resume")
	w.hub("resume").ok()
	reader.hub("tell", "Be brief.").exit(1).says("lacks a role")
	wantText(t, ann.assistant().ok("tell", arguments{"run_id": "r1", "text": "Be brief."}), `"r1"`)
	bob.run().exit(2).says("--adopt")
	bob.run("--adopt").exit(4).says("bob takes the run over from ann")
	w.hub("answer", "1", "--approve").ok()
	bob.run().exit(0)
	wantText(t, bob.assistant().ok("revise", arguments{"task_id": "r1-1", "text": "Say it twice."}), "r1.revise")
}

func TestSteeringTellAtTheTerminal(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) hold work; behave ;;`)
	run := w.runAtTerminal()
	agent := w.held("work", run.process)
	tell := func(tty *terminal, task, text string) {
		t.Helper()
		tty.sees(`(?s)press t to tell.*Hello +implement[^>]*$`)
		tty.press("t")
		tty.sees(`Which task.*\n> $`)
		tty.press(task + "\r")
		tty.sees(`Type your decision.*\n> $`)
		tty.press(text + "\r")
	}
	watch := w.atTerminal("hub", "watch")
	tell(watch, "7", "Be loud.")
	watch.sees(`not told: Be loud.\n.*no task "7"`)
	tell(watch, "", "Be brief.")
	watch.sees("admin says: Be brief.")
	tell(run, "1", "Greet in Welsh.")
	agent.wantStopped()
	run.exit(0)
	run.wantAsFound()
	wantText(t, w.last("implement:1").saw("brief"), "Be brief.", "Greet in Welsh.")
}

func TestSteeringTheTerminalAsksNobodyWhatTheyMayNotAnswer(t *testing.T) {
	w := newWorld(t)
	w.serve()
	w.worker("one")
	w.plan("Hello")
	w.Write(files{"felloe.yaml": "checks: sh check.sh\nworkflow: {gates: [land]}\n"})
	run := w.as("ann", "owner.operator").atTerminal("hub", "run", change)
	run.exit(4).says("ask someone with the role owner.superuser")
	wantNoText(t, run.stdout.String(), "Approve?", "hub answer")
}

func TestSteeringWhyLeadsFromASkippedTaskToTheRevertedOneThatItNeeds(t *testing.T) {
	slow(t)
	w := newWorld(t)
	const plan = "task-manifest.json"
	w.Write(files{plan: `{"tasks": [{"id": 1, "title": "Greet"}, {"id": 2, "title": "Wave", "dependencies": [1]}]}`})
	w.runPlan(plan, "--tasks", "2").exit(2).says("needs task 1")
	w.runPlan(plan, "--tasks", "1").exit(0)
	w.hub("revert", "1").ok()
	wantText(t, w.hub("why", "1").ok(), "It is being reverted by task revert", "hub run ")
	w.runPlan(plan).wait()
	wantText(t, w.hub("why", "2").ok(), "since it needs task 1", "hub task retry r1-1")
	w.hub("task", "retry", "1").ok()
	w.runPlan(plan).exit(0)
}

func TestSteeringAWithdrawnRevisionLeavesNothingToDo(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.run().exit(0)
	w.hub("revise", "Say it twice.").ok()
	wantText(t, w.hub("revert", "revise").exit(0).says("nothing more to do").ok(), "is withdrawn")
}
