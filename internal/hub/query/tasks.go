package query

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

const maxTaskPage = 500

// GetTask reads a task.
func (v *Views) GetTask(_ context.Context, req *pb.GetTaskRequest) (*pb.GetTaskResponse, error) {
	res := &pb.GetTaskResponse{}
	return res, v.Store.View(func(tx *store.Tx) error {
		if _, ok := store.Readable(tx, tx.Task, req.GetTaskId()); !ok {
			if run := tx.Run(schedule.RunID(req.GetTaskId())); run.GetSetAside() {
				return refuse.Illegal.Errorf("the record of task %s is damaged: %s", req.GetTaskId(), run.GetError().GetMessage())
			}
		}
		if res.Task = tx.Task(req.GetTaskId()); res.GetTask() == nil {
			return refuse.NoTask(req.GetTaskId())
		}
		return nil
	})
}

// ListTasks reads a page of tasks.
func (v *Views) ListTasks(_ context.Context, req *pb.ListTasksRequest) (*pb.ListTasksResponse, error) {
	res := &pb.ListTasksResponse{}
	return res, v.Store.View(func(tx *store.Tx) (err error) {
		if req.GetRunId() != "" && tx.Run(req.GetRunId()) == nil {
			return refuse.NoRun(req.GetRunId())
		}
		_, res.NextPageToken, err = page(req, maxTaskPage, func(start string, size int) ([]string, string) {
			ids, next := tx.TaskPage(req.GetRunId(), start, size)
			bytes := 0
			for i, id := range ids {
				if bytes >= maxPageBytes {
					return tx.TaskPage(req.GetRunId(), start, i)
				}
				if task, ok := store.Readable(tx, tx.Task, id); ok && either(req.GetState(), task.GetState()) {
					res.Tasks, bytes = append(res.Tasks, task), bytes+proto.Size(task)
				}
			}
			return ids, next
		})
		return err
	})
}

// ListQuestions reads the unanswered questions.
func (v *Views) ListQuestions(ctx context.Context, req *pb.ListQuestionsRequest) (*pb.ListQuestionsResponse, error) {
	res := &pb.ListQuestionsResponse{}
	return res, v.Store.View(func(tx *store.Tx) error {
		res.Questions = openQuestions(tx, req.GetRunId())
		around := v.surroundings(ctx, tx, nil)
		for _, question := range res.GetQuestions() {
			question.Answerable = around.MayAnswer(tx.Task(question.GetTaskId()), question)
		}
		return nil
	})
}

func openQuestions(tx *store.Tx, runID string) (open []*pb.Question) {
	openQuestion := func(id string) *pb.Question {
		run, task := engine.Asker(tx, id)
		return cmp.Or(workflow.OpenQuestion(task), workflow.OpenQuestion(run))
	}
	for _, id := range tx.Askers() {
		if question, ok := store.Readable(tx, openQuestion, id); ok && either(runID, question.GetRunId()) {
			open = append(open, question)
		}
	}
	slices.SortFunc(open, func(a, b *pb.Question) int { return cmp.Compare(vocab.Serial(a.GetId()), vocab.Serial(b.GetId())) })
	return open
}
