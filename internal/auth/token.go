// Package auth holds the tokens and the TLS that connect workers and clients to a hub.
package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"

	"github.com/felloe-hq/felloe/internal/usertext"
)

const tokenPrefix = "felloe:"

// LentHeader is the gRPC header by which a caller says that it has lent its token to a Borrower.
const LentHeader = "felloe-lent-to"

// PageHeader is the gRPC header by which the dashboard says that a call only shows a page to someone who has logged in.
const PageHeader = "felloe-page"

// Borrower is one who makes calls with a person's token, and may not be that person.
type Borrower string

// The borrowers: a model through MCP, and whoever has read a link in a command's output.
const (
	Model      Borrower = "mcp"
	LinkHolder Borrower = "link"
)

// Fingerprint is the SHA-256 of a CA's certificate.
type Fingerprint [sha256.Size]byte

// Secret proves who a caller is.
type Secret string

// NewSecret returns a random secret.
func NewSecret() Secret { return Secret(rand.Text()) }

// Hash is what a hub stores of a secret. Secrets are random, so it needs no salt or stretching.
func (s Secret) Hash() []byte {
	sum := sha256.Sum256([]byte(s))
	return sum[:]
}

// Token is all that is needed to reach a hub and be let in.
type Token struct {
	Addresses []string
	CA        Fingerprint
	Secret    Secret
}

// Encode returns the token as one line: "felloe:HOST:PORT[,HOST:PORT]/FINGERPRINT/SECRET".
func (t Token) Encode() string {
	return fmt.Sprintf("%s%s/%x/%s", tokenPrefix, strings.Join(t.Addresses, ","), t.CA[:], t.Secret)
}

// ErrMalformedToken never quotes the token, which may be nearly right.
var ErrMalformedToken = errors.New(`that is not a Felloe token: give the whole line that "hub token create" printed, or that the hub's admin.token holds; it starts with "felloe:"`)

// ParseToken reads a token, ignoring white space around it, however its file was saved.
func ParseToken(line string) (Token, error) {
	rest, prefixed := strings.CutPrefix(strings.TrimSpace(usertext.Decode([]byte(line))), tokenPrefix)
	parts := strings.Split(rest, "/")
	if !prefixed || !plain(rest) || len(parts) != 3 || parts[2] == "" {
		return Token{}, ErrMalformedToken
	}
	fingerprint, err := hex.DecodeString(parts[1])
	if err != nil || len(fingerprint) != sha256.Size {
		return Token{}, ErrMalformedToken
	}
	token := Token{Addresses: strings.Split(parts[0], ","), CA: Fingerprint(fingerprint), Secret: Secret(parts[2])}
	for _, address := range token.Addresses {
		if CheckAddress(address) != nil {
			return Token{}, ErrMalformedToken
		}
	}
	return token, nil
}

var tokenInText = regexp.MustCompile(tokenPrefix + `[^\s"/]+/[0-9a-f]{64}/\w*`)

// HideTokens takes the tokens out of a text, such as an error that quotes one given in the wrong place.
func HideTokens(text string) string { return tokenInText.ReplaceAllString(text, "[hidden]") }

// plain reports whether text is visible ASCII, as one word of a header must be.
func plain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// CheckAddress refuses what cannot be dialled, or cannot stand in a token.
func CheckAddress(address string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil || host == "" || port == "" || !plain(address) || strings.ContainsAny(address, "/,") {
		return fmt.Errorf("%q is not an address: write HOST:PORT, such as hub.example.com:7443", address)
	}
	return nil
}
