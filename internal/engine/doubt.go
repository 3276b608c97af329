package engine

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// landed reports whether a task's work is on the result branch.
func landed(task *pb.Task) bool { return task.GetCycle().GetLandedCommit() != "" }

// Doubts returns what the final review must rule on. A parked finding has the id that LeftOver gives it.
func Doubts(run *pb.Run, tasks []*pb.Task) (doubts []*pb.Doubt) {
	for _, task := range tasks {
		doubts = append(doubts, doubtsOf(task)...)
	}
	for i, inherited := range run.GetInheritedDoubts() {
		// A task that left the plan may have come back.
		if !holds(doubts, inherited) {
			doubt := proto.CloneOf(inherited)
			doubt.Id = fmt.Sprintf("earlier-%d", i+1)
			doubts = append(doubts, doubt)
		}
	}
	return doubts
}

func doubtsOf(task *pb.Task) []*pb.Doubt {
	if !landed(task) {
		return nil
	}
	return DoubtsAbout(task)
}

// DoubtsAbout returns those that a task's reviews have left, whether or not it has landed.
func DoubtsAbout(task *pb.Task) (doubts []*pb.Doubt) {
	c, key, id := task.GetCycle(), task.GetPlacement().GetKey(), task.GetPlacement().GetPlanId()
	// Stored runs may have serious findings among the deferred ones.
	for _, finding := range slices.Concat(c.GetParked(), c.GetDeferred()) {
		if job.Serious(finding) {
			doubts = append(doubts, &pb.Doubt{Id: key + "/" + finding.GetId(), TaskId: id, Subject: &pb.Doubt_Parked{Parked: finding}})
		}
	}
	for i, text := range c.GetCannotVerify() {
		if !blank(text) {
			doubts = append(doubts, &pb.Doubt{Id: fmt.Sprintf("%s/unverified-%d", key, i+1), TaskId: id, Subject: &pb.Doubt_Unverified{Unverified: text}})
		}
	}
	return doubts
}

func holds(doubts []*pb.Doubt, doubt *pb.Doubt) bool {
	return slices.ContainsFunc(doubts, func(other *pb.Doubt) bool { return proto.Equal(other, doubt) })
}

// inherit passes a task's doubts to its run, for when the task's record goes and its landed code stays.
func inherit(run *pb.Run, task *pb.Task) {
	for _, doubt := range doubtsOf(task) {
		if !holds(run.GetInheritedDoubts(), doubt) {
			run.InheritedDoubts = append(run.InheritedDoubts, doubt)
		}
	}
}

// RulingOn returns a final review's ruling on a doubt, or nil. A critical finding is not closed without a reason.
func RulingOn(final *pb.FinalReview, doubt *pb.Doubt) *pb.Ruling {
	return rulingFor(final.GetRulings(), doubt.GetId(), critical(doubt.GetParked()))
}

// sortOutVerdicts leaves a final review one verdict on each criterion, and of two the "not met".
// A "not met" on something else still fails the review, as a finding.
func sortOutVerdicts(final *pb.FinalReview, criteria []*pb.Criterion) {
	kept := make(map[string]*pb.CriterionVerdict, len(criteria))
	for _, criterion := range criteria {
		kept[criterion.GetId()] = nil
	}
	for _, verdict := range final.GetCriteria() {
		if earlier, asked := kept[verdict.GetId()]; asked && (earlier == nil || earlier.GetMet() && !verdict.GetMet()) {
			kept[verdict.GetId()] = verdict
		} else if !asked && !verdict.GetMet() {
			final.Findings = append(final.Findings, unmet(verdict, ""))
		}
	}
	final.Criteria = slices.DeleteFunc(final.GetCriteria(), func(verdict *pb.CriterionVerdict) bool { return kept[verdict.GetId()] != verdict })
}

// weigh writes into a final review what the hub knows, so that all who read it come to one verdict.
// tasks are all of the run's, in order.
func weigh(final *pb.FinalReview, run *pb.Run, plan *pb.Plan, tasks []*pb.Task) {
	for _, doubt := range Doubts(run, tasks) {
		if finding := findingOf(doubt, RulingOn(final, doubt)); finding != nil {
			final.Findings = append(final.Findings, finding)
		}
	}
	for position, written := range plan.GetTasks() {
		if workflow.StateOf(tasks[position]) != workflow.Completed && !Excluded(tasks[position]) {
			overrule(final, written)
		}
	}
}

// findingOf returns the finding that a doubt becomes, or nil when it does not fail the review.
func findingOf(doubt *pb.Doubt, ruling *pb.Ruling) *pb.Finding {
	parked := doubt.GetParked()
	if ruling.GetAccepted() || ruling == nil && !critical(parked) {
		return nil
	}
	why := "parked, and the final review did not rule on it"
	if ruling != nil {
		why = "the final review rejected it: " + cmp.Or(ruling.GetReason(), "no reason given")
	}
	return &pb.Finding{
		Id: doubt.GetId(), Severity: cmp.Or(parked.GetSeverity(), string(vocab.Important)), File: parked.GetFile(), Line: parked.GetLine(),
		Description: fmt.Sprintf("%s (task %s; %s)", cmp.Or(parked.GetDescription(), doubt.GetUnverified()), doubt.GetTaskId(), why),
	}
}

// overrule fails the criteria of a task that did not land. One with none of its own fails the review as a finding.
func overrule(final *pb.FinalReview, task *pb.PlanTask) {
	fact, judged := fmt.Sprintf("task %s did not land", task.GetId()), false
	for _, verdict := range final.GetCriteria() {
		own := func(criterion *pb.Criterion) bool { return criterion.GetId() == verdict.GetId() }
		if verdict.GetId() != standInCriterion(task) && !slices.ContainsFunc(task.GetCriteria(), own) {
			continue
		}
		if judged = true; verdict.GetMet() {
			verdict.Met, verdict.Evidence = proto.Bool(false), fact
		}
	}
	if !judged {
		final.Findings = append(final.Findings, &pb.Finding{Severity: string(vocab.Important), Description: fact})
	}
}
