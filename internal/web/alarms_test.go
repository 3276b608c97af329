package web

import (
	"strings"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/report"
)

func TestRunAndTaskPagesShowAlarmsAsText(t *testing.T) {
	task := &pb.Task{Id: "r1-1", Cycle: &pb.Cycle{Alarms: []*pb.Alarm{{Id: "A1", Kind: "stub", Text: "<b>a TODO", Ruling: "accepted", Reason: "<i>asked for"}}}}
	alarms, _ := report.Alarms(task)
	run := &pb.Run{Id: "r1", StillFailing: []*pb.CheckResult{{Name: "test", FailedBefore: []string{"old"}}}}
	checks := []checkRow{{CheckResult: &pb.CheckResult{FailedTests: []*pb.FailedTest{{Name: "new"}}, FailedBefore: []string{"old"}}}}
	for name, shown := range map[string]view{
		"run":  &runView{Run: run, Attention: attention{Run: run, Left: head(report.Leftovers(report.Account{Run: run, Tasks: []*pb.Task{task}}), 2)}},
		"task": &taskView{Task: task, Alarms: alarms, Rounds: []*round{{Checks: checks}}},
	} {
		page := string(expect.Must(render(parseTemplates(""), shown, name)))
		for _, phrase := range []string{"&lt;b&gt;a TODO", "Accepted by the reviewer: &lt;i&gt;asked for", ": old"} {
			if !strings.Contains(page, phrase) {
				t.Errorf("the %s page lacks %q", name, phrase)
			}
		}
	}
}

func TestAProbeIsNoReview(t *testing.T) {
	r := &round{Badge: badge{judging, "to be judged"}}
	finished := &pb.JobFinished{Job: &pb.Job{Kind: "probe"}, Outcome: &pb.Outcome{Result: &pb.Outcome_Evidence{Evidence: &pb.Evidence{}}}}
	r.take(report.Entry{Event: &pb.Event{Kind: &pb.Event_JobFinished{JobFinished: finished}}}, nil)
	wantEqual(t, "the round", r.Badge.Word, "to be judged")
}
