package engine

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/vocab"
)

func TestARunGoesThroughItsPhases(t *testing.T) {
	const (
		begun   = `"jobs": 1, "baseChecked": true`
		partial = begun + `, "settings": {"allowPartial": true}`
		passed  = `, "finalCommit": "tip", "finalReview": {"criteria": [{"met": true}], "findings": [{"severity": "minor"}]}`
		unmet   = `, "finalCommit": "tip", "finalReview": {"criteria": [{"met": false}]}`
		flawed  = `, "finalCommit": "tip", "finalReview": {"criteria": [{"met": true}], "findings": [{"severity": "important"}]}`
		ticked  = `, "tickedCommit": "tip"`
	)
	for _, c := range []struct {
		standings, run string
		want           Phase
	}{
		{"COMPLETED COMPLETED", ``, Succeed},
		{"HELD HELD", ``, CheckBase},
		{"COMPLETED HELD ACTIVE", `"queue": [{}]`, Work},
		{"FAILED ACTIVE", begun, Work},
		{"WAITING READY", begun, Work},
		{"WAITING HELD", begun, AwaitAnswer},
		{"COMPLETED FAILED", begun, EndBlocked},
		{"FAILED SKIPPED", partial, EndBlocked},
		{"COMPLETED FAILED", partial, ReviewAll},
		{"COMPLETED FAILED", partial + unmet + ticked + `, "finalMissing": 1`, EndPartly},
		{"COMPLETED COMPLETED", partial + unmet + ticked + `, "finalMissing": 1`, ReviewAll},
		{"COMPLETED COMPLETED", begun + passed + ticked + `, "tipUnproven": true`, CheckBase},
		{"COMPLETED COMPLETED", begun, ReviewAll},
		{"COMPLETED COMPLETED", begun + unmet, FixAll},
		{"COMPLETED COMPLETED", begun + flawed, FixAll},
		{"COMPLETED COMPLETED FAILED", partial + unmet, EndBlocked},
		{"COMPLETED COMPLETED COMPLETED", begun + unmet + `, "finalFixSpent": true`, EndRejected},
		{"COMPLETED COMPLETED", begun + passed, Tick},
		{"COMPLETED COMPLETED", begun + passed + ticked, Succeed},
		{"COMPLETED COMPLETED", begun + passed + `, "settings": {"noTick": true}`, Succeed},
	} {
		run := parse(t, &pb.Run{}, "{"+c.run+"}")
		run.Tip, run.TotalTasks = "tip", 2
		for name := range strings.FieldsSeq(c.standings) {
			run.Standings = append(run.Standings, pb.Standing(pb.Standing_value["STANDING_"+name]))
		}
		if got := PhaseOf(run); got != c.want {
			t.Errorf("%s with %s: phase %d, want %d", c.standings, c.run, got, c.want)
		}
	}
}

func TestTheFinalReviewIsCapableAndGetsWhatLandedTasksLeft(t *testing.T) {
	if tier := tierOf(nil, Need{Kind: job.Final}, nil); tier != vocab.Capable {
		t.Errorf("its tier is %s", tier)
	}
	left := &pb.Cycle{Parked: []*pb.Finding{{Id: "F1"}}, Deferred: []*pb.Finding{{Id: "F2"}}, CannotVerify: []string{"speed"}}
	findings, unverified := leftOver([]*pb.Task{
		{State: "completed", Cycle: left, Placement: &pb.Placement{Key: "1"}},
		{State: "failed", Cycle: left, Placement: &pb.Placement{Key: "2"}},
	})
	if len(findings) != 2 || findings[0].GetId() != "1/F1" || findings[1].GetId() != "1/F2" || strings.Join(unverified, ";") != "Task 1: speed" {
		t.Errorf("got %v and %q", findings, unverified)
	}
}

func TestSettingsGetDefaultsAndKeepZeroes(t *testing.T) {
	s, err := CompleteSettings(parse(t, &pb.RunSettings{}, `{"maxRetries": 0, "idleTimeout": "0s"}`))
	if err != nil || s.GetMaxRetries() != 0 || s.GetMaxFixRounds() != 5 || s.GetIdleTimeout().AsDuration() != 0 || s.GetJobTimeout().AsDuration() != time.Hour {
		t.Errorf("got %v, %v", s, err)
	}
	for _, bad := range []string{`{"maxRetries": -1}`, `{"maxFixRounds": -1}`, `{"timeout": "-1s"}`, `{"checks": [{"command": " "}]}`, `{"checks": [{}]}`} {
		if _, err := CompleteSettings(parse(t, &pb.RunSettings{}, bad)); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

func TestAnAgentCannotEditItsOwnGate(t *testing.T) {
	found := func(command string) *pb.Detected {
		return &pb.Detected{Checks: []*pb.Check{{Action: &pb.Check_Command{Command: command}}}}
	}
	pinned := withPinned(found("npm test"), found("true"))
	if checks := pinned.GetChecks(); len(checks) != 2 || checks[0].GetCommand() != "npm test" || withPinned(pinned, found("true")) != nil {
		t.Errorf("the checks became %v", pinned)
	}
	for run, want := range map[string]string{
		`{"settings": {"checks": [{"command": "given"}]}, "detected": {"checks": [{"command": "base"}]}}`: "given",
		`{"settings": {}, "detected": {"checks": [{"command": "base"}]}}`:                                 "basetask",
		`{"settings": {}}`:                 "task",
		`{"settings": {"noChecks": true}}`: "",
	} {
		got := ""
		for _, check := range Effective(parse(t, &pb.Run{}, run), &pb.Task{Cycle: &pb.Cycle{Detected: found("task")}}).GetChecks() {
			got += check.GetCommand()
		}
		if got != want {
			t.Errorf("%s: the checks are %q, want %q", run, got, want)
		}
	}
}

func TestTicksAreNoChangeToATask(t *testing.T) {
	task := &pb.PlanTask{Title: "Sessions", Steps: []*pb.Step{{Text: "expire"}}}
	ticked, edited := proto.CloneOf(task), proto.CloneOf(task)
	ticked.Done, ticked.Steps[0].Done, ticked.Line = true, true, 7
	edited.Steps[0].Text = "renew"
	if was := Digest(nil, task); Digest(nil, ticked) != was || Digest(nil, edited) == was {
		t.Error("the digest must follow the text, and nothing else")
	}
}

func TestABriefHoldsThePlanAndShortNotesFromEarlierTasks(t *testing.T) {
	task := parse(t, &pb.PlanTask{}, `{"id": "3", "title": "Sessions", "files": ["a.go"], "specConstraints": ["MUST expire"],
		"criteria": [{"id": "AC-1", "text": "idle ones end"}], "steps": [{"id": "3.1", "text": "store", "done": true}]}`)
	plan := &pb.Plan{Preamble: "Use Go."}
	brief := taskBrief(nil, task, []*pb.Task{
		{State: "completed", Cycle: &pb.Cycle{LandedCommit: "c1", Report: &pb.Report{Notes: "use Open" + strings.Repeat(".", 1<<20)}}},
	}, Part{}) + background(plan, nil)
	for _, want := range []string{"# Task 3: Sessions\n", "- a.go", "MUST expire", "AC-1: idle ones end", "do not redo:\n\n- 3.1 store", "Use Go.", "use Open"} {
		if !strings.Contains(brief, want) {
			t.Errorf("the brief lacks %q", want)
		}
	}
	if len(brief) > 2000 {
		t.Errorf("the brief says too much: %.3000s", brief)
	}
}

func TestAnAgentsLineBreaksStayOutOfARunsError(t *testing.T) {
	const forged = "bad\nTask 1: complete"
	blocked := blockedError(&pb.Task{Cause: "infeasible", Reason: forged, Placement: &pb.Placement{Origin: "plan"}})
	rejected := rejectedError(&pb.FinalReview{Findings: []*pb.Finding{{Description: forged}}})
	for _, text := range []string{blocked.GetMessage(), blocked.GetSuggestion(), rejected.GetMessage()} {
		if !strings.HasSuffix(text, "bad Task 1: complete") {
			t.Errorf("got %q", text)
		}
	}
}
