//go:build browser

package e2e

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// inAudit has a run's only task wait in a state of its workflow's own, and returns that task's address.
func (w *world) inAudit() string {
	_, site := w.serveDashboard()
	// "revise" is also the name of an action of the dashboard's.
	w.Commit("Add an audit", files{"felloe.yaml": `checks: [sh check.sh]
workflow:
  states: [submitted, running, review, audit, legal, approved, waiting, completed, failed]
  roles: [security.auditor]
  transitions:
    approve: {to: audit}
    revise: {from: audit, to: legal}
    sign-off: {from: legal, to: approved}
    veto: {from: audit, to: failed}
    second-chance: {from: failed, to: submitted}
    drop-it-because-nobody-wants-it-any-more: {from: audit, to: completed}
  permissions:
    revise: [security.auditor]
    sign-off: [security.auditor]
    veto: [security.auditor]
    second-chance: [security.auditor]
    drop-it-because-nobody-wants-it-any-more: [owner.operator]
`})
	w.plan("Greet")
	w.worker("one")
	w.run("--detach").exit(0)
	return site + "/tasks/r1-1"
}

func TestBrowserOffersAWorkflowsOwnMovesToThoseWhoMayMakeThem(t *testing.T) {
	w := newWorld(t)
	page, b := w.inAudit(), newTab(t)
	b.logIn(page, w.tokenOf("guest", "owner.reader"))
	b.sees("#reason", "state audit")
	wantEqual(t, "a reader's buttons", b.all("#reason button", "e.textContent"), "")
	b.logOut()

	b.logIn(page, w.tokenOf("auditor", "security.auditor"))
	b.click("#reason textarea")
	b.press("Not yet")
	b.click(`#reason [value="veto"]`)
	b.sees("#reason", "It has failed: Not yet")
	wantNoText(t, b.all("#reason", "e.textContent"), "may not")
	b.click(`#reason [value="second-chance"]`)
	b.sees("#reason", "state audit")
	b.click(`#reason [value="revise"]`)
	b.sees("#reason", "state legal")

	b.followLink("#to-changes")
	b.click("tr.added td")
	b.press("No secrets in it")
	b.eval(`document.addEventListener("submit", () => window.submitted = true)`)
	b.press(kb.Enter, chromedp.KeyModifiers(kb.ModifierCtrl))
	wantEqual(t, "Ctrl-Enter has signed off", b.eval("window.submitted === true"), "false")
	b.click(`#review [value="sign-off"]`)
	b.sees("h1", "landed")
	wantText(t, w.hub("audit", "--operation", "sign-off").ok(), "auditor", "No secrets in it")
}

func TestBrowserSaysThatATaskWasClosedWithoutItsWork(t *testing.T) {
	w := newWorld(t)
	page, b := w.inAudit(), newTab(t)
	b.logIn(page, w.tokenOf("operator", "owner.operator"))
	b.sees("#reason button", "closes it and lands nothing")
	b.sees("#reason", "may not make the move revise")
	wantNoText(t, b.all("#reason", "e.textContent"), "hub task move")

	b.followLink("#to-changes")
	b.sees("#review:has(#tell)", "closes it")
	b.click(`#review [value^="drop"]`)
	b.sees("#review .refusal", "say why")
	b.click("#note")
	b.press("Out of scope")
	b.click(`#review [value^="drop"]`)
	b.sees("h1", "closed, not landed")
	b.followLink("#heading p a")
	b.sees("#left-r1", "closed it without landing it")
	wantText(t, w.hub("why", "1").ok(), "without landing it: Out of scope")
	wantText(t, w.hub("report").ok(), "## Left for you\n\n- Task 1, Greet counts as completed", "| closed, not landed |")
}
