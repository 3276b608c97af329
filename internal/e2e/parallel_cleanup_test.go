package e2e

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

// foldersHolding returns the folders outside the repository that have an entry of this name.
func (w *world) foldersHolding(name string) []string {
	w.t.Helper()
	var found []string
	expect.OK(w.t, filepath.WalkDir(w.scratch, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == name {
			found = append(found, filepath.Dir(path))
		}
		return err
	}))
	return found
}

func TestFiftyMixedOutcomesAndACrashLeaveNothingStrayAndLoseNothing(t *testing.T) {
	slow(t)
	w := newWorld(t)
	w.manifest(slices.Repeat([]string{independent}, 50)...)
	// By its last digit a task lands (0, 5), is rejected (1), crashes (even) or is blocked.
	w.agent(`implement:5) hold crash; behave ;; implement:*[015]) behave ;; review:*1) reject F1 wrong ;; rereview:*) addressed false ;;
		implement:*[2468]) work; exit 9 ;; implement:*) git checkout -q -b "stray-$FELLOE_TASK"; work; report blocked "no key" ;;`)
	flags := []string{"--allow-partial", "--max-retries", "0", "--max-fix-rounds", "0", "--no-checks", "--json"}
	run := w.runPlan(manifestPath, flags...)
	agent := w.held("crash", run)
	run.await(run.stderr, "task 10: landed")
	run.kill()
	agent.release()
	run = w.runPlan(manifestPath, flags...)
	// Each wait is bounded, and the whole run may take longer than one on a busy machine.
	for n := 20; n <= 50; n += 10 {
		run.await(run.stderr, fmt.Sprintf("task %d: landed|Completed tasks", n))
	}
	wantEqual(t, "completed tasks", run.result(3).GetProgress().GetCompletedTasks(), 10)

	wantEqual(t, "the user's refs", w.Git("for-each-ref", "--format=%(refname)"), "refs/heads/"+branch+"\nrefs/heads/main")
	wantEqual(t, "the user's worktrees", strings.Count(w.Git("worktree", "list", "--porcelain"), "worktree "), 1)
	wantEqual(t, "worktrees left behind", w.foldersHolding("check.sh"), nil)
	for _, dir := range w.foldersHolding("objects") {
		repo := gittest.At(t, dir)
		wantEqual(t, "branches in "+dir, repo.Git("for-each-ref", "refs/heads"), "")
		if landed := repo.Git("for-each-ref", "refs/keep"); strings.Count(landed, "\n") > 2*40 {
			t.Errorf("%s keeps more refs than the unmerged work needs:\n%s", dir, landed)
		}
	}

	w.hub("fetch").ok()
	for n := 1; n <= 50; n++ {
		holder := fmt.Sprint("refs/felloe/tasks/r1-", n)
		if n%5 == 0 {
			holder = branch
		}
		wantText(t, w.Git("show", fmt.Sprintf("%s:task-%d.txt", holder, n)), fmt.Sprint("implement ", n))
	}
	wantEqual(t, "files that landed", len(w.tree(branch))-len(w.tree("HEAD")), 10)
}
