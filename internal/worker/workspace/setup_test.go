package workspace_test

import (
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/worker/workspace"
)

// setUp runs a script as the setup command, before an agent begins.
func (s slot) setUp(t *testing.T, script string) {
	t.Helper()
	s.agent.Sh(script)
	expect.OK(t, s.Begin(t.Context(), workspace.Work{}, true))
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
			commit := s.commit(t, p.base, p.base)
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
	s.setUp(t, "touch made")
	expect.Equal(t, s.changed(p.task, s.commit(t, p.task, p.rival)), "M a A theirs")
}
