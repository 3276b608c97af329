package workspace_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/worker/workspace"
)

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestPrepareLeavesNoTraceAndKeepsIgnoredFiles(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := p.slotAt(t, p.task)
	s.agent.Write(files{"cache/warm": "warm"})
	const state = listing + "; git status; git for-each-ref; git ls-files -v; git config --local --list; ls .git"
	want := s.agent.Sh(state)
	for name, script := range map[string]string{
		"edits":             "echo TASK >a; rm src/b; chmod +x landed; mkdir -p new/empty; touch new/file",
		"commits":           "git checkout -b mine; echo x >a; git commit -am mine; git tag v1; echo y >a; git stash",
		"a merge":           "git merge " + string(p.rival) + " || true",
		"a rebase":          "git rebase " + string(p.rival) + " || true",
		"nested":            "git init -q lib; git init -q src; touch lib/x",
		"locks":             "touch .git/index.lock .git/HEAD.lock",
		"hidden edits":      "git update-index --skip-worktree a; git update-index --assume-unchanged landed; echo x | tee a landed",
		"sparse":            "git sparse-checkout set plan",
		"its own ignores":   "echo junk >.git/info/exclude; echo more >src/.gitignore; touch junk src/more",
		"config":            "git config core.worktree /nowhere",
		"no .git":           "rm -rf .git",
		"a broken .git":     "rm -rf .git; echo 'gitdir: /nowhere' >.git",
		"a linked folder":   "mv src moved; ln -s moved src",
		"a file for folder": "rm -r src a; touch src; mkdir a; touch a/x",
		"gc":                "git gc --prune=now",
	} {
		t.Log("after", name)
		s.agent.Sh(script)
		expect.OK(t, s.Prepare(t.Context(), p.task))
		expect.Equal(t, s.agent.Sh(state), want)
	}
}

func TestPrepareRebuildsWhatIsBeyondRepair(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := p.slotAt(t, p.task)
	want := s.agent.Sh(listing)
	for _, script := range []string{
		`rm -rf "$PWD"`, "echo junk >" + vocab.ShellQuote(s.dir) + "/slots/0/index; mkdir -p ro/ro; chmod 500 ro", `here=$PWD; cd ..; mv "$here" moved; ln -s moved "$here"`,
	} {
		s.agent.Sh(script)
		expect.OK(t, s.Prepare(t.Context(), p.task))
		expect.Equal(t, s.agent.Sh(listing), want)
	}
}

func TestAWorktreeForChecksKeepsNothingButCargosCache(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	rust := p.Commit("rust", files{"crate/Cargo.toml": "", "java/pom.xml": "", "run.bat": "one\n", ".gitignore": "target\ndist\n"})
	converted := p.Commit("attributes", files{".gitattributes": "*.bat eol=crlf\n"})
	s := p.slotAt(t, converted).at(t, workspace.Slot{ForChecks: true})
	expect.OK(t, s.Prepare(t.Context(), rust))
	want := s.agent.Sh(listing)
	s.agent.Sh("mkdir -p dist/ro java/target node_modules crate/target/tmp crate/target/debug/deps empty; touch dist/ro/x crate/target/debug/deps/warm crate/target/debug/old-program crate/target/tmp/x; chmod 500 dist/ro; echo x >a; git init -q dep")
	expect.OK(t, s.Prepare(t.Context(), rust))
	s.agent.Sh("cd crate; rm target/debug/deps/warm; rmdir -p target/debug/deps")
	expect.Equal(t, s.agent.Sh(listing), want)

	expect.OK(t, s.Prepare(t.Context(), converted))
	expect.Equal(t, s.agent.Sh("cat run.bat"), "one\r")
}

func TestWorkLeftInTheDataFolderIsFoundThere(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := p.slotAt(t, p.base)
	s.agent.Sh(`touch new; home=` + vocab.ShellQuote(s.dir) + `/slots/0; rm -r "$home/work" "$home/git"; mv "$PWD" "$home/work"`)
	expect.Equal(t, s.changed(p.base, s.restarted(t).commit(t, p.base, p.base)), "A new")
}

func TestAFailedPrepareKeepsTheWorktreeWarm(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := p.slotAt(t, p.task)
	s.agent.Write(files{"cache/warm": ""})
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if s.Prepare(cancelled, p.base) == nil || s.Prepare(t.Context(), "1234567890123456789012345678901234567890") == nil {
		t.Error("Prepare succeeded")
	}
	expect.Equal(t, exists(filepath.Join(s.Dir(), "cache/warm")), true)
}

func TestSlotsDoNotDisturbEachOther(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := p.slotAt(t, p.base)
	results := make([]git.Commit, 4)
	var jobs errgroup.Group
	for n := range results {
		jobs.Go(func() error {
			w := s.clone.Worktree(workspace.Slot{Index: n + 1})
			if err := w.Prepare(t.Context(), p.task); err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(w.Dir(), "a"), fmt.Append(nil, n), 0o600); err != nil {
				return err
			}
			collected, err := w.Commit(t.Context(), workspace.Work{Start: p.task, Base: p.base})
			results[n] = collected.Commit
			return err
		})
	}
	s.agent.Sh("git checkout -b mine; git reflog expire --expire=now --all; git gc --prune=now; git prune")
	expect.OK(t, jobs.Wait())
	expect.Equal(t, s.bare.Git("branch"), "")

	expect.OK(t, workspace.RemoveWorktrees(s.dir))
	expect.Equal(t, exists(s.Dir()), false)
	for n, result := range results {
		expect.Equal(t, s.bare.Git("show", string(result)+":a"), fmt.Sprint(n))
	}
	expect.OK(t, s.Prepare(t.Context(), results[0]))
}

func TestMergeInLeavesConflictsToTheAgent(t *testing.T) {
	p := newProject(t)
	p.Write(files{".git/global": "[merge]\nff=only\nverifySignatures\n[pull]\ntwohead=ours\n[core]\nsplitIndex\nignoreStat\n"})
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(p.Dir, ".git/global"))
	s := p.slotAt(t, p.task)
	expect.Equal(t, expect.Must(s.MergeIn(t.Context(), p.task)), nil)
	expect.Equal(t, expect.Must(s.MergeIn(t.Context(), p.base)), nil)
	expect.Equal(t, s.agent.Git("status", "--short"), "")
	expect.Equal(t, expect.Must(s.MergeIn(t.Context(), p.rival)), []string{"a"})
	expect.Equal(t, s.agent.Git("status", "--short"), "UU a\nA  theirs")

	expect.OK(t, s.Prepare(t.Context(), p.base))
	expect.Equal(t, expect.Must(s.MergeIn(t.Context(), p.rival)), nil)
	expect.Equal(t, s.commit(t, p.base, p.rival), p.rival)
}
