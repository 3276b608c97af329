package host

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/felloe-hq/felloe/internal/hub/rpc"
)

// servePages serves the probes, the metrics and the dashboard until ctx ends: in the clear on loopback, and elsewhere over TLS.
func (s *Server) servePages(ctx context.Context, listener net.Listener, address string) {
	exposed := !listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	dashboard := s.config.Dashboard(ctx, s.local, exposed)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.Handle("GET /readyz", s.whileLeading(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })))
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) { s.metrics(w, r, exposed) })
	routes.Handle("/", s.whileLeading(dashboard))

	// There is no WriteTimeout, which would cut streams of events short.
	web := &http.Server{
		Handler: routes, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx },
		// Mostly these are handshakes that browsers and probes break off.
		ErrorLog: slog.NewLogLogger(s.config.Log.Handler(), slog.LevelDebug),
	}
	s.HTTP = "http://" + address
	serve := web.Serve
	if exposed {
		s.HTTP, web.TLSConfig = "https://"+address, s.tls.Clone()
		serve = func(listener net.Listener) error { return web.ServeTLS(listener, "", "") }
	}
	s.group.Go(func() error {
		err := serve(listener)
		_ = web.Close() // It can only complain of the listener, which is closed already.
		if ctx.Err() != nil {
			return nil
		}
		return fmt.Errorf("serve %s: %w", s.HTTP, err)
	})
}

func (s *Server) whileLeading(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.Leads() {
			w.Header().Set("Retry-After", "1")
			http.Error(w, "this hub does not lead just now: use the one that does, or try again", http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// metrics are for anyone on this machine, and over the network for a token that may look at the whole hub. A standby has nothing to tell but that it is one.
func (s *Server) metrics(w http.ResponseWriter, r *http.Request, exposed bool) {
	h := s.leading.Load()
	switch {
	case h == nil:
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprint(w, "# TYPE felloe_leader gauge\nfelloe_leader 0\n")
	case exposed:
		rpc.GuardedMetrics(h).ServeHTTP(w, r)
	default:
		h.Metrics().ServeHTTP(w, r)
	}
}
