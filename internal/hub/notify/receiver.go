package notify

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/outbound"
)

const (
	maxURL      = 4 << 10
	maxProjects = 100
	keyLength   = 32
)

var validName = regexp.MustCompile(`^[\p{L}\p{N}][\p{L}\p{N}._-]*$`)

// CheckName refuses what cannot name a receiver. Like every error here it quotes nothing: that may be a misplaced URL.
func CheckName(name string) error {
	if !validName.MatchString(name) || utf8.RuneCountInString(name) > 64 {
		return errors.New("a webhook's name is up to 64 letters, digits and . _ -")
	}
	return nil
}

// NewReceiver checks a request, and returns its record with a new signing key.
func NewReceiver(req *pb.CreateWebhookRequest) (*pb.WebhookRecord, error) {
	target, err := outbound.ParseURL(req.GetUrl())
	if err := cmp.Or(CheckName(req.GetName()), err); err != nil {
		return nil, err
	}
	format := cmp.Or(Format(req.GetFormat()), JSON)
	types := []Type{QuestionAsked, QuestionEscalated, TaskBlocked, RunWaiting, RunFinished}
	switch {
	case len(req.GetUrl()) > maxURL:
		return nil, fmt.Errorf("the URL is longer than %d bytes", maxURL)
	case format != JSON && format != Slack:
		return nil, fmt.Errorf("a webhook's format is %s or %s", JSON, Slack)
	case slices.ContainsFunc(req.GetEvents(), func(event string) bool { return !slices.Contains(types, Type(event)) }):
		return nil, fmt.Errorf("a webhook's events are among %v", types)
	case len(req.GetProjects()) > maxProjects || slices.ContainsFunc(req.GetProjects(), func(p string) bool { return p == "" || len(p) > maxTitle }):
		return nil, fmt.Errorf("a webhook may name up to %d projects, of 1 to %d bytes each", maxProjects, maxTitle)
	}
	key := make([]byte, keyLength)
	_, _ = rand.Read(key) // It never fails.
	return &pb.WebhookRecord{Url: req.GetUrl(), SigningKey: key, RequestId: req.GetRequestId(), Webhook: &pb.Webhook{
		Name: req.GetName(), Origin: target.Scheme + "://" + target.Host, Format: string(format),
		Events: slices.Compact(slices.Sorted(slices.Values(req.GetEvents()))), Projects: req.GetProjects(),
	}}, nil
}

// Secret returns a receiver's signing key as the Standard Webhooks libraries take it.
func Secret(hook *pb.WebhookRecord) string {
	return "whsec_" + base64.StdEncoding.EncodeToString(hook.GetSigningKey())
}
