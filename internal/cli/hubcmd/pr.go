package hubcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/forge"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// pullRequest is what --pr asks for.
type pullRequest struct {
	wanted, draft          bool
	base, remoteName, host string

	// prepare sets the rest.
	remote     *git.Remote
	repository *forge.Repository
	// branches are the remote's, as the command starts.
	branches map[string]git.Commit
}

func (p *pullRequest) register(flags *pflag.FlagSet) {
	flags.BoolVar(&p.wanted, "pr", false, "push the branch, and open or update its GitHub pull request or GitLab merge request")
	flags.BoolVar(&p.draft, "pr-draft", false, "open the pull request as a draft")
	flags.StringVar(&p.base, "pr-base", "", "the `BRANCH` that the pull request goes into (default: the current one if the remote has it, else the remote's default)")
	flags.StringVar(&p.remoteName, "pr-remote", "", "the git `REMOTE` of the pull request (default origin)")
	flags.StringVar(&p.host, "pr-host", "", "the forge's `HOST`, where the remote's address has another, such as an SSH alias")
}

// prepare finds what would stop the pull request, before any agent is paid.
func (p *pullRequest) prepare(ctx context.Context, e *execution) error {
	if !p.wanted {
		if p.draft || cmp.Or(p.base, p.remoteName, p.host) != "" {
			return cli.Inputf("the --pr-… flags need --pr")
		}
		return nil
	}
	if remote, _ := e.connection.remote(); remote && e.detach {
		return cli.Inputf("with a remote hub, --detach leaves nothing here to open the pull request: detach without --pr, and later run the same command with --pr in its place")
	}
	if err := p.locate(ctx, e.here.repo); err != nil {
		return cli.Inputf("--pr: %w", err)
	}
	e.worker.Sandbox.Withhold = p.repository.Token
	defaultBranch, err := p.repository.Check(ctx, e.branch)
	if err != nil {
		return fmt.Errorf("--pr: %w", err)
	}
	if p.branches, err = p.remote.Branches(ctx); err == nil {
		err = p.remote.CheckPush(ctx, e.here.head, e.branch)
	}
	if err != nil {
		return fmt.Errorf("--pr: %w\nSee that \"git push %s\" works with no prompt, by a credential helper or ssh-agent", err, p.remote.Name)
	}
	return p.chooseBase(ctx, e, defaultBranch)
}

func (p *pullRequest) locate(ctx context.Context, repo *git.Repo) (err error) {
	if p.remote, err = repo.Remote(ctx, cmp.Or(p.remoteName, "origin")); err != nil {
		return fmt.Errorf(`%w: add it with "git remote add", or name another with --pr-remote`, err)
	}
	if p.remote.Host == "" {
		return fmt.Errorf("the remote %s is not on GitHub or GitLab: name another with --pr-remote", p.remote.Name)
	}
	p.repository, err = forge.Locate(cmp.Or(p.host, p.remote.Host), p.remote.Path, os.Getenv)
	return err
}

func (p *pullRequest) chooseBase(ctx context.Context, e *execution, defaultBranch string) error {
	if current := e.here.repo.CurrentBranch(ctx); p.branches[current] != "" && current != e.branch {
		p.base = cmp.Or(p.base, current)
	}
	p.base = cmp.Or(p.base, defaultBranch)
	switch {
	case e.branch == p.base || e.branch == defaultBranch:
		return cli.Inputf("--pr would push straight to %s: choose another result branch with --branch", e.branch)
	case p.branches[p.base] == "":
		return cli.Inputf("--pr: %s has no branch %q for the pull request to go into: push it, or name another with --pr-base", p.remote.Name, p.base)
	}
	// Git fails if the base has not been fetched, and then there is no telling.
	if pushed, err := e.here.repo.IsAncestor(ctx, e.here.head, p.branches[p.base]); err == nil && !pushed {
		cli.Say("warning: HEAD has commits that %s/%s lacks, and the pull request will have them too", p.remote.Name, p.base)
	}
	return nil
}

// admit keeps a run from building a branch that could be pushed only by force. earlier is the run that it resumes, if any.
func (p *pullRequest) admit(ctx context.Context, e *execution, req *pb.StartRunRequest, earlier []*pb.Run) error {
	if req.GetFresh() {
		for name := range p.branches {
			if strings.HasPrefix(name, e.branch) {
				req.TakenBranches = append(req.TakenBranches, name)
			}
		}
		return nil
	}
	pushed := p.branches[e.branch]
	if pushed == "" {
		return nil
	}
	holdsPushed := func(commit string) bool {
		held, _ := e.here.repo.IsAncestor(ctx, pushed, git.Commit(commit)) // It fails for a commit that was never fetched, which none holds.
		return held
	}
	if len(earlier) == 0 {
		if holdsPushed(req.GetBase()) {
			return nil
		}
		return cli.Inputf("--pr: %s already has a branch %s, with other commits: give --fresh for a numbered branch, or name one with --branch", p.remote.Name, e.branch)
	}
	run := earlier[0]
	if err := e.here.download(ctx, e.hub, run, git.Commit(run.GetTip())); err != nil {
		return err
	}
	if holdsPushed(run.GetTip()) || slices.ContainsFunc(req.GetUpdateCommits(), holdsPushed) {
		return nil
	}
	return fmt.Errorf("--pr: %w", p.behind(e.branch))
}

func (p *pullRequest) behind(branch string) error {
	return fmt.Errorf(`%s/%s has commits that the run lacks, and they are never overwritten: bring them into your branch, as with "git fetch %[1]s %[2]s:%[2]s", and give --update`,
		p.remote.Name, branch)
}

// publish pushes a run's branch and opens or updates its pull request, if that was asked for and the run has earned it.
// It records the outcome in result, and returns the summary's line for it, or "".
func (p *pullRequest) publish(ctx context.Context, run *pb.Run, result *pb.RunResult, closing string) string {
	state := vocab.RunState(run.GetState())
	switch {
	case !p.wanted:
		return ""
	case state != vocab.RunSuccess && state != vocab.RunPartial:
		return "- Pull request: nothing is pushed until the run succeeds\n"
	case run.GetTip() == run.GetBase() && p.branches[run.GetBranch()] == "":
		return "- Pull request: none, since nothing changed\n"
	}
	proposal := forge.Proposal{
		Branch: run.GetBranch(), Commit: run.GetTip(), Report: closing, Base: p.base, Title: run.GetPlanName(), Draft: p.draft || state == vocab.RunPartial,
	}
	request, err := p.repository.Publish(ctx, proposal, func() error {
		cli.Say("pushing %s to %s", run.GetBranch(), p.remote.Name)
		err := p.remote.Push(ctx, git.Commit(run.GetTip()), run.GetBranch())
		if errors.Is(err, git.ErrBehind) {
			return p.behind(run.GetBranch())
		}
		return err
	})
	if err != nil {
		result.PullRequest = &pb.PullRequest{Error: err.Error()}
		cli.Say("the pull request failed: %v\nThe work is kept, and the same command tries again.", err)
		return "- Pull request: failed\n"
	}
	result.PullRequest = &pb.PullRequest{Url: request.URL, State: string(request.State)}
	return fmt.Sprintf("- Pull request: %s (%s)\n", request.URL, request.State)
}
