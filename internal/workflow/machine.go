// Package workflow is the task state machine: which moves are legal, who may make them, the stages
// that a task passes through and the gates that hold it. It does no I/O and reads no clock.
package workflow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// Machine is one version of a whole workflow, as Resolve made it. It is never changed.
type Machine struct{ *pb.Workflow }

// Move is one operation on a task.
type Move struct {
	Op     Operation
	Role   Role
	Reason string
	// Holder is who claims, for Claim.
	Holder string
	// Cause is for Fail.
	Cause Cause
	// To is for SetState.
	To State
	// Asks is for Suspend, and Decides for Revive.
	Asks    QuestionType
	Decides Decision
	// Delivered is for Advance. Without it, the stage delivers what was said when it was submitted.
	Delivered *pb.StageResult
}

// IllegalError is a move that the task's state or stage does not allow.
type IllegalError struct {
	TaskID string
	Op     Operation
	From   State
	// Stage is set when it is the stage that forbids the move.
	Stage string
	Legal []Operation
}

func (e *IllegalError) Error() string {
	legal, where := "no operation is legal there but set-state", string(e.From)
	if len(e.Legal) > 0 {
		legal = "the legal operations are " + list(e.Legal)
	}
	if e.Stage != "" {
		where += " at stage " + e.Stage
	}
	return fmt.Sprintf("cannot %s task %s: it is in state %s, and %s", e.Op, e.TaskID, where, legal)
}

// Check refuses a move that could be legal on no task.
func (m Machine) Check(move Move) error {
	switch {
	case !m.Has(move.Op):
		return fmt.Errorf("unknown operation %q: use one of %s", move.Op, list(m.Operations()))
	case move.Op != SetState:
		return move.Asks.check()
	case !slices.Contains(m.GetStates(), string(move.To)):
		return fmt.Errorf("unknown state %q: use one of %s", move.To, list(m.GetStates()))
	case strings.TrimSpace(move.Reason) == "":
		return fmt.Errorf("%s needs a reason, for the audit trail", SetState)
	}
	return nil
}

// Operations lists every operation of the machine.
func (m Machine) Operations() []Operation {
	var ops []Operation
	for _, rule := range m.GetTransitions() {
		ops = append(ops, Operation(rule.GetOperation()))
	}
	return append(ops, SetState)
}

// Has reports whether the machine has an operation.
func (m Machine) Has(op Operation) bool { return op == SetState || m.rule(op) != nil }

func (m Machine) rule(op Operation) *pb.TransitionRule {
	return find(m.GetTransitions(), (*pb.TransitionRule).GetOperation, string(op))
}

func leaves(rule *pb.TransitionRule, state State) bool {
	return slices.Contains(rule.GetFrom(), string(state)) || !state.Finished() && slices.Contains(rule.GetFrom(), unfinished)
}

// allows reports whether a rule applies to a task. Only its last stage completes it, and only an earlier one advances it.
func (m Machine) allows(rule *pb.TransitionRule, task *pb.Task) bool {
	if op := Operation(rule.GetOperation()); op == Complete && m.NextStage(task) != nil || op == Advance && m.NextStage(task) == nil {
		return false
	}
	return leaves(rule, StateOf(task))
}

// Legal lists the operations that a task's state and stage allow, besides SetState.
func (m Machine) Legal(task *pb.Task) []Operation {
	var legal []Operation
	for _, rule := range m.GetTransitions() {
		if m.allows(rule, task) {
			legal = append(legal, Operation(rule.GetOperation()))
		}
	}
	return legal
}

// Onward is Legal, with the moves that take the task further first, then those that send it back, then those that end or halt it.
func (m Machine) Onward(task *pb.Task) []Operation {
	rank := func(op Operation) int {
		switch to := State(m.rule(op).GetTo()); {
		case op.Gated():
			return 0
		case op == Reject, to == Submitted:
			return 2
		case to == Completed && StateOf(task).Added():
			return 3
		case op == Fail:
			return 4
		case to.Finished(), to == Waiting:
			return 5
		case !op.Added(), to == Review, to == Approved:
			return 0
		}
		return 1
	}
	return slices.SortedStableFunc(slices.Values(m.Legal(task)), func(a, b Operation) int { return rank(a) - rank(b) })
}

// Target returns the state that the move would lead to, or an *IllegalError.
func (m Machine) Target(task *pb.Task, move Move) (State, error) {
	rule := m.rule(move.Op)
	switch {
	case move.Op == SetState:
		return move.To, nil
	case m.allows(rule, task):
		return State(rule.GetTo()), nil
	}
	illegal := &IllegalError{TaskID: task.GetId(), Op: move.Op, From: StateOf(task), Legal: m.Legal(task)}
	if leaves(rule, StateOf(task)) {
		illegal.Stage = task.GetStage()
	}
	return "", illegal
}

// Apply makes a legal move on task and returns its audit record.
func (m Machine) Apply(task *pb.Task, move Move) (*pb.Transition, error) {
	to, err := m.Target(task, move)
	if err != nil {
		return nil, err
	}
	from := task.GetState()
	task.State, task.Reason, task.Holder, task.Cause = string(to), move.Reason, "", ""
	switch {
	case to == Running:
		task.Holder = move.Holder
		task.Attempt++
	case to == Failed:
		task.Cause = string(cmp.Or(move.Cause, Unexplained))
	case move.Op == Submit:
		task.Submission = move.Reason
	case move.Op == Advance:
		m.advance(task, cmp.Or(move.Delivered, &pb.StageResult{Summary: task.GetSubmission()}))
	}
	return &pb.Transition{
		Operation: string(move.Op), From: from, To: string(to),
		Role: string(move.Role), Reason: move.Reason, Attempt: task.GetAttempt(), Stage: task.GetStage(),
	}, nil
}

// find returns the record with a name, or nil.
func find[Record any](records []*Record, nameOf func(*Record) string, name string) *Record {
	for _, record := range records {
		if nameOf(record) == name {
			return record
		}
	}
	return nil
}
