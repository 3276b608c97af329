package runner

import (
	"context"
	"errors"
	"fmt"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// Draft has an agent write a plan for what is asked, and returns it as Markdown. Of req it needs no plan, branch or output folder.
// Nobody else would collect the result, so a draft that this command leaves is cancelled.
func Draft(ctx context.Context, hub *Hub, req Request, asked string) (string, error) {
	r := &Runner{Request: req}
	run, err := r.startDraft(ctx, hub, asked)
	if err != nil {
		return "", err
	}
	id := run.GetId()
	following, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	worked := inBackground(func() error {
		if r.Worker != nil {
			stop(r.work(following, hub, run))
		}
		return nil
	})
	latest, narrator := run, Narrator{Say: r.Say}
	err = hub.FollowInView(following, nil, id, func(batch *pb.WatchEventsResponse) (bool, error) {
		narrator.Tell(batch)
		if batch.GetRun() != nil {
			latest = batch.GetRun()
		}
		return vocab.RunState(latest.GetState()).AtRest(), nil
	})
	if err != nil && following.Err() != nil {
		err = context.Cause(following)
	}
	if !vocab.RunState(latest.GetState()).Ended() {
		finishing, cancel := context.WithTimeout(context.WithoutCancel(ctx), deliveryLimit)
		defer cancel()
		if _, err := hub.CancelRun(finishing, &pb.CancelRunRequest{RunId: id, Reason: `"hub draft" has stopped`}); err != nil {
			r.Say(`warning: cannot cancel the draft: %v; try "hub cancel %s"`, err, id)
		}
	}
	if stop(nil); hub.awaitWorker(worked) && r.Worker != nil {
		hub.retireWorker(run, true)
	}
	switch {
	case vocab.RunState(latest.GetState()) == vocab.RunSuccess:
		return ClosingReport(context.WithoutCancel(ctx), hub, id, "")
	case ctx.Err() != nil:
		return "", errors.New("interrupted, so there is no plan")
	case err != nil:
		return "", err
	}
	return "", fmt.Errorf("there is no plan: %s", latest.GetError().GetMessage())
}

func (r *Runner) startDraft(ctx context.Context, hub *Hub, asked string) (_ *pb.Run, err error) {
	here := r.Checkout
	if err := r.describeCheckout(ctx); err != nil {
		return nil, err
	}
	if err := here.Upload(ctx, hub, here.Head); err != nil {
		return nil, err
	}
	if err := r.uploadSnapshot(ctx, hub); err != nil {
		return nil, err
	}
	started, err := hub.StartRun(ctx, &pb.StartRunRequest{Project: here.Project, Base: string(here.Head), Settings: r.Settings, DraftRequest: asked})
	if err != nil {
		return nil, err
	}
	r.Say("run %s drafts a plan from %s", started.GetRun().GetId(), here.Head.Short())
	r.warnOfStart(ctx, hub, started.GetRun())
	return started.GetRun(), nil
}
