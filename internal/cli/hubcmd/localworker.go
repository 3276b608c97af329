package hubcmd

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/worker"
	"github.com/felloe-hq/felloe/internal/worker/workspace"
)

// localWorker is the worker inside a command whose hub is local.
type localWorker = worker.Config

// prepareWorker checks all that the local worker needs, before anything is started.
func (e *execution) prepareWorker(ctx context.Context) error {
	file, _, err := e.agents.Load()
	if err != nil {
		return err
	}
	project, slots := e.here.config, e.slots
	if !e.settings.flags.Changed("slots") {
		slots = cmp.Or(project.Slots, file.Slots, slots)
	}
	if slots < 1 || slots > vocab.MaxSlots {
		return cli.Inputf("--slots must be from 1 to %d", vocab.MaxSlots)
	}
	// Only here may a project ask for variables and files: the user has chosen to run it, in their own checkout.
	file.Env = slices.Concat(file.Env, project.Env)
	if e.worker, err = e.agents.Worker(ctx, file); err != nil {
		return err
	}
	// The checkout counts even with nothing to copy, since its git identity, signing and hooks apply.
	local := e.worker.LocalFiles(e.here.project)
	if local.From == "" || len(project.Copy) > 0 {
		local = workspace.LocalFiles{From: e.here.repo.Root(), Paths: slices.Concat(local.Paths, project.Copy)}
	}
	e.worker.LocalFiles = func(string) workspace.LocalFiles { return local }
	e.worker.Self.Name, e.worker.Self.Slots = cmp.Or(file.Name, "local"), int32(slots)
	if file.DailyBudget != nil {
		// The day's spending outlives a run, and counts in every repository.
		e.worker.SpendingDir, err = cli.StateDir("spending")
	}
	return err
}

// workOn runs the local worker, which has a folder for this run alone, until ctx ends.
func (e *execution) workOn(ctx context.Context, run *pb.Run) (worked bool, err error) {
	config := e.worker
	config.Dir, config.CheckpointEvery, config.Hub, config.Log = e.hub.workerDir(run.GetId()), worker.DefaultCheckpointEvery, e.hub.Client, quietLog()
	if guarded := config.Sandbox.Guard; guarded != nil {
		guarded.Private = append(guarded.Private, e.hub.dir)
	}
	config.Self = proto.CloneOf(config.Self)
	config.Self.RunId, config.Self.Labels = run.GetId(), run.GetSettings().GetLabels()
	w, err := worker.Open(ctx, config)
	if errors.Is(err, worker.ErrInUse) {
		cli.Say(`another "hub run" is working on this run, with its own agent; following it, and taking over if it stops`)
		config.AwaitFolder = true
		w, err = worker.Open(ctx, config)
	}
	if err != nil {
		return false, err
	}
	defer w.Close()
	return true, w.Run(ctx)
}

func (c *connection) workerDir(runID string) string { return filepath.Join(c.dir, "workers", runID) }
