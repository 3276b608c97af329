package hubcmd

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/report"
)

func handBackCommand() *cobra.Command {
	req := &pb.HandBackTaskRequest{}
	cmd := &cobra.Command{
		Use: "hand-back TASK [COMMIT]", Short: "Hand in your own commits for a blocked task",
		Long: `Hand in your own commits for a blocked task: by default, HEAD. They get the same checks,
review and gates as an agent's, and must build on the task's commits or on the result branch.
They are folded into the task's one commit, which credits their authors.`,
		Example: `  hub fetch 2 && git switch --detach refs/felloe/tasks/r1-2
  git commit -am "Close the file on error"
  hub hand-back 2`,
		Args: cobra.RangeArgs(1, 2),
	}
	cmd.Flags().StringVar(&req.Reason, "reason", "", "what you did, for the reviewer and the audit trail")
	runName := runFlag(cmd)
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		here, err := openCheckout(ctx)
		if err != nil {
			return err
		}
		task, err := hub.findTask(ctx, *runName, args[0])
		if err != nil {
			return err
		}
		commit, err := here.repo.Resolve(ctx, cmp.Or(first(args[1:]), "HEAD"))
		switch {
		case err != nil:
			return cli.Input(err)
		case task.GetRunId() != "" && task.GetProject() != here.project:
			return cli.Inputf("task %s belongs to another project: use this command in its repository", task.GetId())
		case len(args) == 1 && workOf(task) != "" && !here.buildsOnWork(ctx, task):
			return cli.Inputf(`HEAD does not hold the commits of task %s: switch to your mended copy, or replace them with "hub hand-back %s HEAD"`, task.GetId(), report.Word(args[0]))
		}
		if dirty, _ := here.repo.Uncommitted(ctx, []string{".felloe"}); len(args) == 1 && len(dirty) > 0 { // It is only a warning.
			cli.Say("warning: your uncommitted changes are not handed back: %s", report.Clip(strings.Join(dirty, ", "), 200))
		}
		if err := hub.Publish(ctx, here.repo, here.project, commit, cmp.Or(git.Commit(task.GetCycle().GetBase()), commit)); err != nil {
			return fmt.Errorf("upload %s: %w", commit.Short(), err)
		}
		req.TaskId, req.Commit = task.GetId(), string(commit)
		if _, err := hub.HandBackTask(ctx, req); err != nil {
			return err
		}
		cli.Print("task %s has %s, which now gets the checks and a full review", task.GetId(), commit.Short())
		hub.warnIfUnattended(ctx, task.GetRunId())
		return nil
	})
}

// buildsOnWork keeps a slip, such as being on the main branch, from replacing a task's work.
func (c *checkout) buildsOnWork(ctx context.Context, task *pb.Task) bool {
	holds, err := c.repo.IsAncestor(ctx, workOf(task), c.head)
	return err == nil && holds
}
