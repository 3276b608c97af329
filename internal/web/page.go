package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
)

// patience is how long a request waits for the hub.
const patience = 20 * time.Second

// visit is one request of a person who is logged in.
type visit struct {
	*Dashboard
	*session
	w http.ResponseWriter
	r *http.Request
}

type handler func(*visit) error

// view is what a template is given.
type view interface{ framing() *frame }

// loader reads all that a page shows.
type loader func(context.Context, *visit) (view, error)

// frame is what all pages have in common.
type frame struct {
	Template, Title string
	// Section is the entry of the menu that the page belongs to.
	Section string
	Who     *pb.Identity
	// Person tells who is logged in from all others, of any hub, for what a browser keeps of theirs.
	Person string
	// Needs counts what waits for a person. It goes into the tab's title.
	Needs int
	// CanLogOut is false where logging in again would take a new command.
	CanLogOut bool
	// Live says that the page follows the hub.
	Live bool
	// watch selects the events that change the page. Nil means all that are yet to come.
	watch *pb.WatchEventsRequest
	log   *pb.ReadLogRequest
}

func (f *frame) framing() *frame { return f }

func (v *visit) frame(template, section, title string) frame {
	// A link's holder is the person whose token it borrows.
	person := fmt.Sprintf("%s@%x", strings.TrimPrefix(v.who.GetName(), string(auth.LinkHolder)+":"), v.hub.Token.CA[:8])
	return frame{Template: template, Section: section, Title: title, Who: v.who, Person: person, CanLogOut: v.dialled, Live: true}
}

// page serves a view as a document, or at the same address as a stream of its changes.
func page(load loader) handler {
	return func(v *visit) error {
		if v.accepts(eventStream) {
			return v.stream(load)
		}
		shown, err := v.load(v.r.Context(), load)
		if err == nil {
			write(v.w, v.templates, http.StatusOK, shown)
		}
		return err
	}
}

func (v *visit) accepts(mediaType string) bool { return v.r.Header.Get("Accept") == mediaType }

func (v *visit) load(ctx context.Context, load loader) (view, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return load(ctx, v)
}

func loadNothing(context.Context, *visit) (view, error) {
	return nil, problem{codes.NotFound, "there is no such page"}
}

// render returns the pieces in order: named templates, each given the view.
func render(templates *template.Template, shown view, names ...string) ([]byte, error) {
	var out bytes.Buffer
	for _, name := range names {
		if err := templates.ExecuteTemplate(&out, name, shown); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}

func write(w http.ResponseWriter, templates *template.Template, code int, shown view) {
	document, err := render(templates, shown, "top", shown.framing().Template, "bottom")
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	_, _ = w.Write(document) // The browser may have gone.
}

// problem is a refusal of the dashboard's own, in the form of the hub's.
type problem struct {
	code    codes.Code
	message string
}

func (p problem) Error() string              { return p.message }
func (p problem) GRPCStatus() *status.Status { return status.New(p.code, p.message) }

func statusOf(err error) int {
	switch status.Code(err) {
	case codes.Unauthenticated:
		return http.StatusUnauthorized
	case codes.PermissionDenied:
		return http.StatusForbidden
	case codes.NotFound:
		return http.StatusNotFound
	case codes.InvalidArgument:
		return http.StatusBadRequest
	case codes.FailedPrecondition, codes.Aborted, codes.AlreadyExists:
		return http.StatusConflict
	case codes.ResourceExhausted:
		return http.StatusTooManyRequests
	case codes.Unavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

type problemView struct {
	frame
	Message string
	// Typed is what the person had written, so that it is not lost.
	Typed string
}

// fail tells of an error in the form that the request can show.
func (v *visit) fail(err error) {
	if errors.Is(err, context.DeadlineExceeded) || status.Code(err) == codes.DeadlineExceeded {
		err = problem{codes.Unavailable, "the hub does not answer: try again in a moment"}
	}
	v.abortIfGone()
	switch code := statusOf(err); {
	case v.accepts(eventStream):
		_ = v.send(problemEvent, err.Error()) // The browser may have gone.
	case v.accepts(plainText):
		http.Error(v.w, err.Error(), code)
	default:
		shown := &problemView{v.frame("problem", "", http.StatusText(code)), err.Error(), v.r.PostFormValue("text")}
		shown.Live = false
		write(v.w, v.templates, code, shown)
	}
}

// turnAway is fail for a request that has no session.
func (v *visit) turnAway(why absence) {
	v.abortIfGone()
	switch {
	case v.accepts(eventStream):
		_ = v.send(loggedOutEvent, why.Text()) // The browser may have gone.
	case v.accepts(plainText):
		http.Error(v.w, why.Text(), http.StatusUnauthorized)
	case v.r.Method == http.MethodPost:
		write(v.w, v.plain, http.StatusUnauthorized, &problemView{frame{Template: "problem", Title: "Not logged in"}, why.Text(), v.r.PostFormValue("text")})
	default:
		http.Redirect(v.w, v.r, why.loginPath(strings.TrimPrefix(v.r.URL.RequestURI(), homeOf(v.r))), http.StatusSeeOther)
	}
}

// abortIfGone breaks the connection if the browser has gone or the server is stopping, so that a browser that is still there tries again.
func (v *visit) abortIfGone() {
	if v.r.Context().Err() != nil {
		panic(http.ErrAbortHandler)
	}
}
