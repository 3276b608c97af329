package rpc

import (
	"context"
	"errors"
	"net"
	"path"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/hub"
	"github.com/felloe-hq/felloe/internal/hub/access"
	"github.com/felloe-hq/felloe/internal/refuse"
)

// call is one call on its way through the interceptor.
type call struct {
	hub    *hub.Hub
	method string

	secret auth.Secret
	who    *pb.Identity
	rule   rule

	// first is the first request, which says what the call is about.
	first proto.Message
}

// identify reads the headers alone.
func (c *call) identify(ctx context.Context) error {
	if err := checkProtocol(ctx); err != nil {
		return err
	}
	scheme, line, _ := strings.Cut(strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ","), " ")
	if !strings.EqualFold(scheme, "bearer") {
		return refuse.Unknown.Errorf(`this call needs the header "authorization: Bearer <token>"`)
	}
	token, err := auth.ParseToken(line)
	if err != nil {
		return refuse.Unknown.Wrap(err)
	}
	c.secret = token.Secret
	if c.who, err = c.hub.Identify(c.secret); err != nil {
		return err
	}
	noteAdmitted(ctx, c.secret)
	if to := metadata.ValueFromIncomingContext(ctx, auth.LentHeader); len(to) > 0 {
		c.who = access.Lent(c.who, auth.Borrower(to[0]))
	}
	var ruled bool
	if c.rule, ruled = ruleFor(c.method); !ruled {
		return refuse.Denied.Errorf("%s has no access rule", c.method)
	}
	return nil
}

// receive reads a request within the limits, and authorises the call by its first.
func (c *call) receive(read func(any) error, into any) error {
	req := into.(proto.Message)
	if err := decode(read, req); err != nil || c.first != nil {
		return err
	}
	c.first = req
	return c.rule.authorize(c.hub, c.who, c.subject())
}

func (c *call) subject() (subject access.Subject) {
	if c.first != nil {
		subject, _ = subjectOf(c.first.ProtoReflect())
	}
	return subject
}

// screen leaves in a response only what the caller may see.
func (c *call) screen(res any) error {
	switch {
	case !limited(c.who):
	case c.rule.span == sifted:
		return sift(c.hub, c.who, res.(proto.Message))
	case c.changes():
		// The stored answer to a repeated request may be that of an earlier token of this name, with other projects.
		return confineAnswer(c.hub, c.who, res.(proto.Message))
	}
	return nil
}

// finish audits a refusal, and returns the call's status.
func (c *call) finish(ctx context.Context, err error) error {
	if refusal, refused := errors.AsType[*refuse.Error](err); refused && c.audits(ctx, refusal.Kind) {
		refused := access.Refused{Who: c.who, Address: addressOf(ctx), Operation: c.operation(), Subject: c.subject(), Err: err}
		if req, named := c.first.(interface{ GetName() string }); named {
			refused.Name = req.GetName()
		}
		err = c.hub.Audit(refused)
	}
	return toStatus(err)
}

// audits leaves out what says nothing of anyone's conduct: a mistyped id, a faulty read, a hub that is away, a page that was left open.
func (c *call) audits(ctx context.Context, fault refuse.Kind) bool {
	switch fault {
	case refuse.Unknown:
		return !leftOpen(ctx, c.secret)
	case refuse.Denied, refuse.Excessive:
		return true
	case refuse.Invalid, refuse.Taken, refuse.Illegal, refuse.Stale:
		return c.changes()
	}
	return false
}

func (c *call) changes() bool {
	_, repeatable := c.first.(interface{ GetRequestId() string })
	return repeatable || c.method == pb.GitService_Push_FullMethodName
}

var capitalised = regexp.MustCompile(`[A-Z][a-z]*`)

// operation names the call as the audit trail would if it succeeded: RevokeToken is "token-revoke", and CreateTask "create".
func (c *call) operation() string {
	if move, is := c.first.(*pb.TransitionTaskRequest); is && move.GetOperation() != "" {
		return move.GetOperation()
	}
	words := capitalised.FindAllString(path.Base(c.method), -1)
	noun, verb := strings.TrimSuffix(words[len(words)-1], "s"), words[:len(words)-1]
	if !c.changes() || noun != "Task" && noun != "Question" {
		verb = slices.Insert(verb, 0, noun)
	}
	return strings.ToLower(strings.Join(verb, "-"))
}

func addressOf(ctx context.Context) string {
	from, _ := peer.FromContext(ctx)
	host, _, _ := net.SplitHostPort(from.Addr.String())
	return host
}
