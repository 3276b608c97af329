// Package workercmd is the command line of the worker program.
package workercmd

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/client"
	"github.com/felloe-hq/felloe/internal/config"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/worker"
	"github.com/felloe-hq/felloe/internal/worker/guard"
)

// Command returns the program's commands.
func Command() *cobra.Command {
	root := &cobra.Command{Use: "worker", Short: "Run coding agents for a Felloe hub", Example: "  worker doctor\n  worker run --slots 2"}
	root.AddCommand(runCommand(), doctorCommand(), cli.SchemaCommand("worker", config.WorkerName, config.WorkerSchema))
	return cli.Finish(root, cli.Completions{})
}

// Main runs the program and returns its exit status.
func Main(args []string) cli.Status {
	_, err := cli.Execute(Command(), args)
	return cli.StatusOf(err)
}

type options struct {
	hub        cli.HubFlags
	agents     cli.AgentFlags
	data, name string
	slots      int32
	labels     []string
	checkpoint time.Duration
	idleExit   time.Duration
}

func runCommand() *cobra.Command {
	var o options
	var logging cli.LogFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Join a hub and do its jobs",
		Long: `Join a hub and do its jobs, until stopped. The worker goes on while the hub is
away, and on Ctrl-C or SIGTERM hands its unfinished work back.`,
		Example: `  FELLOE_TOKEN=felloe:... worker run --data ~/felloe-worker --slots 2`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return logging.Run(func(log *slog.Logger) error { return o.run(cmd.Context(), cmd.Flags(), log) })
		},
	}
	flags := cmd.Flags()
	o.register(flags)
	logging.Register(flags)
	flags.StringVar(&o.name, "name", "", "the `NAME` that the hub shows (default: the host's)")
	flags.Int32Var(&o.slots, "slots", worker.DefaultSlots, "how many jobs to take at once")
	flags.StringSliceVar(&o.labels, "label", nil, "a `LABEL` that runs can require (repeatable)")
	flags.DurationVar(&o.checkpoint, "checkpoint-every", worker.DefaultCheckpointEvery, "how often to upload an agent's unfinished work")
	flags.DurationVar(&o.idleExit, "idle-exit", 0, "exit with status 0 after this long without a job (default: never)")
	return cmd
}

// register adds the flags that say where and with what a worker works.
func (o *options) register(flags *pflag.FlagSet) {
	o.hub.Register(flags)
	o.agents.Register(flags)
	flags.StringVar(&o.data, "data", "", "the `DIR` for clones and worktrees, one for each worker (default: ~/.local/state/felloe/worker, with worktrees in ~/felloe)")
}

func (o *options) token() (auth.Token, error) {
	token, found, err := o.hub.Find(true)
	if err == nil && !found {
		err = cli.Inputf(`a worker needs a token: get one from "hub token create --name NAME --role worker", and give it with --token or FELLOE_TOKEN`)
	}
	return token, err
}

func (o *options) dataDir() (string, error) {
	if o.data != "" {
		return o.data, nil
	}
	return cli.StateDir("worker")
}

func (o *options) run(ctx context.Context, flags *pflag.FlagSet, log *slog.Logger) error {
	if o.slots < 1 || o.slots > vocab.MaxSlots || o.checkpoint <= 0 {
		return cli.Inputf("--slots must be from 1 to %d, and --checkpoint-every more than zero", vocab.MaxSlots)
	}
	if o.idleExit < 0 {
		return cli.Inputf("--idle-exit must not be negative")
	}
	file, _, err := o.agents.Load()
	if err != nil {
		return err
	}
	token, err := o.token()
	if err != nil {
		return err
	}
	config, err := o.agents.Worker(ctx, file)
	if err := cmp.Or(err, git.CheckVersion(ctx)); err != nil {
		return err
	}
	if config.Dir, err = o.dataDir(); err != nil {
		return err
	}
	if dir, err := filepath.Abs(o.data); err == nil && o.data != "" && !worker.HasDotFolder(dir) {
		config.TreesDir = filepath.Join(dir, "work")
	}
	if !flags.Changed("slots") {
		o.slots = cmp.Or(int32(file.Slots), o.slots)
	}
	if !flags.Changed("label") {
		o.labels = file.Labels
	}
	host, _ := os.Hostname() // "worker" will do.
	config.Self.Name, config.Self.Slots, config.Self.Labels = cmp.Or(o.name, file.Name, host, "worker"), o.slots, o.labels
	for _, project := range file.Projects {
		config.Self.Projects = append(config.Self.Projects, project.Name)
	}
	config.CheckpointEvery, config.IdleExit, config.Log = o.checkpoint, o.idleExit, log
	if config.Hub, err = client.New(client.Config{Token: token}); err != nil {
		return err
	}
	defer config.Hub.Close()
	w, err := worker.Open(ctx, config)
	if err != nil {
		return err
	}
	defer w.Close()
	cli.OutliveReaders()
	cli.KeepFromJobs(guard.DataFolder, o.data)
	return w.Run(ctx)
}
