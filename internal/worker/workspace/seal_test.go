package workspace_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/git/gittest"
	"github.com/felloe-hq/felloe/internal/worker/workspace"
)

// work is a job under the configuration of the project's own repository.
func (p project) work(s slot, start, base git.Commit) workspace.Work {
	return workspace.Work{Start: start, Base: base, Message: "work", ConfigFrom: p.Dir, RunHook: func(ctx context.Context, command string) error {
		cmd := exec.CommandContext(ctx, "sh", "-c", command)
		cmd.Dir, cmd.Env = s.Dir(), gittest.Env()
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	}}
}

// signatures gives the signature's state, the author and the subject of each commit that a result brings.
func (p project) signatures(s slot, result git.Commit) string {
	return s.bare.Git("-c", "gpg.ssh.allowedSignersFile="+p.Dir+"/.git/signers", "log", "--format=%G? %an %s", string(result), "^"+string(p.task), "^"+string(p.rival))
}

func TestNoUnsignedWorkLiesBehindASignedResult(t *testing.T) {
	t.Parallel()
	p, ctx := newProject(t), t.Context()
	p.SignCommits()
	config := p.Sh("cat .git/config; find .git/objects | sort")
	s, start := p.slotAt(t, p.task), p.task
	for _, agent := range []string{"echo both >a; git commit -am mine", "touch more"} {
		expect.Must(s.MergeIn(ctx, p.rival))
		s.agent.Sh(agent)
		start = expect.Must(s.Snapshot(ctx, p.work(s, start, p.rival)))
		expect.Equal(t, p.signatures(s, start), "N Sig work (unfinished)")
		expect.OK(t, s.Prepare(ctx, start))
	}
	result := expect.Must(s.Commit(ctx, p.work(s, start, p.rival)))
	expect.Equal(t, p.signatures(s, result), "G Sig work")
	expect.Equal(t, s.bare.Git("log", "-1", "--format=%P", string(result)), string(p.task+" "+p.rival))
	expect.Equal(t, s.changed(p.rival, result), "M a A more")

	expect.OK(t, s.Prepare(ctx, result))
	expect.Equal(t, expect.Must(s.Commit(ctx, p.work(s, result, p.rival))), result)
	s.agent.Sh("touch fix")
	expect.Equal(t, p.signatures(s, expect.Must(s.Commit(ctx, p.work(s, result, p.rival)))), "G Sig work\nG Sig work")
	expect.Equal(t, p.Sh("cat .git/config; find .git/objects | sort"), config)
}

func TestARefusedCommitKeepsTheWorkAndStopsTheNextAgent(t *testing.T) {
	t.Parallel()
	for mention, c := range map[string]struct{ breaks, mends string }{
		"signing failed":          {"mv .git/key .git/lost", "mv .git/lost .git/key"},
		"not conventional enough": {"touch .git/picky", "git config felloe.skipHook commit-msg"},
	} {
		t.Run(mention, func(t *testing.T) {
			t.Parallel()
			p, ctx := newProject(t), t.Context()
			p.SignCommits()
			p.Hook(git.CommitMsg, `if [ -e "${0%/*}/../picky" ]; then echo not conventional enough; exit 1; fi`)
			p.Sh(c.breaks)
			s := p.slotAt(t, p.base)
			expect.OK(t, s.Begin(ctx, p.work(s, p.base, p.base)))
			s.agent.Sh("touch new")
			checkpoint, err := s.Commit(ctx, p.work(s, p.base, p.base))
			expect.Error(t, err, mention)
			expect.Equal(t, s.changed(p.base, checkpoint), "A new")

			expect.OK(t, s.Prepare(ctx, checkpoint))
			expect.Error(t, s.Begin(ctx, p.work(s, checkpoint, p.base)), mention)
			p.Sh(c.mends)
			expect.OK(t, s.Begin(ctx, p.work(s, checkpoint, p.base)))
			result := expect.Must(s.Commit(ctx, p.work(s, checkpoint, p.base)))
			expect.Equal(t, p.signatures(s, result), "G Sig work")
			expect.Equal(t, s.changed(p.base, result), "A new")
		})
	}
}

func TestHooksSeeTheWholeChangeAndMayAmendIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ hook, want string }{
		"stages":         {"git diff --cached --name-only >new; git add new; touch scratch; git add -f .env", "a\nmine\nnew"},
		"mends and ends": {"grep -q tidy new || { echo tidy >new; exit 1; }", "tidy"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.Hook(git.PreCommit, c.hook)
			p.Hook(git.CommitMsg, `printf '\nChange-Id: I1\n' >>"$1"`)
			p.Sh("mv .git/hooks \"it's\"; git config core.hooksPath \"it's\"; echo x >.env")
			s := p.slotAt(t, p.task)
			expect.Must(s.Furnish(t.Context(), workspace.Furnishings{Local: workspace.LocalFiles{From: p.Dir, Paths: []string{".env"}}}))
			s.agent.Sh("touch mine; git add mine; git commit -m mine; touch new")
			result := expect.Must(s.Commit(t.Context(), p.work(s, p.task, p.base)))
			expect.Equal(t, s.changed(p.task, result), "A mine A new")
			expect.Equal(t, s.bare.Git("show", string(result)+":new"), c.want)
			expect.Equal(t, s.bare.Git("log", "--format=%B", string(p.task+".."+result)), "work\n\nChange-Id: I1\n")
		})
	}
}

func TestWorkOutlivesAPreCommitHookThatRefusesOrIsStopped(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Hook(git.PreCommit, "echo trailing space; exit 1")
	s := p.slotAt(t, p.base)
	s.agent.Sh("touch new")
	checkpoint, err := s.Commit(t.Context(), p.work(s, p.base, p.base))
	expect.Error(t, err, "trailing space")
	expect.Equal(t, errors.Is(err, workspace.ErrPreCommit), true)
	expect.Equal(t, s.changed(p.base, checkpoint), "A new")

	stopped, stop := context.WithCancel(t.Context())
	stop()
	checkpoint, err = s.Commit(stopped, p.work(s, p.base, p.base))
	expect.Equal(t, errors.Is(err, context.Canceled), true)
	expect.Equal(t, s.changed(p.base, checkpoint), "A new")
}
