package hubcmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/client"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/runner"
	"github.com/felloe-hq/felloe/internal/workflow"
)

func taskCommand() *cobra.Command {
	return cli.Group("task", "Create tasks, and move them between states by hand",
		createTaskCommand(), listTasksCommand(), showTaskCommand(),
		moveCommand(workflow.Claim, "Start work on a submitted task"),
		moveCommand(workflow.Submit, "Hand a running task in for review"),
		moveCommand(workflow.Approve, "Approve a task under review"),
		moveCommand(workflow.Reject, "Send a task under review back; the reason is the finding"),
		moveCommand(workflow.Advance, "Hand an approved task to its next stage"),
		moveCommand(workflow.Complete, "Finish a task that is approved at its last stage"),
		moveCommand(workflow.Suspend, "Make a running task wait; the reason is the question"),
		moveCommand(workflow.Revive, "Queue a waiting task again; the reason is the answer"),
		moveCommand(workflow.Fail, "Mark an unfinished task failed"),
		moveCommand(workflow.Retry, "Queue a failed task again"),
		moveCommand(workflow.SetState, "Put a task in any state, with a reason; it never lands code"),
		moveCommand("", "Make any move by its name, such as one that a workflow adds"),
	)
}

func createTaskCommand() *cobra.Command {
	req := &pb.CreateTaskRequest{}
	cmd := &cobra.Command{
		Use: "create --title TITLE", Short: "Make a task that belongs to no run, and print its id",
		Example: `  hub task create --title "Rotate the signing key"`, Args: cobra.NoArgs,
	}
	cmd.Flags().StringVar(&req.Title, "title", "", "the task's `TITLE`")
	cmd.Flags().StringVar(&req.Description, "description", "", "what is to be done")
	cmd.Flags().StringVar(&req.Role, "role", "", "the `ROLE` that may claim it (default: that of the first stage, agent.develop)")
	cmd.Flags().StringVar(&req.Pipeline, "pipeline", "", pipelineUsage)
	cmd.Flags().StringVar(&req.Project, "project", "", "the `PROJECT` that it belongs to (default: this repository's)")
	asJSON := jsonFlag(cmd)
	return connected(cmd, func(ctx context.Context, hub *connection, _ []string) error {
		res, err := hub.createTaskHere(ctx, req)
		if err != nil {
			return err
		}
		if *asJSON {
			return cli.PrintJSON(cli.Message{Message: res.GetTask()})
		}
		cli.Print("%s", res.GetTask().GetId())
		return nil
	})
}

// createTaskHere makes a task that, unless it names another project, follows this repository's workflow.
func (c *connection) createTaskHere(ctx context.Context, req *pb.CreateTaskRequest) (*pb.CreateTaskResponse, error) {
	here, err := runner.CurrentFolder(ctx)
	if err != nil {
		return nil, err
	}
	req.Pipeline = pipelineName(req.GetPipeline())
	// The settings here are those of this repository's project alone.
	if own := c.project(ctx); req.GetProject() == "" || req.GetProject() == own {
		req.Project, req.Workflow = own, here.Config.Settings.GetWorkflow()
		req.Pipeline = cmp.Or(req.GetPipeline(), here.Config.Settings.GetPipeline())
	}
	return c.CreateTask(ctx, req)
}

func listTasksCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List tasks", Example: "  hub task list --state failed", Args: cobra.NoArgs}
	runName, state := cmd.Flags().String("run", "", "only the tasks of this `RUN`"), cmd.Flags().String("state", "", "only those in this `STATE`")
	asJSON := jsonFlag(cmd)
	return connected(cmd, func(ctx context.Context, hub *connection, _ []string) error {
		run, err := hub.findRunIfNamed(ctx, *runName)
		if err != nil {
			return err
		}
		tasks, err := hub.AllTasks(ctx, run.GetId(), *state)
		return printList(tasks, err, *asJSON, []string{"ID", "STATE", "ROLE", "HOLDER", "TITLE"}, func(task *pb.Task) []string {
			return []string{task.GetId(), task.GetState(), task.GetRole(), task.GetHolder(), task.GetTitle()}
		})
	})
}

func showTaskCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show a task and its history", Example: "  hub task show t1 --json", Args: cobra.ExactArgs(1)}
	runName, asJSON := runFlag(cmd), jsonFlag(cmd)
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		task, err := hub.findTask(ctx, *runName, args[0])
		if err != nil {
			return err
		}
		if *asJSON {
			return cli.PrintJSON(cli.Message{Message: task})
		}
		cli.Print("%s  %s\nstate: %s\nrole: %s", task.GetId(), report.OneLine(task.GetTitle()), task.GetState(), task.GetRole())
		for _, fact := range [][2]string{
			{"stage", task.GetStage()}, {"description", task.GetDescription()}, {"holder", task.GetHolder()}, {"cause", task.GetCause()},
			{"reason", task.GetReason()}, {"commit", string(runner.WorkOf(task))},
		} {
			if fact[1] != "" {
				cli.Print("%s: %s", fact[0], report.OneLine(fact[1]))
			}
		}
		for _, stage := range task.GetDeliverables() {
			cli.Print("delivered by %s: %s", stage.GetStage(), report.OneLine(stage.GetSummary()))
		}
		for _, finding := range task.GetCycle().GetOpen() {
			cli.Print("open finding %s", report.OneLine(finding.GetId()+": "+finding.GetDescription()))
		}
		for _, alarm := range slices.Concat(report.Alarms(task)) {
			cli.Print("alarm %s\n  %s", report.OneLine(alarm.Found()), report.OneLine(alarm.Fate()))
		}
		for _, note := range engine.TestNotes(task) {
			cli.Print("tests: %s", report.OneLine(note))
		}
		return printHistory(ctx, hub, task)
	})
}

func printHistory(ctx context.Context, hub *connection, task *pb.Task) error {
	events, err := hub.Events(ctx, &pb.WatchEventsRequest{TaskId: task.GetId()})
	if err != nil {
		return err
	}
	rows := [][]string{{"TIME", "ACTOR", "OPERATION", "STATE", "REASON"}}
	for _, event := range events {
		row := []string{event.GetTime().AsTime().Local().Format(time.DateTime), event.GetActor()}
		if move := event.GetTransition(); move != nil {
			rows = append(rows, append(row, move.GetOperation(), move.GetTo(), move.GetReason()))
		} else if refusal := event.GetRefusal(); refusal != nil {
			rows = append(rows, append(row, refusal.GetOperation(), "(refused)", refusal.GetReason()))
		}
	}
	fmt.Println()
	cli.PrintTable(rows)
	return nil
}

func moveCommand(op workflow.Operation, short string) *cobra.Command {
	req := &pb.TransitionTaskRequest{Operation: string(op)}
	cmd := &cobra.Command{Use: string(op) + " ID", Short: short, Example: fmt.Sprintf(`  hub task %s t1 --reason "..."`, op), Args: cobra.ExactArgs(1)}
	flags := cmd.Flags()
	switch op {
	case "":
		cmd.Use, cmd.Example, cmd.Args = "move ID OPERATION", `  hub task move t1 sign-off --reason "audited"`, cobra.ExactArgs(2)
	case workflow.Suspend:
		flags.StringVar(&req.QuestionType, "type", "", "the `TYPE` of the wait: \"question\" (the default), or \"approval\" or \"confirm\", which only owner.superuser may answer")
	case workflow.SetState:
		cmd.Use, cmd.Example, cmd.Args = "set-state ID STATE", `  hub task set-state t1 submitted --reason "claimed by mistake"`, cobra.RangeArgs(1, 2)
		flags.StringVar(&req.ToState, "to", "", "the `STATE`, in place of the argument")
	}
	flags.StringVar(&req.Reason, "reason", "", "why, for the audit trail")
	flags.StringVar(&req.ExpectedState, "from", "", "refuse unless the task is in this `STATE`")
	flags.Int32Var(&req.ExpectedAttempt, "attempt", 0, "refuse unless the task is at this attempt")
	runName, asJSON := runFlag(cmd), jsonFlag(cmd)
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		task, err := hub.findTask(ctx, *runName, args[0])
		if err != nil {
			return err
		}
		if req.TaskId = task.GetId(); op == "" {
			req.Operation = strings.ToLower(args[1])
		} else {
			req.ToState = cmp.Or(first(args[1:]), req.GetToState())
		}
		res, err := hub.TransitionTask(ctx, req)
		if err != nil {
			return err
		}
		if *asJSON {
			return cli.PrintJSON(cli.Message{Message: res.GetTask()})
		}
		cli.Print("%s is %s", task.GetId(), res.GetTask().GetState())
		if gate := workflow.OpenQuestion(res.GetTask()); gate.GetGate() != "" {
			advice := workflow.AnswerCommand(gate)
			if !hub.MayAnswer(ctx, gate) {
				advice = client.NotYours(gate)
			}
			cli.Say("the gate before %s holds it for %s: %s", gate.GetGate(), gate.GetAddressee(), advice)
		}
		hub.warnIfUnattended(ctx, task.GetRunId())
		return nil
	})
}
