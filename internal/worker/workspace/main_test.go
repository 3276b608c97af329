package workspace_test

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/git/gittest"
	"github.com/felloe-hq/felloe/internal/worker/workspace"
)

type files = gittest.Files

func TestMain(m *testing.M) {
	gittest.Isolate()
	m.Run()
}

// project is a history in which a task and a rival both follow base, and conflict in the file "a".
type project struct {
	*gittest.Repo
	base, task, rival git.Commit
}

func newProject(t *testing.T) project {
	p := project{Repo: gittest.New(t)}
	p.Write(files{"tracked.log": "log\n"})
	p.Git("add", "tracked.log")
	p.Commit("root", files{"a": "a\n", "src/b": "b\n", "plan/tasks.md": "[ ]\n", ".gitignore": "*.log\ncache/\n"})
	p.base = p.Commit("base", files{"landed": "landed\n"})
	p.task = p.Commit("task", files{"a": "task\n"})
	p.Git("checkout", "--detach", string(p.base))
	p.rival = p.Commit("rival", files{"a": "rival\n", "theirs": "theirs\n"})
	return p
}

// slot is a worktree, with a shell in it for the agent and one in the clone's repository.
type slot struct {
	*workspace.Worktree
	dir, trees  string
	from        string
	clone       *workspace.Clone
	agent, bare *gittest.Repo
}

// slotAt prepares a worktree in a folder whose name git could misread.
func (p project) slotAt(t *testing.T, commit git.Commit) slot {
	t.Helper()
	s := slot{dir: filepath.Join(t.TempDir(), `a "b":c`), trees: filepath.Join(t.TempDir(), `it's "d":e`), from: p.Dir}.restarted(t)
	p.CopyTo(s.clone.Repo(), p.task, p.rival, commit)
	expect.OK(t, s.Prepare(t.Context(), commit))
	return s
}

// restarted returns the slot as a later process finds it, with the configuration as it then is.
func (s slot) restarted(t *testing.T) slot {
	t.Helper()
	s.clone = expect.Must(workspace.Open(t.Context(), s.dir, s.trees))
	s.bare = gittest.At(t, s.clone.Repo().CommonDir())
	return s.at(t, workspace.Slot{})
}

// at returns another of the clone's worktrees.
func (s slot) at(t *testing.T, other workspace.Slot) slot {
	s.Worktree = s.clone.Worktree(other)
	s.Follow(expect.Must(s.clone.Repo().Policy(t.Context(), git.Source{Checkout: s.from})))
	s.agent = gittest.At(t, s.Dir())
	return s
}

// work is a job whose hooks run in a plain shell.
func (s slot) work(start, base git.Commit) workspace.Work {
	return workspace.Work{Start: start, Base: base, Message: workspace.Message{Title: "work"}, RunHook: func(ctx context.Context, command string) error {
		cmd := exec.CommandContext(ctx, "sh", "-c", command)
		cmd.Dir, cmd.Env = s.Dir(), gittest.Env()
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	}}
}

// commit finishes a job.
func (s slot) commit(t *testing.T, start, base git.Commit) git.Commit {
	t.Helper()
	return expect.Must(s.Commit(t.Context(), s.work(start, base))).Commit
}

// changed returns how a commit differs from another, as git diff --name-status prints it, on one line.
func (s slot) changed(from, to git.Commit) string {
	return strings.Join(strings.Fields(s.bare.Git("diff", "--name-status", "--no-renames", string(from), string(to))), " ")
}

// listing prints every file and folder of a worktree, with its contents.
const listing = `find . -path ./.git -prune -o -print | LC_ALL=C sort | while read -r f; do
	if [ -L "$f" ]; then echo "$f link"; elif [ -f "$f" ]; then echo "$f $(cat "$f") $([ -x "$f" ] && echo x)"; else echo "$f/"; fi; done`
