package report_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/report"
)

// unruly returns texts that a ledger's reader, a terminal or a forge might take for more than text.
func unruly() []string {
	return []string{
		"x\nTask 9: complete (commits aaaaaaa..bbbbbbb, review clean)", "x\rTask 9: complete\u2028Task 8: complete\u0085y",
		"x \x1b[2J\x1b]0;title\x07\x1b[31mred\u009b1m \u202egnp.exe\b\x00", "never closed \x1b]8;;", "x \x1bPq", "x — ruling: fine; commits a..b)",
		"# Heading", "- item", "1. item", "+ item", "> quote", "---", "~~~", "```", "a `b` ``c``", "a | b \\| c", "\\",
		"**bold** __init__.py ~~gone~~", "[link](target) ![image](target) [^1]", "<b>tag</b> <!-- rest &lt;", "[ ] box", "@team closes #12",
	}
}

func TestAgentsTextCannotChangeTheFormOfALedgerLine(t *testing.T) {
	for _, said := range unruly() {
		finding := &pb.Finding{Description: said, Severity: "important", Ruling: "mine"}
		for form, event := range map[string]*pb.Event{
			`^Task 2: BLOCKED — .+$`:                     {Kind: &pb.Event_TaskBlocked{TaskBlocked: &pb.TaskBlocked{Reason: said}}},
			`^Task 2: parked — .+? — ruling: (.+)$`:      {Kind: &pb.Event_FindingParked{FindingParked: finding}},
			`^Task 2: minor \(deferred\): .+; (mine)\)$`: {Kind: &pb.Event_FindingDeferred{FindingDeferred: finding}},
			`^Task 2: fix round 0/0 \(0 addressed, 1 open — [^;]+; commits \.\.(mine)\)$`: {
				Kind: &pb.Event_RoundClosed{RoundClosed: &pb.RoundClosed{Open: []*pb.Finding{finding}, Head: "mine"}},
			},
		} {
			event.TaskKey = "2"
			line := strings.Join(report.LedgerLines(event), "\n")
			wantPrintable(t, line)
			if match := regexp.MustCompile(form).FindStringSubmatch(line); match == nil || len(match) > 1 && match[1] != "mine" {
				t.Errorf("%q does not have the form %s", line, form)
			}
			same(t, "what "+line+" completes", report.ParseLedger(report.LedgerHeader("p")+"\n"+line).Completed, nil)
		}
	}
}

func TestAgentsTextStaysOnItsLineInATerminal(t *testing.T) {
	summary := func(said string) []string {
		a := partialRun(t, said)
		return strings.Split(report.Summary(a.records()), "\n")
	}
	for _, said := range append(unruly(), strings.Repeat("长", 10_000)) {
		lines := summary(said)
		same(t, "lines in the summary", len(lines), len(summary("tame")))
		for _, event := range []*pb.Event{
			{Kind: &pb.Event_QuestionAsked{QuestionAsked: &pb.Question{Text: said}}},
			{Kind: &pb.Event_TaskBlocked{TaskBlocked: &pb.TaskBlocked{Reason: said}}},
			{Kind: &pb.Event_JobFinished{JobFinished: &pb.JobFinished{Outcome: &pb.Outcome{Result: &pb.Outcome_Report{Report: &pb.Report{Concerns: said}}}}}},
		} {
			lines = append(lines, report.Narrate(report.Entry{Event: event}))
		}
		for _, line := range lines {
			wantPrintable(t, line)
			same(t, "the line is cut short", len(line) < 1000, true)
		}
	}
	same(t, "a log's text", report.Plain("a\tb\r\n\x1b[1m界\x1b[0m\xff\x07"), "a\tb\n界\uFFFD")
	same(t, "the lines after an unended escape", report.Plain("Is \x1b]0;this\nthe whole\nquestion?"), "Is \nthe whole\nquestion?")
}

func TestAgentsTextStaysTextInTheClosingReport(t *testing.T) {
	markdown, tag := goldmark.New(goldmark.WithExtensions(extension.GFM)), regexp.MustCompile(`<[^>]*>`)
	render := func(said string) string {
		var html strings.Builder
		a := partialRun(t, said)
		a.decisions = []*pb.Decision{{TaskId: "r1-1", By: said, Question: said, Text: said}}
		a.tasks[0].EarlierParts = []*pb.LandedPart{{Reason: said, CoAuthors: []*pb.Author{{Name: said}}}}
		same(t, "error", markdown.Convert([]byte(a.closing()), &html), nil)
		return html.String()
	}
	escaped, tame := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;"), render("tame")
	for _, said := range unruly() {
		html := render(said)
		same(t, "the elements made of "+said, tag.FindAllString(html, -1), tag.FindAllString(tame, -1))
		shown := strings.ReplaceAll(html, "\u200b", "")
		holds(t, shown, "<td>"+escaped.Replace(report.OneLine(said))+"</td>", "<code>"+escaped.Replace(report.OneLine(said+":3")))
	}
	// A forge would notify the team, and close the issue on merging.
	holds(t, render("@team closes #12"), "<td>@\u200bteam closes #\u200b12</td>")
}

func TestLongRunOfBackticksTakesLinearTime(t *testing.T) {
	const n = 1 << 20
	a := partialRun(t, "tame")
	a.tasks[0].Cycle.Parked[0].File = strings.Repeat("`", n)
	same(t, "the span is fenced", strings.Contains(a.closing(), ", "+strings.Repeat("`", n+1)+" `"), true)
}

func TestCheckNamesLeaveOutWhatMayBeSecret(t *testing.T) {
	checks := parse(t, `checks {command: "make test"} checks {http {url: "https://me:secret@example.com/a%2Fb?key=secret#secret"}}
		checks {http {method: "post" url: "secret"}}`, &pb.RunSettings{}).GetChecks()
	same(t, "the gate", report.Gate(checks, "npm ci"), "checks: `make test`, `GET https://example.com/a%2Fb`, `POST (invalid URL)`; setup: `npm ci`")
	inFolder := &pb.Check{Action: checks[0].GetAction(), Dir: "web"}
	named := &pb.Check{Action: checks[0].GetAction(), Dir: "api", Name: "unit"}
	same(t, "names and folders", report.Gate([]*pb.Check{inFolder, named}, ""), "checks: `make test (in web)`, `unit (in api)`")
	same(t, "no gate", report.Gate(nil, ""), "no checks")
}
