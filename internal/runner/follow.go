package runner

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/live"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// ErrGoesOn means that the person has stopped following a run which others work on.
var ErrGoesOn = errors.New("the run goes on without this command")

// errPutOff ends the following of a run whose questions the person has put off.
var errPutOff = errors.New("the run waits, and nothing is left to ask")

// Follow tells of a run's events after afterSeq, and works on the run if the hub is local, until its state is one that
// until accepts. Then it delivers. If ctx ends first, it pauses a local run that no other command is there to take over.
func (r *Runner) Follow(ctx context.Context, hub *Hub, run *pb.Run, afterSeq uint64, until func(vocab.RunState) bool) (Outcome, error) {
	id := run.GetId()
	if err := hub.join(ctx, id); err != nil {
		return Outcome{}, err
	}
	r.out.learnKeys(run)
	following, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	worked := inBackground(func() error {
		if r.Worker != nil && !vocab.RunState(run.GetState()).Ended() {
			stop(r.work(following, hub, run))
		}
		return nil
	})
	latest, err := r.show(following, hub, id, afterSeq, until)
	state := vocab.RunState(latest.GetState())
	// At a question with nothing else going on, Ctrl-C has nothing to stop.
	interrupted := ctx.Err() != nil && !until(state)
	if ctx.Err() != nil {
		err = nil
	}
	if interrupted && r.Worker != nil {
		r.Say("stopping, and keeping the work so far")
	}
	stop(nil)
	stopped := hub.awaitWorker(worked)

	finishing, cancel := finishingContext(ctx, latest)
	defer cancel()
	last := r.Worker != nil && hub.leave(id, func() {
		if interrupted {
			// It fails if the run has just ended, which is as good, or if the hub is away, which the next call reports.
			_, _ = hub.PauseRun(finishing, &pb.PauseRunRequest{RunId: id})
		}
		if stopped {
			hub.retireWorker(run, state == vocab.RunSuccess)
		}
	})
	if interrupted && !last {
		return Outcome{}, ErrGoesOn
	}
	if interrupted {
		err = r.record(finishing, hub, id, math.MaxUint64, nil, func(*pb.Run) bool { return true })
	}
	if err != nil {
		return Outcome{}, err
	}
	return r.conclude(finishing, hub, id)
}

// awaitWorker reports whether the local worker, which has been told to stop, did so in time.
func (h *Hub) awaitWorker(worked <-chan error) bool {
	defer h.waitingFor("the jobs to stop and hand in their work, for up to %s", workerLimit)()
	err := await(worked, workerLimit, errors.New("a job did not stop; its work stays on disk, and the same command again takes it up"))
	if err != nil {
		h.say("warning: %v", err)
	}
	return err == nil
}

// finishingContext obeys Ctrl-C. When that or the run's timeout has come already, it gives the last steps a short time.
func finishingContext(ctx context.Context, run *pb.Run) (context.Context, context.CancelFunc) {
	if ctx.Err() != nil {
		ctx = context.WithoutCancel(ctx)
	} else if vocab.ErrorCode(run.GetError().GetCode()) != vocab.CodeTimeout {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, deliveryLimit, fmt.Errorf("gave up after %s", deliveryLimit))
}

// show follows a run on the display, and returns it as it was last seen.
func (r *Runner) show(ctx context.Context, hub *Hub, runID string, afterSeq uint64, until func(vocab.RunState) bool) (latest *pb.Run, err error) {
	var reporting sync.WaitGroup
	defer reporting.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if r.ProgressEvery > 0 {
		reporting.Go(func() { r.reportAtIntervals(ctx, hub, runID) })
	}
	var view *live.View
	if r.OpenView != nil {
		config := hub.ViewOf(ctx, runID)
		config.HasWorker, config.Leave = r.Worker != nil, func() { stop(errPutOff) }
		config.Answer = func(ctx context.Context, req *pb.AnswerQuestionRequest) error {
			_, err := hub.AnswerQuestion(ctx, req)
			return err
		}
		var closeView func()
		view, closeView = r.OpenView(config)
		defer closeView()
	}
	err = r.record(ctx, hub, runID, afterSeq, view, func(run *pb.Run) bool {
		latest = run
		return until(vocab.RunState(run.GetState())) && !view.Asking()
	})
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if errors.Is(err, errPutOff) {
		return latest, nil
	}
	return latest, err
}

// record writes the output folder from all of a run's events, and tells of those after afterSeq.
func (r *Runner) record(ctx context.Context, hub *Hub, runID string, afterSeq uint64, view *live.View, done func(*pb.Run) bool) error {
	files, narrator := r.out.writer(hub), Narrator{Say: r.Say, After: afterSeq}
	return hub.FollowInView(ctx, view, runID, func(batch *pb.WatchEventsResponse) (bool, error) {
		narrator.Tell(batch)
		stepped := false
		for _, event := range batch.GetEvents() {
			if event.GetSeq() > afterSeq {
				stepped = stepped || event.GetJobFinished() != nil || event.GetRunChanged() != nil
			}
		}
		if stepped && r.ProgressEvery > 0 {
			r.reportProgress(ctx, hub, runID)
		}
		files.take(ctx, batch)
		view.Show(batch)
		return batch.GetRun() != nil && done(batch.GetRun()), nil
	})
}

// FollowInView follows a run with all that a view, which may be nil, needs.
func (h *Hub) FollowInView(ctx context.Context, view *live.View, runID string, each func(*pb.WatchEventsResponse) (done bool, err error)) error {
	return h.FollowWith(ctx, &pb.WatchEventsRequest{RunId: runID, WithActivity: view != nil}, func(batch *pb.WatchEventsResponse) (bool, error) {
		if trouble := batch.GetTrouble(); trouble != "" {
			h.say("warning: %s", trouble)
		}
		return each(batch)
	}, view.Away)
}

func (r *Runner) reportAtIntervals(ctx context.Context, hub *Hub, runID string) {
	for ticks := time.Tick(r.ProgressEvery); ; {
		select {
		case <-ticks:
			r.reportProgress(ctx, hub, runID)
		case <-ctx.Done():
			return
		}
	}
}

// reportProgress says nothing when it fails, since following the run reports a hub that is away.
func (r *Runner) reportProgress(ctx context.Context, hub *Hub, runID string) {
	if res, err := hub.GetRun(ctx, &pb.GetRunRequest{RunId: runID}); err == nil {
		r.Progress(res.GetProgress())
	}
}
