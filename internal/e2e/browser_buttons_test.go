//go:build browser

package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/felloe-hq/felloe/internal/expect"
)

// clickAgain clicks a button, and then at once the first that a second selector finds. It returns the forms that were sent.
func (b *tab) clickAgain(first, second string) string {
	b.t.Helper()
	b.reaches(first + ":not([aria-disabled])")
	return act(b, "click "+first+" and then "+second, chromedp.Evaluate[string](fmt.Sprintf(`new Promise((resolve) => {
		const sent = [];
		document.addEventListener("submit", (event) => sent.push(event.target.action.split("/").pop()));
		new MutationObserver((_, observer) => {
			const button = document.querySelector(%q);
			if (!button) return;
			observer.disconnect();
			button.click();
			resolve(sent.join());
		}).observe(document, {subtree: true, childList: true, attributes: true});
		document.querySelector(%q).click();
	})`, second, first), chromedp.EvalAwaitPromise))
}

func TestBrowserSecondClickMissesAButtonThatHasJustChanged(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.Commit("Add gates", files{"felloe.yaml": "checks: [sh check.sh]\nworkflow:\n  gates:\n    - before: land\n    - before: finish\n"})
	w.plan("Greet")
	w.worker("one")
	w.run("--detach").exit(0)
	b := newTab(t)
	b.logIn(site+"/runs/r1", hub.token)
	b.sees("#question-q1", "Greet")

	const resume = `#pause[action$="resume"]:not([aria-busy]) button`
	wantEqual(t, "what was sent", b.clickAgain("#pause button", resume), "pause")
	b.click(resume)
	b.sees("h1", "waiting")
	wantEqual(t, "what was sent", b.clickAgain(`#question-q1 [value="approve"]`, `#question-q2 [value="approve"]`), "q1")

	// However slow a double click is, its second half counts for nothing.
	b.reaches(`#question-q2 [value="approve"]:not([aria-disabled])`)
	wantEqual(t, "the click went through", b.all(`#question-q2 [value="approve"]`, `e.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true, detail: 2}))`), "false")
	b.click(`#question-q2 [value="approve"]`)
	b.sees("h1", "success")
}

func TestBrowserSecondClickMissesAButtonThatHasMovedIntoAnothersPlace(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	for range 2 {
		id := w.hub("task", "create", "--title", "By hand").ok()
		w.hub("task", "claim", id).ok()
		w.hub("task", "suspend", id, "--reason", "May I?", "--type", "approval").ok()
	}
	b := newTab(t)
	b.logIn(site, hub.token)
	wantEqual(t, "what was sent", b.clickAgain(`#question-q1 [value="approve"]`, `main:not(:has(#question-q1)) [value="approve"]`), "q1")
}

func TestBrowserOffersActionsOnlyWhileItsPageIsLive(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.plan("Greet")
	w.run("--detach").exit(0)
	b := newTab(t)
	// "Keep it going" and the like only close a form.
	usable := func() string { return b.all(`button:enabled:not([popovertargetaction="hide"])`, "e.textContent") }

	// A proxy that breaks lets the page lose its server and keep its session.
	front := newBreakable(t, site)
	b.logIn(front.URL+"/runs/r1", hub.token)
	all := usable()
	wantText(t, all, "Pause", "Cancel the run", "Log out")
	b.click(`[popovertarget="cancel"]`)
	b.click("#cancel textarea")
	b.press("Not needed")
	front.cut()
	b.sees("#link", "Offline")
	wantEqual(t, "what can be used without the server", usable(), "Cancel…")
	front.broken.Store(false)
	b.sees("#link", "Live")
	wantEqual(t, "what can be used again", usable(), all)

	hub.interrupt()
	w.serveAgain(hub, site)
	b.sees("#link", "Logged out")
	wantEqual(t, "what can be used without a session", usable(), "Cancel…")
	wantEqual(t, "the text", b.all("#cancel textarea:enabled", "e.value"), "Not needed")

	served := w.hub("dashboard", "r1")
	b.visit(served.await(served.stdout, `^(http\S+)\n`)[1])
	b.sees("#link", "Live")
	served.interrupt()
	b.sees("#link", "Ended")
	wantEqual(t, "what can be used after the command", usable(), "")
}

// breakable passes requests on to a site, unless it is broken.
type breakable struct {
	*httptest.Server
	broken atomic.Bool
}

func newBreakable(t *testing.T, site string) *breakable {
	front, proxy := &breakable{}, httputil.NewSingleHostReverseProxy(expect.Must(url.Parse(site)))
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	front.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if front.broken.Load() {
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		front.cut()
		front.Close()
	})
	return front
}

func (front *breakable) cut() {
	front.broken.Store(true)
	front.CloseClientConnections()
}
