package hubcmd

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/config"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/runner"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/worker"
	"github.com/felloe-hq/felloe/internal/worker/guard"
)

// runOptions are what "hub run" and "hub solve" share.
type runOptions struct {
	connection                    connectFlags
	agents                        cli.AgentFlags
	settings                      *settingFlags
	request                       runner.Request
	pr                            runner.PullRequest
	slots                         int
	dryRun, wantsPR, detach, json bool
}

func (o *runOptions) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	o.connection.register(flags)
	o.agents.Register(flags)
	o.settings = runningFlags(flags)
	flags.IntVar(&o.slots, "slots", worker.DefaultSlots, "how many jobs the local worker runs at once")
	flags.StringVar(&o.request.Branch, "branch", "", "the `NAME` of the result branch (default: felloe/<plan name>)")
	flags.StringVar(&o.request.Out, "out", "", "the `DIR` for the ledger, briefs, reports and reviews (default: .felloe/<plan name>)")
	flags.BoolVar(&o.dryRun, "dry-run", false, "show the plan, its checks and what a resume would do, and run nothing")
	flags.BoolVar(&o.request.Fresh, "fresh", false, "do not resume: start a new run, on a numbered branch")
	flags.BoolVar(&o.request.Update, "update", false, "when resuming, merge in HEAD and your own commits on the result branch")
	flags.BoolVar(&o.json, "json", false, "print the result as JSON")
}

func runCommand() *cobra.Command {
	var (
		o     runOptions
		tasks []string
	)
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
			return o.run(cmd.Context(), func(here runner.Folder) (*work, error) {
				w, err := readWork(here, first(args), o.settings)
				if err == nil && len(tasks) > 0 {
					w.settings.Tasks, err = runner.SelectTasks(w.plan, strings.Join(tasks, ","))
				}
				return w, err
			})
		},
	}
	o.register(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&tasks, "tasks", nil, "run only the tasks of this `LIST` of ids and ranges, such as 3-5,8 (default: all)")
	flags.BoolVar(&o.request.Adopt, "adopt", false, "take over a run that another token started")
	flags.BoolVar(&o.wantsPR, "pr", false, "push the branch, and open or update its pull request on GitHub, GitLab or Gitea")
	flags.BoolVar(&o.pr.Draft, "pr-draft", false, "open the pull request as a draft")
	flags.StringVar(&o.pr.Base, "pr-base", "", "the `BRANCH` that the pull request goes into, or REMOTE:BRANCH in a fork's parent (default: the current one if the remote has it, else the remote's default)")
	flags.StringVar(&o.pr.Remote, "pr-remote", "", "the git `REMOTE` to push to (default: origin)")
	flags.StringVar(&o.pr.Host, "pr-host", "", "the forge's `HOST`, if the remote uses an SSH alias (default: the host of its push address)")
	flags.BoolVar(&o.pr.Follow, "pr-follow", false, "with --pr, work on the pull request's reviews, failed CI jobs and conflicts until it is merged or closed")
	flags.DurationVar(&o.pr.Poll, "pr-poll", 0, "with --pr-follow, look at the pull request every `DURATION` (default: "+runner.DefaultPoll.String()+")")
	flags.BoolVar(&o.detach, "detach", false, "start the run and leave it going in the background")
	return cmd
}

func (o *runOptions) run(ctx context.Context, read func(runner.Folder) (*work, error)) error {
	return runner.Interruptible(ctx, cli.Say, func() error {
		// A dry run needs no repository, and bad input is the more useful thing to hear of first.
		here, err := runner.CurrentFolder(ctx)
		if err != nil {
			return err
		}
		w, err := read(here)
		switch {
		case err != nil:
			return err
		case o.dryRun:
			return o.showDryRun(ctx, w)
		}
		return o.execute(ctx, w)
	})
}

func (o *runOptions) execute(ctx context.Context, w *work) error {
	if err := o.completeRequest(ctx, w); err != nil {
		return err
	}
	r, err := runner.Prepare(ctx, o.request)
	if err != nil {
		return err
	}
	cli.OutliveReaders()
	cli.KeepFromJobs(guard.Checkout, r.Checkout.Repo.Root())
	cli.KeepFromJobs(guard.Checkout, r.Checkout.Repo.CommonDir())
	cli.Say("%s", w.headline())
	cli.Say("%s", report.OneLine(w.plan.GetReading()))
	hub, err := o.connection.connect(ctx)
	if err != nil {
		return err
	}
	defer hub.Close()
	if id := os.Getenv(backgroundVariable); id != "" {
		res, err := hub.GetRun(ctx, &pb.GetRunRequest{RunId: id})
		if err != nil {
			return err
		}
		// It stays through questions, so that an answer sets the run going again. It offers no dashboard, whose link would go into a file.
		return o.follow(ctx, r, hub, res.GetRun(), 0, vocab.RunState.Ended)
	}
	started, err := r.Start(ctx, hub.Hub)
	if err != nil {
		return err
	}
	run := started.GetRun()
	switch going := !vocab.RunState(run.GetState()).Ended(); {
	case (going || o.pr.Follow) && o.detach:
		return o.detachFrom(ctx, r, hub, run)
	case going && hub.Local != nil && r.ProgressEvery == 0:
		defer hub.offerDashboard(run)()
	}
	return o.follow(ctx, r, hub, run, started.GetAfterSeq(), vocab.RunState.AtRest)
}

func (o *runOptions) follow(ctx context.Context, r *runner.Runner, hub *connection, run *pb.Run, afterSeq uint64, until func(vocab.RunState) bool) error {
	follow := r.Follow
	if o.pr.Follow {
		follow = r.FollowPullRequest
	}
	outcome, err := follow(ctx, hub.Hub, run, afterSeq, until)
	if errors.Is(err, runner.ErrGoesOn) {
		cli.Say(`no longer following; run %s goes on. Follow it with "hub watch %[1]s", or end it with "hub cancel %[1]s"`, run.GetId())
		return o.printUnfinished(context.WithoutCancel(ctx), hub, run, cli.Failure)
	}
	if err != nil {
		return err
	}
	hub.FitAdvice(ctx, run.GetId(), outcome.Result.GetError())
	return o.printOutcome(outcome)
}

// completeRequest adds what does not come straight from a flag.
func (o *runOptions) completeRequest(ctx context.Context, w *work) (err error) {
	req := &o.request
	if req.Checkout, err = runner.OpenCheckout(ctx); err != nil {
		return err
	}
	req.Plan, req.Settings, req.Say = w.plan, w.settings, cli.Say
	req.JSON = func(record proto.Message) ([]byte, error) { return cli.JSON(cli.Message{Message: record}, "  ") }
	if req.ProgressEvery == 0 {
		req.OpenView = openView
	}
	if o.agents.Command == "" {
		o.agents.Agent, o.agents.Reviewer = cmp.Or(o.agents.Agent, w.settings.GetAgent()), cmp.Or(o.agents.Reviewer, w.settings.GetReviewer())
	}
	w.settings.Agent, w.settings.Reviewer = o.agents.Agent, o.agents.Reviewer
	if o.wantsPR {
		req.PullRequest = &o.pr
	}
	switch remote, err := o.connection.remote(); {
	case err != nil:
		return err
	case !o.wantsPR && o.pr != runner.PullRequest{}:
		return cli.Inputf("the --pr-… flags need --pr")
	case o.settings.flags.Changed("pr-poll") && (!o.pr.Follow || o.pr.Poll <= 0):
		return cli.Inputf("--pr-poll needs --pr-follow, and a duration above zero, such as 1m")
	case remote && o.agents.Command != "":
		return cli.Inputf(`--agent-cmd is refused against a remote hub, whose workers choose what they run: give it to "worker run"`)
	case remote && o.wantsPR && o.detach:
		return cli.Inputf("with a remote hub, --detach leaves nothing here to open the pull request: detach without --pr, and later run the same command with --pr in its place")
	case remote:
		return nil
	}
	req.Worker, err = o.localWorker(ctx, w.Config)
	return err
}

// localWorker describes the worker inside the command, from the flags, the project's settings and the worker's file.
func (o *runOptions) localWorker(ctx context.Context, project config.File) (*worker.Config, error) {
	file, _, err := o.agents.Load()
	if err != nil {
		return nil, err
	}
	slots := o.slots
	if !o.settings.flags.Changed("slots") {
		slots = cmp.Or(project.Slots, file.Slots, slots)
	}
	if slots < 1 || slots > vocab.MaxSlots {
		return nil, cli.Inputf("--slots must be from 1 to %d", vocab.MaxSlots)
	}
	// Only here may a project ask for variables: the user has chosen to run it, in their own checkout.
	file.Env = slices.Concat(file.Env, project.Env)
	local, err := o.agents.Worker(ctx, file)
	if err != nil {
		return nil, err
	}
	local.Self.Name, local.Self.Slots, local.Log = cmp.Or(file.Name, "local"), int32(slots), quietLog()
	if file.DailyBudget != nil {
		// The day's spending outlives a run, and counts in every repository.
		local.SpendingDir, err = cli.StateDir("spending")
	}
	return &local, err
}
