package e2e

import (
	"strings"
	"testing"
)

// chain returns a world with two tasks and running ahead on. Task 1's review waits for the test, and then does what review says.
func chain(t *testing.T, review, arms string) *world {
	t.Helper()
	w := newWorld(t)
	w.ahead = true
	w.plan("Hello", "Goodbye")
	w.agent(`review:1) hold first; ` + review + ` ;;
		review:2) hold second; approve ;;
		` + arms)
	return w
}

// overtake lets task 2 pass its review while task 1 is still in its own.
func (w *world) overtake(run *process) (first *held) {
	first = w.held("first", run)
	w.held("second", run).release()
	run.await(run.stderr, "task 2: review: passed")
	return first
}

func TestSuccessorStartsOnTheGreenCommitAndLandsAfterIt(t *testing.T) {
	w := chain(t, "approve", `implement:1) work; result '{"status": "done", "notes": "greet in French"}' ;;`)
	run := w.run()
	first := w.overtake(run)
	wantText(t, w.hub("why", "2").ok(), "ran ahead on task 1")
	first.release()
	run.exit(0)

	wantText(t, w.last("implement:2").saw("files"), "task-1.txt")
	wantText(t, w.last("implement:2").saw("brief"), "greet in French")
	wantNoText(t, w.last("review:2").saw("diff"), "task-1.txt")
	wantEqual(t, "the branch", w.Git("log", "--format=%s", "HEAD.."+branch), "Task 2: Goodbye\nTask 1: Hello")
}

func TestWorkIsCarriedOntoTheFixWithoutWhatWasRejected(t *testing.T) {
	w := chain(t, `reject F1 "it leaks"`, `implement:1) work; echo secret >leak.txt; report done ;;
		fix:1) rm leak.txt; echo mended >task-1.txt; report done ;;`)
	run := w.run()
	w.overtake(run).release()
	run.exit(0)

	w.wantWork(branch, "task-1.txt", "task-2.txt")
	wantNoText(t, w.Git("log", "--patch", branch), "leak.txt")
	wantEqual(t, "task 1's file", strings.TrimSpace(w.shown(branch, "task-1.txt")), "mended")
	wantEqual(t, "task 2's writers", len(w.calls("implement:2"))+len(w.calls("fix:2")), 1)
}

func TestWorkThatConflictsWithTheFixGoesBackToItsAgent(t *testing.T) {
	w := chain(t, `reject F1 "it is rude"`, `implement:1) echo rude >shared.txt; report done ;;
		fix:1) echo polite >shared.txt; report done ;;
		implement:2) echo "rude, twice" >shared.txt; work; report done ;;
		fix:2) cp shared.txt "$E2E/conflict"; echo "polite, twice" >shared.txt; report done ;;`)
	run := w.run()
	w.overtake(run).release()
	run.exit(0)

	wantText(t, w.read(w.scratch+"/conflict"), "<<<<<<<", "polite", "rude, twice")
	wantEqual(t, "the file", strings.TrimSpace(w.shown(branch, "shared.txt")), "polite, twice")
	wantEqual(t, "task 2's reviews", len(w.calls("review:2")), 2)
}

func TestWorkOnABlockedTaskIsKeptAndLandsOnlyAfterIt(t *testing.T) {
	w := chain(t, `reject F1 "it leaks"`, "")
	run := w.run("--max-fix-rounds", "0")
	w.overtake(run).release()
	result := run.result(1)
	w.wantNothingLanded(result, "blocked")
	wantStates(t, result, "failed", "submitted")

	w.run().exit(0)
	w.wantWork(branch, "task-1.txt", "task-2.txt")
	wantEqual(t, "task 2's writers", len(w.calls("implement:2"))+len(w.calls("fix:2")), 1)
}

func TestPartialRunRedoesTheWorkWithoutTheBlockedTask(t *testing.T) {
	w := chain(t, `reject F1 "it leaks"`, `implement:1) work; result '{"status": "done", "notes": "greet in French"}' ;;`)
	run := w.run("--max-fix-rounds", "0", "--allow-partial")
	w.overtake(run).release()
	wantStates(t, run.result(3), "failed", "completed")

	w.wantWork(branch, "task-2.txt")
	wantText(t, w.last("fix:2").saw("files"), "task-2.txt")
	wantNoText(t, w.last("fix:2").saw("files"), "task-1.txt")
	wantNoText(t, w.last("fix:2").saw("brief"), "greet in French")
	wantEqual(t, "task 2's reviews", len(w.calls("review:2")), 2)
}

func TestNothingRunsAheadOfAGate(t *testing.T) {
	w := newWorld(t)
	w.ahead = true
	w.Commit("Add a gate", files{"felloe.yaml": "checks:\n  - sh check.sh\nworkflow:\n  gates:\n    - {before: land}\n"})
	w.plan("Hello", "Goodbye")
	w.run().exit(4)
	w.wantCalls("implement:1 review:1")
}

func TestRunStopsRunningAheadWhileReviewsKeepRejecting(t *testing.T) {
	slow(t)
	w := newWorld(t)
	w.ahead = true
	w.plan("One", "Two", "Three", "Four")
	w.agent(`review:*) reject F1 "not yet" ;;`)
	wantNoText(t, w.run().exit(0).stderr.String(), "task 4: runs ahead")
	w.wantWork(branch, "task-1.txt", "task-2.txt", "task-3.txt", "task-4.txt")
}

func TestFindingNothingToDoOnRejectedWorkDoesNotCount(t *testing.T) {
	w := chain(t, `reject F1 "it does too much"`, `implement:1) work; echo early >task-2.txt; report done ;;
		fix:1) rm task-2.txt; report done ;;
		implement:2 | fix:2) [ -e task-2.txt ] || work; report done ;;`)
	run := w.run()
	first := w.overtake(run)
	w.hub("take", "2", "--dir", w.scratch+"/taken").exit(1).says("which has not landed")
	first.release()
	run.exit(0)
	w.wantWork(branch, "task-1.txt", "task-2.txt")
}

func TestNoLaterTaskStartsOnWhatWasRejected(t *testing.T) {
	slow(t)
	w := chain(t, `reject F1 "it leaks"`, `implement:1) work; echo secret >leak.txt; report done ;;
		fix:1) rm leak.txt; report done ;;`)
	w.plan("One", "Two", "Three", "Four", "Five")
	run := w.run("--ahead", "2")
	w.overtake(run).release()
	run.exit(0)
	wantNoText(t, w.last("implement:4").saw("files")+w.last("implement:5").saw("files"), "leak.txt")
}

func TestTaskBlockedAheadDoesNotStopThoseBeforeIt(t *testing.T) {
	w := chain(t, "approve", `implement:3) report blocked "no table" ;;`)
	w.plan("One", "Two", "Three")
	run := w.run()
	first, second := w.held("first", run), w.held("second", run)
	first.release()
	run.await(run.stderr, "task 3: BLOCKED")
	second.release()
	wantStates(t, run.result(1), "completed", "completed", "failed")
}

func TestRunningAheadKeepsTheCheckThatATaskBrings(t *testing.T) {
	w := detecting(t, nil)
	w.ahead = true
	w.plan("Write code", "Drop the tests")
	w.agent(`implement:1) echo true >app.sh; printf 'test:\n\tsh app.sh\n' >Makefile; report done ;;
		implement:2) rm -f Makefile; report done ;;`)
	wantStates(t, w.run("--max-fix-rounds", "0").result(1), "completed", "failed")
}

func TestRunningAheadGoesOnWithDetectedChecks(t *testing.T) {
	w := detecting(t, files{"Makefile": "test:\n\ttest -e Makefile\n"})
	w.ahead = true
	w.plan("Hello", "Goodbye")
	w.agent("")
	w.run().exit(0).says("task 2: runs ahead")
}
