package hubcmd

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// named is how a command's answer refers to a task: by its present number, and its title to show that it is the one meant.
func named(task *pb.Task) string {
	return "task " + report.TaskName(task) + " (" + report.Clip(task.GetTitle(), 60) + ")"
}

// targetFlags defines --run and --task, and returns what finds the hub's ids for them.
func targetFlags(cmd *cobra.Command, about string) func(context.Context, *connection) (runID, taskID string, err error) {
	runName, taskName := runFlag(cmd), cmd.Flags().String("task", "", about)
	return func(ctx context.Context, hub *connection) (string, string, error) {
		if *taskName == "" && cmd.Flags().Changed("task") {
			return "", "", cli.Inputf("--task is empty: name a task, or leave it out for the whole run")
		}
		return hub.findTarget(ctx, *runName, *taskName)
	}
}

// findTarget returns the ids of a run and, if one is named, of a task.
func (c *connection) findTarget(ctx context.Context, runName, taskName string) (runID, taskID string, err error) {
	if taskName == "" {
		run, err := c.findRun(ctx, runName)
		return run.GetId(), "", err
	}
	task, err := c.findTask(ctx, runName, taskName)
	return task.GetRunId(), task.GetId(), err
}

func tellCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "tell TEXT", Short: "Give a run, or one task, an instruction that overrides the plan",
		Long: `Record a decision. It is in every later brief that it concerns, and in the closing report.
With --task, that task's implementer, if at work, is interrupted and goes on from its work.`,
		Example: `  hub tell "Use the standard library only."
  hub tell --task 2 "Sessions last 30 minutes, not 30 days."`,
		Args: cobra.MinimumNArgs(1),
	}
	target := targetFlags(cmd, "the `TASK` that it is about (default: the whole run)")
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		runID, taskID, err := target(ctx, hub)
		if err != nil {
			return err
		}
		res, err := hub.Tell(ctx, &pb.TellRequest{RunId: runID, TaskId: taskID, Text: strings.Join(args, " ")})
		switch task := res.GetTask(); {
		case err != nil:
			return err
		case task == nil:
			cli.Print("run %s has your decision, for every job that starts from now on; --task also interrupts a task that is at work", runID)
		case res.GetInterrupted():
			cli.Print("%s is interrupted, and goes on from its work with your decision", named(task))
		case workflow.StateOf(task) == workflow.Completed:
			cli.Print(`%s is completed, so your decision reaches only later work; "hub revise --task %s" changes its code`, named(task), vocab.ShellWord(report.TaskName(task)))
		default:
			cli.Print("%s has your decision, for when an agent next works on it", named(task))
		}
		if vocab.RunState(res.GetRun().GetState()).Ended() {
			cli.Say(`The run has ended: its "hub run" command takes it up again.`)
		}
		hub.warnIfUnattended(ctx, runID)
		return nil
	})
}

func reviseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "revise [TEXT]", Short: "Add a task that changes landed work",
		Long: "Add a task that changes landed work, also to a run that has finished. It is checked and reviewed like any other.",
		Example: `  hub revise --task 2 "Return 404, not 500, for an unknown user."
  hub revise --deferred`,
	}
	target := targetFlags(cmd, "the landed `TASK` that it is about (default: the whole run)")
	deferred := cmd.Flags().Bool("deferred", false, "mend the findings that were deferred or parked")
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		if len(args) == 0 && !*deferred {
			return cli.Inputf("say what should change, or give --deferred")
		}
		runID, taskID, err := target(ctx, hub)
		if err != nil {
			return err
		}
		before, err := hub.GetRun(ctx, &pb.GetRunRequest{RunId: runID})
		if err != nil {
			return err
		}
		res, err := hub.Revise(ctx, &pb.ReviseRequest{RunId: runID, TaskId: taskID, Text: strings.Join(args, " "), Deferred: *deferred})
		if err == nil {
			cli.Print("%s is added to run %s", named(res.GetTask()), runID)
			hub.sayWhatFollows(ctx, before.GetRun())
		}
		return err
	})
}

func revertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "revert TASK", Short: "Take a landed task out, with a new commit",
		Long: `Take a landed task and its revisions out, with new commits that must pass the checks.
The task stays out until "hub task retry" does it again.`,
		Example: `  hub revert 3 --reason "We do not want telemetry."`, Args: cobra.ExactArgs(1),
	}
	runName, reason := runFlag(cmd), cmd.Flags().String("reason", "", "why, for the commit, later agents and the report")
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		task, err := hub.findTask(ctx, *runName, args[0])
		if err != nil {
			return err
		}
		before, err := hub.GetRun(ctx, &pb.GetRunRequest{RunId: task.GetRunId()})
		if err != nil && task.GetRunId() != "" {
			return err
		}
		res, err := hub.RevertTask(ctx, &pb.RevertTaskRequest{TaskId: task.GetId(), Reason: *reason})
		if err != nil {
			return err
		}
		if res.GetRevert() == nil {
			cli.Print("%s is withdrawn, and had landed nothing", named(task))
		} else {
			cli.Print("%s is to be taken out by task %s, whose commit must pass the checks", named(task), report.TaskName(res.GetRevert()))
		}
		if engine.Excluded(res.GetTask()) && task.GetPlacement().GetPosition() >= 0 {
			cli.Print(`it then stays out, until "hub task retry %s"`, vocab.ShellWord(report.TaskName(task)))
		}
		hub.sayWhatFollows(ctx, before.GetRun())
		return nil
	})
}

// sayWhatFollows says what carries out work that a person has added to a run, given as it was before.
func (c *connection) sayWhatFollows(ctx context.Context, run *pb.Run) {
	runID := run.GetId()
	if also := report.AlsoGoesOn(run); also != "" {
		cli.Say("%s", also)
	}
	switch now, _ := c.GetRun(ctx, &pb.GetRunRequest{RunId: runID}); {
	case vocab.RunState(now.GetRun().GetState()) == vocab.RunSuccess:
		cli.Say("Run %s has nothing more to do.", runID)
	case warnIfNobodyServes(now):
	case c.Local != nil:
		cli.Say(`The "hub run" that is at work carries it out.`)
	default:
		cli.Say(`Follow it with "hub watch %s", and then get the branch with "hub fetch %[1]s".`, runID)
	}
}
