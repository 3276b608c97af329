package auth_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/expect"
)

func TestATokenIsOneLineThatSurvivesCopying(t *testing.T) {
	token := auth.Token{Addresses: []string{"hub.example.com:7443", "[::1]:7443"}, CA: auth.Fingerprint{1, 2}, Secret: auth.NewSecret()}
	if got, err := auth.ParseToken("\uFEFF " + token.Encode() + "\r\n"); err != nil || !reflect.DeepEqual(got, token) {
		t.Errorf("got %v, %v", got, err)
	}
	if other := auth.NewSecret(); other == token.Secret || string(other.Hash()) == string(token.Secret.Hash()) {
		t.Error("two secrets are the same")
	}
}

func TestAMalformedTokenIsRefusedWithoutBeingQuoted(t *testing.T) {
	ca := strings.Repeat("ab", 32)
	for _, line := range []string{
		"", "h:1/" + ca + "/S3CRET", "felloe:h/" + ca + "/S3CRET", "felloe:h:1,/" + ca + "/S3CRET", "felloe:h:1/abab/S3CRET",
		"felloe:h:1/" + ca + "/", "felloe:h:1/" + ca + "/S3CRET/more", "felloe:h:1/" + ca + "/S3C\nRET",
	} {
		if _, err := auth.ParseToken(line); !errors.Is(err, auth.ErrMalformedToken) || strings.Contains(err.Error(), "S3C") {
			t.Errorf("%q: %v", line, err)
		}
	}
}

func TestEveryAcceptedAddressCanStandInAToken(t *testing.T) {
	for address, valid := range map[string]bool{
		"hub:7443": true, "[::1]:1": true, "hub": false, ":7443": false, "hub:": false, "a,b:1": false, "a/b:1": false, "büro:1": false, "a\tb:1": false,
	} {
		_, parsed := auth.ParseToken(auth.Token{Addresses: []string{address}, Secret: "s"}.Encode())
		if checked := auth.CheckAddress(address); (checked == nil) != valid || (parsed == nil) != valid {
			t.Errorf("%q: checked %v, parsed %v", address, checked, parsed)
		}
	}
}

func handshake(t *testing.T, server, client *tls.Config) error {
	t.Helper()
	listener := expect.Must(tls.Listen("tcp", "127.0.0.1:0", server))
	served := make(chan struct{})
	go func() {
		defer close(served)
		if conn, err := listener.Accept(); err == nil {
			_ = conn.(*tls.Conn).Handshake()
			conn.Close()
		}
	}()
	conn := tls.Client(expect.Must(net.Dial("tcp", listener.Addr().String())), client)
	err := conn.Handshake()
	conn.Close()
	<-served
	listener.Close()
	return err
}

func TestAClientTrustsOnlyTheHubThatItsTokenNames(t *testing.T) {
	ours, theirs := expect.Must(auth.OpenAuthority(t.TempDir())), expect.Must(auth.OpenAuthority(t.TempDir()))
	client, hub, other := auth.ClientConfig(ours.Fingerprint()), expect.Must(ours.ServerConfig(nil)), expect.Must(theirs.ServerConfig(nil))
	if err := handshake(t, hub, client); err != nil {
		t.Errorf("its own hub: %v", err)
	}
	if err := handshake(t, other, client); !errors.Is(err, auth.ErrWrongHub) {
		t.Errorf("another hub: %v", err)
	}
	chain := &other.Certificates[0].Certificate
	*chain = append(*chain, hub.Certificates[0].Certificate[1])
	if err := handshake(t, other, client); !errors.Is(err, auth.ErrWrongHub) {
		t.Errorf("another hub that appends the right CA: %v", err)
	}
}

func TestOrdinaryClientsCanUseTheCAFile(t *testing.T) {
	dir := t.TempDir()
	hub := expect.Must(expect.Must(auth.OpenAuthority(dir)).ServerConfig([]string{"hub.example.com:7443", "192.0.2.7:7443"}))
	public, roots := expect.Must(os.ReadFile(filepath.Join(dir, "ca.pem"))), x509.NewCertPool()
	if !roots.AppendCertsFromPEM(public) || strings.Contains(string(public), "PRIVATE") {
		t.Fatal("ca.pem must hold the certificate alone")
	}
	for name, valid := range map[string]bool{"localhost": true, "127.0.0.1": true, "hub.example.com": true, "192.0.2.7": true, "other.example.com": false} {
		if err := handshake(t, hub, &tls.Config{RootCAs: roots, ServerName: name}); (err == nil) != valid {
			t.Errorf("as %s: %v", name, err)
		}
	}
}

func TestTheCAIsPrivateAndNeverReplacedUnasked(t *testing.T) {
	dir := t.TempDir()
	key := filepath.Join(dir, "ca.key")
	if first, second := expect.Must(auth.OpenAuthority(dir)), expect.Must(auth.OpenAuthority(dir)); first.Fingerprint() != second.Fingerprint() {
		t.Error("a restart changed the CA")
	}
	if mode := expect.Must(os.Stat(key)).Mode(); mode != 0o600 {
		t.Errorf("the key has the mode %s", mode)
	}
	if err := os.WriteFile(key, []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := auth.OpenAuthority(dir); err == nil || !strings.Contains(err.Error(), "restore it") || string(expect.Must(os.ReadFile(key))) != "damaged" {
		t.Errorf("a damaged key: %v", err)
	}
}
