package e2e

import (
	"testing"

	"github.com/felloe-hq/felloe/internal/git"
)

// stuckHalfway lands a first task, which rewrites README.md, and stops at a second that the next run gets done.
func (w *world) stuckHalfway(arms string) {
	w.t.Helper()
	w.Commit("Plan", files{change + "/tasks.md": tasksFile("Hello", "Goodbye")})
	w.agent(`implement:1) echo "A greeting project." >README.md; behave ;;
		implement:2) if first try; then report blocked "no key"; else behave; fi ;;` + arms)
	w.run().exit(1)
}

func (w *world) wantOnBranch(commit git.Commit) {
	w.t.Helper()
	wantEqual(w.t, "commits that the branch lacks", w.Git("rev-list", string(commit), "^"+branch), "")
}

func TestMovedHeadIsOnlyWarnedOfUntilUpdateBringsItIn(t *testing.T) {
	slow(t)
	w := newWorld(t)
	w.stuckHalfway("")
	moved := w.Commit("Move on", files{"moved.txt": "moved\n"})
	w.run().exit(0).says("HEAD has moved", "--update")
	w.wantWork(branch, "task-1.txt", "task-2.txt")

	result := w.run("--update").result(0)
	w.wantOnBranch(moved)
	wantEqual(t, "the update's log", logOf(result, "update"), []string{"check: sh check.sh success"})
	wantEqual(t, "deliverables", deliverablesOf(result), []string{"1 document README.md", "1 document task-1.txt", "2 document task-2.txt"})
	wantStates(t, result, "completed", "completed")
	wantNoText(t, w.last("final").saw("diff"), "moved.txt")

	calls, again := len(w.calls("")), w.run("--update")
	wantEqual(t, "the commit after a second update", again.result(0).GetCommit(), result.GetCommit())
	wantEqual(t, "calls of the agent", len(w.calls("")), calls)
	wantNoText(t, again.stderr.String(), "HEAD has moved")
}

func TestUpdateBringsInTheUsersOwnCommitsOnTheResultBranch(t *testing.T) {
	w := newWorld(t)
	w.stuckHalfway("")
	w.Git("switch", "--quiet", branch)
	own := w.Commit("By hand", files{"key.txt": "the key\n"})
	w.Git("switch", "--quiet", "main")
	result := w.run("--update").result(0)

	wantEqual(t, "the branch", w.Git("rev-parse", branch), result.GetCommit())
	w.wantOnBranch(own)
	w.wantWork(branch, "key.txt", "task-1.txt", "task-2.txt")
	// People update to give a blocked task what it lacked.
	wantText(t, w.last("implement:2").saw("files"), "key.txt")
}

func TestUpdateThatConflictsIsMendedAndReviewed(t *testing.T) {
	slow(t)
	w := newWorld(t)
	w.stuckHalfway(`fix:update) grep -q "<<<<<<<" README.md; echo "A fast greeting project." >README.md; report done ;;`)
	moved := w.Commit("Move on", files{"README.md": "A fast project.\n"})
	w.run("--update").exit(0)

	w.wantOnBranch(moved)
	wantEqual(t, "the line", w.Git("show", branch+":README.md"), "A fast greeting project.")
	wantText(t, w.last("review:update").saw("diff"), "+A fast greeting project.")
	w.wantWork(branch, "task-1.txt", "task-2.txt")
}

func TestUpdateThatTurnsTheBranchRedNeverLands(t *testing.T) {
	w := newWorld(t)
	w.stuckHalfway("")
	w.Commit("Break", files{"broken": "FAIL\n", "moved.txt": "moved\n"})
	result := w.run("--update", "--max-fix-rounds", "0").result(1)

	wantEqual(t, "the error", result.GetError().GetCode()+" "+result.GetError().GetTaskId(), "blocked update")
	wantEqual(t, "the update's files on the branch", w.Git("ls-tree", branch, "broken", "moved.txt"), "")
}
