package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"
)

// serverName is in every hub's certificate. Felloe's own clients know a hub by
// its CA and ask for this name, so any address that reaches the hub will do.
const serverName = "felloe-hub"

// Authority is a hub's own certificate authority.
type Authority struct{ pair tls.Certificate }

// OpenAuthority loads the CA from a data folder, making it on first use, and writes ca.pem there.
func OpenAuthority(dir string) (*Authority, error) {
	// Key and certificate share a file, so that a crash cannot leave one without the other.
	path := filepath.Join(dir, "ca.key")
	both, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if both, err = newAuthority(); err == nil {
			err = renameio.WriteFile(path, both, 0o600)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open the hub's CA: %w", err)
	}
	pair, err := tls.X509KeyPair(both, both)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w; restore it from a backup, or delete it and issue new tokens", path, err)
	}
	public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Leaf.Raw})
	return &Authority{pair}, renameio.WriteFile(filepath.Join(dir, "ca.pem"), public, 0o644)
}

func newAuthority() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := certificate("Felloe CA", 30*365*24*time.Hour)
	template.IsCA, template.BasicConstraintsValid, template.KeyUsage = true, true, x509.KeyUsageCertSign
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
	), err
}

func certificate(name string, life time.Duration) *x509.Certificate {
	// A day's leeway lets in machines whose clocks are behind.
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().Add(life)}
}

// Fingerprint identifies the authority in tokens.
func (a *Authority) Fingerprint() Fingerprint { return sha256.Sum256(a.pair.Leaf.Raw) }

// ServerConfig issues a certificate for loopback and the hosts of the given addresses.
func (a *Authority) ServerConfig(addresses []string) (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := certificate(serverName, time.Until(a.pair.Leaf.NotAfter))
	template.KeyUsage, template.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	template.DNSNames, template.IPAddresses = []string{serverName, "localhost"}, []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}
	for _, address := range addresses {
		host, _, _ := net.SplitHostPort(address)
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	leaf, err := x509.CreateCertificate(rand.Reader, template, a.pair.Leaf, key.Public(), a.pair.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("issue the hub's certificate: %w", err)
	}
	chain := tls.Certificate{Certificate: [][]byte{leaf, a.pair.Leaf.Raw}, PrivateKey: key}
	return &tls.Config{Certificates: []tls.Certificate{chain}, MinVersion: tls.VersionTLS13}, nil
}

// ErrWrongHub means that the server is not the hub that issued the token.
var ErrWrongHub = errors.New("the server's certificate is not from the CA that the token names")

// ClientConfig trusts exactly the hub whose CA has the fingerprint.
func ClientConfig(ca Fingerprint) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		ServerName: serverName,
		// The CA arrives in the handshake, so the standard check runs below, against it alone.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			roots := x509.NewCertPool()
			for _, cert := range state.PeerCertificates {
				if sha256.Sum256(cert.Raw) == ca {
					roots.AddCert(cert)
				}
			}
			if _, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: serverName}); err != nil {
				return fmt.Errorf("%w: %w", ErrWrongHub, err)
			}
			return nil
		},
	}
}
