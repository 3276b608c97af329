package report

import (
	"fmt"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

func moveCommand(op workflow.Operation, task *pb.Task) string {
	if op.Added() {
		return fmt.Sprintf("hub task move %s %s", vocab.ShellWord(task.GetId()), op)
	}
	return fmt.Sprintf("hub task %s %s", op, vocab.ShellWord(task.GetId()))
}

func resumeCommand(run *pb.Run) string {
	command := "hub run " + vocab.ShellWord(run.GetPlanSource())
	if run.GetBranch() != "felloe/"+run.GetPlanName() {
		command += " --branch " + vocab.ShellWord(run.GetBranch())
	}
	return command
}

// workerCommand starts a worker that may serve a run.
func workerCommand(run *pb.Run) string {
	command := "worker run"
	for _, label := range run.GetSettings().GetLabels() {
		command += " --label " + vocab.ShellWord(label)
	}
	return command
}

// TaskName returns what names a task to a command: its present id in the plan or, since another may have the one
// that it had when it left the plan, its id on the hub.
func TaskName(task *pb.Task) string {
	if placement := task.GetPlacement(); placement != nil && placement.GetPosition() >= 0 {
		return placement.GetKey()
	}
	return task.GetId()
}

// Advice leads an explanation's command with what it is for.
func Advice(explanation *pb.Explanation) string {
	switch {
	case explanation.GetForOthers():
		return "To look"
	case explanation.GetNeedsPerson():
		return "To move it"
	}
	return "Nothing is needed. To look"
}

// unless turns advice that the caller cannot follow into a word on who can.
func (s Surroundings) unless(allowed bool, who string, explanation *pb.Explanation) *pb.Explanation {
	if s.Caller != nil && !allowed {
		s.forOthers(explanation, "Your token may not do that. It is for "+who+".")
	}
	return explanation
}

func (s Surroundings) forOthers(explanation *pb.Explanation, why string) {
	explanation.Reason += "\n" + why
	explanation.Command, explanation.ForOthers = strings.TrimSpace("hub status "+s.Run.GetId()), true
}

func (s Surroundings) operates() bool {
	return s.Caller == nil || workflow.Holds(s.Caller, workflow.Operator)
}

func (s Surroundings) byOperator(what vocab.WaitsFor, command, format string, args ...any) *pb.Explanation {
	return s.unless(s.operates(), string(workflow.Operator), byPerson(what, command, format, args...))
}

// byMove is for advice that comes to a move of a task, on which its workflow rules.
func (s Surroundings) byMove(op workflow.Operation, task *pb.Task, explanation *pb.Explanation) *pb.Explanation {
	return s.unless(s.mayMove(op, task), s.Machine(task).Entitled(task, op), explanation)
}

func (s Surroundings) mayMove(op workflow.Operation, task *pb.Task) bool {
	_, refused := s.Machine(task).Authorize(task, op, s.Caller)
	return refused == nil
}

// MayAnswer reports whether the caller may answer an open question. task is nil for the gate at the end of a run.
func (s Surroundings) MayAnswer(task *pb.Task, question *pb.Question) bool {
	if question.GetGate() != "" {
		return workflow.Holds(s.Caller, workflow.Superuser)
	}
	return s.mayMove(workflow.Revive, task)
}

// runAgain is the command with which the caller resumes the run.
func (s Surroundings) runAgain() string {
	if s.Run.GetDraft() {
		return "hub draft"
	}
	if s.Caller != nil && s.CallerOwns != s.Run.GetOwner() {
		return resumeCommand(s.Run) + " --adopt"
	}
	return resumeCommand(s.Run)
}
