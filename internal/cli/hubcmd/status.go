package hubcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

const runArgument = "RUN is a run's id, its branch or its plan's name; by default this repository's latest."

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status [RUN]", Short: "Show where a run and its tasks stand", Long: "Show where a run and its tasks stand.\n" + runArgument,
		Example: "  hub status\n  hub status --all --json", Args: cobra.MaximumNArgs(1),
	}
	asJSON, all := jsonFlag(cmd), cmd.Flags().Bool("all", false, "list the hub's latest 100 runs, of every project")
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		if *all {
			return listRuns(ctx, hub, *asJSON)
		}
		run, err := hub.findRun(ctx, first(args))
		if errors.Is(err, errNoRuns) {
			cli.Say("%v", err)
			if *asJSON {
				return cli.PrintJSON(statusJSON{Tasks: []cli.Message{}, Jobs: []cli.Message{}})
			}
			return nil
		}
		if err != nil {
			return err
		}
		return showRun(ctx, hub, run.GetId(), *asJSON)
	})
}

func listRuns(ctx context.Context, hub *connection, asJSON bool) error {
	res, err := hub.ListRuns(ctx, &pb.ListRunsRequest{})
	outlooks := map[string]*pb.Outlook{}
	for _, run := range res.GetRuns() {
		if vocab.RunState(run.GetState()) == vocab.RunRunning && !asJSON {
			now, err := hub.GetRun(ctx, &pb.GetRunRequest{RunId: run.GetId()})
			if err != nil {
				return err
			}
			outlooks[run.GetId()] = now.GetOutlook()
		}
	}
	return printList(res.GetRuns(), err, asJSON, []string{"RUN", "STATE", "TASKS", "COST", "BRANCH", "OWNER", "UPDATED"}, func(run *pb.Run) []string {
		return []string{
			run.GetId(), report.RunWord(run, outlooks[run.GetId()]), fmt.Sprintf("%d/%d", schedule.Count(run, pb.Standing_STANDING_COMPLETED), run.GetTotalTasks()),
			report.Cost(run.GetUsage()), cmp.Or(run.GetBranch(), "(a draft)"), run.GetOwner(), run.GetUpdatedAt().AsTime().Local().Format(time.DateTime),
		}
	})
}

type statusJSON struct {
	Run      *cli.Message  `json:"run"`
	Progress *cli.Message  `json:"progress"`
	Tasks    []cli.Message `json:"tasks"`
	Jobs     []cli.Message `json:"jobs"`
	Unserved string        `json:"unserved"`
	Outlook  *cli.Message  `json:"outlook"`
}

func showRun(ctx context.Context, hub *connection, id string, asJSON bool) error {
	res, err := hub.GetRun(ctx, &pb.GetRunRequest{RunId: id})
	if err != nil {
		return err
	}
	tasks, err := hub.AllTasks(ctx, id, "")
	if err != nil {
		return err
	}
	run := res.GetRun()
	if asJSON {
		return cli.PrintJSON(statusJSON{
			&cli.Message{Message: run}, &cli.Message{Message: res.GetProgress()}, cli.Messages(tasks), cli.Messages(res.GetJobs()), res.GetUnserved(), &cli.Message{Message: res.GetOutlook()},
		})
	}
	cli.Print("Run %s of %s on %s: %s\n", id, report.OneLine(run.GetPlanName()), cmp.Or(run.GetBranch(), "no branch"), report.Headline(run, res.GetOutlook(), tasks))
	doing := map[string]string{}
	for _, job := range res.GetJobs() {
		doing[job.GetTaskId()] = describeJob(job)
	}
	rows := [][]string{{"TASK", "ID", "STATE", "TITLE", "NOW"}}
	for _, task := range tasks {
		now := doing[task.GetId()]
		if state := workflow.StateOf(task); state == workflow.Failed || state == workflow.Waiting {
			now = task.GetReason()
		} else if by := task.GetCycle().GetTakenBy(); by != "" {
			now = "with " + by + ", until it is handed back"
		} else if engine.Excluded(task) {
			now = "left out by --tasks"
		} else if question := workflow.OpenQuestion(task); question != nil {
			now = report.Clip(question.GetId()+": "+question.GetText(), 200)
		}
		rows = append(rows, []string{task.GetPlacement().GetKey(), task.GetId(), report.Standing(run, task), report.Clip(task.GetTitle(), 50), now})
	}
	for _, task := range res.GetRemoved() {
		now := "its code was reverted"
		if len(engine.OnBranch(task)) > 0 {
			now = "its code is on the branch"
		}
		rows = append(rows, []string{"-", task.GetId(), "removed", report.Clip(task.GetTitle(), 50), now})
	}
	cli.PrintTable(rows)
	if own := doing[""]; own != "" {
		cli.Print("\n%s", report.OneLine(own))
	}
	if left := report.Leftovers(report.Account{Run: run, Tasks: tasks, Removed: res.GetRemoved()}); len(left) > 0 {
		cli.Print("\nTo read before you merge:\n%s", describeLeftovers(left))
	}
	if len(res.GetOutlook().GetObstacles()) > 0 {
		cli.Print("\n%s", describeOutlook(id, res.GetOutlook()))
	}
	return nil
}

func describeLeftovers(left []report.Leftover) string {
	const width = 400
	var lines []string
	for _, item := range left {
		owner := "The run"
		if item.PlanID != "" {
			owner = "Task " + item.PlanID
		}
		lines = append(lines, "  "+report.Clip(fmt.Sprintf("%s, %s: %s", owner, item.Kind, item.Text), width))
		if item.Ruling != "" {
			lines = append(lines, "    "+report.Clip(item.Ruling, width))
		}
	}
	return strings.Join(lines, "\n")
}

func describeJob(job *pb.Job) string {
	if job.GetLostUntil() != nil {
		return fmt.Sprintf("%s is with the lost worker %s", report.JobName(job), job.GetWorkerName())
	}
	if job.GetWorkerId() == "" {
		return strings.TrimSuffix(job.GetKind()+" is queued: "+job.GetLastFailure(), ": ")
	}
	elapsed := time.Since(job.GetStartedAt().AsTime()).Round(time.Second)
	return strings.TrimSuffix(fmt.Sprintf("%s on %s for %s: %s", report.JobName(job), job.GetWorkerName(), elapsed, job.GetActivity()), ": ")
}
