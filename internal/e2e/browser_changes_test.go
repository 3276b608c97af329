//go:build browser

package e2e

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// followLink waits until the page that a link leads to is live.
func (b *tab) followLink(selector string) {
	b.t.Helper()
	b.leaveBy(chromedp.Click(chromedp.CSS(selector)))
	b.sees("#link", "Live")
}

func TestBrowserSendsCommentsOnLinesAsARejectionAndNeverJudgesNewerWork(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.Commit("Add a gate", files{"felloe.yaml": "checks: [sh check.sh]\nworkflow:\n  gates:\n    - before: land\n", "words.txt": "keep\n  <old>\n"})
	w.plan("Greet")
	w.agent(`implement:1) printf 'keep\nnew\n' >words.txt; report done ;;`)
	w.worker("one")
	w.run("--detach").exit(0)
	b := newTab(t)
	b.logIn(site+"/tasks/r1-1", hub.token)
	b.sees("#question-q1", "May it land?")
	b.followLink("#to-changes")

	// First by keyboard alone, and then by mouse.
	b.eval(`document.querySelector(".file summary").focus()`)
	b.press(kb.Tab + kb.ArrowDown + kb.Enter + "Bring this back" + kb.Escape)
	b.click("tr.added td:nth-child(2)")
	b.press("Too new")
	b.sees("#tally", "2 to send")
	b.click("#reject")
	b.sees("#sent:not([hidden])", "sent")
	b.sees("#newer:not([hidden])", "changed")
	b.sees("#your-review:has(#approve)", "May it land?")
	wantText(t, w.last("fix:1").saw("prompt"), "words.txt:2 at "+w.Git("rev-parse", "--short=7", "HEAD")+" (a removed line): Bring this back", ">   <old>", "Too new", "> new")

	// The gate is now open on a commit that this page does not show.
	b.click("tr.kept td")
	b.press("A late thought")
	b.click("#approve")
	b.sees("#review .refusal", "the work has changed")
	wantNoText(t, b.eval(`document.querySelector("#diff").textContent`), "task-1.txt")
	b.followLink("#newer a")
	b.sees("#diff", "fix 1 round 1")
	b.sees("#diff tr.removed", "<old>")
	wantEqual(t, "the comment that was not sent", b.eval(`document.querySelector("#adrift textarea").value`), "A late thought")
	b.click("#adrift button")
	b.click("#approve")
	b.sees("h1", "landed")

	b.followLink("#sent a")
	b.followLink("#to-changes")
	b.click("tr.added td")
	b.press("Say more")
	changes := b.eval("location.href")
	b = b.another()
	b.visit(changes)
	b.sees("#tally", "1 to send")
	b.click("#revise")
	b.sees("#sent:not([hidden])", "sent")
	wantText(t, w.task("r1.revise").GetTitle(), "task-1.txt:1 at ", "Say more")
}

func TestBrowserReadsAWholeRunAtItsFinishGateOnAPhone(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.Commit("Add a gate", files{"felloe.yaml": "checks: [sh check.sh]\nworkflow:\n  gates:\n    - before: finish\n"})
	w.plan("Hello", "Goodbye")
	w.in(w.scratch).Write(files{"long": strings.Repeat("One of many lines, each of them too long for a narrow screen.\n", 2900)})
	w.agent(`implement:1) hold one; cp "$E2E/long" a-long-file-with-a-name-that-is-wider-than-any-phone-could-show.txt; behave ;;`)
	worker := w.worker("one")
	w.run("--detach").exit(0)
	b := newTab(t)
	act(b, "be a phone", chromedp.EmulateViewport(390, 800))
	b.logIn(site+"/tasks/r1-1/changes", hub.token)
	b.sees("#diff", "no change so far")
	w.held("one", worker)
	b.click("#note")
	b.press("Be brief")
	b.click("#tell")
	b.sees("#sent:not([hidden])", "sent")
	wantText(t, w.hub("watch").ok(), "admin says: Be brief")

	b.visit(site + b.eval(`document.querySelector(".masthead").dataset.home`) + "/runs/r1/changes")
	b.sees("#link", "Live")
	b.sees("#your-review", "May the run finish?")
	b.sees("#diff", "implement 1 round 0")
	wantEqual(t, "the page fits", b.eval("document.documentElement.scrollWidth"), "390")
	b.click(`[data-path="task-2.txt"] tr.added td`)
	b.press("Too sad")
	b.click("#reject")
	b.sees("#newer:not([hidden])", "changed")
	wantText(t, w.last("fix").saw("prompt"), "task-2.txt:1 at ", "Too sad", "> implement 2 round 0")
}

func TestBrowserNamesTheUnmetCriteriaAboveARunsChanges(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.plan("Greet")
	w.agent(`final:) result "{\"criteria\": [$(each "$FELLOE_CRITERIA" '"met": false, "evidence": "It mumbles"')]}" ;;`)
	w.worker("one")
	w.run().exit(1)
	b := newTab(t)
	b.logIn(site+"/runs/r1/changes", hub.token)
	b.sees("#final", "final review failed")
	wantText(t, b.all("#final li", "e.textContent"), "not met", "It mumbles")
}
