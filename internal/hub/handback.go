package hub

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cycle"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// HandBackTask submits a person's commit for a run's failed task.
func (h *Hub) HandBackTask(ctx context.Context, req *pb.HandBackTaskRequest) (*pb.HandBackTaskResponse, error) {
	if err := checkReason(req.GetReason()); err != nil {
		return nil, err
	}
	var (
		seen *pb.Task
		run  *pb.Run
	)
	if err := h.store.View(func(tx *store.Tx) error {
		if seen = tx.Task(req.GetTaskId()); seen == nil {
			return noTask(req.GetTaskId())
		}
		if run = tx.Run(seen.GetRunId()); run == nil {
			return refuse(Illegal, "task %s belongs to no run, so it has no commits", seen.GetId())
		}
		return nil
	}); err != nil {
		return nil, err
	}
	// What git finds wrong is said later, so that a repeated request still gets its first answer.
	commit, base, unfit := h.footing(ctx, run, seen, req.GetCommit())
	res := &pb.HandBackTaskResponse{}
	return res, h.once(ctx, req.GetRequestId(), res, func(c *change) (err error) {
		task := c.task(seen.GetId())
		if res.Task = task; task == nil {
			return noTask(seen.GetId())
		}
		move := workflow.Move{Op: workflow.Retry, Reason: fmt.Sprintf("handed back as %s: %s", commit.Short(), cmp.Or(req.GetReason(), "mended by hand"))}
		if move.Role, err = c.machine(task.GetWorkflow()).Authorize(task, move.Op, Caller(ctx)); err != nil {
			err = &Error{Denied, err}
		}
		if err := cmp.Or(err, mendable(task, seen), unfit); err != nil {
			c.decline(task, "hand-back", err)
			return nil
		}
		run := c.run(task.GetRunId())
		cycle.HandBack(task, string(commit), string(base), c.actor+" "+move.Reason)
		c.move(run, task, move)
		c.followUp(run, task)
		return nil
	})
}

func mendable(task, seen *pb.Task) error {
	switch id := report.Word(task.GetId()); {
	case workflow.StateOf(task) != workflow.Failed:
		return refuse(Illegal, `task %s is in state %s, and only a failed task can be handed back; "hub task fail %s" takes it from its agents`, task.GetId(), task.GetState(), id)
	case task.GetCycle().GetBase() == "":
		return refuse(Illegal, `task %s never began, so there is nothing to mend: "hub task retry %s" queues it again`, task.GetId(), id)
	case task.GetCycle().GetBase() != seen.GetCycle().GetBase():
		return refuse(Stale, "task %s has just moved: try again", task.GetId())
	}
	return inPlan(task)
}

// footing returns a person's commit with what it builds on: the result branch's tip if it holds that, else the task's base.
func (h *Hub) footing(ctx context.Context, run *pb.Run, task *pb.Task, id string) (commit, base git.Commit, err error) {
	repo, commits, err := h.commitsOf(ctx, run.GetProject(), []string{id})
	if err != nil {
		return "", "", err
	}
	commit = commits[0]
	for _, base := range []git.Commit{git.Commit(run.GetTip()), git.Commit(cmp.Or(task.GetCycle().GetBase(), run.GetTip()))} {
		if holds, err := repo.IsAncestor(ctx, base, commit); err != nil {
			return "", "", err
		} else if !holds {
			continue
		}
		if len(task.GetCycle().GetConflicts()) > 0 || string(base) != task.GetCycle().GetBase() {
			marked, err := repo.ConflictMarkers(ctx, base, commit)
			if err != nil || len(marked) > 0 {
				return "", "", cmp.Or[error](err, refuse(Invalid, "conflict markers are left in %s: resolve them, commit, and hand it back again", strings.Join(marked, ", ")))
			}
		}
		return commit, base, repo.Keep(ctx, run.GetId(), commit)
	}
	return "", "", refuse(Invalid, `commit %s does not build on the result branch: run "hub fetch %s", merge %s into your work, and hand it back again`, commit.Short(), run.GetId(), run.GetBranch())
}
