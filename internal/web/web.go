// Package web is the dashboard: pages that are rendered on the server and kept live by server-sent events.
// It is a client of the hub, and makes every call with the token of the person who is logged in.
package web

import (
	"embed"
	"html/template"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"

	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/client"
)

//go:embed templates static
var files embed.FS

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Config says whose hub the pages show. Set either Reach or Own.
type Config struct {
	// Reach is a token with no secret that leads to the hub. People log in with a token of their own.
	Reach auth.Token
	// Own is one person's connection. They are let in by a one-time Link.
	Own *client.Client
	// Secure says that the pages are served over TLS. Otherwise they answer only to names of loopback.
	Secure bool
	// Local says that the hub is a repository's own, whose only worker is inside "hub run".
	Local bool
}

// Dashboard serves the pages.
type Dashboard struct {
	config Config
	routes http.Handler
	// plain writes the pages of no session.
	plain     *template.Template
	sessions  *sessions
	digests   recent[digestKey, keptDigest]
	diffs     recent[diffKey, keptDiff]
	leftovers recent[digestKey, keptLeftovers]
	// ending closes when live pages should get their last update.
	ending chan struct{}
	end    func()
}

// New returns a dashboard. It starts nothing.
func New(config Config) *Dashboard {
	d := &Dashboard{config: config, sessions: newSessions(), ending: make(chan struct{})}
	// A front page has the leftovers of up to a hundred runs, each far smaller than a digest or a diff.
	d.digests.most, d.diffs.most, d.leftovers.most = 32, 32, 2000
	d.end = sync.OnceFunc(func() { close(d.ending) })
	d.plain = parseTemplates("")

	mux := http.NewServeMux()
	mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, r.URL.Path) })
	mux.HandleFunc("GET /login", d.showLogin)
	mux.HandleFunc("POST /login", d.logIn)
	mux.HandleFunc("GET /enter/{code}", d.enter)
	mux.HandleFunc("POST "+homePrefix+"{home}/logout", d.logOut)
	for pattern, handle := range map[string]handler{
		"GET /{$}":                             page(loadRuns),
		"GET /runs/{id}":                       page(loadRun),
		"GET /tasks/{id}":                      page(loadTask),
		"GET /runs/{id}/changes":               page(loadRunChanges),
		"GET /tasks/{id}/changes":              page(loadTaskChanges),
		"GET /workers":                         page(loadWorkers),
		"GET /audit":                           page(loadAudit),
		"GET /log":                             downloadLog,
		"GET /diff":                            downloadDiff,
		"GET /":                                page(loadNothing),
		"POST /runs/{id}/{operation}":          action(steerRun),
		"POST /tasks/{id}/{operation}":         action(moveTask),
		"POST /tasks/{id}/tell":                action(tellTask),
		"POST /tasks/{id}/revise":              action(reviseTask),
		"POST /tasks/{id}/revert":              action(revertTask),
		"POST /runs/{id}/changes/{operation}":  action(reviewRun),
		"POST /tasks/{id}/changes/{operation}": action(reviewTask),
		"POST /questions/{id}":                 action(answer),
	} {
		// No session reaches the plain address, so that leads to the login, and from there to the page.
		mux.Handle(pattern, d.loggedIn(handle))
		mux.Handle(strings.Replace(pattern, "/", homePrefix+"{home}/", 1), d.loggedIn(handle))
	}
	d.routes = http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(mux, maxForm))
	return d
}

func parseTemplates(home string) *template.Template {
	return template.Must(template.New("").Funcs(functions(home)).ParseFS(files, "templates/*.html"))
}

// ServeHTTP implements http.Handler.
func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	// Another port is another origin, so it is not told a session's home.
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	// Another site can point a name of its own at loopback. Over TLS it would lack the certificate.
	if !d.config.Secure && !loopback(r.Host) {
		http.Error(w, "Without TLS the dashboard answers only to localhost and loopback addresses. A proxy must send one as the Host header.", http.StatusMisdirectedRequest)
		return
	}
	d.routes.ServeHTTP(w, r)
}

// End gives live pages a last update and ends their streams, so that a server can shut down.
func (d *Dashboard) End() { d.end() }

// Close ends every session, and the connections that were made for them.
func (d *Dashboard) Close() { d.sessions.endAll() }

func loopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return strings.EqualFold(name, "localhost") || err == nil && address.IsLoopback()
}
