package hubcmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// steering returns a command that does one thing to a run.
func steering(verb, short, done string, act func(ctx context.Context, hub *connection, runID string) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: verb + " [RUN]", Short: short, Long: short + ".\n" + runArgument,
		Example: fmt.Sprintf("  hub %s\n  hub %[1]s r3", verb), Args: cobra.MaximumNArgs(1),
	}
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		run, err := hub.findRun(ctx, first(args))
		if err != nil {
			return err
		}
		if err := act(ctx, hub, run.GetId()); err != nil {
			return err
		}
		cli.Print("run %s %s", run.GetId(), done)
		return nil
	})
}

func pauseCommand() *cobra.Command {
	return steering("pause", "Stop a run's agents for now, keeping their work", `is paused; "hub resume" lets it go on`,
		func(ctx context.Context, hub *connection, runID string) error {
			_, err := hub.PauseRun(ctx, &pb.PauseRunRequest{RunId: runID})
			return err
		})
}

func resumeCommand() *cobra.Command {
	return steering("resume", "Let a paused run go on", "goes on", func(ctx context.Context, hub *connection, runID string) error {
		_, err := hub.ResumeRun(ctx, &pb.ResumeRunRequest{RunId: runID})
		if err == nil {
			hub.warnIfUnattended(ctx, runID)
		}
		return err
	})
}

func cancelCommand() *cobra.Command {
	var reason string
	cmd := steering("cancel", "Stop a run's agents and end it, keeping their work", `is cancelled; its "hub run" command takes it up again`,
		func(ctx context.Context, hub *connection, runID string) error {
			_, err := hub.CancelRun(ctx, &pb.CancelRunRequest{RunId: runID, Reason: reason})
			return err
		})
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the audit trail")
	return cmd
}

func dismissCommand() *cobra.Command {
	return steering("dismiss", "Take a run that has ended off the dashboard's list of what needs you", "is dismissed",
		func(ctx context.Context, hub *connection, runID string) error {
			_, err := hub.DismissRun(ctx, &pb.DismissRunRequest{RunId: runID})
			return err
		})
}

func (c *connection) warnIfUnattended(ctx context.Context, runID string) {
	if res, err := c.GetRun(ctx, &pb.GetRunRequest{RunId: runID}); err == nil {
		warnIfNobodyServes(res)
	}
}

func warnIfNobodyServes(res *pb.GetRunResponse) (warned bool) {
	if warned = res.GetOutlook().GetStalled() && (res.GetUnserved() != "" || vocab.RunState(res.GetRun().GetState()) == vocab.RunPaused); warned {
		cli.Say("%s", advise(res.GetOutlook().GetObstacles()[0].GetExplanation(), ""))
	}
	return warned
}
