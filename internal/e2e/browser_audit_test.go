//go:build browser

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// all returns what an expression makes of each element e that a selector finds.
func (b *tab) all(selector, expression string) string {
	b.t.Helper()
	return b.eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => %s).join("|")`, selector, expression))
}

func (b *tab) home() string {
	b.t.Helper()
	return b.eval(`location.origin + document.querySelector(".masthead").dataset.home`)
}

// audited returns the actor and the operation of each entry that the audit page lists for a query, oldest first.
func (b *tab) audited(query string) string {
	b.t.Helper()
	b.visit(b.home() + "/audit?" + query)
	return b.eval(`[...document.querySelectorAll("#entries li[id]")].reverse().map((e) => e.children[1].textContent + " " + e.children[2].textContent).join("|")`)
}

// tryToken gives the login form a token, and does not expect to get in.
func (b *tab) tryToken(site, token string) {
	b.t.Helper()
	b.visit(site + "/login")
	b.giveToken(token)
}

func TestBrowserAuditCreditsAPersonWithHerDecisionsAndTheHubWithWhatFollows(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	dana := w.as("dana", "owner.superuser")
	w.Commit("Add a gate", files{"felloe.yaml": "checks: [sh check.sh]\nworkflow:\n  gates:\n    - before: land\n"})
	w.plan("Greet")
	w.worker("one")
	b := newTab(t)
	b.logIn(site, hub.token)
	dana.run("--detach").exit(0)
	for i, decision := range [][]string{{"--reject", "Say please"}, {"--reject", "Say thanks"}, {"--approve"}} {
		question := fmt.Sprint("q", i+1)
		b.sees("#question-"+question, "Greet")
		dana.hub(append([]string{"answer", question}, decision...)...).ok()
	}
	b.sees("#run-r1", "success")

	const decisions = "dana answer reject|dana answer reject|dana answer approve"
	wantEqual(t, "what she did", b.audited("actor=dana"), "dana run-start|"+decisions)
	wantEqual(t, "the answers", b.audited("operation=answer"), decisions)
	wantEqual(t, "the rejections", b.audited("operation=reject"), "dana answer reject|dana answer reject")
	wantEqual(t, "the approvals", b.audited("operation=approve"), strings.Repeat("worker:one approve|", 3)+"dana answer approve")
	wantEqual(t, "the hub's part", b.audited("actor=hub&task=1"), "hub create|"+strings.Repeat("hub ask|hub fail|hub retry|", 2)+"hub ask|hub land|hub complete")
	wantEqual(t, "a worker's claims", b.audited("run=r1&task=1&actor=one&operation=claim"), "worker:one claim|worker:one claim|worker:one claim")
	offered := func(name string) string {
		return b.eval(fmt.Sprintf(`[...document.querySelector("[name=%s]").list.options].map((o) => o.value).join()`, name))
	}
	wantEqual(t, "the offers", offered("run")+" "+offered("task")+" "+offered("actor"), "r1 1 dana,hub,worker:one")
	wantText(t, offered("operation"), "approve", "reject", "run-cancel")
	wantEqual(t, "a task that no plan has", b.audited("task=2"), "")

	wantText(t, w.hub("audit", "1", "--operation", "reject", "--json").ok(), "Say please", "Say thanks")
	wantText(t, w.hub("audit", "1", "--actor", "one").ok(), "claim")
	wantText(t, w.hub("report", "r1").ok(), ": reject: Say thanks\n", ": approve\n")
}

func TestBrowserAuditHasEveryFailedLoginAndNoTabThatWasLeftOpen(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	token := w.tokenOf("leaver", "owner.reader")
	live := newTab(t)
	live.logIn(site+"/audit", token)
	idle := newVisitor(t, site).logIn(token)
	revoked := w.hub("token", "revoke", "leaver")
	live.reaches("#token")
	revoked.ok()
	idle.ask("/workers", nil, http.StatusSeeOther)

	parts := strings.Split(hub.token, "/")
	for typed, refusal := range map[string]string{
		"hunter2": "not a Felloe token", parts[0] + "/" + strings.Repeat("0", 64) + "/HUNTER2": "another hub's",
	} {
		live.tryToken(site, typed)
		live.sees(".refusal", refusal)
	}
	live.tryToken(site, token)
	live.logIn(site+"/login", hub.token)
	wantEqual(t, "the refusals", live.audited("refused=on"),
		"address:127.0.0.1 identity-get refused|address:127.0.0.1 identity-get refused|leaver identity-get refused")
	wantNoText(t, strings.ToLower(w.hub("audit", "--json").ok()), "hunter2")
}
