package auth_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/expect"
)

// purchase writes a certificate for hub.example.com and loopback's addresses, from a new CA, and returns that CA.
func purchase(t *testing.T, files auth.KeyPair) *x509.CertPool {
	t.Helper()
	issued := expect.Must(expect.Must(auth.OpenAuthority(t.TempDir())).ServerConfig([]string{"hub.example.com:1"})).Certificates[0]
	if err := errors.Join(
		os.WriteFile(files.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issued.Certificate[0]}), 0o600),
		os.WriteFile(files.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: expect.Must(x509.MarshalPKCS8PrivateKey(issued.PrivateKey))}), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	return poolOf(issued)
}

func poolOf(issued tls.Certificate) *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AddCert(expect.Must(x509.ParseCertificate(issued.Certificate[1])))
	return roots
}

func TestAnOperatorsCertificateServesItsNamesAndIsRenewedInPlace(t *testing.T) {
	dir := t.TempDir()
	files, authority := auth.KeyPair{CertFile: filepath.Join(dir, "cert"), KeyFile: filepath.Join(dir, "key")}, expect.Must(auth.OpenAuthority(dir))
	public, issued := purchase(t, files), expect.Must(authority.ServerConfig([]string{"inside.example.com:1"}))
	var log strings.Builder
	server := expect.Must(auth.WithOwn(issued, files, slog.New(slog.NewTextHandler(&log, nil))))
	accepts := func(roots *x509.CertPool, name string) {
		t.Helper()
		if err := errors.Join(
			handshake(t, server, &tls.Config{RootCAs: roots, ServerName: name}), handshake(t, server, auth.ClientConfig(authority.Fingerprint())),
		); err != nil {
			t.Errorf("as %s, and with a token: %v", name, err)
		}
	}
	accepts(public, "hub.example.com")
	accepts(public, "127.0.0.1")
	accepts(poolOf(issued.Certificates[0]), "inside.example.com")

	purchase(t, auth.KeyPair{CertFile: files.CertFile, KeyFile: filepath.Join(dir, "not yet in place")})
	accepts(public, "hub.example.com")
	accepts(public, "hub.example.com")
	if warnings := strings.Count(log.String(), "earlier certificate"); warnings != 1 {
		t.Errorf("half a renewal gave %d warnings", warnings)
	}
	accepts(purchase(t, files), "hub.example.com")
}

func TestAnUnusableCertificateIsRefusedAtTheStart(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for files, mention := range map[auth.KeyPair]string{{CertFile: missing}: "together", {CertFile: missing, KeyFile: missing}: missing} {
		if _, err := auth.WithOwn(&tls.Config{}, files, nil); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("%v: %v", files, err)
		}
	}
}
