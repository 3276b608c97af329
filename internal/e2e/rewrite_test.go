package e2e

import (
	"strings"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/client"
	"github.com/felloe-hq/felloe/internal/expect"
)

// onBranch runs a script with the result branch checked out, and returns the commit that it leaves there.
func (w *world) onBranch(script string) string {
	w.t.Helper()
	w.Sh("git switch --quiet " + branch + "; " + script + "; git switch --quiet main")
	return w.Git("rev-parse", branch)
}

// wantBuiltOn checks that the result is on the branch, and is a commit with just these on top.
func (w *world) wantBuiltOn(result *pb.RunResult, commit string, subjects ...string) {
	w.t.Helper()
	wantEqual(w.t, "the branch", w.Git("rev-parse", branch), result.GetCommit())
	wantEqual(w.t, "commits that the branch lacks", w.Git("rev-list", commit, "^"+branch), "")
	wantEqual(w.t, "the new commits", w.Git("log", "--reverse", "--format=%s", commit+".."+branch), strings.Join(subjects, "\n"))
}

const amendAway = "git rm --quiet junk.txt; git commit --quiet --amend --no-edit"

// stuckWithWork lands a first task, which leaves junk, and stops at a second that has work of its own.
func (w *world) stuckWithWork(second string) {
	w.t.Helper()
	w.plan("Hello", "Goodbye")
	w.agent(`implement:1) echo junk >junk.txt; echo "Hello." >README.md; behave ;;
		implement:2) echo kept >kept.txt; echo oops >broken; ` + second + `; behave ;;
		fix:2) rm broken; if grep -q "<<<<<<<" README.md; then echo "Both." >README.md; fi; behave ;;`)
	w.run("--max-fix-rounds", "0").exit(1)
}

func TestARewrittenBranchIsTakenUpAndBlockedWorkIsCarriedOver(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, script := range map[string]string{
		"amended":    amendAway,
		"made anew":  "git reset --quiet --soft HEAD~; git rm --quiet --force junk.txt; git commit --quiet --date=2001-01-01T00:00:00 --message Mine",
		"rebased":    amendAway + "; git rebase --quiet main",
		"log erased": amendAway + "; git reflog expire --expire=all --all",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.stuckWithWork("true")
			w.Sh("echo moved >moved.txt; git add moved.txt; git commit --quiet --message Moved")
			own := w.onBranch(script)
			w.wantBuiltOn(w.run("--max-fix-rounds", "1").result(0), own, "Task 2: Goodbye")
			wantEqual(t, "the files", w.Git("ls-tree", "--name-only", branch, "junk.txt", "kept.txt"), "kept.txt")
			wantText(t, w.last("final").saw("diff"), "task-1.txt", "kept.txt")
			wantNoText(t, w.last("final").saw("diff"), "moved.txt")
			wantEqual(t, "calls of the implementers", len(w.calls("implement")), 2)
		})
	}
}

func TestCarriedWorkThatConflictsWithARewriteGoesToItsAgent(t *testing.T) {
	w := newWorld(t)
	w.stuckWithWork(`echo "Goodbye." >README.md`)
	own := w.onBranch(`echo "Hi." >README.md; git commit --quiet --all --amend --no-edit`)
	w.wantBuiltOn(w.run("--max-fix-rounds", "1", "--update").result(0), own, "Task 2: Goodbye")
	wantEqual(t, "the line", w.Git("show", branch+":README.md"), "Both.")
}

func TestARewriteOfAFinishedRunIsCheckedAndCanBeRevertedFrom(t *testing.T) {
	slow(t)
	w := newWorld(t)
	caller := expect.Must(client.New(client.Config{Token: expect.Must(auth.ParseToken(w.serve().token))}))
	defer caller.Close()
	w.worker("ann")
	w.plan("Hello", "Goodbye")
	w.agent(`implement:1) echo junk >junk.txt; behave ;;`)
	w.run().exit(0)
	w.onBranch("git reset --quiet --soft HEAD~2; echo FAIL >broken; git add broken; git commit --quiet --message Squashed")
	wantEqual(t, "the task that is blocked", w.run("--max-fix-rounds", "0").result(1).GetError().GetTaskId(), "update")
	own := w.onBranch("git rm --quiet broken; " + amendAway)
	w.wantBuiltOn(w.run().result(0), own)
	w.run().exit(0).says("already succeeded")

	expect.Must(caller.RevertTask(t.Context(), &pb.RevertTaskRequest{TaskId: "r1-2"}))
	w.wantBuiltOn(w.run().result(0), own, `Revert "Goodbye"`)
	wantEqual(t, "the files", w.Git("ls-tree", "--name-only", branch, "junk.txt", "task-1.txt", "task-2.txt"), "task-1.txt")
}

func TestARewriteThatIsRedIsMendedOnTop(t *testing.T) {
	w := newWorld(t)
	w.stuckHalfway(`fix:update) rm broken; result '{"status": "done", "commitMessage": "Mend"}' ;;`)
	own := w.onBranch("echo FAIL >broken; git add broken; git commit --quiet --amend --no-edit")
	w.wantBuiltOn(w.run().result(0), own, "Mend", "Task 2: Goodbye", "Tick the completed tasks of greet")
}

func TestARewriteWaitsUntilTheAgentOnTheOldHistoryIsPaused(t *testing.T) {
	w := newWorld(t)
	w.serve()
	w.worker("ann")
	w.plan("Hello", "Goodbye")
	w.agent(`implement:1) echo junk >junk.txt; behave ;; implement:2) hold second; behave ;;`)
	w.run("--detach").exit(0)
	w.held("second", w.hub("watch", "r1"))
	w.hub("fetch", "r1").ok()
	own := w.onBranch(amendAway)
	w.run().exit(1).says("hub pause r1")
	w.hub("pause", "r1").ok()
	w.wantBuiltOn(w.run().result(0), own, "Task 2: Goodbye")
	wantEqual(t, "the junk", w.Git("ls-tree", branch, "junk.txt"), "")
}

func TestABranchThatIsNotARewriteIsNotTakenForOne(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello", "Goodbye")
	tip := w.run().result(0).GetCommit()
	w.Git("branch", "--force", branch, tip+"~")
	w.wantBuiltOn(w.run().result(0), tip)
	for _, start := range []string{"true", "git reset --quiet --hard main"} {
		own := w.onBranch(start + "; echo mine >mine.txt; git add mine.txt; git commit --quiet --message Mine")
		wantEqual(t, "the result", w.run().result(0).GetCommit(), tip)
		wantEqual(t, "the branch", w.Git("rev-parse", branch), own)
	}
}

func TestWorkThatLandedAfterTheLastDeliveryFollowsARewrite(t *testing.T) {
	slow(t)
	w := newWorld(t)
	w.serve()
	w.worker("ann")
	w.plan("Hello", "Goodbye")
	w.agent(`implement:1) echo junk >junk.txt; behave ;;
		implement:2) if first try; then report blocked "no key"; else echo Goodbye >README.md; behave; fi ;;`)
	w.run().exit(1)
	delivered := w.Git("rev-parse", branch)
	// Another clone follows the run to its end, so this one is not given the second task.
	other := w.clone("")
	other.plan("Hello", "Goodbye")
	other.run().exit(0)

	w.onBranch(`echo Hi >README.md; git commit --quiet --all --amend --no-edit`)
	w.run().exit(1).says("conflict", "README.md", "git cherry-pick")
	own := w.onBranch("git reset --quiet --hard " + delivered + "; " + amendAway)
	w.wantBuiltOn(w.run().result(0), own, "Task 2: Goodbye")
	wantEqual(t, "the files", w.Git("ls-tree", "--name-only", branch, "junk.txt", "task-2.txt"), "task-2.txt")
	wantEqual(t, "where the task landed", w.task("r1-2").GetCycle().GetLandedOn(), own)
}

func TestAmendingTheRootCommitDoesNotHideTheRun(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, flags := range map[string]string{"local": "--date=2001-01-01T00:00:00", "served": ""} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			if name == "served" {
				w.serve()
				w.worker("ann")
			}
			w.stuckWithWork("true")
			old, config := w.Git("rev-parse", "main"), w.Sh("cat .git/config")
			expect.Equal(t, w.Git("rev-list", "--count", "main"), "1")
			w.Sh("echo moved >moved.txt; git add moved.txt; git commit --quiet --amend --message Root " + flags)
			wantText(t, w.hub("status").ok(), "r1")
			w.run("--update").exit(2).says("shares no history")

			own := w.onBranch("git rebase --quiet --onto main " + old)
			w.wantBuiltOn(w.run("--max-fix-rounds", "1").result(0), own, "Task 2: Goodbye")
			wantNoText(t, w.last("final").saw("diff"), "moved.txt")
			wantEqual(t, "calls of the implementers", len(w.calls("implement")), 2)
			wantEqual(t, "the configuration", w.Sh("cat .git/config"), config)
		})
	}
}

func TestARewriteMeetsTheGateAndCarriesTheWorkThatWaitsThere(t *testing.T) {
	slow(t)
	w := newWorld(t)
	w.Commit("Gate", files{"felloe.yaml": "checks: [sh check.sh]\nworkflow:\n  gates:\n    - before: land\n      paths: [task-2.txt]\n"})
	w.plan("Hello", "Goodbye")
	w.agent(`implement:1) echo junk >junk.txt; behave ;;`)
	w.run().exit(4)
	own := w.onBranch(amendAway)
	w.run().exit(4)
	w.hub("answer", "update", "--approve").ok()
	w.run().exit(4)
	w.hub("answer", "2", "--approve").ok()
	w.wantBuiltOn(w.run().result(0), own, "Task 2: Goodbye")
	wantEqual(t, "the files", w.Git("ls-tree", "--name-only", branch, "junk.txt", "task-2.txt"), "task-2.txt")
	wantEqual(t, "calls of the agents that write", len(w.calls("implement"))+len(w.calls("fix")), 2)
}

func TestARewriteCarriesTheWorkOfATaskThatAsked(t *testing.T) {
	slow(t)
	w := newWorld(t)
	w.Commit("Plan", files{change + "/tasks.md": tasksFile("Hello", "Goodbye")})
	w.agent(`implement:1) echo junk >junk.txt; behave ;;
		implement:2) if first ask; then echo kept >kept.txt; report needs_context "Which?"; else behave; fi ;;`)
	w.run().exit(4)
	own := w.onBranch(amendAway)
	w.run().exit(4)
	w.hub("answer", "2", "This one.").ok()
	w.wantBuiltOn(w.run().result(0), own, "Task 2: Goodbye", "Tick the completed tasks of greet")
	wantEqual(t, "the files", w.Git("ls-tree", "--name-only", branch, "junk.txt", "kept.txt"), "kept.txt")

	// People stay on the branch that they have rebased.
	moved := w.Commit("Move on", files{"moved.txt": "moved\n"})
	w.Sh("git rebase --quiet main " + branch)
	own = w.Git("rev-parse", branch)
	w.wantBuiltOn(w.run("--update").result(0), own)
	w.wantOnBranch(moved)
	wantNoText(t, w.last("final").saw("diff"), "moved.txt")
}
