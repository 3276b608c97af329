package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// nameSteps finds in the plan the steps that a report leaves to a person, and gives each the plan's own id and text.
func nameSteps(report *pb.Report, plan *pb.Plan, task *pb.Task) {
	var steps []*pb.Step
	if vocab.Origin(task.GetPlacement().GetOrigin()) == vocab.FromPlan {
		steps = plan.GetTasks()[task.GetPlacement().GetPosition()].GetSteps()
	}
	var named []*pb.StepNotDone
	for _, left := range report.GetStepsNotDone() {
		id, reason := fmt.Sprintf("%.*s", maxNoteRunes, oneLine(left.GetId())), fmt.Sprintf("%.*s", maxNoteRunes, oneLine(left.GetReason()))
		meant := stepsCalled(id, steps)
		if len(meant) == 0 && id+reason != "" {
			meant = []*pb.Step{{Id: id}}
		}
		for _, step := range meant {
			if !step.GetDone() {
				named = append(named, &pb.StepNotDone{Id: step.GetId(), Text: step.GetText(), Reason: reason, Done: left.GetDone()})
			}
		}
	}
	report.StepsNotDone = named
}

// stepsCalled tries the readings of a name from the surest down, since many plans give their steps no id.
func stepsCalled(name string, steps []*pb.Step) []*pb.Step {
	if name = plainWords(name); name == "" {
		return nil
	}
	for _, fits := range []func(id, text string) bool{
		func(id, _ string) bool { return id == name || "step "+id == name },
		func(id, text string) bool { return text == name || id+" "+text == name },
		func(_, text string) bool {
			return strings.HasPrefix(text, name+" ") || strings.HasPrefix(text, "step "+name+" ")
		},
	} {
		found := slices.DeleteFunc(slices.Clone(steps), func(s *pb.Step) bool { return !fits(plainWords(s.GetId()), plainWords(s.GetText())) })
		if len(found) > 0 {
			return found
		}
	}
	// A number is a place in the list only where the brief shows all of the steps as one list, with no ids.
	oneList := !slices.ContainsFunc(steps, func(s *pb.Step) bool { return s.GetId() != "" || s.GetDone() || s.GetOptional() })
	if n, err := strconv.Atoi(strings.TrimPrefix(name, "step ")); err == nil && oneList && n >= 1 && n <= len(steps) {
		return steps[n-1 : n]
	}
	return nil
}

// plainWords drops letter case, Markdown's marks, and the punctuation that ends a word.
func plainWords(text string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("*`:", r) })
	for i, word := range words {
		words[i] = strings.TrimRight(word, ".)")
	}
	return strings.Join(words, " ")
}

// stepsStillLeft adds a report's steps to the earlier ones: that a fix is silent on a step does not mean that it was done.
func stepsStillLeft(earlier, reported []*pb.StepNotDone) []*pb.StepNotDone {
	left := slices.Clone(earlier)
	for _, step := range reported {
		left = slices.DeleteFunc(left, func(s *pb.StepNotDone) bool {
			return s.GetId() == step.GetId() && s.GetText() == step.GetText() && (s.GetId()+s.GetText() != "" || s.GetReason() == step.GetReason())
		})
		if !step.GetDone() {
			left = append(left, step)
		}
	}
	return left
}

// OpenSteps returns the steps that a task's landed work left to a person. known is false if its agent named one that the plan lacks.
func OpenSteps(task *pb.Task) (steps []*pb.Step, known bool) {
	if !landed(task) {
		return nil, true
	}
	for _, left := range task.GetCycle().GetStepsNotDone() {
		if left.GetText() == "" {
			return nil, false
		}
		steps = append(steps, &pb.Step{Id: left.GetId(), Text: left.GetText()})
	}
	return steps, true
}

// StepsLeft describes each step that a task's landed work left to a person.
func StepsLeft(task *pb.Task) []string {
	if !landed(task) {
		return nil
	}
	return StepsNotDone(task)
}

// StepsNotDone is StepsLeft, whether or not the task has landed.
func StepsNotDone(task *pb.Task) (described []string) {
	for _, left := range task.GetCycle().GetStepsNotDone() {
		text := fmt.Sprintf("%s (%s)", cmp.Or(strings.TrimSpace(left.GetId()+" "+left.GetText()), "a step"), cmp.Or(left.GetReason(), "no reason given"))
		if left.GetText() == "" && vocab.Origin(task.GetPlacement().GetOrigin()) == vocab.FromPlan {
			text += "; the plan has no such step, so none of the task's boxes is ticked"
		}
		described = append(described, text)
	}
	return described
}
