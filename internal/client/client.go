// Package client dials a hub and makes its calls.
package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/google/uuid"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/vocab"
)

const (
	// patience is how long a call waits for a hub that was there and has gone, as while it restarts.
	patience = time.Minute
	// takeover is how long a first call waits when the token lists several hubs, since a standby may be about to lead.
	takeover = 12 * time.Second
	// holderPatience is how long a call waits for a process of this machine. It is short, since one that ends frees its folder at once.
	holderPatience = 10 * time.Second
	connectLimit   = 5 * time.Second
	retryPause     = 200 * time.Millisecond
)

// Config says how to reach a hub.
type Config struct {
	// Token's addresses are tried in order, until one leads: a standby hangs up.
	Token auth.Token
	// Dial, if set, makes the connections, and is trusted to find a hub sooner or later.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// LentTo, if set, chooses the calls, though the token is a person's. The hub then refuses what only a person may do.
	LentTo auth.Borrower
	// Holder, if set, returns the other process on this machine that Dial leads to, or nil when there is none.
	Holder func() *Holder
	// Patient makes calls wait for a Holder as long as for a remote hub.
	Patient bool
	// Warn, if set, tells a person what a call has been waiting for. A call that the hub takes and never answers then fails in the end.
	Warn func(format string, args ...any)
}

// Client is a connection to a hub. Its unary calls get a request id, and are repeated while the hub is away.
type Client struct {
	pb.TaskServiceClient
	pb.RunServiceClient
	pb.WorkerServiceClient
	pb.TokenServiceClient
	pb.WorkflowServiceClient
	pb.AuditServiceClient
	pb.WebhookServiceClient
	pb.AdminServiceClient
	git pb.GitServiceClient

	// Token is the one that the client presents.
	Token  auth.Token
	config Config
	conn   *grpc.ClientConn
	// warned is when a person was last told of a wait.
	warned atomic.Pointer[time.Time]
	// reached is set once a call has got to the hub. Until then a lone hub that is down is reported at once.
	reached atomic.Bool
}

// New returns a client. It connects on first use.
func New(config Config) (*Client, error) {
	c := &Client{Token: config.Token, config: config}
	// gRPC pings no more often than this.
	pings := keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second, PermitWithoutStream: true}
	if config.Holder != nil {
		pings.Timeout = noticeAfter
	}
	var state resolver.State
	for _, address := range config.Token.Addresses {
		state.Addresses = append(state.Addresses, resolver.Address{Addr: address})
	}
	addresses := manual.NewBuilderWithScheme("felloe")
	addresses.InitialState(state)
	options := []grpc.DialOption{
		grpc.WithResolvers(addresses),
		grpc.WithTransportCredentials(credentials.NewTLS(auth.ClientConfig(config.Token.CA))),
		grpc.WithPerRPCCredentials(bearer{config.Token.Encode(), config.LentTo}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(vocab.MaxMessage)),
		grpc.WithKeepaliveParams(pings),
		// The hub knows a page that was left open by its connection.
		grpc.WithIdleTimeout(0),
		// gRPC's own backoff grows to two minutes, which would outlast a lease.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: connectLimit,
		}),
		grpc.WithUnaryInterceptor(c.call),
	}
	if config.Dial != nil {
		options = append(options, grpc.WithContextDialer(config.Dial))
		c.reached.Store(true)
	}
	conn, err := grpc.NewClient("felloe:///hub", options...)
	if err != nil {
		return nil, err
	}
	c.conn, c.git = conn, pb.NewGitServiceClient(conn)
	c.TaskServiceClient, c.RunServiceClient = pb.NewTaskServiceClient(conn), pb.NewRunServiceClient(conn)
	c.WorkerServiceClient, c.TokenServiceClient = pb.NewWorkerServiceClient(conn), pb.NewTokenServiceClient(conn)
	c.WorkflowServiceClient, c.AuditServiceClient = pb.NewWorkflowServiceClient(conn), pb.NewAuditServiceClient(conn)
	c.WebhookServiceClient, c.AdminServiceClient = pb.NewWebhookServiceClient(conn), pb.NewAdminServiceClient(conn)
	return c, nil
}

// Close ends the connection.
func (c *Client) Close() error { return c.conn.Close() }

type bearer struct {
	token  string
	lentTo auth.Borrower
}

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	headers := map[string]string{"authorization": "Bearer " + b.token, vocab.ProtocolHeader: strconv.Itoa(vocab.Protocol)}
	if b.lentTo != "" {
		headers[auth.LentHeader] = string(b.lentTo)
	}
	return headers, nil
}

func (bearer) RequireTransportSecurity() bool { return true }

func (c *Client) call(ctx context.Context, method string, req, res any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	message := req.(proto.Message).ProtoReflect()
	if id := message.Descriptor().Fields().ByName("request_id"); id != nil && !message.Has(id) {
		// Ids that rise with time land side by side in the hub's store, so a commit writes fewer pages.
		message.Set(id, protoreflect.ValueOfString(uuid.Must(uuid.NewV7()).String()))
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	// Pruning takes as long as there is to delete.
	if method != pb.AdminService_Prune_FullMethodName {
		defer c.watchSilence(func() bool { return true }, giveUp)()
	}
	return c.persist(ctx, func() error {
		var hub peer.Peer
		err := invoke(ctx, method, req, res, conn, append(options, grpc.Peer(&hub))...)
		// A call that was sent may have been committed, and only asking again can tell.
		if hub.Addr != nil {
			c.reached.Store(true)
		}
		return err
	})
}

// persist repeats a call for a while if a hub that was there has gone away.
func (c *Client) persist(ctx context.Context, call func() error) error {
	return c.persistReading(ctx, func() (bool, error) { return false, call() })
}

// persistReading is persist for a stream that goes on where it broke. Its patience starts anew whenever it has read something.
func (c *Client) persistReading(ctx context.Context, call func() (read bool, err error)) error {
	defer c.watchSilence(func() bool { return c.conn.GetState() != connectivity.Ready }, func(error) {})()
	var failedAt time.Time
	for {
		read, err := call()
		switch err = c.Explain(err); {
		case status.Code(err) == codes.Canceled && Away(context.Cause(ctx)):
			return context.Cause(ctx)
		case !Away(err):
			c.reached.Store(true)
			return err
		case failedAt.IsZero() || read:
			// The handshake or the ping that got no reply is part of the wait.
			if failedAt = time.Now(); c.hurried() && errors.Is(err, c.noAnswer()) {
				failedAt = failedAt.Add(-connectLimit)
			}
		}
		if time.Since(failedAt) >= c.patience() {
			return err
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// patience returns how long to go on trying once a call has failed.
func (c *Client) patience() time.Duration {
	switch {
	case c.hurried():
		return holderPatience
	case c.reached.Load():
		return patience
	case len(c.Token.Addresses) > 1:
		return takeover
	}
	return 0
}

// Away reports whether a call failed only because the hub could not be reached.
func Away(err error) bool { return status.Code(err) == codes.Unavailable }

// refusal is a failed call, worded for people.
type refusal struct {
	code    codes.Code
	message string
}

func (r refusal) Error() string              { return r.message }
func (r refusal) GRPCStatus() *status.Status { return status.New(r.code, r.message) }

// Explain words a call's error for people, keeping its status code. The client's own methods have done so already.
func (c *Client) Explain(err error) error {
	failed, isStatus := status.FromError(err)
	if _, explained := err.(refusal); err == nil || !isStatus || explained { //nolint:errorlint // a wrapped one has new words
		return err
	}
	where := strings.Join(c.Token.Addresses, ", ")
	switch {
	case failed.Code() == codes.Unimplemented:
		return refusal{codes.Unimplemented, fmt.Sprintf("the hub at %s is older than this program (%s): upgrade the hub", where, failed.Message())}
	case failed.Code() != codes.Unavailable:
		return refusal{failed.Code(), failed.Message()}
	case strings.Contains(failed.Message(), auth.ErrWrongHub.Error()):
		// gRPC passes on only the text of a failed handshake.
		return refusal{codes.Unauthenticated, fmt.Sprintf("the server at %s is not the hub that issued this token: get a token from that hub, or give the right address with --hub", where)}
	}
	if len(c.Token.Addresses) > 1 {
		return refusal{codes.Unavailable, fmt.Sprintf("cannot reach a hub that leads at %s: check that the hubs and their database are running", where)}
	}
	cause := failed.Message()
	cause = strings.Trim(cause[strings.LastIndex(cause, ": ")+1:], ` "`)
	if unanswered.MatchString(failed.Message()) {
		return c.noAnswer()
	}
	remedy := `start it with "hub serve", or give its address with --hub`
	if cause == io.EOF.Error() || cause == syscall.ECONNRESET.Error() || cause == syscall.EPIPE.Error() {
		remedy = "it hung up, as a standby does; give the address of every hub with --hub ADDR,ADDR"
	}
	return refusal{codes.Unavailable, fmt.Sprintf("cannot reach the hub at %s (%s): %s", where, cause, remedy)}
}
