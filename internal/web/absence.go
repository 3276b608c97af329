package web

import (
	"net/url"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// absence is why a browser has no session. The login's address holds this word and not its text, so that no link can put words on that page.
type absence string

const (
	stranger     absence = "stranger"
	loggedOut    absence = "logged-out"
	restarted    absence = "restarted"
	tooOld       absence = "too-old"
	displaced    absence = "displaced"
	tokenExpired absence = "expired"
	tokenRevoked absence = "revoked"
)

// Text words it for the person.
func (why absence) Text() string {
	switch why {
	case loggedOut:
		return "You have logged out."
	case restarted:
		return "Your session ended when the dashboard was restarted."
	case tooOld:
		return "Your session has expired: one lasts seven days."
	case displaced:
		return "Your session has ended, since its token has logged in on too many other browsers."
	case tokenExpired:
		return "Your token has expired, so you need a new one."
	case tokenRevoked:
		return "Your token was revoked, so you need a new one."
	default:
		return "You are not logged in on this browser."
	}
}

// loginPath returns the address of a login that gives the reason, and then leads to next.
func (why absence) loginPath(next string) string {
	query := url.Values{}
	if next != "" {
		query.Set("next", next)
	}
	if why != stranger {
		query.Set("why", string(why))
	}
	return "/login?" + query.Encode()
}

// lapseOf returns why the hub no longer takes a token that it once took.
func lapseOf(who *pb.Identity, now time.Time) absence {
	if expiry := who.GetExpiresAt(); expiry != nil && !now.Before(expiry.AsTime()) {
		return tokenExpired
	}
	return tokenRevoked
}
