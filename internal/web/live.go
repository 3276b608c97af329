package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

const (
	eventStream = "text/event-stream"
	// refreshEvery renews what no event tells of: which workers are there, and how long a job has run.
	refreshEvery = 5 * time.Second
	// minPause gathers a burst of events into one update.
	minPause = 200 * time.Millisecond
	// restFactor makes a page that is costly to render rest for longer, so that it takes a bounded share of a core.
	restFactor = 9
)

// eventName is a kind of server-sent event. The data of each is one JSON string.
type eventName string

const (
	// pageEvent holds the page's title and main element.
	pageEvent eventName = "page"
	// logEvent holds the end of the page's log.
	logEvent     eventName = "log"
	problemEvent eventName = "problem"
	// loggedOutEvent says why there is no session.
	loggedOutEvent eventName = "logged-out"
	// endEvent says that the command which serves the pages is ending.
	endEvent eventName = "end"
)

// signal wakes one listener. Calls that come while it is busy count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// stream sends a page again whenever it has changed, until the browser leaves. The browser comes back after an error.
func (v *visit) stream(load loader) error {
	var followers sync.WaitGroup
	defer followers.Wait()
	ctx, stop := context.WithCancelCause(v.r.Context())
	defer stop(nil)

	live := &livePage{visit: v, loader: load, tail: tail{grown: newSignal()}}
	shown, err := live.update(ctx)
	if err != nil {
		return err
	}
	changed := newSignal()
	followers.Go(func() { stop(v.watch(ctx, shown.watch, changed)) })
	if shown.log != nil {
		followers.Go(func() { stop(v.hub.CopyLog(ctx, &live.tail, shown.log)) })
	}
	refresh := time.NewTicker(refreshEvery)
	defer refresh.Stop()
	for err == nil {
		select {
		case <-changed:
			_, err = live.update(ctx)
		case <-refresh.C:
			_, err = live.update(ctx)
		case <-live.tail.grown:
			err, live.rest = v.send(logEvent, live.tail.text()), minPause
		case <-v.ending:
			if _, err := live.update(ctx); err != nil {
				return err
			}
			return v.send(endEvent, "")
		case <-v.ended:
			return errors.New("the session has ended")
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		select {
		case <-time.After(live.rest):
		case <-v.ending:
		case <-ctx.Done():
		}
	}
	return err
}

// livePage is what one browser has been sent.
type livePage struct {
	*visit
	loader loader
	sent   []byte
	tail   tail
	// rest is how long to wait before sending more.
	rest time.Duration
}

func (p *livePage) update(ctx context.Context) (*frame, error) {
	began := time.Now()
	shown, err := p.load(ctx, p.loader)
	if err != nil {
		return nil, err
	}
	html, err := render(p.templates, shown, "title", shown.framing().Template)
	if err != nil {
		return nil, err
	}
	p.rest = min(max(minPause, restFactor*time.Since(began)), refreshEvery)
	if bytes.Equal(html, p.sent) {
		// A comment keeps proxies from closing a quiet stream.
		return shown.framing(), p.push(":\n\n")
	}
	p.sent = html
	return shown.framing(), p.send(pageEvent, string(html))
}

// watch raises changed at each batch of events, and returns why it no longer can.
func (v *visit) watch(ctx context.Context, req *pb.WatchEventsRequest, changed signal) error {
	if req == nil {
		latest, err := v.hub.ListAudit(ctx, &pb.ListAuditRequest{NewestFirst: true, PageSize: 1})
		if err != nil {
			return err
		}
		req = &pb.WatchEventsRequest{}
		for _, entry := range latest.GetEntries() {
			req.AfterSeq = entry.GetSeq()
		}
	}
	req.Follow = true
	events, err := v.hub.WatchEvents(ctx, req)
	for err == nil {
		if _, err = events.Recv(); err == nil {
			changed.raise()
		}
	}
	return v.hub.Explain(err)
}

// send writes text as JSON, so that no line of it can pose as a field of the stream.
func (v *visit) send(name eventName, text string) error {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(text); err != nil {
		return err
	}
	return v.push(fmt.Sprintf("event: %s\ndata: %s\n", name, &data))
}

func (v *visit) push(message string) error {
	v.w.Header().Set("Content-Type", eventStream)
	// nginx would otherwise hold events back.
	v.w.Header().Set("X-Accel-Buffering", "no")
	response := http.NewResponseController(v.w)
	if err := response.SetWriteDeadline(time.Now().Add(3 * patience)); err != nil {
		return err
	}
	if _, err := fmt.Fprint(v.w, message); err != nil {
		return err
	}
	return response.Flush()
}
