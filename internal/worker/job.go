package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cycle"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/worker/agent"
	"github.com/felloe-hq/felloe/internal/worker/check"
	"github.com/felloe-hq/felloe/internal/worker/workspace"
)

// bench is where one attempt is carried out.
type bench struct {
	*attempt
	project *project
	slot    int
	tree    *workspace.Worktree
	// aside is what agents left in the worktree, which is out of it until one runs again.
	aside *workspace.Leftovers
}

// perform does a job. Whatever goes wrong on this machine becomes a failure that costs the task nothing.
// It returns nil when the job's work is left for the worker's next start to report.
func (w *Worker) perform(ctx context.Context, a *attempt) *pb.Outcome {
	if lack := w.room.lack(); lack != "" {
		return cycle.Fail(&pb.Outcome{}, pb.FailureKind_FAILURE_KIND_RELEASED, lack)
	}
	outcome, err := w.performIn(ctx, a)
	switch lack := w.room.lackAfter(err); {
	case err == nil:
		return w.room.excuse(outcome)
	case errors.Is(err, errParked):
		return nil
	case lack != "":
		return cycle.Fail(&pb.Outcome{}, pb.FailureKind_FAILURE_KIND_RELEASED, lack)
	case ctx.Err() != nil:
		return cycle.Fail(&pb.Outcome{}, pb.FailureKind_FAILURE_KIND_RELEASED, context.Cause(ctx).Error())
	}
	w.config.Log.Warn("cannot do a job", "job", a.fence.GetJobId(), "error", err)
	return cycle.Fail(&pb.Outcome{}, pb.FailureKind_FAILURE_KIND_WORKER, fmt.Sprintf("on worker %s: %v", w.config.Self.GetName(), err))
}

func (w *Worker) performIn(ctx context.Context, a *attempt) (_ *pb.Outcome, err error) {
	if err := a.journal.begin(a.Assignment); err != nil {
		return nil, err
	}
	b := bench{attempt: a}
	if b.project, err = w.project(ctx, a.GetProject()); err != nil {
		return nil, err
	}
	if err := w.fetch(ctx, b.project, a); err != nil {
		return nil, fmt.Errorf("fetch the job's commits: %w", err)
	}
	if b.slot, err = w.slots.take(ctx, a.GetJob().GetTaskId()); err != nil {
		return nil, err
	}
	defer w.slots.release(b.slot)
	b.tree = b.project.clone.Slot(b.slot)
	if err := b.tree.Prepare(ctx, git.Commit(a.GetJob().GetCommit())); err != nil {
		return nil, err
	}
	if b.aside, err = b.tree.SetAside(ctx); err != nil {
		return nil, err
	}
	switch kind := a.kind(); {
	case kind == vocab.Check:
		outcome, err := w.check(ctx, b)
		noteLeftovers(cycle.FailedCheck(outcome.GetChecks()), b.aside.Names)
		return outcome, errors.Join(err, b.aside.PutBack(ctx, false))
	case kind.Writes():
		return w.write(ctx, b)
	case kind.Judges():
		return w.judge(ctx, b)
	}
	return nil, fmt.Errorf("it does not know the job %q: upgrade it", a.kind())
}

// judge leaves the worktree as the reviewer did. Nothing is collected from it, and the next job resets it.
func (w *Worker) judge(ctx context.Context, b bench) (*pb.Outcome, error) {
	missing, err := w.furnish(ctx, b)
	if err := errors.Join(err, unavailable(missing)); err != nil {
		return nil, err
	}
	// A sandbox shows the agent the job's folder, and no more of the journal.
	if err := os.MkdirAll(b.journal.path("job"), 0o700); err != nil {
		return nil, err
	}
	diff, err := os.Create(b.journal.path("job/changes.diff"))
	if err != nil {
		return nil, err
	}
	err = b.project.clone.Repo().Diff(ctx, diff, git.Commit(b.GetJob().GetBase()), git.Commit(b.GetJob().GetCommit()))
	if err := errors.Join(err, diff.Close()); err != nil {
		return nil, err
	}
	run, err := w.agentCall(ctx, b, diff.Name())
	if err != nil {
		return nil, err
	}
	return run(), nil
}

func (w *Worker) write(ctx context.Context, b bench) (*pb.Outcome, error) {
	work := w.work(b.attempt, b.tree)
	if work.Start != work.Base {
		if _, err := b.tree.MergeIn(ctx, work.Base); err != nil {
			return nil, err
		}
	}
	if err := w.setUpForAgent(ctx, b); err != nil {
		return nil, err
	}
	if err := b.tree.Begin(ctx, work); err != nil {
		return nil, err
	}
	run, err := w.agentCall(ctx, b, "")
	if err != nil {
		return nil, err
	}
	if err := b.journal.saveSlot(b.slot); err != nil {
		return nil, err
	}
	var checkpoints sync.WaitGroup
	working, finished := context.WithCancel(ctx)
	checkpoints.Go(func() { w.keepCheckpoints(working, b) })
	outcome := w.room.excuse(run())
	finished()
	checkpoints.Wait()
	// Saved before the commit too: if the worker is killed in between, the agent need not run again.
	w.keep(b.attempt, outcome)
	for w.collect(ctx, b.attempt, b.tree, outcome) != nil {
		if err := w.awaitRoom(b.attempt); err != nil {
			return nil, err
		}
	}
	return outcome, nil
}

// agentCall lays out what the job's agent needs, and returns the function that runs it.
func (w *Worker) agentCall(ctx context.Context, b bench, diffPath string) (func() *pb.Outcome, error) {
	chosen := slices.IndexFunc(w.config.Agents, func(a agent.Agent) bool { return a.Name() == b.GetJob().GetAgent() })
	if chosen < 0 {
		return nil, fmt.Errorf("it has no agent %q", b.GetJob().GetAgent())
	}
	call := agent.Call{
		Assignment: b.Assignment, Worktree: b.tree.Dir(), Dir: b.journal.path("job"), PlanDir: b.journal.path("job/plan"),
		DiffPath: diffPath, Owner: w.owner(), Sandbox: w.config.Sandbox, Log: b.attempt, Activity: b.setActivity,
	}
	if err := w.writePlan(ctx, b.attempt, call.PlanDir); err != nil {
		return nil, fmt.Errorf("fetch the plan: %w", err)
	}
	if err := b.aside.PutBack(ctx, true); err != nil {
		return nil, err
	}
	return func() *pb.Outcome {
		outcome := w.config.Agents[chosen].Run(ctx, call)
		cycle.Validate(b.kind(), outcome, b.GetCriteria())
		return outcome
	}, nil
}

func (w *Worker) work(a *attempt, tree *workspace.Worktree) workspace.Work {
	job := a.GetJob()
	return workspace.Work{
		Start: git.Commit(job.GetCommit()), Base: git.Commit(job.GetBase()), Exclude: a.GetPlanPaths(),
		Message: subject(a.Assignment), Author: a.GetSettings().GetAuthor(), ConfigFrom: w.localFiles(a).From,
		RunHook: func(ctx context.Context, command string) error {
			result, err := check.Once(ctx, w.checkJob(bench{attempt: a, tree: tree}), "running a commit hook", command)
			if err == nil && !result.GetPassed() {
				err = fmt.Errorf("%s\n%s", result.GetDetail(), strings.TrimSpace(result.GetOutput()))
			}
			return err
		},
	}
}

// subject names the stage when that delivers something other than the task itself.
func subject(a *pb.Assignment) string {
	task, what := "Task "+a.GetTaskPlanId(), a.GetTaskTitle()
	if stage := a.GetStage(); stage.GetPrompt() != "" {
		task += " (" + stage.GetName() + ")"
	}
	if vocab.JobKind(a.GetJob().GetKind()) == vocab.Fix {
		what = "fix " + strings.TrimSpace(cycle.Summaries(a.GetFindings()))
	}
	return report.Clip(task+": "+what, 100)
}

// collect commits whatever the agent left, however it ended and even if ctx has, and records that the worktree is free.
// It fails only when the disk is full, and then changes nothing.
func (w *Worker) collect(ctx context.Context, a *attempt, tree *workspace.Worktree, outcome *pb.Outcome) error {
	if outcome.GetCommit() == "" {
		var commit git.Commit
		var err error
		switch vocab.ReportStatus(outcome.GetReport().GetStatus()) {
		case vocab.Done, vocab.DoneWithConcerns:
			commit, err = tree.Commit(ctx, w.work(a, tree))
		default:
			commit, err = tree.Snapshot(context.WithoutCancel(ctx), w.work(a, tree))
		}
		if lack := w.room.lackAfter(err); err != nil && lack != "" {
			return errors.New(lack)
		}
		outcome.Commit = string(commit)
		switch {
		case err == nil:
		case commit != "" && ctx.Err() != nil:
			cycle.Fail(outcome, pb.FailureKind_FAILURE_KIND_RELEASED, context.Cause(ctx).Error())
		case errors.Is(err, workspace.ErrPreCommit):
			// The next attempt starts from the checkpoint, and is shown what the hook said.
			cycle.Fail(outcome, pb.FailureKind_FAILURE_KIND_AGENT, err.Error())
		default:
			cycle.Fail(outcome, pb.FailureKind_FAILURE_KIND_WORKER, "commit the agent's work: "+err.Error())
		}
	}
	w.keep(a, outcome)
	_ = os.Remove(a.journal.path(slotFile)) // If it stays, a restart finds the commit already made.
	return nil
}

// keepCheckpoints uploads the work so far at intervals, so that the loss of this machine costs little.
func (w *Worker) keepCheckpoints(ctx context.Context, b bench) {
	work := w.work(b.attempt, b.tree)
	ticker := time.NewTicker(w.config.CheckpointEvery)
	defer ticker.Stop()
	for last := work.Start; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		commit, err := w.checkpoint(ctx, b, work, last)
		if err == nil {
			last = commit
		} else if ctx.Err() == nil {
			w.config.Log.Warn("cannot make a checkpoint", "job", b.fence.GetJobId(), "error", err)
		}
	}
}

func (w *Worker) checkpoint(ctx context.Context, b bench, work workspace.Work, last git.Commit) (git.Commit, error) {
	commit, err := b.tree.Snapshot(ctx, work)
	if err != nil {
		return "", err
	}
	if changes, err := b.project.clone.Repo().Changes(ctx, last, commit); err != nil || len(changes) == 0 {
		return last, err
	}
	if err := w.upload(ctx, b.attempt, commit); err != nil {
		return "", err
	}
	b.tell(func() { b.checkpoint = commit })
	return commit, nil
}
