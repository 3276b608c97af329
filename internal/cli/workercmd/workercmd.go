// Package workercmd is the command line of the worker program.
package workercmd

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/client"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/worker"
)

// Main runs the program and returns its exit status.
func Main(args []string) cli.Status {
	root := &cobra.Command{Use: "worker", Short: "Run coding agents for a Felloe hub"}
	root.AddCommand(runCommand())
	_, err := cli.Execute(root, args)
	return cli.StatusOf(err)
}

type options struct {
	hub        cli.HubFlags
	agents     cli.AgentFlags
	data, name string
	slots      int32
	labels     []string
	checkpoint time.Duration
}

func runCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Join a hub and do its jobs",
		Long: `Join a hub and do its jobs, until stopped. The worker goes on while the hub is
away, and on Ctrl-C or SIGTERM hands its unfinished work back.`,
		Example: `  FELLOE_TOKEN=felloe:... worker run --data ~/felloe-worker --slots 2`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	o.hub.Register(flags)
	o.agents.Register(flags)
	flags.StringVar(&o.data, "data", "", "the `DIR` for clones and worktrees (default: under the user's state directory)")
	flags.StringVar(&o.name, "name", "", "the `NAME` that the hub shows (default: the host's)")
	flags.Int32Var(&o.slots, "slots", worker.DefaultSlots, "how many jobs to take at once")
	flags.StringSliceVar(&o.labels, "label", nil, "a `LABEL` that runs can require (repeatable)")
	flags.DurationVar(&o.checkpoint, "checkpoint-every", worker.DefaultCheckpointEvery, "how often to upload an agent's unfinished work")
	return cmd
}

func (o *options) run(ctx context.Context) error {
	if o.slots < 1 || o.slots > vocab.MaxSlots || o.checkpoint <= 0 {
		return cli.Inputf("--slots must be from 1 to %d, and --checkpoint-every more than zero", vocab.MaxSlots)
	}
	token, found, err := o.hub.Find(true)
	if err != nil {
		return err
	}
	if !found {
		return cli.Inputf(`a worker needs a token: get one from "hub token create --name NAME --role worker", and give it with --token or FELLOE_TOKEN`)
	}
	agents, err := o.agents.Agents()
	if err := cmp.Or(err, git.CheckVersion(ctx)); err != nil {
		return err
	}
	if o.data == "" {
		if o.data, err = cli.StateDir("worker"); err != nil {
			return err
		}
	}
	hub, err := client.New(client.Config{Token: token})
	if err != nil {
		return err
	}
	defer hub.Close()
	host, _ := os.Hostname() // "worker" will do.
	w, err := worker.Open(ctx, worker.Config{
		Dir: o.data, Agents: agents, CheckpointEvery: o.checkpoint, Hub: hub, Log: slog.New(slog.NewTextHandler(os.Stderr, nil)),
		Self: &pb.Worker{Name: cmp.Or(o.name, host, "worker"), Slots: o.slots, Labels: o.labels, Reviewer: o.agents.Reviewer, Version: cli.Version()},
	})
	if err != nil {
		return err
	}
	defer w.Close()
	return w.Run(ctx)
}
