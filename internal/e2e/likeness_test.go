package e2e

import (
	"testing"

	"github.com/felloe-hq/felloe/internal/git/gittest"
)

// everywhere runs a test with the local worker, and with one that has joined a served hub and cannot see the checkout.
func everywhere(t *testing.T, test func(t *testing.T, w *world)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) { test(t, newWorld(t)) })
	t.Run("remote", func(t *testing.T) {
		w := newWorld(t)
		w.serve()
		w.worker("ann")
		test(t, w)
	})
}

func TestJobsHaveTheUsersTagsBranchesRemotesAndExcludes(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		w.Sh(`git tag -a v1.2.0 -m release; git remote add origin https://ann:hunter2@example.com/shop.git
			git commit -q --allow-empty -m later; git update-ref refs/remotes/origin/main HEAD; git switch -qc feature HEAD~
			mkdir -p .git/info; echo '*.mine' >.git/info/exclude`)
		const look = `git describe && git merge-base main origin/main HEAD && test "$(git remote get-url origin)" = https://example.com/shop.git`
		w.plan("Hello")
		w.agent(`implement:1) ` + look + ` || exit 1; : >notes.mine; behave ;;`)
		w.run("--check", look, "--max-retries", "0").exit(0)
		wantEqual(t, "the change", w.Git("diff", "--name-only", "HEAD", branch), "task-1.txt")
	})
}

func TestLocalInstructionsAndIncludedFilesServeTheAgentAndStayLocal(t *testing.T) {
	w := newWorld(t)
	w.Commit("Include", files{".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
	w.Write(files{".env": "TOKEN=hunter2hunter2\n", "CLAUDE.md": "No floats.\n"})
	w.plan("Hello")
	w.agent(`implement:1) cat .env CLAUDE.md; git add -f .; behave ;;`)
	w.run("--check", "test -e .env", "--max-retries", "0").exit(0)
	wantEqual(t, "the change", w.Git("diff", "--name-only", "HEAD", branch), "task-1.txt")
	wantText(t, w.hub("logs", "1").ok(), "TOKEN=[hidden]", "No floats.")
}

func TestPlainTextNeverLandsInAnEncryptedPath(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		w.Sh(`git config filter.lock.clean 'sed y/abc/xyz/'; git config filter.lock.smudge 'sed y/xyz/abc/'`)
		w.Commit("Secrets", files{".gitattributes": "secrets/** filter=lock\n", "secrets/old": "abc\n"})
		w.plan("Hello")
		w.agent(`implement:1) grep -q abc secrets/old; echo cab >secrets/new; report done ;;`)
		if run := w.run("--check", "grep -q abc secrets/old"); w.remote {
			run.exit(1).says(`the git filter "lock"`)
			w.wantCalls("")
		} else {
			run.exit(0)
			wantEqual(t, "what is committed", w.Git("show", branch+":secrets/new"), "zxy")
		}
	})
}

func TestGitLFSWorksOnTheLocalWorkerAndIsRefusedElsewhere(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		w.needs("git-lfs")
		w.Git("lfs", "install", "--local")
		w.Commit("Pictures", files{".gitattributes": "*.png filter=lfs diff=lfs merge=lfs -text\n", "old.png": "old\n"})
		w.plan("Hello")
		w.agent(`implement:1) rm old.png; git checkout old.png; grep -qx old old.png; echo new >new.png; git add new.png; report done ;;`)
		run := w.runPlan(change, "--check", "grep -qx old old.png && { test ! -e new.png || grep -qx new new.png; }")
		if w.remote {
			run.exit(2).says("Git LFS")
			w.wantCalls("")
			return
		}
		run.exit(0)
		wantText(t, w.Git("show", branch+":new.png"), "oid sha256:")

		// As --pr pushes it.
		remote := gittest.At(t, w.folder("remote.git"))
		remote.Git("init", "--quiet", "--bare")
		w.Git("remote", "add", "origin", "file://"+remote.Dir)
		origin, err := w.Open().Remote(t.Context(), "origin")
		if err != nil || origin.Push(t.Context(), w.Resolve(branch), branch) != nil {
			t.Fatal("the push failed")
		}
		wantEqual(t, "the large files that were pushed", remote.Sh("cat lfs/objects/*/*/* | sort"), "new\nold")
	})
}

func TestAChangeThatBeginsToUseAFilterWhichCannotWorkIsRed(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) echo 'secrets/** filter=git-crypt' >.gitattributes; mkdir secrets; echo plain >secrets/key; report done ;;`)
	w.wantNothingLanded(w.run("--max-fix-rounds", "0").result(1), "blocked")
}
