package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

const titleWidth = 120

func originOf(task *pb.Task) vocab.Origin { return vocab.Origin(task.GetPlacement().GetOrigin()) }

func leftPlan(task *pb.Task) bool { return task.GetPlacement().GetPosition() < 0 }

// reverted reports whether a person has asked for a task to be taken out. Its code is out only once engine.OnBranch is empty.
func reverted(task *pb.Task) bool {
	return engine.Excluded(task) && vocab.Exclusion(task.GetPlacement().GetExcluded()) == vocab.Reverted
}

// closedUnlanded reports whether a person has called a task completed, although nothing of it has landed, or not its latest work.
func closedUnlanded(task *pb.Task) bool {
	placement, c := task.GetPlacement(), task.GetCycle()
	// The hub itself closes an update that a rewrite of the branch has overtaken.
	return placement.GetDoneBy() == engine.DoneByPerson && vocab.Origin(placement.GetOrigin()) != vocab.FromUpdate &&
		c.GetLandedCommit() == "" && (engine.HasWork(c) || len(engine.OnBranch(task)) == 0)
}

// nameOf gives the title too, since a task that left the plan may share its id with another.
func nameOf(task *pb.Task) string {
	return fmt.Sprintf("Task %s (%s)", task.GetPlacement().GetPlanId(), Clip(task.GetTitle(), titleWidth))
}

// leftOut names the tasks that a run goes on without.
func leftOut(a Account) []string { return grouped("Left out", a, engine.Excluded) }

// grouped names some of a run's tasks, in a line for each standing that they have.
func grouped(lead string, a Account, which func(*pb.Task) bool) (lines []string) {
	var standings []string
	ids := map[string][]string{}
	for _, task := range a.Tasks {
		if which(task) {
			how := Standing(a.Run, task)
			if ids[how] = append(ids[how], task.GetPlacement().GetPlanId()); len(ids[how]) == 1 {
				standings = append(standings, how)
			}
		}
	}
	for _, how := range standings {
		noun := "task"
		if len(ids[how]) > 1 {
			noun = "tasks"
		}
		lines = append(lines, fmt.Sprintf("%s (%s): %s %s", lead, how, noun, strings.Join(ids[how], ", ")))
	}
	return lines
}

// Decided returns the decisions under the ids and titles that their tasks have now, since a plan may be renumbered.
func (a Account) Decided() []*pb.Decision {
	tasks := map[string]*pb.Task{}
	for _, task := range a.everyTask() {
		tasks[task.GetId()] = task
	}
	decisions := make([]*pb.Decision, len(a.Decisions))
	for i, decision := range a.Decisions {
		decisions[i] = proto.CloneOf(decision)
		if task := tasks[decision.GetTaskId()]; task != nil {
			decisions[i].TaskPlanId, decisions[i].TaskTitle = task.GetPlacement().GetPlanId(), task.GetTitle()
		}
	}
	return decisions
}

// bareDecisions returns each yes or no that a gate got with no more words. Those tell an agent nothing, so the run records none.
func (a Account) bareDecisions() (bare []*pb.Decision) {
	add := func(task *pb.Task, questions []*pb.Question) {
		for _, q := range questions {
			if word, _ := workflow.Decide("", q.GetAnswer()); q.GetGate() != "" && q.GetDecision() != "" && (word != "" || strings.TrimSpace(q.GetAnswer()) == "") {
				bare = append(bare, &pb.Decision{
					TaskId: task.GetId(), TaskPlanId: task.GetPlacement().GetPlanId(), TaskTitle: task.GetTitle(),
					Kind: string(vocab.Answer), Question: q.GetText(), Text: q.GetDecision(), By: q.GetAnsweredBy(), At: q.GetAskedAt(),
				})
			}
		}
	}
	for _, task := range a.everyTask() {
		add(task, task.GetQuestions())
	}
	add(nil, a.Run.GetQuestions())
	return bare
}

func (d *document) decisions(a Account) {
	all := append(a.Decided(), a.bareDecisions()...)
	slices.SortStableFunc(all, func(x, y *pb.Decision) int { return x.GetAt().AsTime().Compare(y.GetAt().AsTime()) })
	var items []string
	for _, decision := range all {
		about := "The whole run"
		if decision.GetTaskId() != "" {
			about = fmt.Sprintf("Task %s (%s)", decision.GetTaskPlanId(), Clip(decision.GetTaskTitle(), titleWidth))
		}
		how := decision.GetKind() + " by " + decision.GetBy()
		if question := decision.GetQuestion(); question != "" {
			how += ` to "` + Clip(question, lineWidth) + `"`
		}
		items = append(items, about+", "+how+": "+decision.GetText())
	}
	d.list("Decisions", d.inlined(items))
}

// history tells what a task's present state does not show.
func (d *document) history(a Account) {
	revisions := map[string][]string{}
	for _, task := range a.Tasks {
		if purpose := task.GetPurpose(); originOf(task) == vocab.FromRevise {
			fact := fmt.Sprintf("was revised by task %s, as %s asked", task.GetPlacement().GetPlanId(), purpose.GetAskedBy())
			if len(engine.OnBranch(task)) == 0 {
				fact = fmt.Sprintf("has a revision that is not on the branch: task %s", task.GetPlacement().GetPlanId())
			}
			revisions[purpose.GetTaskId()] = append(revisions[purpose.GetTaskId()], fact)
		}
	}
	var items []string
	for _, task := range a.everyTask() {
		if facts := append(historyOf(task), revisions[task.GetId()]...); len(facts) > 0 {
			items = append(items, nameOf(task)+" "+strings.Join(facts, "; "))
		}
	}
	d.list("Along the way", d.inlined(items))
}

func historyOf(task *pb.Task) (facts []string) {
	c := task.GetCycle()
	if by := task.GetPurpose().GetAskedBy(); by != "" {
		facts = append(facts, "was asked for by "+by)
	}
	if originOf(task) == vocab.FromUpdate {
		facts = append(facts, "is made of people's own commits")
	}
	if n := c.GetTimesBlocked(); n == 1 {
		facts = append(facts, "was blocked once")
	} else if n > 1 {
		facts = append(facts, fmt.Sprintf("was blocked %d times", n))
	}
	for _, part := range task.GetEarlierParts() {
		then := "was taken up again"
		if part.GetReverted() {
			then = "was reverted"
		} else if reverted(task) {
			then = "is yet to be reverted"
		}
		facts = append(facts, fmt.Sprintf("landed as %s%s, and %s (%s)", short(part.GetLandedCommit()), helpedBy(", written in whole or part by ", part.GetCoAuthors()), then, part.GetReason()))
	}
	if len(task.GetEarlierParts()) > 0 && c.GetLandedCommit() != "" {
		facts = append(facts, "was redone in "+short(c.GetLandedCommit()))
	}
	if people := helpedBy("was written in whole or part by ", c.GetCoAuthors()); people != "" {
		facts = append(facts, people)
	}
	if engine.Excluded(task) && !reverted(task) && !leftPlan(task) {
		facts = append(facts, "was left out by --tasks")
	}
	return facts
}

// helpedBy names people after a lead, or returns "" for none.
func helpedBy(lead string, people []*pb.Author) string {
	if len(people) == 0 {
		return ""
	}
	var names []string
	for _, person := range people {
		names = append(names, cmp.Or(person.GetName(), "a person"))
	}
	return lead + strings.Join(names, " and ")
}
