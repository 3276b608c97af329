package query

import (
	"cmp"
	"context"
	"io"
	"slices"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/hub/access"
	"github.com/felloe-hq/felloe/internal/hub/joblog"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/vocab"
)

const maxRunPage = 100

func (v *Views) viewRun(id string, read func(*store.Tx, *pb.Run)) error {
	return v.Store.View(func(tx *store.Tx) error {
		run := tx.Run(id)
		if run == nil {
			return refuse.NoRun(id)
		}
		read(tx, run)
		return nil
	})
}

// GetRun reads a run with its open jobs.
func (v *Views) GetRun(ctx context.Context, req *pb.GetRunRequest) (*pb.GetRunResponse, error) {
	res := &pb.GetRunResponse{}
	return res, v.viewRun(req.GetRunId(), func(tx *store.Tx, run *pb.Run) {
		res.Run, res.Progress = run, progressOf(tx, run)
		res.Decisions = tx.Decisions(run.GetId())
		if !run.GetSetAside() {
			res.Removed = removedOf(tx, run)
		}
		around := v.surroundings(ctx, tx, run)
		res.Jobs = v.jobsOf(tx, run)
		res.Outlook = outlookOf(tx, around, res.GetJobs())
		if vocab.RunState(run.GetState()).Live() {
			res.Unserved = around.Fleet.Unserved(run)
		}
	})
}

// removedOf returns the tasks that left a run's plan after they had landed.
func removedOf(tx *store.Tx, run *pb.Run) (removed []*pb.Task) {
	for _, id := range run.GetRemovedTaskIds() {
		if task := tx.Task(id); len(task.GetEarlierParts())+len(engine.OnBranch(task)) > 0 {
			removed = append(removed, task)
		}
	}
	return removed
}

func progressOf(tx *store.Tx, run *pb.Run) *pb.RunProgress {
	current, _ := store.Readable(tx, tx.Task, tx.TaskAt(run.GetId(), uint64(report.Current(run))))
	return report.Progress(run, current)
}

// ListRuns reads a page of runs, newest first.
func (v *Views) ListRuns(ctx context.Context, req *pb.ListRunsRequest) (*pb.ListRunsResponse, error) {
	res := &pb.ListRunsResponse{}
	return res, v.Store.View(func(tx *store.Tx) (err error) {
		ids := []string{tx.RunOn(req.GetProject(), req.GetBranch())}
		if req.GetBranch() == "" {
			ids, res.NextPageToken, err = page(req, maxRunPage, func(start string, size int) ([]string, string) {
				if projects := access.Caller(ctx).GetProjects(); len(projects) > 0 && req.GetProject() == "" {
					return tx.RunPageOf(projects, start, size)
				}
				return tx.RunPage(req.GetProject(), start, size)
			})
		}
		if req.GetWithLive() && res.GetNextPageToken() != "" {
			ids = append(ids, olderLiveRuns(tx, req.GetProject(), ids[len(ids)-1])...)
		}
		for _, id := range ids {
			run, ok := store.Readable(tx, tx.Run, id)
			if !ok {
				damaged := engine.Stopped(vocab.CodeSetAside, "its record is damaged: restore the hub from a backup, or start anew with --fresh")
				run = &pb.Run{Id: id, Project: req.GetProject(), Branch: req.GetBranch(), State: string(vocab.RunError), Error: damaged}
			}
			if run != nil {
				res.Runs = append(res.Runs, run)
			}
		}
		return err
	})
}

// olderLiveRuns returns the ids of those before a run, newest first. project may be empty.
func olderLiveRuns(tx *store.Tx, project, before string) []string {
	ids := slices.DeleteFunc(tx.LiveRuns(), func(id string) bool {
		return vocab.Serial(id) >= vocab.Serial(before) || project != "" && projectOfRun(tx, id) != project
	})
	slices.SortFunc(ids, func(a, b string) int { return cmp.Compare(vocab.Serial(b), vocab.Serial(a)) })
	return ids
}

// projectOfRun is empty for a run that is missing or damaged.
func projectOfRun(tx *store.Tx, id string) string {
	run, _ := store.Readable(tx, tx.Run, id)
	return run.GetProject()
}

// GetPlan reads a run's plan.
func (v *Views) GetPlan(_ context.Context, req *pb.GetPlanRequest) (*pb.GetPlanResponse, error) {
	res := &pb.GetPlanResponse{}
	return res, v.viewRun(req.GetRunId(), func(tx *store.Tx, run *pb.Run) { res.Plan = tx.Plan(run.GetId()) })
}

// GetResult renders the account of a run.
func (v *Views) GetResult(_ context.Context, req *pb.GetResultRequest) (*pb.GetResultResponse, error) {
	res := &pb.GetResultResponse{}
	return res, v.viewRun(req.GetRunId(), func(tx *store.Tx, run *pb.Run) {
		res.Result = report.Result(accountOf(tx, run), tx.Events(run.GetId(), "", 0))
	})
}

// Account reads, at one moment, all that a run's closing report is made from.
func (v *Views) Account(ctx context.Context, runID string) (account report.Account, plan *pb.Plan, err error) {
	err = v.viewRun(runID, func(tx *store.Tx, run *pb.Run) {
		account, plan = accountOf(tx, run), tx.Plan(runID)
		// A report is passed on, so it reads the same whoever asks.
		surroundings := v.surroundings(ctx, tx, run)
		surroundings.Caller = nil
		account.Outlook = outlookOf(tx, surroundings, v.jobsOf(tx, run))
	})
	return account, plan, err
}

func accountOf(tx *store.Tx, run *pb.Run) report.Account {
	return report.Account{Run: run, Tasks: tx.TasksOf(run.GetId()), Removed: removedOf(tx, run), Decisions: tx.Decisions(run.GetId())}
}

// CopyLog writes a task's log, or that of a run's own jobs.
func (v *Views) CopyLog(ctx context.Context, req *pb.ReadLogRequest, w io.Writer) error {
	name := joblog.Name{RunID: req.GetRunId(), TaskID: req.GetTaskId()}
	if err := v.Store.View(func(tx *store.Tx) error {
		task := tx.Task(name.TaskID)
		switch {
		case task != nil:
			name.RunID = task.GetRunId()
		case name.TaskID != "":
			return refuse.NoTask(name.TaskID)
		case tx.Run(name.RunID) == nil:
			return refuse.NoRun(name.RunID)
		}
		return nil
	}); err != nil {
		return err
	}
	return v.Logs.Copy(ctx, w, name, max(req.GetOffset(), 0), req.GetFollow())
}
