//go:build browser

package e2e

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// reaches waits for an element, through any number of new pages.
func (b *tab) reaches(selector string) {
	b.t.Helper()
	act(b, "reach "+selector, chromedp.WaitVisible(chromedp.CSS(selector)))
}

func (b *tab) giveToken(token string) {
	b.t.Helper()
	act(b, "give the token", chromedp.SetValue(chromedp.CSS("#token"), token))
	b.leaveBy(chromedp.Click(chromedp.CSS("main button")))
}

func (b *tab) logOut() {
	b.t.Helper()
	b.leaveBy(chromedp.Click(chromedp.CSS(".masthead button")))
}

// serveAgain starts a hub that has stopped at the addresses that it had.
func (w *world) serveAgain(hub *server, site string) {
	w.t.Helper()
	w.serve("--listen", hub.address, "--http", strings.TrimPrefix(site, "http://"))
}

// askByHand opens a question that needs no worker.
func (w *world) askByHand(question string) {
	w.t.Helper()
	id := w.hub("task", "create", "--title", "By hand").ok()
	w.hub("task", "claim", id).ok()
	w.hub("task", "suspend", id, "--reason", question).ok()
}

func TestBrowserTabStaysItsPersonsAfterAnotherLogsIn(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.askByHand("Which colour?")
	first := newTab(t)
	first.logIn(site, w.hub("token", "create", "--name", "ann", "--role", "owner.reader", "--project", "other").ok())
	anns := first.home()
	first.visit("about:blank")
	second := first.another()
	second.logIn(site+"/login", hub.token)
	second.sees("main", "Which colour?")

	for _, address := range []string{anns, site} {
		first.visit(address)
		first.reaches("nav")
		wantEqual(t, "whose the first tab is", first.all(".who", "e.textContent"), "ann")
		wantNoText(t, first.all("main", "e.textContent"), "Which colour?")
	}

	// Nor does it slip into the other session when its own ends.
	second.visit(second.home() + "/")
	first.visit("about:blank")
	w.hub("token", "revoke", "ann").ok()
	first.visit(site + "/workers")
	first.reaches(`body:has(nav), main[data-resume] #absence.ended`)
	wantEqual(t, "the first tab", first.all(".who, #absence", "e.textContent"), "Your token was revoked, so you need a new one.")
}

func TestBrowserRefusesAWorkersTokenAtTheLogin(t *testing.T) {
	w := newWorld(t)
	_, site := w.serveDashboard()
	b := newTab(t)
	b.tryToken(site, w.tokenOf("fleet", "worker"))
	wantEqual(t, "the page", b.eval("location.pathname"), "/login")
	wantText(t, b.all("main:has(#token) .refusal", "e.textContent"), "it is a worker's", "ask for one with owner.reader")
}

func TestBrowserKeepsADraftForItsPersonAndSaysWhyItAsksForALogin(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	other := w.tokenOf("bo", "owner.superuser")
	w.askByHand("Which colour?")
	w.askByHand("Which size?")
	b := newTab(t)
	drafts := func() string { return b.all("textarea", "e.value") }
	b.logIn(site, hub.token)
	b.click("#question-q1 textarea")
	b.press("Dark blue")
	b.click("#question-q2 textarea")
	b.press("Large")

	hub.interrupt()
	w.serveAgain(hub, site)
	b.sees("#link", "Logged out")
	wantText(t, b.all("#notice", "e.textContent"), "restarted")
	b.leaveBy(chromedp.Click(chromedp.CSS("#notice a")))
	wantText(t, b.all("main", "e.textContent"), "Your session ended when the dashboard was restarted.")
	b.giveToken(other)
	b.sees("#link", "Live")
	wantEqual(t, "another person's fields", drafts(), "|")
	b.logOut()
	wantText(t, b.all("main", "e.textContent"), "You have logged out.")
	b.giveToken(hub.token)
	b.sees("#link", "Live")
	wantEqual(t, "the drafts", drafts(), "Dark blue|Large")

	b.click("#question-q1 button")
	b.sees("title", "(1) ")
	kept := func() string { return b.eval("Object.values(localStorage).join()") }
	b.sees("#needs:not(:has(#question-q1))", "Which size?")
	wantNoText(t, kept(), "Dark blue")
	wantText(t, kept(), "Large")
	b.logOut()
	wantNoText(t, kept(), "Large")
}

func TestBrowserHeaderFitsALongName(t *testing.T) {
	w := newWorld(t)
	_, site := w.serveDashboard()
	b := newTab(t)
	long := strings.Repeat("Wilhelmina", 6)
	token := w.tokenOf(long, "owner.operator")
	w.Write(files{long + ".md": "## Task 1: Greet\n\nDo it.\n"})
	w.with("FELLOE_TOKEN="+token).runPlan(long+".md", "--detach").exit(0)
	b.logIn(site+"/runs/r1", token)
	for _, width := range []int64{390, 770} {
		act(b, "narrow the window", chromedp.EmulateViewport(width, 800))
		wantEqual(t, "what juts out", b.eval(`document.documentElement.scrollWidth - document.documentElement.clientWidth`), "0")
		wantEqual(t, "the name shows", b.all(".who", "e.clientWidth > 40"), "true")
	}
}
