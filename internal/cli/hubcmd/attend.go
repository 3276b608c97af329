package hubcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/live"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// attend works on a run, if the hub is local, and follows it until over says so or the user interrupts. Then it delivers.
func (e *execution) attend(ctx context.Context, run *pb.Run, afterSeq uint64, over func(vocab.RunState) bool) error {
	following, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var (
		helpers sync.WaitGroup
		worked  bool
	)
	if e.hub.local != nil && !vocab.RunState(run.GetState()).Ended() {
		helpers.Go(func() {
			var err error
			if worked, err = e.workOn(following, run); err != nil {
				stop(err)
			}
		})
	}
	if e.hub.local != nil && !vocab.RunState(run.GetState()).Ended() && e.progressEvery == 0 {
		defer e.hub.offerDashboard(ctx, run)()
	}
	if e.progressEvery > 0 {
		helpers.Go(func() { e.reportAtIntervals(following, run.GetId()) })
	}
	view, closeView := e.openView(func() { stop(errLeft) })
	var state vocab.RunState
	err := e.follow(following, run.GetId(), afterSeq, view, func(now vocab.RunState) bool {
		state = now
		return over(now) && !view.Asking()
	})
	closeView()
	if following.Err() != nil {
		err = context.Cause(following)
	}
	// At a question with nothing else going on, Ctrl-C has nothing to stop.
	interrupted := ctx.Err() != nil && !over(state)
	if errors.Is(err, errLeft) || ctx.Err() != nil && !interrupted {
		err = nil
	}
	if interrupted && e.hub.local != nil {
		cli.Say("stopping, and keeping the work so far")
	}
	stop(nil)
	helpers.Wait()

	ctx = context.WithoutCancel(ctx)
	switch {
	case interrupted && !worked:
		cli.Say(`no longer following; run %s goes on. Follow it with "hub watch %[1]s", or end it with "hub cancel %[1]s"`, run.GetId())
		return e.printUnfinished(ctx, run, cli.Failure)
	case interrupted:
		// It fails only if the run has just ended, which is as good.
		_, _ = e.hub.PauseRun(ctx, &pb.PauseRunRequest{RunId: run.GetId()})
		if err := e.follow(ctx, run.GetId(), ^uint64(0), nil, func(vocab.RunState) bool { return true }); err != nil {
			return err
		}
	case err != nil:
		return err
	}
	return e.conclude(ctx, run.GetId())
}

// follow writes the output folder from all of a run's events, and tells of those after afterSeq.
func (e *execution) follow(ctx context.Context, runID string, afterSeq uint64, view *live.View, over func(vocab.RunState) bool) error {
	files := e.out.writer(e.hub)
	return e.hub.followIn(ctx, view, runID, func(batch *pb.WatchEventsResponse) (bool, error) {
		stepped := false
		for _, event := range batch.GetEvents() {
			if event.GetSeq() > afterSeq {
				tell(cli.Say, event)
				stepped = stepped || event.GetJobFinished() != nil || event.GetRunChanged() != nil
			}
		}
		if stepped && e.progressEvery > 0 {
			e.reportProgress(ctx, runID)
		}
		files.take(ctx, batch)
		view.Show(batch)
		return batch.GetRun() != nil && over(vocab.RunState(batch.GetRun().GetState())), nil
	})
}

func (c *connection) sayAway() {
	if c.local == nil {
		cli.Say("the hub is away; waiting for it")
	}
}

func tell(say func(string, ...any), event *pb.Event) {
	if line := report.Narrate(event); line != "" {
		say("%s %s", event.GetTime().AsTime().Local().Format(time.TimeOnly), line)
	}
}

// conclude delivers the branch, writes the closing report and prints the result.
func (e *execution) conclude(ctx context.Context, runID string) error {
	got, err := e.hub.GetRun(ctx, &pb.GetRunRequest{RunId: runID})
	if err != nil {
		return err
	}
	run := got.GetRun()
	res, err := e.hub.GetResult(ctx, &pb.GetResultRequest{RunId: runID})
	if err != nil {
		return err
	}
	tasks, err := e.hub.AllTasks(ctx, runID, "")
	if err != nil {
		return err
	}
	result, state := res.GetResult(), vocab.RunState(run.GetState())
	closing := report.Closing(run, e.work.plan, tasks)
	e.out.write(closingFile, []byte(closing))
	summary := report.Summary(run, tasks)
	if run.GetTip() != run.GetBase() || state == vocab.RunSuccess {
		ref, where, err := e.here.deliver(ctx, e.hub, run)
		if err != nil {
			return fmt.Errorf(`run %s is %s, but its branch could not be delivered: %w; the hub keeps it, so try "hub fetch"`, runID, state, err)
		}
		if ref != "refs/heads/"+run.GetBranch() {
			result.Ref = &ref
		}
		summary += "- Branch: " + where + "\n"
	}
	summary += e.pr.publish(ctx, run, result, closing)
	status := statusOfRun(state)
	if result.GetPullRequest().GetError() != "" {
		status = cli.Failure
	}
	summary += "- Report: " + fromHere(e.out.path(closingFile))
	if e.hub.local != nil && state == vocab.RunSuccess {
		_ = os.RemoveAll(e.hub.workerDir(runID)) // The hub has all that it held.
	}

	if failure := result.GetError(); failure != nil {
		cli.Say("\n%s", explain(failure))
	}
	if !e.json {
		cli.Print("\n%s", summary)
		return status
	}
	cli.Say("\n%s", summary)
	if err := cli.PrintJSON(cli.Message{Message: result}); err != nil {
		return err
	}
	return status
}

func explain(failure *pb.RunError) string {
	text := failure.GetMessage()
	if failure.Suggestion != nil {
		text += "\nSuggestion: " + failure.GetSuggestion()
	}
	switch vocab.ErrorCode(failure.GetCode()) {
	case vocab.CodeRedBase, vocab.CodeNoChecks:
		return text
	case vocab.CodeWaiting:
		return text + "\nThen run the same command again."
	case vocab.CodeBlocked, vocab.CodeRetriesExhausted:
		if id := failure.GetTaskId(); id != "" {
			text += fmt.Sprintf("\nSee what happened with \"hub logs %s\", and get any commits with \"hub fetch %[1]s\".", id)
		}
	}
	return text + "\nThe same command again goes on from here."
}

func statusOfRun(state vocab.RunState) cli.Status {
	switch state {
	case vocab.RunSuccess:
		return cli.Success
	case vocab.RunPartial:
		return cli.Partial
	case vocab.RunWaiting:
		return cli.Waiting
	}
	return cli.Failure
}

// printUnfinished gives --json its object for a run that this command leaves going.
func (e *execution) printUnfinished(ctx context.Context, run *pb.Run, status cli.Status) error {
	if !e.json {
		return status
	}
	// The hub may be away, and whoever interrupted should not wait for it.
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	res, err := e.hub.GetResult(ctx, &pb.GetResultRequest{RunId: run.GetId()})
	if err != nil {
		return err
	}
	if err := cli.PrintJSON(cli.Message{Message: res.GetResult()}); err != nil {
		return err
	}
	return status
}
