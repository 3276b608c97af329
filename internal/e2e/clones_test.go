package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
)

// cloneKinds are the flags of the clones that lack some of their history.
var cloneKinds = []string{"--depth=1", "--filter=blob:none", "--filter=tree:0 --sparse"}

// rewrite makes commits that each replace one file.
func (w *world) rewrite(name string, count int) {
	w.t.Helper()
	for i := range count {
		w.Commit(fmt.Sprint("Rewrite ", name), files{"deep/" + name: fmt.Sprintln(name, i)})
	}
}

// clone returns the same world in a clone of its repository, with a plan of two tasks.
func (w *world) clone(flags string) *world {
	w.t.Helper()
	w.Sh("git config uploadpack.allowFilter true; git config uploadpack.allowAnySHA1InWant true")
	clone := w.in(w.t.TempDir())
	clone.Git(append([]string{"clone", "--quiet", "file://" + w.Dir, "."}, strings.Fields(flags)...)...)
	clone.plan("Hello", "Goodbye")
	return clone
}

// stateOfClone is what no command may change: the clone's settings and cuts, and which of some objects it has.
func (w *world) stateOfClone(objects string) string {
	w.t.Helper()
	return w.Sh(`cat .git/config; cat .git/shallow || true; git cat-file --batch-all-objects --batch-check | grep -F "` + objects + `" || true`)
}

func TestACloneWithoutItsHistoryRunsUpdatesAndTakesWorkBack(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, flags := range cloneKinds {
		t.Run(flags, func(t *testing.T) {
			upstream := newWorld(t)
			upstream.rewrite("old", 4)
			old := upstream.Git("rev-parse", "HEAD~:deep/old", "HEAD~2:deep/old", "HEAD~3:deep/old")
			w := upstream.clone(flags)
			before := w.stateOfClone(old)
			wantNoText(t, before, " blob ")
			w.agent(`implement:1) git log --oneline; git fsck; behave ;; implement:2) echo oops >broken; behave ;;`)
			w.run("--max-fix-rounds", "0").result(1)

			w.hub("fetch", "2").ok()
			w.Sh("git switch --quiet --detach refs/felloe/tasks/r1-2; git rm --quiet broken")
			w.Sh("git commit --quiet --message Mend; git commit --quiet --allow-empty --message More")
			w.hub("hand-back", "2").ok()
			w.Git("switch", "--quiet", "main")
			wantStates(t, w.run().result(0), "completed", "completed")

			upstream.rewrite("new", 3)
			w.Git("pull", "--quiet")
			w.run().exit(0).says("HEAD has moved")
			w.run("--update").exit(0)
			w.wantOnBranch(w.Resolve("HEAD"))
			w.wantWork(branch, "task-1.txt", "task-2.txt")
			wantEqual(t, "the clone", w.stateOfClone(old), before)
			w.Sh("git fsck --strict; git gc --quiet --prune=now; git fsck --strict")
		})
	}
}

func TestARunResumesAfterTheCloneIsDeepened(t *testing.T) {
	upstream := newWorld(t)
	upstream.rewrite("old", 3)
	w := upstream.clone("--depth=1")
	w.agent(`implement:2) if first try; then report blocked "no key"; else behave; fi ;;`)
	w.run().exit(1)
	w.Git("fetch", "--quiet", "--deepen=1")
	wantText(t, w.hub("status").ok(), "r1")

	w.Git("fetch", "--quiet", "--unshallow")
	moved := w.Commit("Move on", files{"moved.txt": "moved\n"})
	w.run("--update").exit(0).says("resuming run r1")
	w.wantOnBranch(moved)
	wantEqual(t, "calls of the first implementer", len(w.calls("implement:1")), 1)
}

func TestAShallowAndAFullCloneShareAHubThroughABackup(t *testing.T) {
	slow(t)
	upstream := newWorld(t)
	upstream.Commit("Name the project", files{"felloe.yaml": "project: shop\nchecks:\n  - sh check.sh\n"})
	server := upstream.serve()
	upstream.worker("ann")
	full := upstream.clone("")
	upstream.rewrite("old", 3)
	shallow := upstream.clone("--depth=1")
	shallow.run("--branch", "from-ci").exit(0)
	full.run().exit(0)

	backup := filepath.Join(upstream.scratch, "backup.tar.gz")
	upstream.hub("backup", backup).ok()
	server.kill()
	expect.OK(t, os.RemoveAll(server.data))
	upstream.hub("restore", backup, "--data", upstream.folder("hub")).ok()
	upstream.serve("--listen", server.address)

	full.Git("pull", "--quiet")
	full.run("--update").exit(0)
	full.wantOnBranch(full.Resolve("HEAD"))
	full.hub("fetch", "r1").ok()
	full.wantWork("from-ci", "task-1.txt", "task-2.txt")
	shallow.hub("fetch", "r2").exit(1).says("--unshallow")
	shallow.Git("fetch", "--quiet", "--unshallow")
	shallow.hub("fetch", "r2").ok()
}

func TestACloneWithoutItsHistoryOpensAPullRequest(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, flags := range cloneKinds {
		t.Run(flags, func(t *testing.T) {
			upstream := newWorld(t)
			upstream.rewrite("old", 3)
			o := upstream.origin("GH_HOST", "GH_ENTERPRISE_TOKEN")
			o.Sh("git config uploadpack.allowFilter true; git config uploadpack.allowAnySHA1InWant true")
			w := upstream.clone(flags)
			for _, key := range []string{"remote.origin.url", "credential.helper"} {
				w.Git("config", key, upstream.Git("config", key))
			}
			old := upstream.Git("rev-parse", "HEAD~:deep/old", "HEAD~2:deep/old")
			before := w.stateOfClone(old)

			result := w.run("--pr").result(0)
			wantEqual(t, "the pushed commit", o.Git("rev-parse", o.onlyPull(t).Branch), result.GetCommit())
			wantEqual(t, "the clone", w.stateOfClone(old), before)
			o.Git("fsck", "--strict")
		})
	}
}
