package e2e

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"testing"
)

func TestChangesAreApprovedWithNoScriptAndOnlyAsTheyWereSeen(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.Commit("Leave approval to people", files{"felloe.yaml": "checks: [sh check.sh]\nworkflow:\n  permissions:\n    approve: [owner.operator]\n"})
	w.plan("Greet")
	w.worker("one")
	w.run().exit(4)
	const page = "/tasks/r1-1/changes"
	reader := newVisitor(t, site).logIn(w.tokenOf("rita", "owner.reader"))
	wantText(t, reader.page(page), "implement 1 round 0")
	wantNoText(t, reader.page(page), "formaction")

	admin := newVisitor(t, site).logIn(hub.token)
	load := func() url.Values {
		form := url.Values{"text": {"Say please"}}
		shown := admin.page(page)
		wantText(t, shown, page+"/approve", page+"/reject")
		for _, field := range regexp.MustCompile(`type="hidden" name="(\w+)"[^>]* value="([^"]*)"`).FindAllStringSubmatch(shown, -1) {
			form.Set(field[1], html.UnescapeString(field[2]))
		}
		return form
	}
	first := load()
	admin.ask(page+"/reject", first, http.StatusSeeOther)
	w.hub("watch").ok()
	wantText(t, w.last("fix:1").saw("findings"), "Say please")
	wantText(t, admin.page("/tasks/r1-1"), "admin: Say please")
	admin.ask(page+"/approve", first, http.StatusConflict)
	admin.ask(page+"/approve", load(), http.StatusSeeOther)
	wantText(t, w.hub("watch").ok(), "success")
}
