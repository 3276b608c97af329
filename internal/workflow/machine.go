// Package workflow is the task state machine: which moves are legal, and who may make them.
// It does no I/O and reads no clock.
package workflow

import (
	"fmt"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// State is where a task stands.
type State string

// The states of the built-in machine.
const (
	Submitted State = "submitted"
	Running   State = "running"
	Review    State = "review"
	Approved  State = "approved"
	Completed State = "completed"
	Waiting   State = "waiting"
	Failed    State = "failed"
)

// StateOf returns a task's state.
func StateOf(task *pb.Task) State { return State(task.GetState()) }

// Operation names a kind of move.
type Operation string

// The operations of the built-in machine. Create only appears in the audit trail.
const (
	Create   Operation = "create"
	Claim    Operation = "claim"
	Submit   Operation = "submit"
	Approve  Operation = "approve"
	Reject   Operation = "reject"
	Complete Operation = "complete"
	Suspend  Operation = "suspend"
	Revive   Operation = "revive"
	Fail     Operation = "fail"
	Retry    Operation = "retry"
	SetState Operation = "set-state"
)

// Cause says why a task is failed.
type Cause string

// The causes of a failed task.
const (
	// Infeasible means that the implementer reported the task blocked.
	Infeasible Cause = "infeasible"
	// Blocked means that findings, checks or merges outlasted their budget.
	Blocked   Cause = "blocked"
	Exhausted Cause = "exhausted"
	Cancelled Cause = "cancelled"
	// Unexplained is the cause when a move gives none.
	Unexplained Cause = "failed"
)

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
}

type rule struct {
	op   Operation
	from []State
	to   State
	// roles may make the move on any task; the task's own role and its holder only where said.
	roles           []Role
	ownRole, holder bool
}

// Machine is one version of a workflow.
type Machine struct {
	// Version is stored on each task that follows this machine.
	Version string
	// Stage is the stage that tasks start in.
	Stage  string
	states []State
	rules  []rule
}

// BuiltIn returns the default machine.
func BuiltIn() Machine {
	unfinished := []State{Submitted, Running, Review, Approved, Waiting}
	return Machine{
		Version: "builtin/1",
		Stage:   "develop",
		states:  append(slices.Clone(unfinished), Completed, Failed),
		rules: []rule{
			{op: Claim, from: []State{Submitted}, to: Running, ownRole: true},
			{op: Submit, from: []State{Running}, to: Review, holder: true},
			{op: Approve, from: []State{Review}, to: Approved, roles: []Role{PM}},
			{op: Reject, from: []State{Review}, to: Submitted, roles: []Role{PM}},
			{op: Complete, from: []State{Approved}, to: Completed, roles: []Role{PM}},
			{op: Suspend, from: []State{Running}, to: Waiting, holder: true},
			{op: Revive, from: []State{Waiting}, to: Submitted, roles: []Role{MainAgent, Operator}},
			{op: Fail, from: unfinished, to: Failed, holder: true, roles: []Role{Operator}},
			{op: Retry, from: []State{Failed}, to: Submitted, roles: []Role{Operator}},
		},
	}
}

// IllegalError is a move that the task's state does not allow.
type IllegalError struct {
	TaskID string
	Op     Operation
	From   State
	Legal  []Operation
}

func (e *IllegalError) Error() string {
	legal := "no operation is legal there but set-state"
	if len(e.Legal) > 0 {
		legal = "the legal operations are " + list(e.Legal)
	}
	return fmt.Sprintf("cannot %s task %s: it is in state %s, and %s", e.Op, e.TaskID, e.From, legal)
}

// Check refuses a move that could be legal on no task.
func (m Machine) Check(move Move) error {
	if move.Op != SetState {
		if _, known := m.rule(move.Op); !known {
			return fmt.Errorf("unknown operation %q: use one of %s", move.Op, list(m.Operations()))
		}
		return nil
	}
	if !slices.Contains(m.states, move.To) {
		return fmt.Errorf("unknown state %q: use one of %s", move.To, list(m.states))
	}
	if strings.TrimSpace(move.Reason) == "" {
		return fmt.Errorf("%s needs a reason, for the audit trail", SetState)
	}
	return nil
}

// Operations lists every operation of the machine.
func (m Machine) Operations() []Operation {
	var ops []Operation
	for _, r := range m.rules {
		ops = append(ops, r.op)
	}
	return append(ops, SetState)
}

// Target returns the state that the move would lead to, or an *IllegalError.
func (m Machine) Target(task *pb.Task, move Move) (State, error) {
	if move.Op == SetState {
		return move.To, nil
	}
	from := StateOf(task)
	var legal []Operation
	for _, r := range m.rules {
		if !slices.Contains(r.from, from) {
			continue
		}
		if r.op == move.Op {
			return r.to, nil
		}
		legal = append(legal, r.op)
	}
	return "", &IllegalError{TaskID: task.GetId(), Op: move.Op, From: from, Legal: legal}
}

// Apply makes a legal move on task and returns its audit record.
func (m Machine) Apply(task *pb.Task, move Move) (*pb.Transition, error) {
	to, err := m.Target(task, move)
	if err != nil {
		return nil, err
	}
	from := task.GetState()
	task.State, task.Reason, task.Holder, task.Cause = string(to), move.Reason, "", ""
	switch to {
	case Running:
		task.Holder = move.Holder
		task.Attempt++
	case Failed:
		task.Cause = string(Unexplained)
		if move.Cause != "" {
			task.Cause = string(move.Cause)
		}
	}
	return &pb.Transition{
		Operation: string(move.Op), From: from, To: string(to),
		Role: string(move.Role), Reason: move.Reason, Attempt: task.GetAttempt(),
	}, nil
}

func (m Machine) rule(op Operation) (rule, bool) {
	i := slices.IndexFunc(m.rules, func(r rule) bool { return r.op == op })
	if i < 0 {
		return rule{}, false
	}
	return m.rules[i], true
}

func list[Word ~string](words []Word) string {
	names := make([]string, len(words))
	for i, word := range words {
		names[i] = string(word)
	}
	return strings.Join(names, ", ")
}
