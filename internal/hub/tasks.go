package hub

import (
	"context"
	"encoding/base64"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/hub/store"
)

const (
	maxTaskPage = 500
	// maxPageBytes ends a page early, so that a few large records cannot make a list too large to send.
	maxPageBytes = 2 << 20
	// maxText bounds a title with its description, a reason and an answer.
	maxText = 1 << 20
)

// CreateTask makes a task that belongs to no run.
func (h *Hub) CreateTask(ctx context.Context, req *pb.CreateTaskRequest) (*pb.CreateTaskResponse, error) {
	switch {
	case strings.TrimSpace(req.GetTitle()) == "":
		return nil, refuse(Invalid, "a task needs a title")
	case len(req.GetTitle())+len(req.GetDescription()) > maxText:
		return nil, refuse(Invalid, "a task's title and description may be 1 MiB at most")
	}
	if err := checkName("project", req.GetProject(), maxName); err != nil && req.GetProject() != "" {
		return nil, &Error{Invalid, err}
	}
	res := &pb.CreateTaskResponse{}
	return res, h.once(ctx, req.GetRequestId(), res, func(c *change) error {
		machine, err := c.adopt(req.GetPipeline(), req.GetWorkflow())
		if err != nil {
			return err
		}
		role, err := machine.FirstRole(req.GetRole())
		if err != nil {
			return &Error{Invalid, err}
		}
		id := c.tx.NewID(store.TaskIDs)
		res.Task = &pb.Task{Id: id, Title: req.GetTitle(), Description: req.GetDescription(), Project: req.GetProject()}
		c.create(nil, res.GetTask(), machine)
		res.Task.Role = string(role)
		c.holdAtGate(nil, res.GetTask())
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
		_, res.NextPageToken, err = page(req, maxTaskPage, func(start string, size int) ([]string, string) {
			ids, next := tx.TaskPage(req.GetRunId(), start, size)
			bytes := 0
			for i, id := range ids {
				if bytes >= maxPageBytes {
					return tx.TaskPage(req.GetRunId(), start, i)
				}
				if task := tx.Task(id); req.GetState() == "" || task.GetState() == req.GetState() {
					res.Tasks, bytes = append(res.Tasks, task), bytes+proto.Size(task)
				}
			}
			return ids, next
		})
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
		return nil, "", errPageToken
	}
	if req.GetPageSize() > 0 {
		size = min(size, int(req.GetPageSize()))
	}
	ids, next := read(string(start), size)
	return ids, base64.RawURLEncoding.EncodeToString([]byte(next)), nil
}
