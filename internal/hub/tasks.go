package hub

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cycle"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

const (
	maxTaskPage = 500
	// maxText bounds a title with its description, a reason and an answer.
	maxText = 1 << 20
)

// CreateTask makes a task that belongs to no run.
func (h *Hub) CreateTask(ctx context.Context, req *pb.CreateTaskRequest) (*pb.CreateTaskResponse, error) {
	role, err := workflow.ParseRole(cmp.Or(req.GetRole(), string(workflow.Develop)))
	switch {
	case err != nil:
		return nil, &Error{Invalid, err}
	case strings.TrimSpace(req.GetTitle()) == "":
		return nil, refuse(Invalid, "a task needs a title")
	case len(req.GetTitle())+len(req.GetDescription()) > maxText:
		return nil, refuse(Invalid, "a task's title and description may be 1 MiB at most")
	}
	res := &pb.CreateTaskResponse{}
	return res, h.once(ctx, req.GetRequestId(), res, func(c *change) error {
		id := c.tx.NewID(store.TaskIDs)
		res.Task = &pb.Task{Id: id, Title: req.GetTitle(), Description: req.GetDescription(), Role: string(role), Project: req.GetProject()}
		c.create(nil, res.GetTask())
		c.tx.PlaceTask("", store.Serial(id), id)
		return nil
	})
}

// GetTask reads a task.
func (h *Hub) GetTask(_ context.Context, req *pb.GetTaskRequest) (*pb.GetTaskResponse, error) {
	res := &pb.GetTaskResponse{}
	return res, h.store.View(func(tx *store.Tx) error {
		if res.Task = tx.Task(req.GetTaskId()); res.GetTask() == nil {
			return noTask(req.GetTaskId())
		}
		return nil
	})
}

// ListTasks reads a page of tasks.
func (h *Hub) ListTasks(_ context.Context, req *pb.ListTasksRequest) (*pb.ListTasksResponse, error) {
	res := &pb.ListTasksResponse{}
	return res, h.store.View(func(tx *store.Tx) (err error) {
		if req.GetRunId() != "" && tx.Run(req.GetRunId()) == nil {
			return noRun(req.GetRunId())
		}
		var ids []string
		ids, res.NextPageToken, err = page(req, maxTaskPage, func(start string, size int) ([]string, string) {
			return tx.TaskPage(req.GetRunId(), start, size)
		})
		for _, id := range ids {
			if task := tx.Task(id); req.GetState() == "" || task.GetState() == req.GetState() {
				res.Tasks = append(res.Tasks, task)
			}
		}
		return err
	})
}

type pageRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

func page(req pageRequest, size int, read func(start string, size int) (ids []string, next string)) (ids []string, token string, err error) {
	start, err := base64.RawURLEncoding.DecodeString(req.GetPageToken())
	if err != nil {
		return nil, "", refuse(Invalid, "that page token is not one that the hub gave")
	}
	if req.GetPageSize() > 0 {
		size = min(size, int(req.GetPageSize()))
	}
	ids, next := read(string(start), size)
	return ids, base64.RawURLEncoding.EncodeToString([]byte(next)), nil
}

// TransitionTask makes one move, as a compare-and-swap.
func (h *Hub) TransitionTask(ctx context.Context, req *pb.TransitionTaskRequest) (*pb.TransitionTaskResponse, error) {
	res := &pb.TransitionTaskResponse{}
	return res, h.once(ctx, req.GetRequestId(), res, func(c *change) error {
		if res.Task = c.task(req.GetTaskId()); res.GetTask() == nil {
			return noTask(req.GetTaskId())
		}
		return c.moveByHand(res.GetTask(), req, Caller(ctx))
	})
}

func (c *change) moveByHand(task *pb.Task, req *pb.TransitionTaskRequest, who *pb.Identity) error {
	move := workflow.Move{Op: workflow.Operation(req.GetOperation()), Reason: req.GetReason(), To: workflow.State(req.GetToState()), Holder: who.GetName()}
	if err := c.hub.machine.Check(move); err != nil {
		return &Error{Invalid, err}
	}
	if len(move.Reason) > maxText {
		return refuse(Invalid, "a reason or an answer may be 1 MiB at most")
	}
	run := c.run(task.GetRunId())
	if err := c.admit(run, task, &move, req, who); err != nil {
		c.decline(task, req.GetOperation(), err)
		return nil
	}
	if run == nil {
		c.move(nil, task, move)
		return nil
	}
	c.withdraw(run, task, who.GetName()+" moved the task by hand")
	c.move(run, task, move)
	if vocab.RunState(run.GetState()).Ended() {
		c.setState(run, vocab.RunRunning, nil)
	}
	c.settle(run, task)
	return nil
}

// admit checks a caller's move, and sets its role.
func (c *change) admit(run *pb.Run, task *pb.Task, move *workflow.Move, req *pb.TransitionTaskRequest, who *pb.Identity) error {
	if expected := req.GetExpectedState(); expected != "" && expected != task.GetState() {
		return refuse(Stale, "task %s is in state %s, not %s: read it again", task.GetId(), task.GetState(), expected)
	}
	if expected := req.GetExpectedAttempt(); expected != 0 && expected != task.GetAttempt() {
		return refuse(Stale, "task %s is at attempt %d, not %d: read it again", task.GetId(), task.GetAttempt(), expected)
	}
	to, err := c.hub.machine.Target(task, *move)
	if err != nil {
		return &Error{Illegal, err}
	}
	if move.Role, err = c.hub.machine.Authorize(task, move.Op, who); err != nil {
		return &Error{Denied, err}
	}
	if run == nil {
		return nil
	}
	position := task.GetPlacement().GetPosition()
	if position < 0 {
		return refuse(Illegal, "task %s is no longer in the plan of run %s", task.GetId(), run.GetId())
	}
	if (to == workflow.Running || to == workflow.Review) && !admitted(run.GetStandings()[position]) && !cycle.Started(task) {
		return refuse(Illegal, "task %s cannot start yet: it waits for the tasks before it", task.GetId())
	}
	if err := cycle.ByHand(task, *move, to, run); err != nil {
		return &Error{Illegal, err}
	}
	return nil
}

// ListQuestions reads the unanswered questions.
func (h *Hub) ListQuestions(_ context.Context, req *pb.ListQuestionsRequest) (*pb.ListQuestionsResponse, error) {
	res := &pb.ListQuestionsResponse{}
	return res, h.store.View(func(tx *store.Tx) error {
		res.Questions = openQuestions(tx, req.GetRunId())
		return nil
	})
}

func openQuestions(tx *store.Tx, runID string) []*pb.Question {
	var open []*pb.Question
	for _, id := range tx.Askers() {
		if task := tx.Task(id); runID == "" || task.GetRunId() == runID {
			open = append(open, task.GetQuestions()[len(task.GetQuestions())-1])
		}
	}
	slices.SortFunc(open, func(a, b *pb.Question) int { return cmp.Compare(store.Serial(a.GetId()), store.Serial(b.GetId())) })
	return open
}

// AnswerQuestion revives the task that asked.
func (h *Hub) AnswerQuestion(ctx context.Context, req *pb.AnswerQuestionRequest) (*pb.AnswerQuestionResponse, error) {
	if strings.TrimSpace(req.GetAnswer()) == "" {
		return nil, refuse(Invalid, "the answer is empty")
	}
	res := &pb.AnswerQuestionResponse{}
	return res, h.once(ctx, req.GetRequestId(), res, func(c *change) error {
		res.Task = c.task(cmp.Or(c.tx.Asker(req.GetQuestionId()), req.GetQuestionId()))
		if workflow.StateOf(res.GetTask()) != workflow.Waiting {
			return refuse(NotFound, `there is no open question %q: "hub questions" shows the ids`, req.GetQuestionId())
		}
		return c.moveByHand(res.GetTask(), &pb.TransitionTaskRequest{Operation: string(workflow.Revive), Reason: req.GetAnswer()}, Caller(ctx))
	})
}
