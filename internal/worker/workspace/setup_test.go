package workspace_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/worker/workspace"
)

// setUp runs a script as the setup command. The stamp is dated so that the agent's files are clearly newer.
func (s slot) setUp(t *testing.T, script string) {
	t.Helper()
	s.agent.Sh(script + "; find . -path ./.git -prune -o -type f -exec touch -t 202001010000 {} +")
	expect.OK(t, os.WriteFile(s.StampPath(), nil, 0o600))
	expect.OK(t, os.Chtimes(s.StampPath(), time.Time{}, time.Now().Add(-time.Hour)))
	expect.OK(t, s.NoteSetup(t.Context(), true))
}

func TestWhatSetupMadeIsNotTheAgentsWork(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const setup = "mkdir -p gen; echo x >gen/code; echo x >lock; echo x >src/b; rm -f landed; git init -q dep; touch dep/x"
	for name, c := range map[string]struct{ agent, changes string }{
		"left alone":  {"touch new", "A new"},
		"made again":  {setup, ""},
		"committed":   {"touch new; git add new gen lock src; git commit -am mine", "A new"},
		"built upon":  {"touch gen/mine; echo y >>lock; echo y >>src/b", "A gen/mine A lock M src/b"},
		"cleaned out": {"git checkout .; git clean -ffd", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := p.slotAt(t, p.base)
			s.setUp(t, setup)
			s.agent.Sh(c.agent)
			commit := expect.Must(s.Commit(t.Context(), workspace.Work{Start: p.base, Base: p.base}))
			expect.Equal(t, s.changed(p.base, commit), c.changes)
			expect.Equal(t, s.bare.Git("log", "--oneline", string(commit), "--", "gen/code"), "")
		})
	}
}

func TestAMergeIsNotTakenForSetupsWork(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := p.slotAt(t, p.task)
	s.setUp(t, "echo in the way >theirs")
	expect.OK(t, s.Prepare(t.Context(), p.task))
	expect.Must(s.MergeIn(t.Context(), p.rival))
	expect.Equal(t, exists(s.StampPath()), false)
	s.setUp(t, "touch made")
	expect.Equal(t, s.changed(p.task, expect.Must(s.Commit(t.Context(), workspace.Work{Start: p.task, Base: p.rival}))), "M a A theirs")
}

func TestSetupStandsUntilSomethingOfItIsUndone(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	ignoresNothing := p.Commit("ignore nothing", files{".gitignore": ""})
	p.Sh("mkdir sub; git update-index --add --cacheinfo 160000," + string(p.base) + ",sub")
	undeclared := p.Commit("submodule", nil)
	for name, c := range map[string]struct {
		setup, agent, made string
		from, to           git.Commit
		kept               bool
	}{
		"ignored":           {"mkdir cache; touch cache/x", "", "cache/x", p.task, p.base, true},
		"untracked":         {"mkdir gen; touch gen/x", "touch gen/by-agent", "gen/x", p.task, p.base, true},
		"a repository":      {"git init -q dep; touch dep/x", "", "dep/x", p.task, p.task, true},
		"edited":            {"touch x", "echo x >x", "x", p.task, p.task, false},
		"tracked":           {"echo x >src/b; touch x", "", "x", p.task, p.task, false},
		"no longer ignored": {"mkdir cache; touch cache/x", "", "cache/x", p.task, ignoresNothing, false},
		"in a submodule":    {"touch sub/x", "", "sub/x", undeclared, undeclared, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := p.slotAt(t, c.from)
			p.CopyTo(s.clone.Repo(), c.to)
			s.setUp(t, c.setup)
			s.agent.Sh("touch by-agent; " + c.agent)
			expect.OK(t, s.Prepare(t.Context(), c.to))
			expect.Must(s.Furnish(t.Context(), workspace.Furnishings{}))
			expect.Equal(t, exists(s.StampPath()), c.kept)
			expect.Equal(t, exists(filepath.Join(s.Dir(), c.made)), c.kept)
			expect.Equal(t, s.agent.Sh("find . -name by-agent"), "")
		})
	}
}
