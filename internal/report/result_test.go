package report_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/vocab"
)

func (a account) result(events ...*pb.Event) *pb.RunResult {
	return report.Result(a.records(), slices.Values(events))
}

func TestResultDeliversOnlyWhatThePlansTasksLanded(t *testing.T) {
	same(t, "the result", partialRun(t, "tame").result(), parse(t, `
		status: "partial" run: "r1" branch: "felloe/greet" commit: "ddddddd1" error {code: "blocked" message: "tame"}
		usage {input_tokens: 10 output_tokens: 2 cost_usd: 1.5} self_review {ac_checked: ["A", "B"] summary: "tame"}
		deliverables {type: "code" path: "a.go" task_id: "1" description: "added by task 1: tame"}
		deliverables {type: "code" path: "a.go" task_id: "2" description: "modified by task 2: Two"}
		deliverables {type: "document" path: "docs/README" task_id: "2" description: "added by task 2: Two"}
		todo {task_id: "1" text: "important finding in tame:3: tame"}
		progress {total_tasks: 5 completed_tasks: 3 failed_tasks: 1 percentage: 60 current_task_id: "3" message: "partial: 3 of 5 tasks completed, 1 failed"}
		tasks {id: "1" title: "tame" state: "completed"} tasks {id: "2" title: "Two" state: "completed" alarms {id: "A1" kind: "tame" text: "tame" ruling: "accepted" reason: "tame"}} tasks {id: "3" title: "Three" state: "failed"}
		tasks {id: "4" title: "Four" state: "submitted"} tasks {id: "5" title: "Five" state: "completed" skip_reason: "it is optional"}`, &pb.RunResult{}))
}

func TestVerdictOnAnEarlierCommitCountsForNothing(t *testing.T) {
	a := partialRun(t, "tame")
	a.run.FinalReview = parse(t, `criteria {id: "A" met: true}`, &pb.FinalReview{})
	same(t, "passed with tasks missing", a.result().GetSelfReview().GetPassed(), false)
	a.run.Standings[2], a.run.Standings[3] = pb.Standing_STANDING_COMPLETED, pb.Standing_STANDING_COMPLETED
	same(t, "passed on the tip", a.result().GetSelfReview().GetPassed(), true)
	a.run.Tip = "fffffff1"
	same(t, "passed once the tip has moved", a.result().GetSelfReview().GetPassed(), false)
	holds(t, a.closing(), "Final review: not done.", "| A | Waves | not judged |")
}

func TestRunThatHasNotEndedIsARecoverableError(t *testing.T) {
	a := partialRun(t, "tame")
	a.run.State, a.run.Error = "paused", nil
	same(t, "paused", a.result().GetStatus()+" "+a.result().GetError().GetCode(), "error unfinished")

	a.run.State, a.tasks[2].State, a.tasks[2].Questions = "waiting", "waiting", []*pb.Question{{Id: "q1", AnsweredBy: "ann"}, {Id: "q2", Text: "Which?"}}
	failure := a.result().GetError()
	same(t, "waiting", fmt.Sprintln(failure.GetCode(), failure.GetTaskId(), failure.GetRecoverable()), "waiting 3 true\n")
	holds(t, failure.GetMessage(), "Which?", "hub answer q2")

	failure = report.Refused(vocab.CodeInvalidInput, errors.New("bad \xff"), time.Now()).GetError()
	same(t, "refused", failure, &pb.RunError{Code: "invalid_input", Message: "bad \uFFFD"})
}

func TestPercentageIsOneHundredOnlyWhenAllIsDone(t *testing.T) {
	for _, c := range [][3]int{{0, 3, 0}, {1, 3, 33}, {2, 3, 67}, {999, 1000, 99}, {3, 3, 100}} {
		run := &pb.Run{TotalTasks: int32(c[1]), Standings: make([]pb.Standing, c[1])}
		copy(run.Standings, slices.Repeat([]pb.Standing{pb.Standing_STANDING_COMPLETED}, c[0]))
		same(t, fmt.Sprint(c), int(report.Progress(run, nil).GetPercentage()), c[2])
	}
}

func TestEveryAttemptIsLoggedAndNarrated(t *testing.T) {
	a := partialRun(t, "tame")
	for _, c := range []struct{ job, outcome, logged, narrated string }{
		{`kind: "implement"`, `report {status: "done_with_concerns" concerns: "slow"}`, "implement success", "implement: done_with_concerns: slow"},
		{`kind: "fix" round: 2`, `report {status: "blocked"}`, "fix fail", "fix round 2: blocked"},
		{`kind: "implement" attempt: 2`, `failure {message: "crashed"}`, "implement fail", "implement (attempt 2): failed: crashed"},
		{`kind: "review"`, `review {findings {severity: "minor"}}`, "review success", "review: passed"},
		{`kind: "final"`, `final {criteria {id: "A" met: false evidence: "absent"}}`, "final fail", "final review: failed: criterion A is not met: absent"},
		{`kind: "check"`, `checks {}`, "check success", "base check: there are no checks to run"},
		{`kind: "check" task_id: "r1-1"`, `checks {results {name: "lint" passed: true flaky: true} results {name: "test" detail: "exit status 1"}}`,
			"check: lint success, check: test fail", "check: `lint` passed, but is FLAKY: it failed the first time, `test` failed (exit status 1)"},
	} {
		event := parse(t, fmt.Sprintf(`task_id: "r1-1" task_key: "1~2" job_finished {job {%s step_index: 4} outcome {%s}}`, c.job, c.outcome), &pb.Event{})
		var logged []string
		for _, entry := range a.result(event).GetExecutionLog() {
			logged = append(logged, entry.GetAction()+" "+entry.GetResult())
			same(t, "the entry's place", fmt.Sprintln(entry.GetTaskId(), entry.GetStepIndex()), "1 4\n")
		}
		same(t, c.outcome, strings.Join(logged, ", "), c.logged)
		same(t, c.outcome, report.Narrate(report.Entry{Event: event}), "task 1~2: "+c.narrated)
	}
}

func TestDryRunSaysWhatWouldNotBeRun(t *testing.T) {
	plan := parse(t, `tasks {id: "1" title: "A" done: true} tasks {id: "2" title: "B" done: true skip_reason: "it is optional"} tasks {id: "3" title: "C"}`, &pb.Plan{})
	graph, err := schedule.Build(plan, false)
	same(t, "error", err, nil)
	log := report.DryRun(plan, graph, time.Now()).GetExecutionLog()
	holds(t, log[0].GetDetail(), "A (not run: it is done)")
	holds(t, log[1].GetDetail(), "B (not run: it is optional)")
	holds(t, log[2].GetDetail(), "C (layer ", "standard tier)")
}

func TestSummaryCountsAndNamesWhatNeedsAttention(t *testing.T) {
	a := partialRun(t, "tame")
	same(t, "the summary", report.Summary(a.records()), `Run r1 of greet: partial
- Completed tasks: 2/4
- Tasks that the plan keeps back: 1
- Added tasks completed: 1/1
- Blocked tasks: 1
  - task 3, Three: tame
- ALARMS, to read before you merge: 1
  - task 2, A1 (tame): tame
    accepted by tame: tame
- Parked findings: 1
  - task 1: tame
- Left for you: 1
  - task 1: important finding in tame:3: tame
- Files changed by several tasks: a.go
- Final review: failed, 1 of 2 criteria met
- Cost: $1.50 (10 tokens in, 2 out)
`)
}

func TestClosingReportAccountsForEveryCriterionTaskAndFinding(t *testing.T) {
	a := partialRun(t, "tame")
	holds(t, a.closing(),
		"# greet\n\n**partial**: 2 of 4 tasks of `p.md` completed on `felloe/greet` (aaaaaaa..ddddddd). Cost: $1.50.",
		"`make test` was flaky on task 1",
		"| A | Waves | met | tame |\n| B | Bows | **not met** |  |\n| C | Smiles | not judged |  |",
		"| 1 | tame | completed | aaaaaaa..bbbbbbb | 2 | $1.00 |\n| 2 | Two | completed | bbbbbbb..ccccccc | 0 | unknown |\n"+
			"| 3 | Three | blocked | ccccccc..eeeeeee | 0 | unknown |\n| 4 | Four | skipped |  | 0 |  |\n| 5 | Five | not run: it is optional |",
		"## Findings of the final review\n\n- minor: tame\n", "## Open findings\n\n- Task 3, critical: tame\n",
		"## Parked findings\n\n- Task 1, important, `tame:3`: tame (ruling: harmless)\n", "## Deferred findings\n\n- Task 1, minor: tame\n",
		"## Evidence about the tests\n\n- Task 1: deletes tests: tame; RED proof does not hold",
		"## Implementers' concerns\n\n- Task 1: tame\n", "- `a.go`: tasks 1, 2\n")

	a.run.Settings.Checks = nil
	holds(t, a.closing(), "**No checks were run**")
}
