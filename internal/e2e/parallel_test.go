package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// manifest writes the world's plan as tasks 1, 2…, each with these members beside its title.
func (w *world) manifest(members ...string) {
	var tasks []string
	for _, m := range members {
		tasks = append(tasks, strings.TrimSuffix(`{"title": "Part", `+m, ", ")+"}")
	}
	w.Write(files{manifestPath: `{"tasks": [` + strings.Join(tasks, ",\n") + "]}"})
}

const (
	manifestPath = "greet/task-manifest.json"
	// independent is a task that waits for no other.
	independent = `"dependencies": []`
)

// race runs two independent tasks that start from the same commit, and lets the second go on once the first has landed.
// The arms begin each task's implement job with "hold $FELLOE_TASK".
func (w *world) race(arms string, flags ...string) *process {
	w.t.Helper()
	w.manifest(independent, independent)
	w.agent(arms)
	run := w.runPlan(manifestPath, append(flags, "--json")...)
	first, second := w.held("1", run), w.held("2", run)
	first.release()
	run.await(run.stderr, "task 1: landed")
	second.release()
	return run
}

// ledgerLines returns the lines of the ledger that start with a prefix.
func (w *world) ledgerLines(prefix string) []string {
	w.t.Helper()
	return slices.DeleteFunc(strings.Split(w.read(outDir+"/progress.md"), "\n"), func(line string) bool { return !strings.HasPrefix(line, prefix) })
}

// tips returns every commit that the result branch has been at.
func (w *world) tips() []string {
	w.t.Helper()
	var tips []string
	for _, event := range w.events() {
		if landed := event.GetTaskLanded(); landed != nil {
			tips = append(tips, landed.GetTip())
		}
	}
	return tips
}

const (
	// clash is a check that is red when both of the files that clashing makes are there.
	clash    = `if [ -e 1.port ] && [ -e 2.port ]; then echo "port 80 is taken twice"; exit 1; fi`
	clashing = `implement:*) hold "$FELLOE_TASK"; echo 80 >"$FELLOE_TASK.port"; behave ;;`
	// sameLine has both tasks add their word to the one line of README.md.
	sameLine = `implement:*) hold "$FELLOE_TASK"; echo "A project, with $FELLOE_TASK." >README.md; behave ;;`
)

func TestTasksThatPassAloneAndFailTogetherNeverBothLandAsTheyAre(t *testing.T) {
	w := newWorld(t)
	w.race(clashing+`fix:2) test -e 1.port; rm 2.port; behave ;;`, "--check", clash).exit(0)

	wantEqual(t, "full reviews of the second task", len(w.calls("review:2")), 2)
	wantText(t, w.last("fix:2").saw("prompt"), "port 80 is taken twice")
	wantNoText(t, w.last("review:2").saw("diff"), "task-1.txt")
	tips := w.tips()
	wantEqual(t, "landings", len(tips), 2)
	for _, tip := range tips {
		wantEqual(t, "2.port is on "+tip, slices.Contains(w.tree(tip), "2.port"), false)
	}
	w.wantWork(branch, "task-1.txt", "task-2.txt")
}

func TestTasksThatEditTheSameLineEndWithBothIntents(t *testing.T) {
	w := newWorld(t)
	run := w.race(sameLine + `fix:2) cp README.md "$E2E/conflicted"; echo "A project, with 1 and 2." >README.md; report done ;;`).exit(0)

	wantText(t, w.read(w.scratch+"/conflicted"), "<<<<<<<", "with 1.", "with 2.", ">>>>>>>")
	wantText(t, w.last("fix:2").saw("prompt"), "README.md")
	wantText(t, w.last("review:2").saw("diff"), "-A project, with 1.\n+A project, with 1 and 2.")
	wantEqual(t, "the line", w.Git("show", branch+":README.md"), "A project, with 1 and 2.")
	w.wantWork(branch, "task-1.txt", "task-2.txt")
	wantEqual(t, "layers", w.ledgerLines("Layer"), []string{"Layer 1: complete (2 tasks merged, 1 conflicts detected)"})
	run.says("Files changed by several tasks: README.md")
	wantText(t, w.read(outDir+"/report.md"), "`README.md`: tasks 1, 2")
}

func TestMergeThatIsNeverMendedLandsNoMarkersEndsAndKeepsTheWork(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, c := range map[string]struct {
		arms  string
		flags []string
	}{
		"markers are left":           {sameLine, []string{"--no-checks"}},
		"markers are committed":      {sameLine + `fix:2) git add -A; git -c user.name=A -c user.email=a@example.com commit --allow-empty -qm Merged; behave ;;`, nil},
		"the merged checks stay red": {clashing, []string{"--check", clash}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			result := w.race(c.arms, c.flags...).result(1)

			wantStates(t, result, "completed", "failed")
			wantEqual(t, "the error", result.GetError().GetCode()+" "+result.GetError().GetTaskId(), "blocked 2")
			wantEqual(t, "fixes", len(w.calls("fix:2")), 3)
			w.wantWork(branch, "task-1.txt")
			wantNoText(t, w.Git("log", "--patch", branch), "<<<<<<<")
			w.hub("fetch", "2").ok()
			wantText(t, w.Git("show", "refs/felloe/tasks/r1-2:task-2.txt"), "implement 2")
		})
	}
}

func TestFileThatSeveralTasksChangedIsReportedThoughItMergedCleanly(t *testing.T) {
	w := newWorld(t)
	w.Commit("List", files{"list": "a\n\n\n\nb\n"})
	run := w.race(`implement:1) hold 1; printf 'A\n\n\n\nb\n' >list; behave ;; implement:2) hold 2; printf 'a\n\n\n\nB\n' >list; behave ;;`)
	result := run.result(0)

	wantEqual(t, "the list", w.Git("show", branch+":list"), "A\n\n\n\nB")
	wantEqual(t, "checks of the first task, whose tree was proven", logOf(result, "1"), []string{"implement success", "check: sh check.sh success", "review success"})
	wantEqual(t, "the second task's log", logOf(result, "2"),
		[]string{"implement success", "check: sh check.sh success", "review success", "check: sh check.sh success"})
	run.says("Files changed by several tasks: list")
	wantText(t, w.read(outDir+"/report.md"), "`list`: tasks 1, 2")
}

func TestParallelRunsDisjointFilesTogetherWithNoBarrierBetweenLayers(t *testing.T) {
	w := newWorld(t)
	w.manifest(`"files": ["a.go"]`, `"files": ["b.go"]`, `"files": ["a.go"]`)
	w.agent(`implement:[12]) hold "$FELLOE_TASK"; behave ;;`)
	wantText(t, w.hub("plan").ok(), "Task 2: Part [layer 2", "Task 3: Part [layer 3")
	run := w.runPlan(manifestPath, "--parallel")
	first, second := w.held("1", run), w.held("2", run)
	first.release()
	run.await(run.stderr, "task 3: landed")
	second.release()
	run.exit(0)

	wantText(t, w.last("implement:3").saw("files"), "task-1.txt")
	w.wantWork(branch, "task-1.txt", "task-2.txt", "task-3.txt")
	wantEqual(t, "layers", w.ledgerLines("Layer"),
		[]string{"Layer 2: complete (1 tasks merged, 0 conflicts detected)", "Layer 1: complete (2 tasks merged, 0 conflicts detected)"})
}

func TestLongestChainStartsFirstAndReviewsGoAheadOfNewWork(t *testing.T) {
	w := newWorld(t)
	w.manifest(independent, independent, `"dependencies": [2]`)
	w.runPlan(manifestPath, "--slots", "1").exit(0)
	w.wantCalls("implement:2 review:2 implement:1 review:1 implement:3 review:3 final:")
}

func TestBlockedTaskLetsWorkInFlightFinishAndStartsNothingNew(t *testing.T) {
	w := newWorld(t)
	w.manifest(independent, independent, independent, `"dependencies": [2]`)
	w.agent(`implement:1) hold 1; report blocked "no key" ;; implement:[23]) hold "$FELLOE_TASK"; behave ;;`)
	run := w.runPlan(manifestPath, "--json")
	first, second, third := w.held("1", run), w.held("2", run), w.held("3", run)
	first.release()
	run.await(run.stderr, "task 1: BLOCKED")
	second.release()
	third.release()

	wantStates(t, run.result(1), "failed", "completed", "completed", "submitted")
	wantEqual(t, "calls for task 4 and the final review", len(w.calls("implement:4"))+len(w.calls("final")), 0)
}

// skipsOf returns "task: reason" for each task that the execution log calls skipped.
func skipsOf(result *pb.RunResult) []string {
	var skips []string
	for _, entry := range result.GetExecutionLog() {
		if entry.GetResult() == "skipped" {
			skips = append(skips, entry.GetTaskId()+": "+entry.GetDetail())
		}
	}
	return skips
}

func TestAllowPartialSkipsOnlyWhatNeedsTheBlockedTask(t *testing.T) {
	w := newWorld(t)
	w.manifest("", "", `"dependencies": [1]`, `"dependencies": [3]`)
	w.agent(`implement:1) work; report blocked "no key" ;;`)
	result := w.runPlan(manifestPath, "--allow-partial", "--json").result(3)

	w.wantCalls("implement:1 implement:2 review:2 final:")
	wantEqual(t, "skipped", skipsOf(result), []string{"3: it needs task 1", "4: it needs task 3"})
	w.wantWork(branch, "task-2.txt")
}

func TestLayerOfWhichHalfFailsStopsTheLaterOnes(t *testing.T) {
	t.Parallel()
	for size, want := range map[int][]string{2: {"3: half or more of layer 1 failed"}, 3: nil} {
		t.Run(fmt.Sprint("one of ", size), func(t *testing.T) {
			w := newWorld(t)
			w.manifest(append(slices.Repeat([]string{independent}, size), `"dependencies": [2]`)...)
			w.agent(`implement:1) report blocked "no key" ;; implement:2) hold 2; behave ;;`)
			run := w.runPlan(manifestPath, "--allow-partial", "--json")
			second := w.held("2", run)
			run.await(run.stderr, "task 1: BLOCKED")
			second.release()
			result := run.result(3)

			wantEqual(t, "skipped", skipsOf(result), want)
			wantEqual(t, "completed", int(result.GetProgress().GetCompletedTasks()), size-len(want))
			wantText(t, w.read(outDir+"/progress.md"), fmt.Sprintf("Layer 1: complete (%d tasks merged, 0 conflicts detected)", size-1))
		})
	}
}

func TestTasksSpreadOverTheWorkersThatHaveEveryLabel(t *testing.T) {
	w := newWorld(t)
	w.manifest(independent, independent)
	w.Write(files{"felloe.yaml": "checks: sh check.sh\nlabels: [gpu, linux]\n"})
	w.agent(`implement:*) hold "$FELLOE_TASK"; behave ;;`)
	w.serve()
	w.worker("lacking", "--label", "gpu")
	w.worker("ann", "--slots", "1", "--label", "gpu", "--label", "linux")
	w.worker("bob", "--slots", "1", "--label", "linux", "--label", "gpu", "--label", "spare")
	run := w.runPlan(manifestPath)
	first, second := w.held("1", run), w.held("2", run)
	first.release()
	second.release()
	run.exit(0)

	wantNoText(t, run.stderr.String(), "lacking")
	run.says("implement started on ann", "implement started on bob")
	w.wantWork(branch, "task-1.txt", "task-2.txt")
}
