package hubcmd

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/report"
)

func whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "why [TASK]", Short: "Say what a task or the run waits for, and the command that moves it",
		Example: "  hub why\n  hub why 2\n  hub why r3-2 --json", Args: cobra.MaximumNArgs(1),
	}
	runName, asJSON := runFlag(cmd), jsonFlag(cmd)
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		if len(args) == 0 {
			return explainRun(ctx, hub, *runName, *asJSON)
		}
		task, err := hub.findTask(ctx, *runName, args[0])
		if err != nil {
			return err
		}
		return explainTask(ctx, hub, task, *asJSON)
	})
}

func explainRun(ctx context.Context, hub *connection, name string, asJSON bool) error {
	run, err := hub.findRun(ctx, name)
	if err != nil {
		return err
	}
	res, err := hub.GetRun(ctx, &pb.GetRunRequest{RunId: run.GetId()})
	switch {
	case err != nil:
		return err
	case asJSON:
		return cli.PrintJSON(cli.Message{Message: res.GetOutlook()})
	case len(res.GetOutlook().GetObstacles()) == 0:
		cli.Print("Nothing holds up run %s (%s).", run.GetId(), res.GetRun().GetState())
	default:
		cli.Print("%s", describeOutlook(run.GetId(), res.GetOutlook()))
	}
	return nil
}

func explainTask(ctx context.Context, hub *connection, task *pb.Task, asJSON bool) error {
	res, err := hub.ExplainTask(ctx, &pb.ExplainTaskRequest{TaskId: task.GetId()})
	if err != nil {
		return err
	}
	why := res.GetExplanation()
	if asJSON {
		return cli.PrintJSON(cli.Message{Message: why})
	}
	cli.Print("%s  %s (%s)\n%s", task.GetId(), report.OneLine(task.GetTitle()), task.GetState(), advise(why, "    "))
	if task.GetRunId() == "" {
		return nil
	}
	// A task that needs nothing must not pass for a run that needs nothing.
	run, err := hub.GetRun(ctx, &pb.GetRunRequest{RunId: task.GetRunId()})
	told := func(o *pb.Obstacle) bool { return strings.Contains(why.GetReason(), o.GetExplanation().GetReason()) }
	if outlook := run.GetOutlook(); outlook.GetStalled() && !slices.ContainsFunc(outlook.GetObstacles(), told) {
		cli.Print("\n%s", describeOutlook(task.GetRunId(), outlook))
	}
	return err
}

func describeOutlook(runID string, outlook *pb.Outlook) string {
	lines := []string{"Run " + runID + " goes on, but part of it is held up."}
	if outlook.GetStalled() {
		lines[0] = "Run " + runID + " cannot move."
	}
	for _, obstacle := range outlook.GetObstacles() {
		if obstacle.GetTaskId() != "" {
			lines = append(lines, fmt.Sprintf("\nTask %s, %s:", report.OneLine(obstacle.GetTaskKey()), report.OneLine(obstacle.GetTaskTitle())))
		}
		lines = append(lines, advise(obstacle.GetExplanation(), "    "))
	}
	if outlook.GetMore() > 0 {
		lines = append(lines, fmt.Sprintf("\n%d more tasks need a person.", outlook.GetMore()))
	}
	return strings.Join(lines, "\n")
}

// advise gives an explanation's reason, each line after an indent, and then its command.
func advise(why *pb.Explanation, indent string) string {
	reason := strings.TrimSpace(report.Plain(why.GetReason()))
	if why.GetUntil() != nil {
		reason += "\nThe job is offered again at " + why.GetUntil().AsTime().Local().Format(time.DateTime) + "."
	}
	return fmt.Sprintf("%s%s\n%s: %s", indent, strings.ReplaceAll(reason, "\n", "\n"+indent), report.Advice(why), report.OneLine(why.GetCommand()))
}
