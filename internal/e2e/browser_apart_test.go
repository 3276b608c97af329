//go:build browser

package e2e

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestBrowserKeepsItsSessionFromOtherPortsAndFindsItFromABookmark(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	b := newTab(t)
	b.logIn(site+"/workers", hub.token)
	page := b.eval("location.href")

	b.leaveBy(chromedp.Evaluate[chromedp.Void](fmt.Sprintf("void location.assign(%q)", neighbour(t))))
	b.sees("body", "cookie [] referer []")

	b.visit(site + "/workers")
	act(b, "reach the session", chromedp.WaitVisible(chromedp.CSS("nav")))
	wantEqual(t, "where a bookmark leads", b.eval("location.href"), page)
}
