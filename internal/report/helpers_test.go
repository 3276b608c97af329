package report_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/report"
)

func parse[M proto.Message](t *testing.T, text string, message M) M {
	t.Helper()
	if err := prototext.Unmarshal([]byte(text), message); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return message
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform(), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// wantPrintable checks that a terminal would show the text as one line, and do nothing else.
func wantPrintable(t *testing.T, line string) {
	t.Helper()
	if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) }) {
		t.Errorf("%q is not one plain line", line)
	}
}

// account is the records of a run.
type account struct {
	run            *pb.Run
	plan           *pb.Plan
	tasks, removed []*pb.Task
	decisions      []*pb.Decision
}

func (a account) records() report.Account {
	return report.Account{Run: a.run, Tasks: a.tasks, Removed: a.removed, Decisions: a.decisions}
}

func (a account) closing() string {
	return report.Closing(a.records(), a.plan, report.Readers{SeePlan: true})
}

// partialRun has a task of each outcome, and an update. Its agents, and its plan's author, said the same thing everywhere.
func partialRun(t *testing.T, said string) account {
	t.Helper()
	quoted := strings.TrimPrefix(prototext.MarshalOptions{}.Format(&pb.Notice{Text: said}), "text:")
	fill := strings.NewReplacer("SAID", quoted).Replace
	a := account{
		run: parse(t, fill(`id: "r1" plan_name: "greet" plan_source: "p.md" branch: "felloe/greet" state: "partial" total_tasks: 5
			base: "aaaaaaa1" tip: "ddddddd1" final_commit: "ddddddd1" usage {input_tokens: 10 output_tokens: 2 cost_usd: 1.5}
			standings: [STANDING_COMPLETED, STANDING_COMPLETED, STANDING_FAILED, STANDING_SKIPPED, STANDING_COMPLETED, STANDING_COMPLETED]
			settings {checks {command: "make test"}} error {code: "blocked" message: SAID}
			final_review {summary: SAID criteria {id: "A" met: true evidence: SAID} criteria {id: "B" met: false}
				findings {severity: "minor" description: SAID}}`), &pb.Run{}),
		plan: parse(t, fill(`tasks {id: "1"} tasks {id: "2"} tasks {id: "3"} tasks {id: "4"} tasks {id: "5" done: true skip_reason: "it is optional"}
			criteria {id: "A" text: "Waves\nand more"} criteria {id: "B" text: "Bows"} criteria {id: "C" text: "Smiles"}`), &pb.Plan{}),
	}
	for _, task := range []string{
		`id: "r1-1" title: SAID state: "completed" jobs: 5 usage {cost_usd: 1} placement {plan_id: "1" position: 0 origin: "plan"}
			cycle {base: "aaaaaaa1" head: "bbbbbbb1" landed_commit: "bbbbbbb1" rounds_spent: 2 report {concerns: SAID}
				changes {path: "a.go" status: "added"} changes {path: "old.go" status: "deleted"}
				parked {severity: "important" description: SAID file: SAID line: 3 ruling: "harmless"}
				deferred {severity: "minor" description: SAID ruling: "minor"} checks {results {name: "make test" passed: true flaky: true} tests {deleted: SAID red_proof: RED_PROOF_PASSED}}}`,
		`id: "r1-2" title: "Two" state: "completed" jobs: 3 usage {} placement {plan_id: "2" position: 1 origin: "plan"}
			cycle {base: "bbbbbbb1" head: "ccccccc1" landed_commit: "ccccccc1" changes {path: "a.go" status: "modified"} changes {path: "docs/README" status: "added"}
				alarms {id: "A1" kind: SAID text: SAID ruling: "accepted" reason: SAID ruled_by: SAID}}`,
		`id: "r1-3" title: "Three" state: "failed" cause: "blocked" reason: SAID jobs: 1 usage {} placement {plan_id: "3" position: 2 origin: "plan"}
			cycle {base: "ccccccc1" checkpoint: "eeeeeee1" changes {path: "a.go" status: "modified"} open {severity: "critical" description: SAID}}`,
		`id: "r1-4" title: "Four" state: "submitted" placement {plan_id: "4" position: 3 origin: "plan"}`,
		`id: "r1-5" title: "Five" state: "completed" placement {plan_id: "5" key: "5" position: 4 origin: "plan" done_by: "plan" skip_reason: "it is optional"}`,
		`id: "r1.update" title: "Bring in" state: "completed" placement {plan_id: "update" position: 5 origin: "update"}
			cycle {landed_commit: "ddddddd1" changes {path: "theirs.go" status: "added"}}`,
	} {
		a.tasks = append(a.tasks, parse(t, fill(task), &pb.Task{}))
	}
	return a
}
