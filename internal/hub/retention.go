package hub

import (
	"cmp"
	"context"
	"fmt"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/vocab"
)

const (
	// The first pruning waits, so that a hub that serves one short command does none.
	firstPruning = 5 * time.Minute
	pruneEvery   = time.Hour
	// requestMemory is how long a request id is honoured, and a lost attempt's late cost counted.
	requestMemory = 30 * 24 * time.Hour
	// pruneBatch bounds what one command deletes, and so how long those behind it wait.
	pruneBatch = 500
)

// retain prunes at intervals until ctx ends.
func (h *Hub) retain(ctx context.Context) {
	for pause := firstPruning; ; pause = pruneEvery {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		if _, err := h.Prune(WithCaller(ctx, &pb.Identity{Name: hubActor}), &pb.PruneRequest{}); err != nil && ctx.Err() == nil {
			h.logFault("cannot prune; trying again later", err)
		}
	}
}

// Prune deletes the ended runs and the logs that have outlived a retention, and what else the hub no longer needs.
func (h *Hub) Prune(ctx context.Context, req *pb.PruneRequest) (*pb.PruneResponse, error) {
	keep := cmp.Or(req.GetKeep(), h.config.Retention, &pb.Retention{})
	if min(keep.GetRuns().AsDuration(), keep.GetFailedRuns().AsDuration(), keep.GetLogs().AsDuration()) < 0 {
		return nil, refuse(Invalid, "a time to keep cannot be negative: leave it out to keep for ever")
	}
	h.pruning.Lock()
	defer h.pruning.Unlock()
	due, err := h.outlived(keep, time.Now())
	if err != nil || req.GetDryRun() {
		return &pb.PruneResponse{Keep: keep, Runs: due}, err
	}
	res := &pb.PruneResponse{Keep: keep}
	for _, run := range due {
		pruned, err := h.pruneRun(ctx, run)
		if err != nil {
			return nil, fmt.Errorf("prune run %s: %w", run.GetId(), err)
		}
		if pruned {
			res.Runs = append(res.Runs, run)
		}
	}
	return res, h.sweep(ctx)
}

// outlives says what a retention no longer keeps of a run.
func outlives(run *pb.Run, keep *pb.Retention, now time.Time) (whole, logs bool) {
	state, limit := vocab.RunState(run.GetState()), keep.GetFailedRuns()
	if state == vocab.RunSuccess {
		limit = keep.GetRuns()
	}
	past := func(limit time.Duration) bool {
		return state.Ended() && limit > 0 && now.Sub(run.GetUpdatedAt().AsTime()) > limit
	}
	return past(limit.AsDuration()), past(keep.GetLogs().AsDuration())
}

// outlived lists what is due to go. It reads no run while everything is kept for ever.
func (h *Hub) outlived(keep *pb.Retention, now time.Time) (due []*pb.PrunedRun, err error) {
	more := cmp.Or(keep.GetRuns().AsDuration(), keep.GetFailedRuns().AsDuration(), keep.GetLogs().AsDuration()) > 0
	for start := ""; more; more = start != "" {
		var page []*pb.Run
		if err := h.store.View(func(tx *store.Tx) error {
			var ids []string
			ids, start = tx.RunPage("", start, maxRunPage)
			for _, id := range ids {
				page = append(page, tx.Run(id))
			}
			return nil
		}); err != nil {
			return nil, err
		}
		for _, run := range page {
			whole, logs := outlives(run, keep, now)
			if !whole && !logs {
				continue
			}
			size, err := h.logs.Size(run.GetId())
			if err != nil {
				return nil, err
			}
			if whole || size > 0 {
				due = append(due, &pb.PrunedRun{
					Id: run.GetId(), Project: run.GetProject(), Branch: run.GetBranch(), State: run.GetState(), Tip: run.GetTip(),
					UpdatedAt: run.GetUpdatedAt(), LogsOnly: !whole, LogBytes: size,
				})
			}
		}
	}
	return due, nil
}

// pruneRun spares a run that has been resumed since it was listed.
func (h *Hub) pruneRun(ctx context.Context, run *pb.PrunedRun) (pruned bool, err error) {
	var unremoved error
	err = h.do(ctx, Caller(ctx).GetName(), func(c *change) error {
		pruned = c.tx.Run(run.GetId()).GetUpdatedAt().AsTime().Equal(run.GetUpdatedAt().AsTime())
		switch {
		case !pruned:
		case run.GetLogsOnly():
			c.administer(opPruneLogs, run.GetId(), fmt.Sprintf("%d bytes", run.GetLogBytes()))
			// On the writer, so that no attempt of a resumed run has begun to write there.
			c.after(func() { unremoved = h.logs.Remove(run.GetId()) })
		default:
			c.tx.DeleteRun(run)
			c.administer(opPruneRun, run.GetId(), fmt.Sprintf("%s of project %s, %s, at %s", run.GetBranch(), run.GetProject(), run.GetState(), run.GetTip()))
			c.after(func() { delete(h.plans, run.GetId()) })
		}
		return nil
	})
	return pruned, cmp.Or(err, unremoved)
}

// sweep clears what deleted runs have left, in this pruning or one that was cut short, and the hub's own stale notes.
func (h *Hub) sweep(ctx context.Context) error {
	var deleted []*pb.PrunedRun
	if err := h.store.View(func(tx *store.Tx) error { deleted = tx.PrunedRuns(); return nil }); err != nil {
		return err
	}
	for _, run := range deleted {
		if err := h.clearAfter(ctx, run); err != nil {
			return fmt.Errorf("clear what run %s left: %w", run.GetId(), err)
		}
	}
	cutoff := time.Now().Add(-requestMemory)
	if err := h.inBatches(ctx, func(tx *store.Tx) bool { return tx.ForgetBefore(cutoff, pruneBatch) }); err != nil {
		return err
	}
	return h.repos.Each(ctx, func(_ string, repo *git.Repo) error { return repo.Thin(ctx, uploads) })
}

func (h *Hub) clearAfter(ctx context.Context, run *pb.PrunedRun) error {
	repo, err := h.repos.Open(ctx, run.GetProject())
	if err != nil {
		return err
	}
	// What landed keeps a ref: a later run may start from it, and is spared its upload.
	if err := repo.Keep(ctx, uploads, git.Commit(run.GetTip())); err != nil {
		return err
	}
	if err := cmp.Or(repo.Forget(ctx, run.GetId()), h.logs.Remove(run.GetId())); err != nil {
		return err
	}
	return h.inBatches(ctx, func(tx *store.Tx) bool { return tx.DeleteEvents(run.GetId(), pruneBatch) })
}

// inBatches has the writer repeat a step, among other commands, until it is done.
func (h *Hub) inBatches(ctx context.Context, step func(*store.Tx) (done bool)) (err error) {
	for done := false; !done && err == nil; {
		err = h.do(ctx, hubActor, func(c *change) error { done = step(c.tx); return nil })
	}
	return err
}
