package report_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/report"
)

func TestAVerdictIsWhatTheEngineDidNext(t *testing.T) {
	const (
		review   = `job_finished {job {kind: "review"} outcome {review {spec_compliant: true quality_approved: true}}}`
		rereview = `job_finished {job {kind: "rereview"} outcome {rereview {findings {id: "F2" addressed: true} findings {id: "F3" severity: "critical"}}}}`
		done     = `job_finished {job {kind: "fix"} outcome {report {status: "done"}}}`
		approve  = `transition {operation: "approve"}`
		reject   = `transition {operation: "reject" reason: "it leaks"}`
		fail     = `transition {operation: "fail" reason: "it is stuck"}`
	)
	for name, c := range map[string]struct {
		events       []string
		verdict, log string
	}{
		"sent back":         {[]string{review, `task_id: "" notice {}`, reject}, "rejected: rejected: it leaks", "fail"},
		"blocked":           {[]string{rereview, `round_closed {addressed: 1}`, fail}, "rejected: rejected: it is stuck", "fail"},
		"deferred":          {[]string{rereview, `finding_deferred {}`, `round_closed {addressed: 1}`, approve}, "passed: 1 addressed", "success"},
		"parked":            {[]string{rereview, `finding_parked {description: "slow"}`, approve}, "parked: not passed, and the task goes on with this parked: slow", "fail"},
		"an unruled alarm":  {[]string{review, approve, `question_asked {alarm_ids: "A1"}`}, "unruled: passed, but a person must rule on A1", "success"},
		"a person, later":   {[]string{review, `time {seconds: 1} ` + reject}, "passed: passed", "success"},
		"another task":      {[]string{review, `task_id: "r1-2" ` + reject}, "passed: passed", "success"},
		"conflict markers":  {[]string{done, `transition {operation: "submit"}`, fail}, "rejected: done, but it is stuck", "fail"},
		"stopped and moved": {[]string{`job_finished {outcome {failure {kind: FAILURE_KIND_RELEASED message: "paused"}}}`, fail}, "stopped: stopped: paused", "fail"},
	} {
		var events []*pb.Event
		for _, text := range c.events {
			if !strings.HasPrefix(text, "task_id") {
				text = `task_id: "r1-1" ` + text
			}
			events = append(events, parse(t, text, &pb.Event{}))
		}
		entries := slices.Collect(report.Entries(slices.Values(events)))
		same(t, name+": the entries", len(entries), len(events))
		verdict := entries[0].Verdict()
		same(t, name, fmt.Sprintf("%s: %s", verdict.Effect, verdict.Detail), c.verdict)
		same(t, name+": the log", partialRun(t, "tame").result(events...).GetExecutionLog()[0].GetResult(), c.log)
	}
}
