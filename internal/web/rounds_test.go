package web

import (
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/report"
)

func TestRoundsFollowATaskThroughQuestionsFixesRepairsAndAHandBack(t *testing.T) {
	var events []*pb.Event
	move := func(to string) {
		events = append(events, &pb.Event{Kind: &pb.Event_Transition{Transition: &pb.Transition{To: to}}})
	}
	then := func(event *pb.Event) { events = append(events, event) }
	reject := &pb.Event{Kind: &pb.Event_Transition{Transition: &pb.Transition{Operation: "reject", To: "submitted"}}}
	do := func(job *pb.Job, outcome *pb.Outcome) {
		job.TaskId = "r1-1"
		events = append(events, &pb.Event{Kind: &pb.Event_JobStarted{JobStarted: job}},
			&pb.Event{Kind: &pb.Event_JobFinished{JobFinished: &pb.JobFinished{Job: job, Outcome: outcome}}})
	}
	write := func(job *pb.Job, commit, status, to string) {
		move("running")
		do(job, &pb.Outcome{Commit: commit, Result: &pb.Outcome_Report{Report: &pb.Report{Status: status}}})
		move(to)
	}
	check := func(base, commit string, passed bool) {
		do(&pb.Job{Kind: "check", Base: base, Commit: commit}, &pb.Outcome{Result: &pb.Outcome_Checks{Checks: &pb.CheckRun{Results: []*pb.CheckResult{{Passed: passed}}}}})
	}
	write(&pb.Job{Kind: "implement", Base: "tip"}, "draft", "needs_context", "waiting")
	write(&pb.Job{Kind: "implement", Base: "tip"}, "one", "done", "review")
	check("tip", "one", true)
	raised := &pb.Finding{Id: "F1", Severity: "critical", Description: "It panics.", File: "a.go", Line: 3}
	do(&pb.Job{Kind: "review", Commit: "one"}, &pb.Outcome{Result: &pb.Outcome_Review{Review: &pb.Review{Findings: []*pb.Finding{raised}}}})
	then(reject)
	write(&pb.Job{Kind: "fix", Base: "tip", Round: 1}, "two", "done", "review")
	marked := &pb.Finding{Id: "F1", Addressed: proto.Bool(true)}
	do(&pb.Job{Kind: "rereview", Commit: "two"}, &pb.Outcome{Result: &pb.Outcome_Rereview{Rereview: &pb.Rereview{Findings: []*pb.Finding{marked}}}})
	// As in an older run, this does not say which findings it closed.
	then(&pb.Event{Kind: &pb.Event_RoundClosed{RoundClosed: &pb.RoundClosed{Addressed: 1}}})
	move("approved")
	do(&pb.Job{Kind: "commit", Base: "tip2", Commit: "two"}, &pb.Outcome{Commit: "merge", Result: &pb.Outcome_Committed{Committed: &pb.Committed{}}})
	// Red on top of another candidate, it is not sent back for that.
	check("tip2", "merge", false)
	write(&pb.Job{Kind: "fix", Base: "tip2", Round: 1}, "three", "done", "review")
	check("tip2", "three", false)
	then(reject)
	move("review")
	check("tip2", "mine", true)
	do(&pb.Job{Kind: "review", Commit: "mine"}, &pb.Outcome{Result: &pb.Outcome_Review{Review: &pb.Review{Findings: []*pb.Finding{raised}}}})
	then(&pb.Event{Kind: &pb.Event_FindingParked{FindingParked: raised}})
	move("approved")
	do(&pb.Job{Kind: "commit", Base: "tip2", Commit: "mine"}, &pb.Outcome{Commit: "folded", Result: &pb.Outcome_Committed{Committed: &pb.Committed{}}})

	var got []string
	for _, r := range roundsOf(slices.Collect(report.Entries(slices.Values(events)))) {
		line := fmt.Sprintf("%s %s..%s: %s", r.Name, r.Base, r.Head, r.Badge.Word)
		for _, c := range r.Checks {
			line += fmt.Sprintf("; check merged=%t", c.Merged)
		}
		for _, f := range r.Findings {
			line += fmt.Sprintf("; %s:%d %s addressed=%t", f.GetFile(), f.GetLine(), f.GetDescription(), f.GetAddressed())
		}
		got = append(got, line)
	}
	wantEqual(t, "the rounds", got, []string{
		"Implementation tip..one: failed review; check merged=false; a.go:3 It panics. addressed=false",
		"Fix round 1 one..two: passed review; check merged=true; a.go:3 It panics. addressed=true",
		"Repair on the new tip tip2..three: checks failed; check merged=false",
		"A person's commit tip2..mine: findings parked; check merged=false; a.go:3 It panics. addressed=false",
	})
}
