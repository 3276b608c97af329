// Package host runs a hub on a data folder: as a daemon, or inside a command when no other process does.
package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"

	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/hub"
	"github.com/felloe-hq/felloe/internal/hub/rpc"
	"github.com/felloe-hq/felloe/internal/hub/store"
)

// DefaultLease is how long a silent worker keeps its job, unless Config says otherwise.
const DefaultLease = hub.DefaultLease

// Files of a data folder.
const (
	TokenFile = "admin.token"
	storeFile = "hub.db"
	// addressFile says where, from this machine, the process that holds the folder listens.
	addressFile = "address"
)

// ErrInUse means that another process holds the data folder.
var ErrInUse = store.ErrInUse

// Config describes a hub to run.
type Config struct {
	Dir    string
	Listen string
	// Advertise holds the addresses that go into tokens. Empty means the
	// listening address, with the host's name in place of a wildcard.
	Advertise []string
	// Checkout is as in hub.Config.
	Checkout string
	Lease    time.Duration
	// Certificate is the operator's own, if any.
	Certificate auth.KeyPair
	Retention   Retention
	Version     string
	// HTTP is where the dashboard, metrics and probes are served. Empty means nowhere.
	HTTP string
	// Dashboard returns the pages, which live until ctx ends. reach is a token with
	// no secret that leads to this hub, and secure says that they are served over TLS.
	Dashboard func(ctx context.Context, reach auth.Token, secure bool) http.Handler
	Log       *slog.Logger
}

// Server is a hub that is being served.
type Server struct {
	// Address is where it listens.
	Address net.Addr
	// HTTP is the URL of its pages, if it has any.
	HTTP string
	stop context.CancelFunc
	wait func() error
}

// Start serves a hub until ctx ends or Close is called. When it returns, the admin token is written and calls are taken.
func Start(ctx context.Context, config Config) (_ *Server, err error) {
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w; choose another with --data", err)
	}
	// The store's lock stands for the whole folder.
	db, err := store.OpenBolt(filepath.Join(config.Dir, storeFile))
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	server := &Server{stop: stop, wait: func() error {
		err := group.Wait()
		_ = os.Remove(filepath.Join(config.Dir, addressFile)) // A stale one only costs its reader a failed dial.
		return errors.Join(err, db.Close())
	}}
	defer func() {
		if err != nil {
			err = errors.Join(err, server.Close())
		}
	}()

	authority, err := auth.OpenAuthority(config.Dir)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	server.Address = listener.Addr()
	local, advertised := addresses(config, listener.Addr().(*net.TCPAddr))
	tlsConfig, err := authority.ServerConfig(append([]string{local}, advertised...))
	if err != nil {
		return nil, err
	}
	if tlsConfig, err = auth.WithOwn(tlsConfig, config.Certificate); err != nil {
		return nil, err
	}
	if config.HTTP != "" {
		pages, err := net.Listen("tcp", config.HTTP)
		if err != nil {
			return nil, fmt.Errorf("%w; choose another address with --http", err)
		}
		server.HTTP = "http://" + pages.Addr().String()
		web := &http.Server{Handler: config.Dashboard(ctx, auth.Token{Addresses: []string{local}, CA: authority.Fingerprint()}, false)}
		context.AfterFunc(ctx, func() { _ = web.Close() })
		go func() { _ = web.Serve(pages) }()
	}
	h := hub.New(hub.Config{Retention: config.Retention, Version: config.Version, Store: db, Dir: config.Dir, Checkout: config.Checkout, Lease: config.Lease, Addresses: advertised, CA: authority.Fingerprint(), Log: config.Log})
	group.Go(func() error { return h.Run(ctx) })
	grpcServer := rpc.NewServer(h, tlsConfig)
	group.Go(func() error {
		<-ctx.Done()
		// Not gracefully: streams never end by themselves, and every caller repeats what was not acknowledged.
		grpcServer.Stop()
		return nil
	})
	group.Go(func() error {
		if err := grpcServer.Serve(listener); ctx.Err() == nil {
			return err
		}
		return nil
	})

	old, _ := readToken(config.Dir) // A missing or damaged token is replaced.
	token, err := h.AdminToken(ctx, old.Secret)
	if err != nil {
		return nil, err
	}
	if err := renameio.WriteFile(filepath.Join(config.Dir, TokenFile), []byte(token.Encode()+"\n"), 0o600); err != nil {
		return nil, err
	}
	return server, renameio.WriteFile(filepath.Join(config.Dir, addressFile), []byte(local), 0o600)
}

// Wait returns when the hub has stopped and its folder is free. Call it, or Close, once.
func (s *Server) Wait() error { return s.wait() }

// Close stops the hub and waits for it.
func (s *Server) Close() error {
	s.stop()
	return s.wait()
}

func addresses(config Config, bound *net.TCPAddr) (local string, advertised []string) {
	port := fmt.Sprint(bound.Port)
	host, _, _ := net.SplitHostPort(config.Listen)
	local = bound.String()
	if bound.IP.IsUnspecified() {
		local, host = net.JoinHostPort("localhost", port), "localhost"
		if name, err := os.Hostname(); err == nil {
			host = name
		}
	}
	if len(config.Advertise) > 0 {
		return local, config.Advertise
	}
	return local, []string{net.JoinHostPort(host, port)}
}

func readToken(dir string) (auth.Token, error) {
	line, err := os.ReadFile(filepath.Join(dir, TokenFile))
	if err != nil {
		return auth.Token{}, err
	}
	return auth.ParseToken(string(line))
}
