package hub

import (
	"context"
	"regexp"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/workflow"
)

const adminName = "admin"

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

// Identify returns who a secret stands for.
func (h *Hub) Identify(secret auth.Secret) (who *pb.Identity, err error) {
	err = h.store.View(func(tx *store.Tx) error {
		if who = tx.TokenWith(secret.Hash()).GetIdentity(); who == nil {
			return refuse(Unknown, `the hub does not know this token: ask its operator for a new one, from "hub token create"`)
		}
		return nil
	})
	return who, err
}

// A name has no colon or slash, so it can pose as no worker.
var tokenName = regexp.MustCompile(`^[\p{L}\p{N}][\p{L}\p{N} ._@+-]{0,63}$`)

// CreateToken issues a token.
func (h *Hub) CreateToken(ctx context.Context, req *pb.CreateTokenRequest) (*pb.CreateTokenResponse, error) {
	if !tokenName.MatchString(req.GetName()) || req.GetName() == hubActor {
		return nil, refuse(Invalid, "%q cannot name a token: use up to 64 letters, digits and . _ @ + -, and not %q", req.GetName(), hubActor)
	}
	if len(req.GetRoles()) == 0 {
		return nil, refuse(Invalid, "a token needs a role, such as worker or %s", workflow.Operator)
	}
	who := &pb.Identity{Name: req.GetName()}
	for _, name := range req.GetRoles() {
		role, err := workflow.ParseRole(name)
		if err != nil {
			return nil, &Error{Invalid, err}
		}
		who.Roles = append(who.Roles, string(role))
	}
	secret := auth.NewSecret()
	err := h.do(ctx, Caller(ctx).GetName(), func(c *change) error {
		if old := c.tx.Token(who.GetName()); old != nil && (req.GetRequestId() == "" || old.GetRequestId() != req.GetRequestId()) {
			return refuse(Taken, "there is already a token named %q: choose another name", who.GetName())
		}
		c.issue(who, secret, req.GetRequestId())
		return nil
	})
	return &pb.CreateTokenResponse{Token: h.token(secret).Encode(), Identity: who}, err
}

// AdminToken returns the superuser's token: with the given secret if that is still the one, else with a new secret.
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
	who.CreatedAt = c.now
	c.tx.PutToken(&pb.TokenRecord{Identity: who, Hash: secret.Hash(), RequestId: requestID})
	c.emit(nil, nil, &pb.Event{Kind: &pb.Event_Notice{Notice: &pb.Notice{Text: "issued the token " + who.GetName()}}})
}

func (h *Hub) token(secret auth.Secret) auth.Token {
	return auth.Token{Addresses: h.config.Addresses, CA: h.config.CA, Secret: secret}
}

// GetIdentity says who the caller is.
func (h *Hub) GetIdentity(ctx context.Context, _ *pb.GetIdentityRequest) (*pb.GetIdentityResponse, error) {
	return &pb.GetIdentityResponse{Identity: Caller(ctx)}, nil
}
