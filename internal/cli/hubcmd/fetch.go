package hubcmd

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/git"
)

func fetchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "fetch [RUN | TASK]", Short: "Get a run's branch, or a task's unmerged commits",
		Long: `Bring a run's result branch into this repository, with the work of its tasks that did
not land, each under refs/felloe/tasks/. Given a TASK, bring only that task's work,
and each of its earlier rounds under refs/felloe/rounds/.`,
		Example: "  hub fetch\n  hub fetch 2 && git switch --detach refs/felloe/tasks/r1-2", Args: cobra.MaximumNArgs(1),
	}
	runName := runFlag(cmd)
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		here, err := openCheckout(ctx)
		if err != nil {
			return err
		}
		run, err := hub.findRun(ctx, cmp.Or(first(args), *runName))
		if err != nil && len(args) > 0 && status.Code(err) != codes.PermissionDenied {
			return here.fetchNamedTask(ctx, hub, *runName, args[0])
		}
		if err != nil {
			return err
		}
		return here.fetchRun(ctx, hub, run)
	})
}

func (c *checkout) fetchRun(ctx context.Context, hub *connection, run *pb.Run) error {
	_, where, err := c.deliver(ctx, hub, run)
	if err != nil {
		return err
	}
	cli.Print("%s", where)
	tasks, err := hub.AllTasks(ctx, run.GetId(), "")
	for _, task := range tasks {
		if err == nil && task.GetCycle().GetLandedCommit() == "" && workOf(task) != "" {
			err = c.fetchTask(ctx, hub, run, task)
		}
	}
	return err
}

func (c *checkout) fetchNamedTask(ctx context.Context, hub *connection, runName, id string) error {
	task, err := hub.findTask(ctx, runName, id)
	if err != nil {
		return err
	}
	if workOf(task) == "" {
		return fmt.Errorf("task %s has made no commits", task.GetId())
	}
	run, err := hub.findRun(ctx, task.GetRunId())
	if err != nil {
		return err
	}
	rounds := task.GetCycle().GetEarlierHeads()
	if head := task.GetCycle().GetHead(); head != "" && git.Commit(head) != workOf(task) {
		rounds = append(rounds, head)
	}
	for i, round := range rounds {
		if err := c.fetchTo(ctx, hub, run, fmt.Sprintf("refs/felloe/rounds/%s/%d", refName(task), i+1), git.Commit(round)); err != nil {
			return err
		}
	}
	return c.fetchTask(ctx, hub, run, task)
}

func workOf(task *pb.Task) git.Commit {
	return git.Commit(cmp.Or(task.GetCycle().GetCheckpoint(), task.GetCycle().GetHead()))
}

// refName escapes a task's id, since a plan's ids may hold what a ref may not.
func refName(task *pb.Task) string {
	return strings.NewReplacer("~", "%7E", "..", "%2E%2E").Replace(url.QueryEscape(strings.TrimRight(task.GetId(), ".")))
}

func (c *checkout) fetchTask(ctx context.Context, hub *connection, run *pb.Run, task *pb.Task) error {
	return c.fetchTo(ctx, hub, run, "refs/felloe/tasks/"+refName(task), workOf(task))
}

func (c *checkout) fetchTo(ctx context.Context, hub *connection, run *pb.Run, ref string, commit git.Commit) error {
	if err := c.download(ctx, hub, run, commit); err != nil {
		return err
	}
	if err := c.repo.SetRef(ctx, ref, commit); err != nil {
		return err
	}
	cli.Print("%s (%s)", ref, commit.Short())
	return nil
}
