package e2e

import (
	"net/http"
	"testing"
)

func TestAnOpenPageSaysThatItsTokenHasExpiredAndIsNoFailedLogin(t *testing.T) {
	w := newWorld(t)
	_, site := w.serveDashboard()
	v := newVisitor(t, site).logIn(w.hub("token", "create", "--name", "brief", "--role", "owner.reader", "--expires", "3s").ok())
	v.stream("/workers")("Your token has expired")
	wantEqual(t, "where it leads", v.ask("/workers", nil, http.StatusSeeOther).Header.Get("Location"), "/login?next=%2Fworkers&why=expired")
	wantNoText(t, w.hub("audit", "--refused").ok(), "brief")
}
