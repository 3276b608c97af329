package mcp

import (
	"context"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/workflow"
)

type taskID struct {
	TaskID string `json:"task_id" jsonschema:"the task's id on the hub, such as t1 or r1-2"`
}

// target is a task, and what the caller believes of it.
type target struct {
	taskID
	ExpectedState   string `json:"expected_state,omitempty" jsonschema:"refuse unless the task is in this state"`
	ExpectedAttempt int32  `json:"expected_attempt,omitempty" jsonschema:"refuse unless the task is at this attempt"`
}

func (t target) because(reason string) *pb.TransitionTaskRequest {
	return &pb.TransitionTaskRequest{TaskId: t.TaskID, ExpectedState: t.ExpectedState, ExpectedAttempt: t.ExpectedAttempt, Reason: reason}
}

type plainMove struct {
	target
	Reason string `json:"reason,omitempty" jsonschema:"why, for the audit trail"`
}

func (m plainMove) request() *pb.TransitionTaskRequest { return m.because(m.Reason) }

type reasonedMove struct {
	target
	Reason string `json:"reason" jsonschema:"why; whoever works on the task next reads it"`
}

func (m reasonedMove) request() *pb.TransitionTaskRequest { return m.because(m.Reason) }

type suspension struct {
	reasonedMove
	QuestionType string `json:"question_type,omitempty" jsonschema:"question (the default), or approval or confirm, which only a person may answer"`
}

func (m suspension) request() *pb.TransitionTaskRequest {
	req := m.because(m.Reason)
	req.QuestionType = m.QuestionType
	return req
}

type stateChange struct {
	reasonedMove
	State string `json:"state" jsonschema:"the state to put the task in"`
}

func (m stateChange) request() *pb.TransitionTaskRequest {
	req := m.because(m.Reason)
	req.ToState = m.State
	return req
}

type namedMove struct {
	plainMove
	Operation string `json:"operation" jsonschema:"the operation's name in the task's workflow"`
}

func (s *server) addMoves() {
	addMove[plainMove](s, "claim_task", workflow.Claim, proceeds, "Take a submitted task of your own role: submitted to running. You become its holder.")
	addMove[plainMove](s, "submit_task", workflow.Submit, proceeds, "Hand in a task that you hold: running to review. Say in reason what you delivered.")
	addMove[plainMove](s, "approve_task", workflow.Approve, proceeds, "Pass a task: review to approved. For agent.pm. A run's task also needs green checks and a passed review.")
	addMove[reasonedMove](s, "reject_task", workflow.Reject, proceeds, "Send a task back: review to submitted. For agent.pm. The reason is the finding to fix.")
	addMove[plainMove](s, "advance_task", workflow.Advance, proceeds, "Hand a task to the next stage of its pipeline: approved to submitted. For agent.pm.")
	addMove[plainMove](s, "complete_task", workflow.Complete, proceeds, "Finish a task after its last stage: approved to completed. For agent.pm.")
	addMove[reasonedMove](s, "mark_failed", workflow.Fail, overrides, "Give up an unfinished task: to failed.")
	addMove[plainMove](s, "retry_task", workflow.Retry, proceeds, "Queue a failed task again: failed to submitted.")
	addMove[suspension](s, "suspend_task", workflow.Suspend, proceeds, "Ask a question about a task that you hold: running to waiting. The reason is the question.")
	addMove[plainMove](s, "revive_task", workflow.Revive, overrides, "Queue a waiting task again: waiting to submitted. The reason is the answer to its question.")
	addMove[stateChange](s, "set_task_state", workflow.SetState, overrides, "Put a task in any state, as a last resort. For owner.superuser. It never lands code.")
	add(s, "move_task", overrides, "Apply an operation that a project's own workflow adds.", func(ctx context.Context, in namedMove) (proto.Message, error) {
		return s.move(ctx, workflow.Operation(in.Operation), in.request())
	})
}

func addMove[In interface {
	request() *pb.TransitionTaskRequest
}](s *server, name string, op workflow.Operation, e effect, description string) {
	add(s, name, e, description, func(ctx context.Context, in In) (proto.Message, error) { return s.move(ctx, op, in.request()) })
}

func (s *server) move(ctx context.Context, op workflow.Operation, req *pb.TransitionTaskRequest) (proto.Message, error) {
	req.Operation = string(op)
	return s.Hub.TransitionTask(ctx, req)
}
