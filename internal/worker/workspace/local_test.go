package workspace_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/git/gittest"
	"github.com/felloe-hq/felloe/internal/worker/workspace"
)

const secret = "TOKEN=hunter2hunter2\n"

func localFiles(t *testing.T, content files, paths ...string) workspace.Furnishings {
	from := gittest.At(t, t.TempDir())
	from.Write(content)
	return workspace.Furnishings{Local: workspace.LocalFiles{From: from.Dir, Paths: paths}}
}

func TestLocalFilesAreInNoCommit(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	local := localFiles(t, files{".env": secret, "key.log": "ignored " + secret, "conf/a b[1].env": "nested " + secret}, ".env", "*.log", "conf", "absent")
	for name, c := range map[string]struct{ agent, kept string }{
		"left alone":            {agent: `test -z "$(git status --short)"; touch new`},
		"edited":                {agent: "echo more >>.env; echo hunter2 >absent; touch new"},
		"swept into a commit":   {agent: "touch new; git add -A; git commit -m mine", kept: "mine"},
		"forced":                {agent: "touch new; git add -A -f"},
		"committed":             {agent: "touch new; git add -A -f; git commit -m mine"},
		"committed and removed": {agent: "touch new; git add -A -f; git commit -m one; git rm -r .env key.log conf; git commit -m two"},
		"renamed":               {agent: "touch new; mv conf config; cp .env .env.example; git add -A; git commit -m mine"},
		"on an amended base":    {agent: "touch new; git add -A -f; git commit --amend -m mine"},
		"with .git wrecked":     {agent: "touch new; rm -rf .git"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := p.slotAt(t, p.base)
			expect.Must(s.Furnish(t.Context(), local))
			s.agent.Sh("grep -q hunter2 .env; grep -q hunter2 key.log; grep -q hunter2 conf/*; " + c.agent)
			work := workspace.Work{Start: p.base, Base: p.base, Message: "work"}
			restarted := expect.Must(workspace.Open(t.Context(), s.dir)).Slot(0)
			for _, commit := range []git.Commit{expect.Must(s.Snapshot(t.Context(), work)), expect.Must(restarted.Commit(t.Context(), work))} {
				expect.Equal(t, s.changed(p.base, commit), "A new")
				if log := s.bare.Git("log", "--patch", "-m", string(commit)); strings.Contains(log, "hunter2") || !strings.Contains(log, c.kept) {
					t.Errorf("the history holds the secret, or lacks %q:\n%s", c.kept, log)
				}
			}
		})
	}
}

func TestEachJobGetsTheLocalFilesAsTheyNowAre(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := p.slotAt(t, p.base)
	expect.Must(s.Furnish(t.Context(), localFiles(t, files{".env": "old", "old.log": "old"}, "*")))
	s.agent.Sh("echo edited >.env")
	expect.OK(t, s.Prepare(t.Context(), p.base))
	expect.Must(s.Furnish(t.Context(), localFiles(t, files{".env": "new", "a": "tracked", "nested/.git/config": "junk", "landed/x": "under a file"}, "*")))
	expect.Equal(t, s.agent.Sh("cat .env a landed; git status --short; ls *.log; test ! -e nested"), "newa\nlanded\ntracked.log")

	s.agent.Sh("echo mine >a")
	expect.Equal(t, s.changed(p.base, expect.Must(s.Commit(t.Context(), workspace.Work{Start: p.base, Base: p.base}))), "M a")
}

func TestUnusableListsOfLocalFilesAreRefused(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s, many := p.slotAt(t, p.base), files{}
	for _, pattern := range []string{"../outside", "/absolute", "[", "a/../.."} {
		_, err := s.Furnish(t.Context(), localFiles(t, nil, pattern))
		expect.Error(t, err, "inside the repository")
	}
	for i := range 1001 {
		many[fmt.Sprint("many/", i)] = ""
	}
	_, err := s.Furnish(t.Context(), localFiles(t, many, "many"))
	expect.Error(t, err, "list fewer")
}
