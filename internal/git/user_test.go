package git_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

func TestOnlyFullIDsAreCommits(t *testing.T) {
	t.Parallel()
	expect.Equal(t, expect.Must(git.ParseCommit(string(missing))).Short(), "1234567")
	repo, _ := newBare(t)
	for _, id := range []string{"", "HEAD", "1234567", "--output=" + strings.Repeat("a", 31), strings.Repeat("A", 40), strings.Repeat("0", 40), "a" + strings.Repeat("-", 38) + "a"} {
		ctx, bad := t.Context(), git.Commit(id)
		_, known := repo.Known(ctx, []git.Commit{bad})
		_, describe := repo.Describe(ctx, missing, bad)
		_, read := repo.Files(ctx, bad, "a")
		for _, err := range []error{known, describe, read, repo.Diff(ctx, nil, bad, missing), repo.Keep(ctx, "n", bad), repo.Pack(ctx, nil, nil, []git.Commit{bad})} {
			expect.Error(t, err, "not a commit id")
		}
	}
}

func TestBranchNamesAreChecked(t *testing.T) {
	t.Parallel()
	expect.OK(t, git.CheckBranchName(t.Context(), "felloe/añadir-auth"))
	for _, name := range []string{"", "-f", "HEAD", "@{-1}", "a b", "a..b", "a.lock", "a/", "/a", "a//b", "a\n", "a\x00", strings.Repeat("a", 300)} {
		expect.Error(t, git.CheckBranchName(t.Context(), name), "not a valid branch name")
	}
}

func TestMissingOrOldGitIsNamed(t *testing.T) {
	expect.OK(t, git.CheckVersion(t.Context()))
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	_, err := git.Discover(t.Context(), bin)
	expect.Error(t, err, "install git")
	expect.OK(t, os.WriteFile(filepath.Join(bin, "git"), []byte("#!/bin/sh\necho 'git version 2.37.1 (Apple Git-137.1)'\n"), 0o755))
	expect.Error(t, git.CheckVersion(t.Context()), "upgrade git")
}

func TestUnusableRepositoriesSayWhatToDo(t *testing.T) {
	ctx, elsewhere := t.Context(), gittest.At(t, t.TempDir())
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(elsewhere.Dir))
	if _, err := git.Discover(ctx, elsewhere.Dir); !errors.Is(err, git.ErrNoRepository) {
		t.Errorf("got %v, want ErrNoRepository", err)
	}
	user := gittest.New(t)
	_, err := user.Open().Head(ctx)
	expect.Error(t, err, "no commits")
	_, err = git.Discover(ctx, filepath.Join(user.Dir, ".git"))
	expect.Error(t, err, "change to your project's folder")

	elsewhere.Sh("git init --bare bare; git init --object-format=sha256 long; git -C long commit --allow-empty -m one")
	_, err = git.Discover(ctx, filepath.Join(elsewhere.Dir, "bare"))
	expect.Error(t, err, "clone it")
	_, err = expect.Must(git.Discover(ctx, filepath.Join(elsewhere.Dir, "long"))).Head(ctx)
	expect.Error(t, err, "SHA-256")
}

func TestInheritedGitVariablesAreIgnored(t *testing.T) {
	user, other := gittest.New(t), gittest.New(t)
	head := user.Commit("one", files{"sub/a": "a"})
	t.Setenv("GIT_DIR", filepath.Join(other.Dir, ".git"))
	t.Setenv("GIT_INDEX_FILE", filepath.Join(other.Dir, "index"))
	t.Setenv("GIT_OBJECT_DIRECTORY", other.Dir)
	repo := expect.Must(git.Discover(t.Context(), filepath.Join(user.Dir, "sub")))
	expect.Equal(t, repo.Root(), user.Dir)
	expect.Equal(t, repo.CommonDir(), filepath.Join(user.Dir, ".git"))
	expect.Equal(t, expect.Must(repo.Head(t.Context())), head)
	expect.Equal(t, expect.Must(repo.Uncommitted(t.Context(), nil)), nil)
}

func TestUncommittedLeavesTheIndexAlone(t *testing.T) {
	t.Parallel()
	user := gittest.New(t)
	user.Commit("one", files{"a": "a", "touched": "t", "old": "o", "plan.md": "p", ".gitignore": "*.log"})
	user.Write(files{"a": "edited", "plan.md": "edited", "spec/change/x.md": "x", "spec/change2/é.md": "y", "x.log": ""})
	user.Sh("git mv old new; touch -t 200001010000 touched")
	before := user.Sh("cksum .git/index")
	expect.Equal(t, expect.Must(user.Open().Uncommitted(t.Context(), []string{"plan.md", "./spec/change/"})), []string{"a", "new", "old", "spec/change2/é.md"})
	expect.Equal(t, user.Sh("cksum .git/index"), before)
}

func TestAuthorIsNeverGuessed(t *testing.T) {
	t.Parallel()
	user := gittest.New(t)
	if author := user.Open().Author(t.Context()); author != nil {
		t.Errorf("got %v with no identity configured", author)
	}
	user.Sh("git config user.name 'Ada L'; git config user.email ada@example.com")
	author := user.Open().Author(t.Context())
	expect.Equal(t, author.GetName()+"|"+author.GetEmail(), "Ada L|ada@example.com")
}

func TestRootCommitSurvivesAnImportedHistory(t *testing.T) {
	t.Parallel()
	user := gittest.New(t)
	root := user.Commit("root", files{"a": "a"})
	user.Sh("git checkout --orphan lib; git commit -m lib; git checkout main; git merge --allow-unrelated-histories lib")
	expect.Equal(t, expect.Must(user.Open().RootCommit(t.Context(), user.Resolve("HEAD"))), root)
}

func TestDeliveryNeverDisturbsTheUser(t *testing.T) {
	t.Parallel()
	const branch, aside = "refs/heads/felloe/x", "refs/felloe/felloe/x"
	for name, c := range map[string]struct{ script, ref, why string }{
		"new":          {"true", branch, ""},
		"behind":       {"git branch felloe/x", branch, ""},
		"ahead":        {"git checkout -b felloe/x tip; git commit --allow-empty -m mine", branch, ""},
		"diverged":     {"git checkout -b felloe/x; git commit --allow-empty -m mine; git checkout main", aside, "has commits"},
		"checked out":  {"git checkout -b felloe/x", aside, "checked out"},
		"unborn":       {"git checkout --orphan felloe/x", aside, "checked out"},
		"in worktree":  {"git worktree add -b felloe/x .git/elsewhere", aside, "checked out"},
		"rebasing":     {"git checkout -b felloe/x; git rebase --root --exec false || true", aside, "checked out"},
		"under a name": {"git branch felloe", aside, "beside the branch felloe"},
		"over a name":  {"git branch felloe/x/y", aside, "beside the branch felloe/x/y"},
		"aside taken":  {"git branch felloe; git update-ref refs/felloe/felloe main", "refs/felloe/TIP", "beside"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			user := gittest.New(t)
			user.Commit("base", files{"a": "a"})
			user.Git("checkout", "-b", "tip")
			tip := user.Commit("tip", files{"a": "b"})
			user.Sh("git checkout main; " + c.script)
			user.Sh("mkdir .git/hooks; printf '#!/bin/sh\nexit 1' >.git/hooks/reference-transaction; chmod +x .git/hooks/*")
			const state = "cat .git/HEAD .git/config a; cksum .git/index; git worktree list --porcelain"
			before, branches := user.Sh(state), expect.Must(user.Open().Branches(t.Context()))

			got := expect.Must(user.Open().Deliver(t.Context(), "felloe/x", tip))
			expect.Equal(t, got.Ref, strings.Replace(c.ref, "TIP", string(tip), 1))
			if !strings.Contains(got.Diverted, c.why) || c.why == "" && got.Diverted != "" {
				t.Errorf("diverted because %q, want %q", got.Diverted, c.why)
			}
			user.Git("merge-base", "--is-ancestor", string(tip), got.Ref)
			expect.Equal(t, user.Sh(state), before)
			if name == "new" || name == "behind" {
				branches["felloe/x"] = tip
			}
			expect.Equal(t, expect.Must(user.Open().Branches(t.Context())), branches)
		})
	}
}
