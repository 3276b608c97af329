package auth

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"
)

// KeyPair names the files of a certificate that an operator brings.
type KeyPair struct{ CertFile, KeyFile string }

// WithOwn returns a server's configuration that presents an operator's certificate to the clients that
// ask for one of its names. The rest, and so all that hold a token, get the one in config.
// The zero KeyPair changes nothing.
func WithOwn(config *tls.Config, own KeyPair, log *slog.Logger) (*tls.Config, error) {
	if own == (KeyPair{}) {
		return config, nil
	}
	if own.CertFile == "" || own.KeyFile == "" {
		return nil, errors.New("give --tls-cert and --tls-key together")
	}
	first, err := own.load()
	if err != nil {
		return nil, fmt.Errorf("%w; give a PEM certificate with --tls-cert, and its key with --tls-key", err)
	}
	renewed, issued := &renewable{files: own, log: log, current: first}, &config.Certificates[0]
	config = config.Clone()
	// While Certificates is set, a client that names no host would never reach GetCertificate.
	config.Certificates = nil
	config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if hello.ServerName == serverName {
			return issued, nil
		}
		// A client that dials an IP address names no host.
		cert := renewed.latest()
		if hello.ServerName == "" && len(cert.Leaf.IPAddresses) > 0 || cert.Leaf.VerifyHostname(hello.ServerName) == nil {
			return cert, nil
		}
		return issued, nil
	}
	return config, nil
}

func (p KeyPair) load() (*tls.Certificate, error) {
	cert, err := tls.LoadX509KeyPair(p.CertFile, p.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("read the certificate %s with the key %s: %w", p.CertFile, p.KeyFile, err)
	}
	return &cert, nil
}

// renewable is a certificate whose files may be replaced at any time.
type renewable struct {
	files KeyPair
	log   *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	broken  bool
}

// latest keeps to the last good pair while the files are unreadable, or only one has been replaced.
func (r *renewable) latest() *tls.Certificate {
	r.mu.Lock()
	defer r.mu.Unlock()
	cert, err := r.files.load()
	if err == nil {
		r.current = cert
	} else if !r.broken {
		r.log.Warn("still presenting the earlier certificate", "expires", r.current.Leaf.NotAfter, "error", err)
	}
	r.broken = err != nil
	return r.current
}
