package hubcmd

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/worker"
	"github.com/felloe-hq/felloe/internal/worker/agent"
)

// localWorker is the worker inside a command whose hub is local.
type localWorker struct {
	agents []agent.Agent
	slots  int
}

// prepareWorker checks all that the local worker needs, before anything is started.
func (e *execution) prepareWorker() (err error) {
	e.worker.slots = e.slots
	if !e.settings.flags.Changed("slots") {
		e.worker.slots = cmp.Or(e.here.config.Slots, e.slots)
	}
	if e.worker.slots < 1 || e.worker.slots > vocab.MaxSlots {
		return cli.Inputf("--slots must be from 1 to %d", vocab.MaxSlots)
	}
	e.worker.agents, err = e.agents.Agents()
	return err
}

// workOn runs the local worker, which has a folder for this run alone, until ctx ends.
func (e *execution) workOn(ctx context.Context, run *pb.Run) (worked bool, err error) {
	config := worker.Config{
		Dir: e.workerDir(run), Agents: e.worker.agents, CheckpointEvery: worker.DefaultCheckpointEvery, Hub: e.hub.Client, Log: quietLog(),
		Self: &pb.Worker{Name: "local", Slots: int32(e.worker.slots), RunId: run.GetId(), Labels: run.GetSettings().GetLabels(), Version: cli.Version()},
	}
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

func (e *execution) workerDir(run *pb.Run) string {
	return filepath.Join(e.hub.dir, "workers", run.GetId())
}
