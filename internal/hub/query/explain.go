package query

import (
	"context"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/hub/access"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// ExplainTask says what a task waits for, and the command that moves it.
func (v *Views) ExplainTask(ctx context.Context, req *pb.ExplainTaskRequest) (*pb.ExplainTaskResponse, error) {
	res := &pb.ExplainTaskResponse{}
	return res, v.Store.View(func(tx *store.Tx) error {
		task := tx.Task(req.GetTaskId())
		if task == nil {
			return refuse.NoTask(req.GetTaskId())
		}
		res.Explanation = report.Explain(task, v.surroundings(ctx, tx, tx.Run(task.GetRunId())))
		return nil
	})
}

// outlookOf is empty for a run with a damaged record, until the hub comes upon that and sets the run aside.
func outlookOf(tx *store.Tx, around report.Surroundings, jobs []*pb.Job) *pb.Outlook {
	outlook, _ := store.Readable(tx, func(string) *pb.Outlook { return report.Outlook(around, jobs) }, "")
	return outlook
}

// surroundings takes a nil run for a task of its own.
func (v *Views) surroundings(ctx context.Context, tx *store.Tx, run *pb.Run) report.Surroundings {
	workers := v.Fleet.Heard()
	return report.Surroundings{
		Unattended: v.Local && workers.Unserved(run) != "",
		Caller:     access.Caller(ctx), CallerOwns: access.Actor(ctx).Owner,

		Run: run, Task: tx.Task, Fleet: workers,
		Job:     func(id string) *pb.Job { return v.Fleet.Describe(tx.Job(id)) },
		Machine: func(task *pb.Task) workflow.Machine { return engine.StoredWorkflow(tx, task.GetWorkflow()) },
		TaskAt:  func(position int) *pb.Task { return tx.Task(tx.TaskAt(run.GetId(), uint64(position))) },
	}
}

// jobsOf returns a run's open jobs as they are now.
func (v *Views) jobsOf(tx *store.Tx, run *pb.Run) []*pb.Job {
	if run.GetSetAside() {
		return nil
	}
	jobs := tx.JobsOf(run.GetId())
	for _, j := range jobs {
		v.Fleet.Describe(j)
	}
	return jobs
}
