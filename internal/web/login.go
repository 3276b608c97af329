package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"google.golang.org/grpc/codes"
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
	ByLink        bool
	Next, Problem string
}

func (d *Dashboard) askForLogin(w http.ResponseWriter, code int, next, problem string) {
	d.write(w, code, &loginView{frame{Template: "login", Title: "Log in"}, d.config.Own != nil, ownPath(next), problem})
}

func (d *Dashboard) showLogin(w http.ResponseWriter, r *http.Request) {
	d.askForLogin(w, http.StatusOK, r.FormValue("next"), "")
}

func (d *Dashboard) logIn(w http.ResponseWriter, r *http.Request) {
	next := r.PostFormValue("next")
	if err := d.admitToken(w, r); err != nil {
		d.askForLogin(w, statusOf(err), next, err.Error())
		return
	}
	http.Redirect(w, r, ownPath(next), http.StatusSeeOther)
}

func (d *Dashboard) admitToken(w http.ResponseWriter, r *http.Request) error {
	given, err := auth.ParseToken(r.PostFormValue("token"))
	switch {
	case d.config.Own != nil:
		return problem{codes.Unauthenticated, "this dashboard takes no token"}
	case err != nil:
		return problem{codes.Unauthenticated, err.Error()}
	case given.CA != d.config.Reach.CA:
		return problem{codes.Unauthenticated, "that token is another hub's"}
	}
	// Only the secret is taken, so that nobody can have the dashboard dial an address of their choosing.
	token := d.config.Reach
	token.Secret = given.Secret
	hub, err := client.New(client.Config{Token: token})
	if err != nil {
		return err
	}
	if err = d.admit(w, r, hub); err != nil {
		_ = hub.Close() // The refusal is what matters.
	}
	return err
}

func (d *Dashboard) enter(w http.ResponseWriter, r *http.Request) {
	target, valid := d.sessions.redeem(r.PathValue("code"))
	if !valid && d.sessionOf(r) == nil {
		d.askForLogin(w, http.StatusUnauthorized, "", "that link has been used, or is not this dashboard's")
		return
	}
	if valid {
		if err := d.admit(w, r, d.config.Own); err != nil {
			d.askForLogin(w, statusOf(err), "", err.Error())
			return
		}
	}
	http.Redirect(w, r, cmp.Or(target, "/"), http.StatusSeeOther)
}

func (d *Dashboard) admit(w http.ResponseWriter, r *http.Request, hub *client.Client) error {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	res, err := hub.GetIdentity(ctx, &pb.GetIdentityRequest{})
	if err != nil {
		return err
	}
	s := d.sessions.begin(hub, res.GetIdentity(), hub != d.config.Own)
	http.SetCookie(w, d.cookie(r, s.id, int(sessionLife.Seconds())))
	return nil
}

func (d *Dashboard) logOut(w http.ResponseWriter, r *http.Request) {
	if s := d.sessionOf(r); s != nil {
		d.sessions.end(s)
	}
	http.SetCookie(w, d.cookie(r, "", -1))
	http.Redirect(w, r, "/login", http.StatusSeeOther)
}

// cookie is Lax, so that a link from a chat message works. Nothing that GET does changes the hub.
func (d *Dashboard) cookie(r *http.Request, value string, maxAge int) *http.Cookie {
	return &http.Cookie{Name: d.cookieName(r), Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, Secure: d.config.Secure, SameSite: http.SameSiteLaxMode}
}

// cookieName holds the port, because cookies do not tell ports apart and one machine may serve several dashboards.
func (d *Dashboard) cookieName(r *http.Request) string {
	name := "felloe" + (&url.URL{Host: r.Host}).Port()
	if d.config.Secure {
		return "__Host-" + name
	}
	return name
}

func (d *Dashboard) sessionOf(r *http.Request) *session {
	cookie, err := r.Cookie(d.cookieName(r))
	if err != nil {
		return nil
	}
	return d.sessions.find(cookie.Value)
}

var errLoggedOut = problem{codes.Unauthenticated, "you are not logged in"}

// loggedIn lets only a session reach a handler, and ends the session when the hub no longer takes its token.
func (d *Dashboard) loggedIn(handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Dashboard: d, session: d.sessionOf(r), w: w, r: r}
		if v.session == nil {
			v.fail(errLoggedOut)
			return
		}
		err := handle(v)
		if status.Code(err) == codes.Unauthenticated {
			d.sessions.end(v.session)
		} else if err != nil && d.sessions.find(v.id) == nil {
			// Ending a session breaks off its calls, whose errors would hide the cause.
			err = errLoggedOut
		}
		if err != nil {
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
