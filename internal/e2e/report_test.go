package e2e

import (
	"net/http"
	"net/url"
	"regexp"
	"testing"
)

var offerButton = regexp.MustCompile(`id="offer-(\w+)"`)

// succeeded is the badge of a run, as a stream escapes it.
const succeeded = `badge good\">success`

const greetings = "# Greetings\n\n**Goal:** Be polite.\n\n### Task 1: Hello\n\n- [ ] say hello\n"

func TestReportCitesOnlyACommittedPlanAndNamesWhatStillShips(t *testing.T) {
	slow(t)
	w := newWorld(t)
	w.Write(files{"plan.md": greetings + "\n### Task 2: Telemetry\n\n- [ ] send figures\n"})
	w.agent(`implement:1) work; report done_with_concerns "look at $PWD/task-1.txt" ;;`)
	w.runPlan("plan.md").exit(0)
	written := w.read(".felloe/plan/report.md")
	wantText(t, written, "# Greetings\n\n**Goal:** Be polite.\n", "look at task-1.txt")
	wantNoText(t, written, "plan.md", w.folder(""))
	wantText(t, written, w.hub("report").ok())

	w.Write(files{"plan.md": greetings})
	wantText(t, w.runPlan("plan.md").ok(), "Telemetry", "hub revert r1-2")
	wantText(t, w.hub("report", "r1").ok(), "## Left for you\n\n- Task 2, Telemetry", "hub revert r1-2")

	w.Commit("Add the plan", files{"plan.md": greetings})
	w.runPlan("plan.md", "--branch", "second").exit(0)
	wantText(t, w.hub("report", "second").ok(), "tasks of `plan.md`")
	w.Write(files{"plan.md": greetings + "- [ ] and bow\n"})
	w.runPlan("plan.md", "--branch", "second").exit(0)
	wantNoText(t, w.hub("report", "second").ok(), "plan.md")
}

func TestDashboardTellsRevisesAndReverts(t *testing.T) {
	slow(t)
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.plan("Hello", "Goodbye")
	w.agent(`implement:1) hold work; behave ;;`)
	worker := w.worker("one")
	w.run("--detach").exit(0)
	as := func(role string) *visitor {
		return newVisitor(t, site).logIn(w.tokenOf(role, "owner."+role))
	}
	admin, operator, reader := newVisitor(t, site).logIn(hub.token), as("operator"), as("reader")
	offered := func(path string, want ...string) {
		t.Helper()
		var got []string
		for _, match := range offerButton.FindAllStringSubmatch(operator.page(path), -1) {
			got = append(got, match[1])
		}
		wantEqual(t, "what "+path+" offers", got, want)
		wantNoText(t, reader.page(path), `id="offer-`)
	}
	send := func(path, text string) { operator.ask(path, url.Values{"text": {text}}, http.StatusSeeOther) }

	work := w.held("work", worker)
	offered("/runs/r1", "tell")
	offered("/tasks/r1-1", "tell")
	for _, path := range []string{"/runs/r1/tell", "/runs/r1/revise", "/tasks/r1-1/tell", "/tasks/r1-1/revise", "/tasks/r1-1/revert"} {
		reader.ask(path, url.Values{"text": {"No"}}, http.StatusForbidden)
	}
	send("/runs/r1/tell", "Use <b>cents</b>")
	send("/tasks/r1-1/tell", "Say please")
	work.wantStopped()
	admin.stream("/runs/r1")(succeeded)
	wantText(t, w.last("implement:1").saw("brief"), "Say please", "Use <b>cents</b>")
	wantText(t, reader.page("/runs/r1"), `id="decisions"`, "tell by operator", "Use &lt;b&gt;cents")
	offered("/runs/r1", "revise")
	offered("/tasks/r1-2", "revise", "revert")

	send("/tasks/r1-1/revise", "Bow too")
	admin.stream("/runs/r1")(succeeded)
	send("/tasks/r1-2/revert", "Too sad")
	admin.stream("/runs/r1")(succeeded)
	offered("/tasks/r1-2")
	offered("/tasks/r1.revert", "revise")
	page := admin.page("/runs/r1")
	wantText(t, page, `badge out">reverted`, "1 left out")
	wantNoText(t, page, "Blocked", "to be reverted")
	wantText(t, admin.page("/tasks/r1-2"), "Retry", "since reverted")
	wantText(t, w.hub("report").ok(), "Left out (reverted): task 2.", "was revised by task revise, as operator asked", "and was reverted (Too sad)")
	// No agent worked on the revert, so it has no cost that could be unknown.
	wantEqual(t, "the revert has no cost", regexp.MustCompile(`(?m)^\| revert \|.*\|  \|$`).MatchString(w.hub("report").ok()), true)
}

func TestDashboardWantsAReasonForARejection(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.Commit("Add a gate", files{"felloe.yaml": "checks: [sh check.sh]\nworkflow:\n  gates:\n    - before: land\n"})
	w.plan("Greet")
	w.worker("one")
	w.run("--detach").exit(0)
	admin := newVisitor(t, site).logIn(hub.token)
	admin.stream("/runs/r1")("question-q1")
	wantText(t, admin.ask("/questions/q1", url.Values{"decision": {"reject"}, "text": {" "}}, http.StatusBadRequest).text(), "what must change")
	admin.ask("/questions/q1", url.Values{"decision": {"approve"}}, http.StatusSeeOther)
}
