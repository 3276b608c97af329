package hub

import (
	"context"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/hub/access"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/hub/writer"
	"github.com/felloe-hq/felloe/internal/refuse"
)

// command has the engine apply a caller's input once, and lets answer fill in the response.
func (h *Hub) command(ctx context.Context, requestID string, in engine.Input, res proto.Message, answer func(engine.Output)) error {
	return h.writer.Once(ctx, access.Actor(ctx), requestID, res, func(c *writer.Change) error {
		out, err := c.Step(in)
		answer(out)
		return err
	})
}

// PauseRun withdraws a run's jobs, keeping their work.
func (h *Hub) PauseRun(ctx context.Context, req *pb.PauseRunRequest) (*pb.PauseRunResponse, error) {
	res := &pb.PauseRunResponse{}
	return res, h.command(ctx, req.GetRequestId(), engine.PauseRun{RunID: req.GetRunId()}, res, func(out engine.Output) { res.Run = out.Run })
}

// ResumeRun lets a run go on that is paused or set aside.
func (h *Hub) ResumeRun(ctx context.Context, req *pb.ResumeRunRequest) (*pb.ResumeRunResponse, error) {
	if err := h.checkRepaired(ctx, req.GetRunId()); err != nil {
		return nil, err
	}
	res := &pb.ResumeRunResponse{}
	return res, h.command(ctx, req.GetRequestId(), engine.ResumeRun{RunID: req.GetRunId()}, res, func(out engine.Output) { res.Run = out.Run })
}

// CancelRun stops a run's agents and ends it.
func (h *Hub) CancelRun(ctx context.Context, req *pb.CancelRunRequest) (*pb.CancelRunResponse, error) {
	res, in := &pb.CancelRunResponse{}, engine.CancelRun{RunID: req.GetRunId(), Reason: req.GetReason()}
	return res, h.command(ctx, req.GetRequestId(), in, res, func(out engine.Output) { res.Run = out.Run })
}

// DismissRun marks a run that has ended as needing no more attention.
func (h *Hub) DismissRun(ctx context.Context, req *pb.DismissRunRequest) (*pb.DismissRunResponse, error) {
	res := &pb.DismissRunResponse{}
	return res, h.command(ctx, req.GetRequestId(), engine.DismissRun{RunID: req.GetRunId()}, res, func(out engine.Output) { res.Run = out.Run })
}

// CreateTask makes a task that belongs to no run.
func (h *Hub) CreateTask(ctx context.Context, req *pb.CreateTaskRequest) (*pb.CreateTaskResponse, error) {
	res := &pb.CreateTaskResponse{}
	return res, h.command(ctx, req.GetRequestId(), engine.CreateTask{CreateTaskRequest: req}, res, func(out engine.Output) { res.Task = out.Task })
}

// TransitionTask makes one move, as a compare-and-swap.
func (h *Hub) TransitionTask(ctx context.Context, req *pb.TransitionTaskRequest) (*pb.TransitionTaskResponse, error) {
	res := &pb.TransitionTaskResponse{}
	return res, h.command(ctx, req.GetRequestId(), engine.MoveTask{TransitionTaskRequest: req}, res, func(out engine.Output) { res.Task = out.Task })
}

// AnswerQuestion revives the task that asked, or opens or shuts a gate.
func (h *Hub) AnswerQuestion(ctx context.Context, req *pb.AnswerQuestionRequest) (*pb.AnswerQuestionResponse, error) {
	res, in := &pb.AnswerQuestionResponse{}, engine.Answer{AnswerQuestionRequest: req}
	return res, h.command(ctx, req.GetRequestId(), in, res, func(out engine.Output) { res.Task, res.Question = out.Task, out.Question })
}

// EscalateQuestion passes a question up to the superuser.
func (h *Hub) EscalateQuestion(ctx context.Context, req *pb.EscalateQuestionRequest) (*pb.EscalateQuestionResponse, error) {
	res, in := &pb.EscalateQuestionResponse{}, engine.Escalate{QuestionID: req.GetQuestionId(), Reason: req.GetReason()}
	return res, h.command(ctx, req.GetRequestId(), in, res, func(out engine.Output) { res.Question = out.Question })
}

// Tell records a decision.
func (h *Hub) Tell(ctx context.Context, req *pb.TellRequest) (*pb.TellResponse, error) {
	res, in := &pb.TellResponse{}, engine.Tell{RunID: req.GetRunId(), TaskID: req.GetTaskId(), Text: req.GetText()}
	return res, h.command(ctx, req.GetRequestId(), in, res, func(out engine.Output) { res.Run, res.Task, res.Interrupted = out.Run, out.Task, out.Interrupted })
}

// Revise adds a task that changes landed work.
func (h *Hub) Revise(ctx context.Context, req *pb.ReviseRequest) (*pb.ReviseResponse, error) {
	res, in := &pb.ReviseResponse{}, engine.Revise{RunID: req.GetRunId(), TaskID: req.GetTaskId(), Text: req.GetText(), Deferred: req.GetDeferred()}
	return res, h.command(ctx, req.GetRequestId(), in, res, func(out engine.Output) { res.Run, res.Task = out.Run, out.Added })
}

// RevertTask takes a landed task out.
func (h *Hub) RevertTask(ctx context.Context, req *pb.RevertTaskRequest) (*pb.RevertTaskResponse, error) {
	res, in := &pb.RevertTaskResponse{}, engine.Revert{TaskID: req.GetTaskId(), Reason: req.GetReason()}
	var (
		run   *pb.Run
		parts []*pb.LandedPart
	)
	err := h.store.View(func(tx *store.Tx) error {
		task := tx.Task(req.GetTaskId())
		if run = tx.Run(task.GetRunId()); run != nil {
			for _, going := range engine.ToRevert(task, tx.TasksOf(run.GetId())) {
				parts = append(parts, engine.OnBranch(going)...)
			}
		}
		return nil
	})
	if err == nil && len(parts) > 0 {
		limited, cancel := h.gitContext(ctx, 0)
		defer cancel()
		if in.Drafts, err = h.repos.DraftReverts(limited, run, parts); err == nil {
			in.Carried, err = h.repos.CarryReverts(limited, run, in.Drafts)
		}
	}
	if err != nil {
		return nil, err
	}
	return res, h.command(ctx, req.GetRequestId(), in, res, func(out engine.Output) { res.Task, res.Revert = out.Task, out.Added })
}

// TakeTask leaves a task to the caller.
func (h *Hub) TakeTask(ctx context.Context, req *pb.TakeTaskRequest) (*pb.TakeTaskResponse, error) {
	res := &pb.TakeTaskResponse{}
	return res, h.command(ctx, req.GetRequestId(), engine.Take{TaskID: req.GetTaskId()}, res, func(out engine.Output) { res.Task = out.Task })
}

// HandBackTask submits a person's commit for a run's failed task.
func (h *Hub) HandBackTask(ctx context.Context, req *pb.HandBackTaskRequest) (*pb.HandBackTaskResponse, error) {
	res, in := &pb.HandBackTaskResponse{}, engine.HandBack{Reason: req.GetReason()}
	var run *pb.Run
	if err := h.store.View(func(tx *store.Tx) error {
		if in.Seen = tx.Task(req.GetTaskId()); in.Seen == nil {
			return refuse.NoTask(req.GetTaskId())
		}
		if run = tx.Run(in.Seen.GetRunId()); run == nil {
			return refuse.Illegal.Errorf("task %s belongs to no run, so it has no commits", in.Seen.GetId())
		}
		return refuse.LongReason(req.GetReason())
	}); err != nil {
		return nil, err
	}
	limited, cancel := h.gitContext(ctx, 0)
	defer cancel()
	// What git finds wrong is said later, so that a repeated request still gets its first answer.
	in.Work, in.Unfit = h.repos.Mending(limited, run, in.Seen, req.GetCommit())
	return res, h.command(ctx, req.GetRequestId(), in, res, func(out engine.Output) { res.Task = out.Task })
}
