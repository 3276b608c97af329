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

// OpenLocal makes sure that a folder's hub is being served.
func OpenLocal(ctx context.Context, dir string, log *slog.Logger) (*Local, error) {
	local := &Local{config: Config{Dir: dir, Local: true, Listen: "127.0.0.1:0", Lease: DefaultLease, Log: log}}
	if errors.Is(local.host(), ErrInPostgres) {
		return local.findShared(ctx)
	}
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

// findShared lists the hubs that share the folder. The one that leads may be on another machine, or yet to take over.
func (l *Local) findShared(ctx context.Context) (*Local, error) {
	l.Token, _ = readToken(l.config.Dir) // Without it there is no address to try.
	if address, err := l.address(); err == nil && l.Token.Secret != "" {
		l.Token.Addresses = append([]string{address}, l.Token.Addresses...)
	}
	for _, address := range l.Token.Addresses {
		if conn, err := l.Dial(ctx, address); err == nil {
			return l, conn.Close()
		}
	}
	return nil, fmt.Errorf(`the store of %s is in PostgreSQL, and none of its hubs answers: start one with "hub serve --store URL"`, l.config.Dir)
}

func (l *Local) address() (string, error) {
	address, err := os.ReadFile(filepath.Join(l.config.Dir, addressFile))
	return string(address), err
}

// Dial connects to the folder's hub. It goes by the address, one of Token's, only where several hubs share the folder.
func (l *Local) Dial(ctx context.Context, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handoverLimit)
	defer cancel()
	for {
		notHosted := l.host()
		if errors.Is(notHosted, ErrInPostgres) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
		if notHosted != nil && !errors.Is(notHosted, ErrInUse) {
			return nil, notHosted
		}
		if address, err := l.address(); err == nil {
			if conn, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
				return conn, nil
			}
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

// Serves reports whether this process serves the hub, whose address then ends with it.
func (l *Local) Serves() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.server != nil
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
