// Package rpc serves a hub over gRPC: it lets callers in, carries streams, and turns refusals into status codes.
package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/hub"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// service takes the unary calls from the hub as they are, and adds the streaming ones.
type service struct{ *hub.Hub }

// NewServer returns a server with every service registered. Its Stop waits for the handlers.
func NewServer(h *hub.Hub, config *tls.Config) *grpc.Server {
	server := grpc.NewServer(
		grpc.Creds(credentials.NewTLS(config)),
		grpc.MaxRecvMsgSize(vocab.MaxMessage),
		// TLS buffers reads already, and a second buffer for each of a thousand connections adds up.
		grpc.ReadBufferSize(0),
		grpc.WaitForHandlers(true),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 20 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.MaxConcurrentStreams(maxCalls),
		grpc.MaxHeaderListSize(maxHeaders),
		grpc.ConnectionTimeout(handshakeLimit),
		grpc.StatsHandler(connections{}),
	)
	s, guarded := service{h}, interceptor{server, h}
	pb.RegisterTaskServiceServer(guarded, s)
	pb.RegisterRunServiceServer(guarded, s)
	pb.RegisterWorkerServiceServer(guarded, s)
	pb.RegisterGitServiceServer(guarded, s)
	pb.RegisterTokenServiceServer(guarded, s)
	pb.RegisterWorkflowServiceServer(guarded, s)
	pb.RegisterAuditServiceServer(guarded, s)
	pb.RegisterWebhookServiceServer(guarded, s)
	pb.RegisterAdminServiceServer(guarded, s)
	// Probes have no token, and the schema is no secret.
	healthy := health.NewServer()
	for name := range server.GetServiceInfo() {
		healthy.SetServingStatus(name, healthpb.HealthCheckResponse_SERVING)
	}
	healthpb.RegisterHealthServer(server, readiness{healthy, h})
	reflection.Register(server)
	return server
}

// readiness answers a probe as /readyz does.
type readiness struct {
	*health.Server
	hub *hub.Hub
}

func (r readiness) Check(ctx context.Context, req *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	res, err := r.Server.Check(ctx, req)
	if err == nil && !r.hub.Ready() {
		res.Status = healthpb.HealthCheckResponse_NOT_SERVING
	}
	return res, err
}

func toStatus(err error) error {
	if refusal, refused := errors.AsType[*refuse.Error](err); refused {
		return status.Error(codeOf(refusal.Kind), strings.ToValidUTF8(refusal.Error(), "\uFFFD"))
	}
	if errors.Is(err, store.ErrNotLeading) {
		return status.Error(codes.Unavailable, store.ErrNotLeading.Error())
	}
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return status.FromContextError(err).Err()
	}
	return status.Error(codes.Internal, strings.ToValidUTF8(err.Error(), "\uFFFD"))
}

func codeOf(fault refuse.Kind) codes.Code {
	return [...]codes.Code{
		refuse.Invalid: codes.InvalidArgument, refuse.NotFound: codes.NotFound, refuse.Taken: codes.AlreadyExists,
		refuse.Illegal: codes.FailedPrecondition, refuse.Stale: codes.Aborted, refuse.Denied: codes.PermissionDenied,
		refuse.Unknown: codes.Unauthenticated, refuse.Stopping: codes.Unavailable, refuse.Excessive: codes.ResourceExhausted,
	}[fault]
}
