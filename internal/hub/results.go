package hub

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cycle"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/mergeq"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// heldJob returns the job if the attempt is its current one and the worker holds it, else nil.
func heldJob(tx *store.Tx, workerID string, fence *pb.Fence) *pb.Job {
	if job := tx.Job(fence.GetJobId()); job.GetWorkerId() == workerID && job.GetAttempt() == fence.GetAttempt() {
		return job
	}
	return nil
}

// mayWrite reports whether an attempt is the last that set out to write a task's code. Its lease may be
// gone, but while no other attempt has begun, its unfinished work is still the best there is.
func mayWrite(task *pb.Task, fence *pb.Fence) bool {
	return fence != nil && proto.Equal(task.GetCycle().GetWriter(), fence)
}

// accept applies a worker's result, and returns the reason if it is refused.
func (h *Hub) accept(ctx context.Context, s *Session, result *pb.Result) (refusal string, err error) {
	outcome := result.GetOutcome()
	if outcome == nil {
		outcome = &pb.Outcome{}
	}
	evidence, err := h.inspect(ctx, s, result.GetTaskId(), result.GetFence(), outcome)
	if err != nil {
		return "", err
	}
	err = s.do(ctx, func(c *change) error {
		s.overdue.received(result.GetFence())
		c.offer = true
		job := heldJob(c.tx, s.id, result.GetFence())
		if job != nil && job.GetTaskId() == result.GetTaskId() {
			c.finish(job, outcome, evidence)
			return nil
		}
		refusal = fmt.Sprintf("attempt %d at job %.40s no longer holds its lease", result.GetFence().GetAttempt(), result.GetFence().GetJobId())
		task := c.task(result.GetTaskId())
		// The result does not count, but the money is spent. There is no run for one that has been sent before.
		runID, withdrawn := c.tx.TakeUnbilled(s.id, result.GetFence())
		run := c.run(runID)
		if run != nil && (task == nil || task.GetRunId() == run.GetId()) {
			c.bill(run, task, cycle.Plausible(outcome.GetUsage()))
		} else if task.GetCycle().GetWriterWorkerId() != s.id {
			// A worker leaves no mark on a task that it never had.
			task = nil
		}
		c.checkpoint(s, task, result.GetFence(), outcome.GetCommit())
		// A result is nobody's fault if it crosses the hub's own call to stop, or is sent again for want of an acknowledgement.
		id := result.GetFence().GetJobId()
		closed := c.tx.Job(id) == nil && c.tx.Issued(store.JobIDs, id)
		if repeated := run == nil && (task != nil || closed); outcome.GetFailure() == nil && !repeated && !withdrawn {
			if listed, _ := h.countRefusal(Caller(ctx).GetName(), ""); listed {
				c.emit(c.run(task.GetRunId()), task, refusalEvent("result", refusal))
			}
		}
		return nil
	})
	return refusal, err
}

func (h *Hub) keepCheckpoint(ctx context.Context, s *Session, checkpoint *pb.Checkpoint) error {
	outcome := &pb.Outcome{Commit: checkpoint.GetCommit()}
	if _, err := h.inspect(ctx, s, checkpoint.GetTaskId(), checkpoint.GetFence(), outcome); err != nil {
		return err
	}
	return s.do(ctx, func(c *change) error {
		c.checkpoint(s, c.task(checkpoint.GetTaskId()), checkpoint.GetFence(), outcome.GetCommit())
		return nil
	})
}

func (c *change) checkpoint(s *Session, task *pb.Task, fence *pb.Fence, commit string) {
	if mayWrite(task, fence) && task.GetCycle().GetWriterWorkerId() == s.id {
		cycle.Checkpoint(task, commit)
	}
}

// inspect looks in git for what an outcome claims, outside the writer. An outcome whose
// commit is not there, or does not build on the task's base, loses it and becomes a failure.
func (h *Hub) inspect(ctx context.Context, s *Session, taskID string, fence *pb.Fence, outcome *pb.Outcome) (cycle.Evidence, error) {
	if outcome.GetCommit() == "" && outcome.GetReport() == nil && outcome.GetRereview() == nil && outcome.GetChecks() == nil {
		return cycle.Evidence{}, nil
	}
	var (
		job  *pb.Job
		task *pb.Task
		run  *pb.Run
	)
	if err := h.store.View(func(tx *store.Tx) error {
		job, task = heldJob(tx, s.id, fence), tx.Task(taskID)
		run = tx.Run(task.GetRunId())
		return nil
	}); err != nil || run == nil {
		outcome.Commit = ""
		return cycle.Evidence{}, err
	}
	repo, err := h.repos.Open(ctx, run.GetProject())
	if err != nil {
		return cycle.Evidence{}, err
	}
	var evidence cycle.Evidence
	if !mayWrite(task, fence) {
		outcome.Commit = ""
		return changesJudged(ctx, repo, task, job)
	}
	base := git.Commit(task.GetCycle().GetBase())
	commit, sound, err := descends(ctx, repo, outcome.GetCommit(), base)
	if sound {
		err = repo.CheckGrowth(ctx, base, commit)
	}
	switch {
	case errors.Is(err, git.ErrOvergrown):
		outcome.Commit = ""
		cycle.Fail(outcome, pb.FailureKind_FAILURE_KIND_AGENT, git.ErrOvergrown.Error())
		return evidence, nil
	case err != nil:
		return evidence, err
	case !sound:
		outcome.Commit = ""
		if outcome.GetFailure() == nil {
			cycle.Fail(outcome, pb.FailureKind_FAILURE_KIND_WORKER, "the worker named no uploaded commit that descends from the task's base")
		}
	case outcome.GetReport() != nil && len(task.GetCycle().GetConflicts()) > 0:
		// In every file, since the one that conflicted may have been moved.
		evidence.Markers, err = repo.ConflictMarkers(ctx, base, commit)
	}
	return evidence, err
}

// changesJudged lists the files that a job's verdict is about, where what follows depends on them.
func changesJudged(ctx context.Context, repo *git.Repo, task *pb.Task, job *pb.Job) (evidence cycle.Evidence, err error) {
	kind, commit := vocab.JobKind(job.GetKind()), git.Commit(job.GetCommit())
	if workflow.StateOf(task) != workflow.Review || kind != vocab.Check && kind != vocab.Rereview {
		return evidence, nil
	}
	evidence.Changes, err = repo.Changes(ctx, git.Commit(job.GetBase()), commit)
	if stageBase := task.GetCycle().GetStageBase(); err == nil && kind == vocab.Check && stageBase != "" {
		evidence.StageChanges, err = repo.Changes(ctx, git.Commit(stageBase), commit)
	}
	return evidence, err
}

// descends tells a bad claim, which is the worker's fault, from an error, which is the hub's.
func descends(ctx context.Context, repo *git.Repo, claimed string, base git.Commit) (git.Commit, bool, error) {
	commit, malformed := git.ParseCommit(claimed)
	if malformed != nil {
		return "", false, nil
	}
	sound, err := repo.IsAncestor(ctx, base, commit)
	if err != nil {
		if known, unsure := repo.Known(ctx, []git.Commit{commit}); unsure == nil && len(known) == 0 {
			return "", false, nil
		}
	}
	return commit, sound, err
}

// finish ends the current attempt at a job and draws the consequences.
func (c *change) finish(job *pb.Job, outcome *pb.Outcome, evidence cycle.Evidence) {
	run, task, kind := c.run(job.GetRunId()), c.task(job.GetTaskId()), vocab.JobKind(job.GetKind())
	var criteria []*pb.Criterion
	if kind == vocab.Final {
		criteria = cycle.Criteria(c.planOf(run).plan)
	}
	cycle.Validate(kind, outcome, criteria)
	if kind.Writes() {
		cycle.EndWriting(task, outcome)
	} else if task == nil {
		c.pin(run, outcome.GetChecks().GetDetected())
	}
	c.endAttempt(run, task, job, outcome)
	if failure := cycle.FailureOf(outcome); failure != nil {
		if kind.Writes() {
			cycle.Checkpoint(task, outcome.GetCommit())
		}
		c.setBack(run, task, job, failure)
	} else {
		c.closeJob(run, task)
		c.judge(run, task, job, outcome, evidence)
	}
	if task != nil {
		c.settle(run, task)
	} else if live(run) {
		c.settle(run)
	}
}

func (c *change) judge(run *pb.Run, task *pb.Task, job *pb.Job, outcome *pb.Outcome, evidence cycle.Evidence) {
	settings := run.GetSettings()
	switch kind := vocab.JobKind(job.GetKind()); {
	case kind.Writes():
		c.carryOut(run, task, cycle.AfterReport(task, outcome, evidence, settings, c.machine(task.GetWorkflow())))
	case kind == vocab.Review:
		c.carryOut(run, task, cycle.AfterReview(task, outcome.GetReview(), settings))
	case kind == vocab.Rereview:
		c.carryOut(run, task, cycle.AfterRereview(task, outcome.GetRereview(), evidence, settings))
	case kind == vocab.Final:
		run.FinalReview, run.FinalCommit = outcome.GetFinal(), job.GetCommit()
	case task == nil:
		c.judgeBase(run, outcome.GetChecks())
	case workflow.StateOf(task) == workflow.Approved:
		mergeq.Checked(mergeq.Find(run.GetQueue(), task.GetId()), outcome.GetChecks(), cycle.FailedCheck(outcome.GetChecks()) == nil)
	default:
		c.carryOut(run, task, cycle.AfterChecks(task, outcome.GetChecks(), evidence, settings))
	}
}

func (c *change) judgeBase(run *pb.Run, checks *pb.CheckRun) {
	switch failed := cycle.FailedCheck(checks); {
	case failed != nil && !run.GetSettings().GetAllowRedBase():
		c.end(run, vocab.RunError, cycle.RedBaseError(failed))
		return
	case failed != nil:
		c.warn(run, "check `%s` fails on the base: no task lands until it passes", failed.GetName())
	case run.GetSettings().GetNoChecks():
		c.warn(run, "NO CHECKS: they are switched off, so nothing but review judges this run")
	case len(checks.GetResults()) == 0:
		c.warn(run, "NO CHECKS are configured and none were detected, so nothing but review judges this run until a task adds some. Give one with --check CMD")
	}
	run.BaseChecked = true
}

// expire gives up on an attempt whose lease ran out.
func (h *Hub) expire(job *pb.Job) {
	h.insist(func(c *change) error {
		c.abandon(job, pb.FailureKind_FAILURE_KIND_WORKER, "worker "+job.GetWorkerName()+" was silent for a whole lease")
		return nil
	})
}

func (c *change) abandon(attempt *pb.Job, kind pb.FailureKind, reason string) {
	if job := heldJob(c.tx, attempt.GetWorkerId(), fenceOf(attempt)); job != nil {
		c.tx.MarkUnbilled(job, false, c.now.AsTime())
		c.finish(job, cycle.Fail(&pb.Outcome{}, kind, reason), cycle.Evidence{})
	}
}
