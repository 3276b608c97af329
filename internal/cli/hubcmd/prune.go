package hubcmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
)

// retentionFlags returns the retention that the flags will fill in. standard ends the help of each.
func retentionFlags(flags *pflag.FlagSet, standard string) *pb.Retention {
	keep := &pb.Retention{}
	limit := func(field **durationpb.Duration, name, what string) {
		flags.Func(name, "delete "+what+" at this `AGE`, such as 90d"+standard, func(text string) error {
			// Zero is refused, since some would mean "for ever" by it and others "not at all".
			age, valid := cli.ParseSpan(text)
			if !valid {
				return errors.New("give a time above zero, such as 90d or 12h, or leave the flag out to keep them")
			}
			*field = durationpb.New(age)
			return nil
		})
	}
	limit(&keep.Runs, "keep-runs", "runs that succeeded")
	limit(&keep.FailedRuns, "keep-failed-runs", "failed and partial runs")
	limit(&keep.Logs, "keep-logs", "the logs of ended runs")
	return keep
}

func pruneCommand() *cobra.Command {
	var (
		req    pb.PruneRequest
		keep   *pb.Retention
		asJSON *bool
	)
	cmd := connectedExactly(&cobra.Command{
		Use: "prune", Short: `Delete old runs and logs, by the ages given here or else to "hub serve"`,
		Long: `Delete ended runs and their logs, by the age of each run's last event. With no --keep flag,
it goes by those of "hub serve". A run that is running, waiting or paused is never touched.`,
		Example: `  hub prune --keep-runs 90d --keep-logs 14d --dry-run`,
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, hub *connection, _ []string) error {
		if proto.Size(keep) > 0 {
			req.Keep = keep
		}
		res, err := hub.Prune(ctx, &req)
		if err != nil {
			return err
		}
		for _, run := range res.GetRuns() {
			if hub.Local != nil && !req.GetDryRun() && !run.GetLogsOnly() {
				hub.RemoveWorkerFolders(run.GetId())
			}
		}
		if *asJSON {
			return cli.PrintJSON(cli.Message{Message: res})
		}
		printPruned(res, req.GetDryRun())
		return nil
	})
	keep, asJSON = retentionFlags(cmd.Flags(), ""), jsonFlag(cmd)
	cmd.Flags().BoolVar(&req.DryRun, "dry-run", false, "show what would be deleted, and delete nothing")
	return cmd
}

func printPruned(res *pb.PruneResponse, dryRun bool) {
	if proto.Size(res.GetKeep()) == 0 {
		cli.Say("this hub keeps every run and log: say what may go with --keep-runs, --keep-failed-runs or --keep-logs")
		return
	}
	if len(res.GetRuns()) == 0 {
		cli.Say("nothing is old enough to delete")
		return
	}
	rows := [][]string{{"RUN", "BRANCH", "STATE", "LAST EVENT", "LOGS", "DELETED"}}
	if dryRun {
		rows[0][5] = "WOULD DELETE"
	}
	for _, run := range res.GetRuns() {
		what := "run and logs"
		if run.GetLogsOnly() {
			what = "logs"
		}
		rows = append(rows, []string{run.GetId(), run.GetBranch(), run.GetState(), cli.When(run.GetUpdatedAt()), byteSize(run.GetLogBytes()), what})
	}
	cli.PrintTable(rows)
}
