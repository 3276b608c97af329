package report

import (
	"fmt"
	"regexp"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/workflow"
)

var bareWord = regexp.MustCompile(`^[\p{L}\p{N}_./:@+,=-]+$`)

// Word quotes text where it must, so that it is one word in a command that someone pastes into a shell.
func Word(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// AnswerCommand returns the command that answers a question.
func AnswerCommand(question *pb.Question) string {
	if workflow.NeedsDecision(question) {
		return fmt.Sprintf(`hub answer %s --approve  # or --reject "why"`, question.GetId())
	}
	return fmt.Sprintf(`hub answer %s "..."`, question.GetId())
}

func moveCommand(op workflow.Operation, task *pb.Task) string {
	if op.Added() {
		return fmt.Sprintf("hub task move %s %s", Word(task.GetId()), op)
	}
	return fmt.Sprintf("hub task %s %s", op, Word(task.GetId()))
}

func resumeCommand(run *pb.Run) string {
	command := "hub run " + Word(run.GetPlanSource())
	if run.GetBranch() != "felloe/"+run.GetPlanName() {
		command += " --branch " + Word(run.GetBranch())
	}
	return command
}
