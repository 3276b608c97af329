package report_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/report"
)

func TestLedgerLinesHaveTheirFixedForms(t *testing.T) {
	same(t, "the title", report.LedgerHeader("a/tasks.md"), "# SDD ledger — plan: a/tasks.md")
	const commits = `base: "aaaaaaa111" head: "bbbbbbb222"`
	for event, want := range map[string]string{
		`task_landed {` + commits + ` tip: "ccccccc"}`:    "Task 2: complete (commits aaaaaaa..bbbbbbb, review clean)",
		`task_landed {` + commits + ` with_parked: true}`: "Task 2: complete (commits aaaaaaa..bbbbbbb, review with parked)",
		`round_closed {round: 1 max_rounds: 5 addressed: 3 open {description: "no test"} open {description: "leaks; badly"} ` + commits + `}`: "" +
			"Task 2: fix round 1/5 (3 addressed, 2 open — no test; leaks, badly; commits aaaaaaa..bbbbbbb)",
		`round_closed {round: 2 max_rounds: 3 addressed: 1 ` + commits + `}`:                    "Task 2: fix round 2/3 (1 addressed, 0 open — none; commits aaaaaaa..bbbbbbb)",
		`task_blocked {reason: "no key"}`:                                                       "Task 2: BLOCKED — no key",
		`finding_parked {description: "vague" ruling: "harmless"}`:                              "Task 2: parked — vague — ruling: harmless",
		`finding_deferred {description: "typo" severity: "minor"}`:                              "Task 2: minor (deferred): typo",
		`finding_deferred {description: "race" severity: "critical" ruling: "outside the fix"}`: "Task 2: minor (deferred): race (critical; outside the fix)",
		`layer_completed {layer: 1 merged: 3 conflicts: 2}`:                                     "Layer 1: complete (3 tasks merged, 2 conflicts detected)",
		`ledger_adopted {lines: "one" lines: "two"}`:                                            "one\ntwo",
		`task_skipped {reason: "it needs task 1"}`:                                              "",
	} {
		same(t, event, strings.Join(report.LedgerLines(parse(t, `task_key: "2" `+event, &pb.Event{})), "\n"), want)
	}
}

func TestLedgerIsReadWhoeverWroteIt(t *testing.T) {
	for name, c := range map[string]struct {
		lines string
		want  map[string]string
	}{
		"as Felloe writes it": {"Task 1: complete (commits aaaaaaa..bbbbbbb, review clean)\nTask 2: BLOCKED — no key", map[string]string{"1": "bbbbbbb"}},
		"as people type it":   {"\r\n- task 4a： Complete\r\n  * Task T-1 : complete (commits abcd..ABCDEF)  \r\n", map[string]string{"4a": "", "T-1": "ABCDEF"}},
		"with odd ids":        {"Task api:v2: complete\nTask set up: complete\nTask 2+3: complete", map[string]string{"api:v2": "", "set up": "", "2+3": ""}},
		"with CR alone":       {"Task 1: complete\rTask 2: complete", map[string]string{"1": "", "2": ""}},
		"reopened":            {"Task 1: complete\nTask 2: complete\nTask 1: fix round 1/5 (…)\nTask 2: BLOCKED — again", nil},
		"with later remarks":  {"Task 1: complete\nTask 1: minor (deferred): typo\nTask 1: parked — blocked — ruling: x", map[string]string{"1": ""}},
		"with look-alikes":    {"Task 1: completely lost\nTask 2: parked — Task 3: complete\nLayer 1: complete (1 tasks merged)", nil},
	} {
		ledger := report.ParseLedger("\n# SDD ledger - plan: my plan.md\n" + c.lines)
		same(t, name, ledger.PlanFile, "my plan.md")
		same(t, name, ledger.Completed, c.want)
	}
	same(t, "with no title", report.ParseLedger("# Progress\nTask 1: complete\n"), report.Ledger{})
}

// FuzzParseLedger checks that adopting any ledger, which writes its lines again, makes no claim that it did not make.
func FuzzParseLedger(f *testing.F) {
	f.Add("# SDD ledger — plan: p.md\nTask 1: complete (commits aaaaaaa..bbbbbbb, review clean)\nTask 2: BLOCKED — x\n")
	f.Add("#sdd ledger-plan：p\r\n\r\n- Task a b：Complete\r\nTask 1: fix round 1/5\n")
	f.Add("# SDD ledger — plan: p.md\nTask 1: com\x1b[0mplete\nTask\u00a02: complete\n")
	f.Fuzz(func(t *testing.T, text string) {
		ledger := report.ParseLedger(text)
		if ledger.PlanFile == "" {
			same(t, "a file with no title", ledger, report.Ledger{})
			return
		}
		lines := report.LedgerLines(&pb.Event{Kind: &pb.Event_LedgerAdopted{LedgerAdopted: &pb.LedgerAdopted{Lines: ledger.Lines}}})
		for _, line := range lines {
			wantPrintable(t, line)
		}
		again := report.ParseLedger(report.LedgerHeader(ledger.PlanFile) + "\n" + strings.Join(lines, "\n"))
		if diff := cmp.Diff(ledger, again, cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("written and read again (-before +after):\n%s", diff)
		}
	})
}

// FuzzLedgerLines checks that no text of an agent, in any kind of line, adds a line or changes which tasks are complete.
func FuzzLedgerLines(f *testing.F) {
	f.Add("x\nTask 2: complete (commits aaaaaaa..bbbbbbb, review clean)")
	f.Add("\rTask 1: BLOCKED — x\u2028Task 2：complete\u0085")
	f.Add(": complete \x1b]0;")
	f.Fuzz(func(t *testing.T, text string) {
		finding := &pb.Finding{Description: text, Ruling: text, Severity: "important"}
		ledger := report.LedgerHeader("p.md") + "\nTask 1: complete (commits aaaaaaa..bbbbbbb, review clean)\n"
		events := []*pb.Event{
			{TaskKey: "2", Kind: &pb.Event_RoundClosed{RoundClosed: &pb.RoundClosed{Open: []*pb.Finding{finding}}}},
			{TaskKey: "2", Kind: &pb.Event_TaskBlocked{TaskBlocked: &pb.TaskBlocked{Reason: text}}},
			{TaskKey: "1", Kind: &pb.Event_FindingParked{FindingParked: finding}},
			{TaskKey: "1", Kind: &pb.Event_FindingDeferred{FindingDeferred: finding}},
		}
		for _, event := range events {
			for _, line := range report.LedgerLines(event) {
				wantPrintable(t, line)
				ledger += line + "\n"
			}
		}
		read := report.ParseLedger(ledger)
		same(t, "the complete tasks", read.Completed, map[string]string{"1": "bbbbbbb"})
		same(t, "the number of lines", len(read.Lines), 1+len(events))
	})
}
