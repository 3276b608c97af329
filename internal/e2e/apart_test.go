package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

// neighbour is another server on this host. It answers with the headers that it was sent.
func neighbour(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "cookie [%s] referer [%s]", r.Header.Get("Cookie"), r.Referer())
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestADashboardsSessionReachesNoOtherPort(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.plan("Greet")
	w.worker("one")
	w.run().exit(0)
	own := w.hub("dashboard")
	link := own.await(own.stdout, `^(http://127\.0\.0\.1:\d+)(/\S+)\n`)
	byLink, byToken, colleague := newVisitor(t, link[1]), newVisitor(t, site).logIn(hub.token), newVisitor(t, site).logIn(hub.token)
	byLink.ask(link[2], nil, http.StatusSeeOther)

	address := regexp.MustCompile(`(?:href|action)="(/[^"]*)"`)
	for _, v := range []*visitor{byLink, byToken, colleague} {
		elsewhere := &visitor{t: t, site: neighbour(t), client: v.client}
		for _, path := range []string{"/", "/runs/r1", "/login", "/s/", link[2]} {
			wantText(t, elsewhere.page(path), "cookie []")
		}
		for _, path := range []string{"/", "/runs/r1", "/tasks/r1-1", "/workers", "/audit"} {
			res := v.ask(path, nil, http.StatusOK)
			wantEqual(t, "who is told the address", res.Header.Get("Referrer-Policy"), "same-origin")
			for _, found := range address.FindAllStringSubmatch(res.text(), -1) {
				if !strings.HasPrefix(found[1], v.home+"/") && !strings.HasPrefix(found[1], "/static/") {
					t.Errorf("%s leads out of its session, to %s", path, found[1])
				}
			}
		}
	}

	// Logging in teaches nobody another's path, and a path that was passed on opens nothing.
	wantText(t, (&visitor{t: t, site: neighbour(t), client: byToken.client}).page(colleague.home+"/"), "cookie []")
	colleague.home = byToken.home
	wantEqual(t, "where another's address leads", colleague.ask("/runs/r1", nil, http.StatusSeeOther).Header.Get("Location"), "/login?next=%2Fruns%2Fr1")
	res := colleague.ask("/login", url.Values{"token": {hub.token}, "next": {"/runs/r1"}}, http.StatusSeeOther)
	wantEqual(t, "the page after login", res.Header.Get("Location"), colleague.home+"/runs/r1")
}

func TestNoPageShowsAnotherProjectsOutput(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.plan("Greet")
	w.agent(`implement:1) echo "reading the salaries"; exit 75 ;;`)
	w.worker("one")
	w.run("--detach").exit(0)
	newVisitor(t, site).logIn(hub.token).stream("/workers")("reading the salaries")

	outsider := newVisitor(t, site).logIn(w.hub("token", "create", "--name", "outsider", "--role", "owner.reader", "--project", "other").ok())
	outsider.stream("/workers")("in a job of another project")
	wantNoText(t, outsider.page("/workers")+outsider.page("/")+outsider.page("/audit"), "salaries")
}
