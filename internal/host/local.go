package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/felloe-hq/felloe/internal/auth"
)

// Another process may hold the folder and be just starting or stopping. Nothing signals when it is done.
const (
	handoverPause = 20 * time.Millisecond
	handoverLimit = 10 * time.Second
)

// Local reaches the hub of a data folder: whichever process holds it, or else this one.
// When that process ends, the next dial takes the folder over, so commands can come and go in any order.
type Local struct {
	Token  auth.Token
	config Config

	mu     sync.Mutex
	server *Server
	closed bool
}

// OpenLocal makes sure that a folder's hub is being served. checkout may be empty.
func OpenLocal(ctx context.Context, dir, checkout string, log *slog.Logger) (*Local, error) {
	local := &Local{config: Config{Dir: dir, Checkout: checkout, Listen: "127.0.0.1:0", Lease: DefaultLease, Log: log}}
	conn, err := local.Dial(ctx, "")
	if err == nil {
		_ = conn.Close() // It only proved that the hub is up.
		local.Token, err = readToken(dir)
	}
	if err != nil {
		return nil, errors.Join(err, local.Close())
	}
	return local, nil
}

// Dial connects to the folder's hub. It ignores the address, which is there to fit gRPC's dialer.
func (l *Local) Dial(ctx context.Context, _ string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handoverLimit)
	defer cancel()
	for {
		notHosted := l.host()
		shared := errors.Is(notHosted, ErrInPostgres)
		if notHosted != nil && !shared && !errors.Is(notHosted, ErrInUse) {
			return nil, notHosted
		}
		if address, err := os.ReadFile(filepath.Join(l.config.Dir, addressFile)); err == nil {
			if conn, err := new(net.Dialer).DialContext(ctx, "tcp", string(address)); err == nil {
				return conn, nil
			}
		}
		if shared {
			return nil, fmt.Errorf(`the store of %s is in PostgreSQL, and no hub on this machine leads: start one with "hub serve --store URL", or give the token in its %s with --token`, l.config.Dir, TokenFile)
		}
		select {
		case <-time.After(handoverPause):
		case <-ctx.Done():
			return nil, fmt.Errorf("the data folder %s is in use by a process that does not answer: end it, or choose another folder with --data", l.config.Dir)
		}
	}
}

func (l *Local) host() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return net.ErrClosed
	}
	if l.server == nil {
		l.server, err = Start(context.Background(), l.config)
	}
	return err
}

// Close stops the hub if this process serves it.
func (l *Local) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed = true; l.server == nil {
		return nil
	}
	return l.server.Close()
}
