package hubcmd

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/live"
	"github.com/felloe-hq/felloe/internal/runner"
	"github.com/felloe-hq/felloe/internal/vocab"
)

func watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "watch [RUN]", Short: "Follow a run until it ends or waits for a person",
		Long: "Print a run's events from its start, until it ends or waits for a person.\n" +
			"In a terminal, a live view of its active tasks stays below them.\n" + runArgument,
		Example: "  hub watch\n  hub watch r3 --json | jq .taskLanded", Args: cobra.MaximumNArgs(1),
	}
	asJSON := cmd.Flags().Bool("json", false, "print every event, as one line of JSON each")
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		run, err := hub.findRun(ctx, first(args))
		if err != nil {
			return err
		}
		hub.warnIfUnattended(ctx, run.GetId())
		if *asJSON {
			return unlessInterrupted(ctx, hub.Follow(ctx, run.GetId(), func(batch *pb.WatchEventsResponse) (bool, error) {
				return vocab.RunState(batch.GetRun().GetState()).AtRest(), printJSONLines(os.Stdout, batch.GetEvents()...)
			}, nil))
		}
		view, closeView := openView(hub.ViewOf(ctx, run.GetId()))
		narrator := runner.Narrator{Say: cli.Print}
		err = hub.FollowInView(ctx, view, run.GetId(), func(batch *pb.WatchEventsResponse) (bool, error) {
			narrator.Tell(batch)
			view.Show(batch)
			run = batch.GetRun()
			return vocab.RunState(run.GetState()).AtRest(), nil
		})
		closeView()
		if err == nil {
			cli.Print("run %s: %s", run.GetId(), strings.TrimSuffix(run.GetState()+": "+run.GetError().GetMessage(), ": "))
		}
		return unlessInterrupted(ctx, err)
	})
}

// unlessInterrupted is for commands that only look, for which Ctrl-C is a normal end.
func unlessInterrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// openView takes the terminal, if there is one, until closeView is called.
func openView(config live.Config) (view *live.View, closeView func()) {
	config.Files = live.Files{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	config.Plain = os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb"
	if view = live.Open(config); view == nil {
		return nil, func() {}
	}
	restore := cli.Divert(view)
	return view, func() {
		view.Close()
		restore()
	}
}
