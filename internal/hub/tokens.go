package hub

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/workflow"
)

const (
	adminName = "admin"
	// maxGrants bounds a token's roles, and its projects: every call reads them.
	maxGrants = 1000
)

type callerKey struct{}

// WithCaller returns a context in which calls are made as who.
func WithCaller(ctx context.Context, who *pb.Identity) context.Context {
	return context.WithValue(ctx, callerKey{}, who)
}

// Caller returns who a call is made as, or nil.
func Caller(ctx context.Context) *pb.Identity {
	who, _ := ctx.Value(callerKey{}).(*pb.Identity)
	return who
}

// Identify returns who a secret stands for. For a token that no longer works it returns that too, with the refusal.
func (h *Hub) Identify(secret auth.Secret) (who *pb.Identity, err error) {
	err = h.store.View(func(tx *store.Tx) error {
		who = tx.TokenWith(secret.Hash()).GetIdentity()
		return lapsed(who, time.Now())
	})
	return who, err
}

// lapsed returns the refusal for a token that does not work at a time, or nil.
func lapsed(who *pb.Identity, at time.Time) error {
	const remedy = `ask the hub's operator for a new one, from "hub token create"`
	switch expiry := who.GetExpiresAt(); {
	case who == nil:
		return refuse(Unknown, "the hub does not know this token: %s", remedy)
	case who.GetRevokedAt() != nil:
		return refuse(Unknown, "the token %q was revoked: %s", who.GetName(), remedy)
	case expiry != nil && !at.Before(expiry.AsTime()):
		return refuse(Unknown, "the token %q expired at %s: %s", who.GetName(), expiry.AsTime().Format(time.RFC3339), remedy)
	}
	return nil
}

// A name has no colon or slash, so it can pose as no worker and no address. Nor has it a space that a table would hide.
var plainName = regexp.MustCompile(`^[\p{L}\p{N}]( ?[\p{L}\p{N}._@+-])*$`)

func isPlainName(name string) bool {
	return utf8.RuneCountInString(name) <= 64 && plainName.MatchString(name)
}

// CreateToken issues a token.
func (h *Hub) CreateToken(ctx context.Context, req *pb.CreateTokenRequest) (*pb.CreateTokenResponse, error) {
	who, err := identityFor(req)
	if err != nil {
		return nil, err
	}
	secret := auth.NewSecret()
	err = h.do(ctx, Caller(ctx).GetName(), func(c *change) error {
		old := c.tx.Token(who.GetName())
		if req.GetRequestId() != "" && old.GetRequestId() == req.GetRequestId() {
			// A repeated request must not bring back what has since been revoked.
			if old.GetIdentity().GetRevokedAt() != nil {
				return refuse(Illegal, "the token %q that this request made has been revoked: make a new request", who.GetName())
			}
		} else if lapsed(old.GetIdentity(), c.now.AsTime()) == nil {
			return refuse(Taken, `there is already a token named %q: choose another name, or end that one with "hub token revoke"`, who.GetName())
		}
		if req.GetLifetime() != nil {
			who.ExpiresAt = timestamppb.New(c.now.AsTime().Add(req.GetLifetime().AsDuration()))
		}
		c.issue(who, secret, req.GetRequestId())
		return nil
	})
	return &pb.CreateTokenResponse{Token: h.token(secret).Encode(), Identity: who}, err
}

func identityFor(req *pb.CreateTokenRequest) (*pb.Identity, error) {
	switch name := req.GetName(); {
	case name == "":
		return nil, refuse(Invalid, "a token needs a name, which the audit trail shows: give one with --name")
	case !isPlainName(name) || name == hubActor:
		return nil, refuse(Invalid, "%.100q cannot name a token: use up to 64 letters, digits and . _ @ + -, and not %q", name, hubActor)
	case name == adminName:
		return nil, refuse(Taken, "the name %q is that of the hub's own admin.token: choose another", name)
	case len(req.GetRoles()) == 0:
		return nil, refuse(Invalid, "a token needs a role, such as worker, %s or %s", workflow.Operator, workflow.Reader)
	case max(len(req.GetRoles()), len(req.GetProjects())) > maxGrants:
		return nil, refuse(Invalid, "a token may have %d roles and %[1]d projects at most", maxGrants)
	case req.GetLifetime() != nil && req.GetLifetime().AsDuration() <= 0:
		return nil, refuse(Invalid, "a token must expire in the future")
	case len(req.GetRequestId()) > maxRequestID:
		return nil, errLongRequestID
	}
	who := &pb.Identity{Name: req.GetName(), Projects: slices.Compact(slices.Sorted(slices.Values(req.GetProjects())))}
	for _, name := range req.GetRoles() {
		role, err := workflow.ParseRole(name)
		if err != nil {
			return nil, &Error{Invalid, err}
		}
		if !slices.Contains(who.GetRoles(), string(role)) {
			who.Roles = append(who.Roles, string(role))
		}
	}
	for _, project := range who.GetProjects() {
		if err := checkName("project", project, maxName); err != nil {
			return nil, &Error{Invalid, err}
		}
	}
	return who, nil
}

// AdminToken returns the superuser's token: with the given secret if that is the one last issued, else with a new secret.
// So a revoked one stays revoked for as long as its file is kept.
func (h *Hub) AdminToken(ctx context.Context, secret auth.Secret) (auth.Token, error) {
	err := h.do(ctx, hubActor, func(c *change) error {
		if c.tx.TokenWith(secret.Hash()).GetIdentity().GetName() != adminName {
			secret = auth.NewSecret()
			c.issue(&pb.Identity{Name: adminName, Roles: []string{string(workflow.Superuser)}}, secret, "")
		}
		return nil
	})
	return h.token(secret), err
}

func (c *change) issue(who *pb.Identity, secret auth.Secret, requestID string) {
	who.CreatedAt, who.CreatedBy = c.now, c.actor
	c.tx.PutToken(&pb.TokenRecord{Identity: who, Hash: secret.Hash(), RequestId: requestID})
	detail := "roles: " + strings.Join(who.GetRoles(), ", ")
	if len(who.GetProjects()) > 0 {
		detail += "; projects: " + strings.Join(who.GetProjects(), ", ")
	}
	if who.GetExpiresAt() != nil {
		detail += "; expires: " + who.GetExpiresAt().AsTime().Format(time.RFC3339)
	}
	c.administer("token-create", who.GetName(), detail)
	c.after(func() { c.hub.streams.close(who.GetName(), lapsed(nil, c.now.AsTime())) })
}

func (h *Hub) token(secret auth.Secret) auth.Token {
	return auth.Token{Addresses: h.config.Addresses, CA: h.config.CA, Secret: secret}
}

// ListTokens reads who the tokens stand for.
func (h *Hub) ListTokens(_ context.Context, req *pb.ListTokensRequest) (*pb.ListTokensResponse, error) {
	res := &pb.ListTokensResponse{}
	return res, h.store.View(func(tx *store.Tx) error {
		for _, token := range tx.Tokens() {
			if req.GetAll() || lapsed(token.GetIdentity(), time.Now()) == nil {
				res.Identities = append(res.Identities, token.GetIdentity())
			}
		}
		return nil
	})
}

// RevokeToken ends a token and closes its streams. Its record stays, so that later tries with it are audited under its name.
func (h *Hub) RevokeToken(ctx context.Context, req *pb.RevokeTokenRequest) (*pb.RevokeTokenResponse, error) {
	if err := checkReason(req.GetReason()); err != nil {
		return nil, err
	}
	res := &pb.RevokeTokenResponse{}
	return res, h.once(ctx, req.GetRequestId(), res, func(c *change) error {
		token := c.tx.Token(req.GetName())
		who := token.GetIdentity()
		standsIn := func(other *pb.TokenRecord) bool {
			return other.GetIdentity().GetName() != who.GetName() && keepsHubOpen(other.GetIdentity())
		}
		switch res.Identity = who; {
		case token == nil:
			return refuse(NotFound, `there is no token named %.100q: "hub token list" shows the names`, req.GetName())
		case who.GetRevokedAt() != nil:
			return nil
		case keepsHubOpen(who) && !slices.ContainsFunc(c.tx.Tokens(), standsIn):
			return refuse(Illegal, `%q is the last superuser's token that has no expiry and no project limit: first make another, with "hub token create --name NAME --role %s"`, who.GetName(), workflow.Superuser)
		}
		who.RevokedAt = c.now
		c.tx.PutToken(token)
		c.administer("token-revoke", who.GetName(), req.GetReason())
		c.after(func() { h.streams.close(who.GetName(), lapsed(who, c.now.AsTime())) })
		return nil
	})
}

// keepsHubOpen reports whether a token can always issue others.
func keepsHubOpen(who *pb.Identity) bool {
	return workflow.Holds(who, workflow.Superuser) && len(who.GetProjects()) == 0 && who.GetExpiresAt() == nil && who.GetRevokedAt() == nil
}

// GetIdentity says who the caller is.
func (h *Hub) GetIdentity(ctx context.Context, _ *pb.GetIdentityRequest) (*pb.GetIdentityResponse, error) {
	return &pb.GetIdentityResponse{Identity: Caller(ctx)}, nil
}
