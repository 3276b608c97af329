package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/client"
)

// Link returns the path that lets Config.Own's person in, once. It leads to a run's page, or with no run to the list.
func (d *Dashboard) Link(runID string) string {
	target := "/"
	if runID != "" {
		target = runPath(runID)
	}
	return "/enter/" + d.sessions.invite(target)
}

type loginView struct {
	frame
	ByLink bool
	// Resume lets a browser that has a session go on to Next with it.
	Resume bool
	// Why is set when a page has sent the browser here.
	Why           absence
	Next, Problem string
}

func (d *Dashboard) askForLogin(w http.ResponseWriter, code int, shown loginView) {
	shown.frame, shown.ByLink, shown.Next = frame{Template: "login", Title: "Log in"}, d.config.Own != nil, ownPath(shown.Next)
	write(w, d.plain, code, &shown)
}

func (d *Dashboard) showLogin(w http.ResponseWriter, r *http.Request) {
	next := r.FormValue("next")
	d.askForLogin(w, http.StatusOK, loginView{Next: next, Resume: next != "", Why: absence(r.FormValue("why"))})
}

func (d *Dashboard) logIn(w http.ResponseWriter, r *http.Request) {
	next := r.PostFormValue("next")
	if err := d.admitToken(w, r, next); err != nil {
		d.askForLogin(w, statusOf(err), loginView{Next: next, Problem: err.Error()})
	}
}

func (d *Dashboard) admitToken(w http.ResponseWriter, r *http.Request, next string) error {
	if d.config.Own != nil {
		return problem{codes.Unauthenticated, "this dashboard takes no token"}
	}
	// Only the secret is taken, so that nobody can have the dashboard dial an address of their choosing.
	// The hub is asked even without one, so that it records and limits the failure, but it is told nothing of what was typed.
	token := d.config.Reach
	given, unfit := auth.ParseToken(r.PostFormValue("token"))
	switch {
	case unfit != nil:
	case given.CA != token.CA:
		token.Secret, unfit = auth.NewSecret(), errors.New("that token is another hub's")
	default:
		token.Secret = given.Secret
	}
	hub, err := client.New(client.Config{Token: token})
	if err != nil {
		return err
	}
	if err = d.admit(w, r, hub, next); err != nil {
		_ = hub.Close() // The refusal is what matters.
	}
	if unfit != nil && status.Code(err) == codes.Unauthenticated {
		return problem{codes.Unauthenticated, unfit.Error()}
	}
	return err
}

func (d *Dashboard) enter(w http.ResponseWriter, r *http.Request) {
	target, valid := d.sessions.redeem(r.PathValue("code"))
	if !valid {
		d.askForLogin(w, http.StatusUnauthorized, loginView{Resume: true, Problem: "that link has been used, or is not this dashboard's"})
	} else if err := d.admit(w, r, d.config.Own, target); err != nil {
		d.askForLogin(w, statusOf(err), loginView{Problem: err.Error()})
	}
}

// admit begins a session, and sends the browser to one of its pages.
func (d *Dashboard) admit(w http.ResponseWriter, r *http.Request, hub *client.Client, next string) error {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	res, err := hub.GetIdentity(ctx, &pb.GetIdentityRequest{})
	if err != nil {
		return err
	}
	// A token that may not see the front page, such as a worker's, would find every page shut.
	if _, err := hub.ListRuns(ctx, &pb.ListRunsRequest{PageSize: 1}); status.Code(err) == codes.PermissionDenied {
		return err
	}
	s := d.sessions.begin(hub, res.GetIdentity(), hub != d.config.Own)
	http.SetCookie(w, d.cookie(s, int(sessionLife.Seconds())))
	http.Redirect(w, r, s.home+ownPath(next), http.StatusSeeOther)
	return nil
}

func (d *Dashboard) logOut(w http.ResponseWriter, r *http.Request) {
	if s, _ := d.sessionOf(r); s != nil {
		d.sessions.end(s, loggedOut)
		http.SetCookie(w, d.cookie(s, -1))
	}
	http.Redirect(w, r, loggedOut.loginPath(""), http.StatusSeeOther)
}

// cookie is Lax, so that a link from a chat message works. Nothing that GET does changes the hub.
func (d *Dashboard) cookie(s *session, maxAge int) *http.Cookie {
	return &http.Cookie{Name: d.cookieName(), Value: s.id, Path: s.home + "/", MaxAge: maxAge, HttpOnly: true, Secure: d.config.Secure, SameSite: http.SameSiteLaxMode}
}

func (d *Dashboard) cookieName() string {
	if d.config.Secure {
		// The stricter "__Host-" would need the path "/".
		return "__Secure-felloe"
	}
	return "felloe"
}

// homeOf returns the session's path that a request is under, or "".
func homeOf(r *http.Request) string {
	if secret := r.PathValue("home"); secret != "" {
		return homePrefix + secret
	}
	return ""
}

// sessionOf needs both the path and the cookie. Another port can add a cookie of the same name.
func (d *Dashboard) sessionOf(r *http.Request) (*session, absence) {
	var ids []string
	for _, cookie := range r.CookiesNamed(d.cookieName()) {
		ids = append(ids, cookie.Value)
	}
	return d.sessions.find(homeOf(r), ids...)
}

// loggedIn lets only a session reach a handler, and ends the session when the hub no longer takes its token.
func (d *Dashboard) loggedIn(handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			r = r.WithContext(metadata.AppendToOutgoingContext(r.Context(), auth.PageHeader, "open"))
		}
		s, why := d.sessionOf(r)
		v := &visit{Dashboard: d, session: s, w: w, r: r}
		if s == nil {
			v.turnAway(why)
			return
		}
		err := handle(v)
		if err == nil {
			return
		}
		if status.Code(err) == codes.Unauthenticated {
			d.sessions.end(s, lapseOf(s.who, time.Now()))
		}
		// Ending a session breaks off its calls, whose errors would hide the cause.
		if s, why = d.sessionOf(r); s == nil {
			v.turnAway(why)
		} else {
			v.fail(err)
		}
	})
}

// ownPath returns a path of this site as it is, and the front page for anything that a browser might take for another site.
func ownPath(path string) string {
	if _, err := url.ParseRequestURI(path); err != nil || !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") || strings.Contains(path, `\`) {
		return "/"
	}
	return path
}
