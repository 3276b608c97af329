package hubcmd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/runner"
	"github.com/felloe-hq/felloe/internal/worker/guard"
)

// connectFlags select a hub: a token's, or else the local one.
type connectFlags struct {
	cli.HubFlags
	data string
	// forModel lends the token to a model.
	forModel bool
}

func (f *connectFlags) register(flags *pflag.FlagSet) {
	f.Register(flags)
	flags.StringVar(&f.data, "data", "", "the local hub's data `DIR`; it wins over a saved login (default: one for each repository, in ~/.local/state/felloe)")
}

func (f *connectFlags) remote() (bool, error) {
	_, found, err := f.Find(f.data == "")
	return found, err
}

// connection is a hub, on which commands look up the runs and tasks that people name.
type connection struct{ *runner.Hub }

func (f *connectFlags) connect(ctx context.Context) (*connection, error) {
	token, remote, err := f.Find(f.data == "")
	if err != nil {
		return nil, err
	}
	target := runner.Target{Token: token, Say: cli.Say, Log: quietLog(), Background: os.Getenv(backgroundVariable) != ""}
	// The process that stays in the background is the run's worker, and makes no call that the model chooses.
	if f.forModel || os.Getenv(modelVariable) != "" && !target.Background {
		target.LentTo = auth.Model
	}
	if !remote {
		if target.Dir, err = f.localFolder(ctx); err != nil {
			return nil, err
		}
		cli.KeepFromJobs(guard.DataFolder, f.data)
	}
	hub, err := runner.Connect(ctx, target)
	return &connection{hub}, err
}

// localFolder returns the local hub's data folder.
func (f *connectFlags) localFolder(ctx context.Context) (string, error) {
	if f.data != "" {
		return filepath.Abs(f.data)
	}
	repo, err := git.Discover(ctx, ".")
	if err != nil {
		return "", cli.Inputf("%w; or select a hub with --token or --data", err)
	}
	sum := sha256.Sum256([]byte(repo.CommonDir()))
	return cli.StateDir("hubs", fmt.Sprintf("%x", sum[:8]))
}

// quietLog is for a hub or a worker inside a command, whose events already tell the story.
func quietLog() *slog.Logger {
	return slog.New(slog.NewTextHandler(cli.Stream{File: os.Stderr}, &slog.HandlerOptions{Level: slog.LevelError}))
}

// connected gives a command the connection flags, and runs it with the hub that they select.
func connected(cmd *cobra.Command, run func(ctx context.Context, hub *connection, args []string) error) *cobra.Command {
	return new(connectFlags).attach(cmd, run)
}

func (f *connectFlags) attach(cmd *cobra.Command, run func(ctx context.Context, hub *connection, args []string) error) *cobra.Command {
	f.register(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hub, err := f.connect(cmd.Context())
		if err != nil {
			return err
		}
		defer hub.Close()
		return run(cmd.Context(), hub, args)
	}
	return cmd
}

// findRun takes a run's id, its branch or its plan's name, or nothing for the latest of this repository. A draft is found only by its id.
func (c *connection) findRun(ctx context.Context, name string) (*pb.Run, error) {
	if name != "" {
		if res, err := c.GetRun(ctx, &pb.GetRunRequest{RunId: name}); status.Code(err) != codes.NotFound {
			return res.GetRun(), err
		}
	}
	req := &pb.ListRunsRequest{Project: c.project(ctx)}
	if name == "" {
		req.PageSize = 1
	}
	for more := true; more; more = req.GetPageToken() != "" {
		res, err := c.ListRuns(ctx, req)
		if err != nil {
			return nil, err
		}
		for _, run := range res.GetRuns() {
			if !run.GetDraft() && (name == "" || name == run.GetBranch() || name == run.GetPlanName()) {
				return run, nil
			}
		}
		req.PageToken, req.PageSize = res.GetNextPageToken(), 0
	}
	if name == "" {
		return nil, errNoRuns
	}
	return nil, fmt.Errorf(`there is no run %q: "hub status --all" shows them`, name)
}

// findRunIfNamed is for commands that, given no name, look at every run.
func (c *connection) findRunIfNamed(ctx context.Context, name string) (*pb.Run, error) {
	if name == "" {
		return nil, nil
	}
	return c.findRun(ctx, name)
}

var errNoRuns = errors.New(`there is no run yet: start one with "hub run PLAN"`)

// project returns that of the current directory. Outside a repository it is empty, which selects every project.
func (c *connection) project(ctx context.Context) string {
	project, _ := projectNamed(ctx, ".")
	return project
}

// findTask takes a task's id on the hub, or its id in the plan of a run, by default the latest.
// A task that has left the plan keeps its id there only while no other has it.
func (c *connection) findTask(ctx context.Context, runName, id string) (*pb.Task, error) {
	res, err := c.GetTask(ctx, &pb.GetTaskRequest{TaskId: id})
	if status.Code(err) != codes.NotFound {
		return res.GetTask(), err
	}
	run, noRun := c.findRun(ctx, runName)
	if noRun != nil && runName != "" {
		return nil, noRun
	}
	if noRun == nil {
		tasks, failed := c.AllTasks(ctx, run.GetId(), "")
		for _, task := range tasks {
			if task.GetPlacement().GetKey() == id {
				return task, nil
			}
		}
		got, gone := c.GetRun(ctx, &pb.GetRunRequest{RunId: run.GetId()})
		removed := slices.DeleteFunc(got.GetRemoved(), func(task *pb.Task) bool { return task.GetPlacement().GetKey() != id })
		switch {
		case failed != nil || len(removed) == 0:
			err = cmp.Or(failed, gone, err)
		case len(removed) == 1:
			return removed[0], nil
		default:
			err = cli.Inputf(`several tasks that left the plan had the id %s: name one as "hub status" does, such as %s`, id, removed[0].GetId())
		}
	}
	return nil, err
}
