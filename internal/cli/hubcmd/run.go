package hubcmd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/worker"
	"github.com/felloe-hq/felloe/internal/worker/guard"
)

// runOptions are what "hub run" and "hub solve" share.
type runOptions struct {
	connection            connectFlags
	agents                cli.AgentFlags
	settings              *settingFlags
	pr                    pullRequest
	slots                 int
	branch, out           string
	dryRun, fresh, update bool
	detach, json          bool
	// progressEvery, when set, asks for progress as JSON after each step and at this interval.
	progressEvery time.Duration
}

func (o *runOptions) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	o.connection.register(flags)
	o.agents.Register(flags)
	o.settings = runningFlags(flags)
	flags.IntVar(&o.slots, "slots", worker.DefaultSlots, "jobs at once on the local worker")
	flags.StringVar(&o.branch, "branch", "", "the `NAME` of the result branch (default felloe/<plan name>)")
	flags.StringVar(&o.out, "out", "", "the `DIR` for the ledger, briefs, reports and reviews (default .felloe/<plan name>)")
	flags.BoolVar(&o.dryRun, "dry-run", false, "show the plan and its checks, and run nothing")
	flags.BoolVar(&o.fresh, "fresh", false, "start anew on a numbered branch, in place of resuming")
	flags.BoolVar(&o.update, "update", false, "when resuming, merge in HEAD and your own commits on the result branch")
	flags.BoolVar(&o.json, "json", false, "print the result as JSON")
}

func runCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run [PLAN]",
		Short: "Run a plan, and deliver a reviewed, tested branch",
		Long: `Run a plan file or change folder against this repository, from its HEAD, and follow it.
The same command again resumes. With no PLAN, it takes the only one in the repository.

Exit status: 0 success, 1 error, 2 bad usage or input, 3 partial, 4 waiting for a person.`,
		Example: `  hub run openspec/changes/add-auth
  hub run task-manifest.json --check 'go test ./...' --parallel`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(cmd.Context(), func(here folder) (*work, error) { return here.readWork(first(args), o.settings) })
		},
	}
	o.register(cmd)
	o.pr.register(cmd.Flags())
	cmd.Flags().BoolVar(&o.detach, "detach", false, "start the run and leave it going in the background")
	return cmd
}

// execution is one "hub run" or "hub solve" at work.
type execution struct {
	*runOptions
	work *work
	here *checkout
	hub  *connection
	out  *outDir
	// worker is not used against a remote hub.
	worker localWorker
}

func (o *runOptions) run(ctx context.Context, read func(folder) (*work, error)) error {
	e := &execution{runOptions: o}
	// A dry run needs no repository, and bad input is the more useful thing to hear of first.
	here, err := currentFolder(ctx)
	if err != nil {
		return err
	}
	if e.work, err = read(here); err != nil {
		return err
	}
	if o.dryRun && o.json {
		return cli.PrintJSON(cli.Message{Message: report.DryRun(e.work.plan, e.work.graph, time.Now())})
	}
	if o.dryRun {
		e.work.print()
		return nil
	}
	if err := e.prepare(ctx); err != nil {
		return err
	}
	cli.OutliveReaders()
	cli.KeepFromJobs(guard.Checkout, e.here.repo.Root())
	cli.KeepFromJobs(guard.Checkout, e.here.repo.CommonDir())
	cli.Say("%s", e.work.headline())
	if e.hub, err = o.connection.connect(ctx); err != nil {
		return err
	}
	defer e.hub.close()
	if id := os.Getenv(backgroundVariable); id != "" {
		return e.attendInBackground(ctx, id)
	}
	started, err := e.start(ctx)
	if err != nil {
		return err
	}
	if o.detach && !vocab.RunState(started.GetRun().GetState()).Ended() {
		return e.leave(ctx, started.GetRun())
	}
	return e.attend(ctx, started.GetRun(), started.GetAfterSeq(), vocab.RunState.AtRest)
}

// prepare checks all that can be checked before anything is started.
func (e *execution) prepare(ctx context.Context) (err error) {
	if e.here, err = openCheckout(ctx); err != nil {
		return err
	}
	config, settings := e.here.config, e.work.settings
	e.branch = cmp.Or(e.branch, config.Branch, "felloe/"+e.work.plan.GetName())
	if err := git.CheckBranchName(ctx, e.branch); err != nil {
		return cli.Input(err)
	}
	if e.agents.Command == "" {
		e.agents.Agent, e.agents.Reviewer = cmp.Or(e.agents.Agent, settings.GetAgent()), cmp.Or(e.agents.Reviewer, settings.GetReviewer())
	}
	settings.Agent, settings.Reviewer = e.agents.Agent, e.agents.Reviewer
	settings.Author, settings.OriginUrl = e.here.repo.Author(ctx), e.here.repo.Origin(ctx)

	remote, err := e.connection.remote()
	switch {
	case err != nil:
		return err
	case remote && e.agents.Command != "":
		return cli.Inputf(`--agent-cmd is refused against a remote hub, whose workers choose what they run: give it to "worker run"`)
	case !remote:
		if err := cmp.Or(e.prepareWorker(ctx), git.CheckVersion(ctx)); err != nil {
			return err
		}
	}
	if settings.Filters, err = e.here.repo.UsableFilters(ctx, e.here.head, remote); err != nil {
		return cli.Input(err)
	}
	if err := e.pr.prepare(ctx, e); err != nil {
		return err
	}
	e.out, err = openOutDir(e.work, e.runOptions.out)
	return err
}

func (e *execution) start(ctx context.Context) (*pb.StartRunResponse, error) {
	repo, head := e.here.repo, e.here.head
	req := &pb.StartRunRequest{Project: e.here.project, Branch: e.branch, Base: string(head), Plan: e.work.plan, Settings: e.work.settings, Fresh: e.fresh}
	existing, err := e.hub.ListRuns(ctx, &pb.ListRunsRequest{Project: req.GetProject(), Branch: req.GetBranch()})
	if err != nil {
		return nil, err
	}
	if len(existing.GetRuns()) == 0 && !e.fresh {
		req.PriorLedger = e.out.priorLedger(ctx, e.here)
	}
	branches, err := repo.Branches(ctx)
	if err != nil {
		return nil, err
	}
	for name := range branches {
		if e.fresh && strings.HasPrefix(name, e.branch) {
			req.TakenBranches = append(req.TakenBranches, name)
		}
	}
	uploads := []git.Commit{head}
	if own := branches[e.branch]; e.update && own != "" && own != head {
		uploads = append(uploads, own)
	}
	var kin []git.Commit
	if runs := existing.GetRuns(); e.update && len(runs) > 0 {
		kin = []git.Commit{git.Commit(runs[0].GetBase()), git.Commit(runs[0].GetTip())}
	}
	for _, commit := range uploads {
		if err := e.hub.Publish(ctx, repo, req.GetProject(), commit, kin...); err != nil {
			return nil, fmt.Errorf("upload %s: %w", commit.Short(), err)
		}
		if e.update {
			req.UpdateCommits = append(req.UpdateCommits, string(commit))
		}
	}
	// A worker that cannot see this checkout, from another machine or from inside a sandbox, gets a snapshot of it.
	if e.hub.local == nil || e.worker.Sandbox.Wrapper != "" {
		snapshot, err := repo.Snapshot(ctx, head)
		if err == nil {
			err = e.hub.Publish(ctx, repo, req.GetProject(), snapshot)
		}
		if err != nil {
			return nil, fmt.Errorf("upload the tags and branches: %w", err)
		}
		req.Settings.CheckoutCommit = string(snapshot)
	}
	if err := e.pr.admit(ctx, e, req, existing.GetRuns()); err != nil {
		return nil, err
	}
	started, err := e.hub.StartRun(ctx, req)
	if err == nil {
		e.introduce(ctx, started)
	}
	return started, err
}

// introduce says what the run starts from, and what the user might wrongly take to be in it.
func (e *execution) introduce(ctx context.Context, started *pb.StartRunResponse) {
	run, head := started.GetRun(), e.here.head
	switch {
	case started.GetResumed() && run.GetLastEvent() == started.GetAfterSeq():
		cli.Say("run %s already succeeded, and the plan has not changed; --fresh starts anew", run.GetId())
	case started.GetResumed():
		cli.Say("resuming run %s on %s", run.GetId(), run.GetBranch())
	default:
		cli.Say("run %s builds %s from %s", run.GetId(), run.GetBranch(), head.Short())
	}
	if run.GetBranch() != e.branch {
		cli.Say("to resume it, give --branch %s in place of --fresh", run.GetBranch())
	}
	if settings := run.GetSettings(); len(settings.GetChecks()) > 0 {
		cli.Say("%s", report.Gate(settings.GetChecks(), settings.GetSetup()))
	}
	if !e.update && !slices.Contains([]string{run.GetBase(), run.GetTip()}, string(head)) {
		cli.Say("warning: HEAD has moved to %s, and the run stays on its base %s; --update merges HEAD in", head.Short(), git.Commit(run.GetBase()).Short())
	}
	const shown = 5
	except := append(slices.Clone(e.work.plan.GetOwnPaths()), "felloe.yaml", ".felloe", e.out.inRepository())
	dirty, _ := e.here.repo.Uncommitted(ctx, slices.DeleteFunc(except, func(path string) bool { return path == "" })) // It is only a warning.
	if len(dirty) > shown {
		dirty = append(dirty[:shown], fmt.Sprintf("and %d more", len(dirty)-shown))
	}
	if len(dirty) > 0 {
		cli.Say("warning: the run starts from HEAD, without your uncommitted changes: %s", report.OneLine(strings.Join(dirty, ", ")))
	}
	if res, err := e.hub.GetRun(ctx, &pb.GetRunRequest{RunId: run.GetId()}); err == nil && res.GetUnserved() != "" && e.hub.local == nil {
		cli.Say(`warning: %s, so the run waits; start one with "worker run"`, res.GetUnserved())
	}
}
