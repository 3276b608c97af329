package workspace_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/worker/workspace"
)

type scenario struct {
	agent string
	// changes is how the result differs from Base, as git diff --name-status prints it.
	changes string
	// a is what the file "a" must hold, and commit the subject that the result must take.
	a, commit string
}

// play lets an agent work, then holds a snapshot and a commit by a fresh process to every promise.
func (p project) play(t *testing.T, start, base git.Commit, scenarios map[string]scenario) {
	for name, c := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := p.slotAt(t, start)
			expect.Must(s.MergeIn(t.Context(), base))
			s.agent.Sh(c.agent)
			work := s.work(start, base)
			work.TaskFiles = []string{"plan/tasks.md"}

			const everything = "find . -type f -exec cksum {} + | sort"
			before := s.agent.Sh(everything)
			snapshot := string(expect.Must(s.Checkpoint(t.Context(), work, false)).Commit)
			expect.Equal(t, s.agent.Sh(everything), before)
			result := string(expect.Must(s.restarted(t).Commit(t.Context(), work)).Commit)

			expect.OK(t, workspace.RemoveWorktrees(s.dir))
			s.bare.Git("prune", "--expire=now")
			s.bare.Git("fsck", "--strict", "--no-dangling")
			// A conflict marker names a commit, which differs with its message.
			expect.Equal(t, s.bare.Git("diff", "--ignore-matching-lines=^>>>>>>> ", snapshot, result), "")
			expect.Equal(t, s.bare.Git("rev-list", string(start), string(base), "^"+snapshot), "")
			if result != string(base) {
				expect.Equal(t, s.bare.Git("log", "-1", "--format=%P", result), string(base))
			}
			expect.Equal(t, s.changed(base, git.Commit(result)), c.changes)
			if a := s.bare.Git("show", result+":a"); !strings.HasPrefix(a, c.a) {
				t.Errorf("a holds %q, want %q", a, c.a)
			}
			if subject := s.bare.Git("log", "-1", "--format=%s", result); c.commit != "" && subject != c.commit {
				t.Errorf("the subject is %q, want %q", subject, c.commit)
			}
		})
	}
}

func TestCommitCollectsWhateverTheAgentLeft(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.play(t, p.base, p.base, map[string]scenario{
		"edits":               {agent: "echo A >a; rm src/b; touch new x.log; echo x >tracked.log", changes: "M a A new D src/b M tracked.log", a: "A"},
		"detached commits":    {agent: "echo x >a; git commit -am mine; touch new", changes: "M a A new", commit: "mine"},
		"a branch":            {agent: "git checkout -b b; echo x >a; git commit -am mine; git gc", changes: "M a", commit: "mine"},
		"a forced add":        {agent: "echo x >x.log; git add -f x.log", changes: "A x.log"},
		"ticked boxes":        {agent: "echo x >plan/tasks.md; touch plan/new plan.txt", changes: "A plan.txt A plan/new"},
		"a committed plan":    {agent: "git rm -r plan; git commit -m mine"},
		"an amended base":     {agent: "echo x >landed; git commit -a --amend -m mine", changes: "M landed", commit: "mine"},
		"a hard reset":        {agent: "git reset --hard HEAD~; touch new", changes: "A new"},
		"a soft reset":        {agent: "git reset --soft HEAD~; echo x >landed", changes: "M landed"},
		"a new history":       {agent: "rm -rf .git a; git init; echo x >a; git add -A -f; git commit -m x", changes: "M a"},
		"an unborn branch":    {agent: "git checkout --orphan x; touch new", changes: "A new"},
		"no .git":             {agent: "rm -rf .git; touch new", changes: "A new"},
		"lost objects":        {agent: "echo x >a; git commit -am x; rm -rf .git/objects/??", changes: "M a"},
		"a corrupt index":     {agent: "echo x >a; git commit -am mine; echo junk >.git/index", changes: "M a", commit: "mine"},
		"stale locks":         {agent: "touch new .git/index.lock", changes: "A new"},
		"hidden edits":        {agent: "git update-index --skip-worktree a; git update-index --assume-unchanged landed; echo x | tee a landed", changes: "M a M landed"},
		"a sparse checkout":   {agent: "git sparse-checkout set plan; touch new", changes: "A new"},
		"nested repositories": {agent: "git init l; git init e; git init l/in; touch l/x l/x.log l/in/y; cd l; git add x; git commit -m x", changes: "A l/in/y A l/x"},
		"a committed gitlink": {agent: "git init l; (cd l; touch x; git add x; git commit -m x); git add l; git commit -m mine", changes: "A l/x", commit: "mine"},
		"a declared submodule": {
			agent:   "git init l; (cd l; touch x; git add x; git commit -m x); git submodule add https://example.com/l l",
			changes: "A .gitmodules A l",
		},
	})
}

func TestAFixRoundBecomesOneCommitWithTheEarlierOnes(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.play(t, p.task, p.base, map[string]scenario{
		"edits":    {agent: "touch new", changes: "M a A new", a: "task"},
		"an amend": {agent: "echo better >a; git commit -a --amend -m mine", changes: "M a", a: "better", commit: "mine"},
		"a redo":   {agent: "git reset --hard HEAD~; touch new", changes: "A new", a: "a"},
	})
}

func TestAMergeNeverLosesBase(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.play(t, p.task, p.rival, map[string]scenario{
		"resolved":  {agent: "echo both >a", changes: "M a", a: "both"},
		"finished":  {agent: "echo both >a; git commit -am mine", changes: "M a", a: "both"},
		"untouched": {agent: "true", changes: "M a", a: "<<<<<<<"},
		"aborted":   {agent: "git merge --abort; touch new", changes: "M a A new", a: "<<<<<<<"},
		"avoided":   {agent: "git merge --abort; echo rival >a; git commit -am mine", a: "rival"},
		"rebased":   {agent: "git merge --abort; git rebase -X theirs " + string(p.rival), changes: "M a", a: "task"},
	})
}

func TestNoChangeMakesNoCommit(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := p.slotAt(t, p.base)
	s.agent.Sh("touch a x.log; git status; git commit --allow-empty -m mine")
	expect.Equal(t, s.commit(t, p.base, p.base), p.base)
}

func TestAPersonsCommitStaysInTheHistoryThroughEveryRound(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s, start := p.slotAt(t, p.task), p.task
	for _, agent := range []string{"echo both >a", "touch more"} {
		expect.Must(s.MergeIn(t.Context(), p.rival))
		s.agent.Sh(agent)
		work := s.work(start, p.rival)
		work.BringsIn = p.task
		start = expect.Must(s.Commit(t.Context(), work)).Commit
		expect.Equal(t, s.bare.Git("log", "-1", "--format=%P", string(start)), string(p.rival+" "+p.task))
		expect.OK(t, s.Prepare(t.Context(), start))
	}
}

func TestThisMachinesIdentityComesFirst(t *testing.T) {
	p := newProject(t)
	signer := func() string {
		s := p.slotAt(t, p.base)
		s.agent.Write(files{"new": ""})
		work := s.work(p.base, p.base)
		work.Message.Title, work.Author = "-m text", &pb.Author{Name: "Run", Email: "run@example.com"}
		return s.bare.Git("log", "-1", "--format=%an %cn %s", string(expect.Must(s.Commit(t.Context(), work)).Commit))
	}
	expect.Equal(t, signer(), "Run Run -m text")
	config := filepath.Join(t.TempDir(), "config")
	expect.OK(t, os.WriteFile(config, []byte("[user]\nname=Here\nemail=here@example.com\n"), 0o600))
	t.Setenv("GIT_CONFIG_GLOBAL", config)
	expect.Equal(t, signer(), "Here Here -m text")
}
