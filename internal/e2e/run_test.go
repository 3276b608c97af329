package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
)

func TestPlanRunsToABranch(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello", "Goodbye")
	w.Write(files{change + "/specs/greeting/spec.md": "## ADDED Requirements\n\n### Requirement: Polite\n\nEvery greeting SHALL say please.\n"})
	w.agent(`implement:1) grep -q please "$FELLOE_PLAN_DIR/specs/greeting/spec.md"; work
		result '{"status": "done", "usage": {"inputTokens": 10, "outputTokens": 2, "costUsd": 0.25}}' ;;`)
	result := w.run().result(0)

	w.wantCalls("implement:1 review:1 implement:2 review:2 final:")
	wantStates(t, result, "completed", "completed")
	w.wantWork(branch, "task-1.txt", "task-2.txt")
	wantEqual(t, "status and branch", result.GetStatus()+" "+result.GetBranch(), "success "+branch)
	wantEqual(t, "commit", result.GetCommit(), w.Git("rev-parse", branch))
	wantEqual(t, "cost", result.GetUsage().GetCostUsd(), 0.25)
	wantEqual(t, "criteria judged", result.GetSelfReview().GetAcChecked(), []string{"greeting/polite"})
	wantText(t, w.last("implement:2").saw("brief"), "# Task 2: Goodbye", "Every greeting SHALL say please.")
	wantText(t, w.last("implement:2").saw("prompt"), "Every greeting SHALL say please.")
	wantText(t, w.last("final").saw("diff"), "task-1.txt", "task-2.txt")
	wantEqual(t, "ledger", w.read(outDir+"/progress.md"), fmt.Sprintf(
		"# SDD ledger — plan: %s/tasks.md\nTask 1: complete (commits %.7s..%.7s, review clean)\nTask 2: complete (commits %.7[3]s..%.7s, review clean)\n",
		change, w.Git("rev-parse", "HEAD"), w.task("r1-1").GetCycle().GetHead(), w.task("r1-2").GetCycle().GetHead()))
}

func TestManifestRunsInTheOrderOfItsDependencies(t *testing.T) {
	w := newWorld(t)
	w.Write(files{".specpow/changes/greet/task-manifest.json": `{"tasks": [
		{"id": 1, "title": "Use it", "dependencies": [2], "specConstraints": ["No globals."]},
		{"id": 2, "title": "Make it", "dependencies": []}]}`})
	w.runPlan(".specpow/changes/greet/task-manifest.json").exit(0)

	w.wantCalls("implement:2 review:2 implement:1 review:1 final:")
	wantText(t, w.read(".specpow/changes/greet/sdd/task-1-brief.md"), "No globals.")
	wantText(t, w.read(".specpow/changes/greet/sdd/progress.md"), "Task 1: complete", "Task 2: complete")
}

func TestCommittedPlanIsTickedOnTheBranchAndNotByTheAgent(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.Commit("Plan", nil)
	w.agent(`implement:1) echo "- [x] 9.9 Smuggled" >>` + change + `/tasks.md; behave ;;`)
	w.run().exit(0)

	wantEqual(t, "the branch's plan", w.Git("show", branch+":"+change+"/tasks.md"), "## 1. Hello\n\n- [x] 1.1 Do it\n")
	wantEqual(t, "the user's plan", w.read(change+"/tasks.md"), tasksFile("Hello"))
}

func TestProgressComesBeforeAnyJobEndsAndTheSummaryLast(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	run := w.runPlan(change, "--check", script("hold base"))
	base := w.held("base", run)
	run.await(run.stderr, `greet`)
	run.await(run.stderr, `base check started`)
	wantEqual(t, "standard output so far", run.stdout.String(), "")
	base.release()

	wantText(t, run.ok(), "Completed tasks: 1/1", "Blocked tasks: 0", "Parked findings: 0", branch)
	run.says("task 1: implement started", "task 1: landed")
}

// snapshot returns all that a user would notice of their checkout, less the run's own folder.
func (w *world) snapshot() map[string]string {
	w.t.Helper()
	state := map[string]string{"status": w.Git("status", "--porcelain"), "refs": w.Git("for-each-ref", "refs/heads/main", "refs/stash", "refs/tags")}
	for _, name := range []string{".git/HEAD", ".git/config", ".git/index"} {
		state[name] = w.read(name)
	}
	expect.OK(w.t, fs.WalkDir(os.DirFS(w.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == ".git" || name == ".felloe":
			return fs.SkipDir
		case err == nil && !entry.IsDir():
			state[name] = w.read(name)
		}
		return err
	}))
	return state
}

func TestUsersCheckoutIsUntouchedWhateverTheImplementerDoesInGit(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.Write(files{"staged.txt": "staged\n", "README.md": "Edited.\n"})
	w.Git("add", "staged.txt")
	w.agent(`implement:1)
		git config user.name Agent; git config user.email agent@example.com
		git checkout -q -B main; echo stray >stray.txt; git add -A; git commit -qm Stray; git tag stray
		git checkout -q --detach HEAD~; behave ;;`)
	before := w.snapshot()
	w.run().exit(0).says("uncommitted", "HEAD")

	wantEqual(t, "the checkout", w.snapshot(), before)
	w.wantWork(branch, "task-1.txt")
	wantEqual(t, "the branch's README", w.Git("show", branch+":README.md"), "A project.")
	if dir := w.last("implement").saw("directory"); strings.HasPrefix(dir, w.Dir+"/") {
		t.Errorf("the agent worked in %s, inside the user's checkout", dir)
	}
}

func TestImplementersCommitsOnADetachedHeadAreCollected(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) git checkout -q --detach
		for n in one two; do
			echo $n >$n.txt; git add -A; git -c user.name=Agent -c user.email=agent@example.com commit -qm "Commit $n"
		done; behave ;;`)
	w.run().exit(0)

	w.wantWork(branch, "one.txt", "task-1.txt", "two.txt")
	wantEqual(t, "the history", w.Git("log", "--format=%s", branch), "Commit one\nBegin")
}

func TestNothingThatAReviewerDoesReachesTheBranch(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello", "Goodbye")
	w.agent(`review:*|final:) git rev-parse HEAD >>"$E2E/reviewed"
		git checkout -q --detach HEAD~; echo meddled >committed.txt; git add -A
		git -c user.name=Reviewer -c user.email=reviewer@example.com commit -qm Meddle
		echo meddled >left.txt; echo meddled >>README.md; behave ;;`)
	w.run("--slots", "1").exit(0)

	w.wantWork(branch, "task-1.txt", "task-2.txt")
	wantNoText(t, strings.ToLower(w.Git("log", "--patch", branch)), "meddle")
	reviewed := strings.Fields(w.read(filepath.Join(w.scratch, "reviewed")))
	wantEqual(t, "the branch's commits", strings.Fields(w.Git("rev-list", "--reverse", "HEAD.."+branch)), reviewed[:2])
}

func TestResultGoesAsideWhenItsBranchIsCheckedOut(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) hold work; behave ;;`)
	run := w.run()
	agent := w.held("work", run)
	w.Git("checkout", "--quiet", "-B", branch)
	before := w.Git("rev-parse", "HEAD")
	agent.release()
	result := run.result(0)

	wantEqual(t, "the user's HEAD", w.Git("rev-parse", "HEAD"), before)
	aside := w.Git("for-each-ref", "--format=%(refname)", "--points-at", result.GetCommit())
	wantText(t, aside, "refs/felloe/")
	run.says(aside)
}

func TestDryRunStartsNothing(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello", "Goodbye")
	wantText(t, w.runPlan(change, "--dry-run").ok(), "Hello", "Goodbye", "sh check.sh")

	w.wantCalls("")
	wantEqual(t, "branches", w.Git("branch", "--list", "felloe/*"), "")
	wantEqual(t, "the first real run", w.run().result(0).GetRun(), "r1")
}

func TestLedgerClosesEachLayerOfAParallelRun(t *testing.T) {
	w := newWorld(t)
	w.Write(files{"task-manifest.json": `{"tasks": [
		{"title": "Hello", "dependencies": []}, {"title": "Goodbye", "dependencies": []}, {"title": "Wave", "dependencies": [1, 2]}]}`})
	w.runPlan("task-manifest.json", "--parallel", "--slots", "1", "--out", outDir).exit(0)
	wantText(t, w.read(outDir+"/progress.md"),
		"\nLayer 1: complete (2 tasks merged, 0 conflicts detected)\nTask 3: complete", "\nLayer 2: complete (1 tasks merged, 0 conflicts detected)\n")
}
