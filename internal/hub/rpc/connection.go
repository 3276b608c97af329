package rpc

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"

	"github.com/felloe-hq/felloe/internal/auth"
)

// admitted is the secret that a connection was last let in with.
type admitted = atomic.Pointer[auth.Secret]

type admittedKey struct{}

// connections gives the calls of each connection one admitted to share. gRPC has no other hook for that.
type connections struct{}

func (connections) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	return context.WithValue(ctx, admittedKey{}, new(admitted))
}

func (connections) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (connections) HandleConn(context.Context, stats.ConnStats)                     {}
func (connections) HandleRPC(context.Context, stats.RPCStats)                       {}

func noteAdmitted(ctx context.Context, secret auth.Secret) {
	if last, overGRPC := ctx.Value(admittedKey{}).(*admitted); overGRPC {
		last.Store(&secret)
	}
}

// leftOpen reports whether a call is that of a page which was opened while its token worked.
// Anyone can send the header, so it counts only on a connection that the same token was let in on.
func leftOpen(ctx context.Context, secret auth.Secret) bool {
	last, overGRPC := ctx.Value(admittedKey{}).(*admitted)
	return overGRPC && last.Load() != nil && *last.Load() == secret && len(metadata.ValueFromIncomingContext(ctx, auth.PageHeader)) > 0
}
