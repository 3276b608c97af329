package hub

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/vocab"
)

const (
	// firstLease is short, so that an assignment that never arrived is soon offered again.
	firstLease = 15 * time.Second
	// Four heartbeats fit in a lease, and at least one in the first.
	beatsPerLease = 4
	maxBeat       = 10 * time.Second
	maxActivity   = 300
	maxTrouble    = 1000
)

// Session is one worker's stream.
type Session struct {
	hub *Hub
	// id joins the token's name to the worker's own id, so that no token can pose as another's worker.
	id     string
	worker *pb.Worker

	// Outbox holds what must be sent. When it is full the session ends: a slow worker never stalls the hub.
	Outbox chan *pb.WorkResponse
	// reports wait their turn here, so that git and the store never delay a heartbeat.
	reports chan *pb.WorkRequest
	ctx     context.Context
	end     context.CancelCauseFunc

	draining, silent atomic.Bool
	overdue          *overdue
	// trouble is why the worker can take no job. The fleet's lock guards it.
	trouble string
}

// Join admits a worker. The session's context ends when the session does; the caller must then call Leave.
func (h *Hub) Join(ctx context.Context, hello *pb.Hello) (*Session, context.Context, error) {
	worker := hello.GetWorker()
	switch skew := vocab.CheckProtocol("the worker", hello.GetProtocol(), vocab.OldestWorkerProtocol); {
	case hello == nil:
		return nil, nil, refuse(Invalid, "the first message must be Hello")
	case skew != nil:
		return nil, nil, &Error{Illegal, skew}
	case worker.GetSlots() < 1 || worker.GetSlots() > vocab.MaxSlots:
		return nil, nil, refuse(Invalid, "a worker must have from 1 to %d slots", vocab.MaxSlots)
	}
	if err := cmp.Or(checkName("worker id", worker.GetId(), maxName), checkName("worker name", worker.GetName(), maxName)); err != nil {
		return nil, nil, &Error{Invalid, err}
	}
	if err := confineWorker(worker, Caller(ctx)); err != nil {
		return nil, nil, err
	}
	queue := 64 + 4*int(worker.GetSlots()) + 2*len(hello.GetAttempts())
	s := &Session{
		hub: h, id: Caller(ctx).GetName() + "/" + worker.GetId(), worker: worker, overdue: newOverdue(),
		Outbox: make(chan *pb.WorkResponse, queue), reports: make(chan *pb.WorkRequest, queue),
	}
	s.ctx, s.end = context.WithCancelCause(ctx)
	s.send(&pb.WorkResponse{Message: &pb.WorkResponse_Welcome{Welcome: &pb.Welcome{
		HeartbeatInterval: durationpb.New(min(h.config.Lease/beatsPerLease, maxBeat)), Lease: durationpb.New(h.config.Lease),
	}}})
	// The worker is alive, even if the store cannot admit it now.
	for _, fence := range hello.GetAttempts() {
		h.fleet.renew(s.id, fence)
	}
	err := s.do(ctx, func(c *change) error {
		if err := ctx.Err(); err != nil {
			// A stream that the worker has given up must not replace its next.
			return err
		}
		h.fleet.add(s)
		s.renew(hello.GetAttempts())
		for _, job := range c.tx.HeldBy(s.id) {
			if !slices.ContainsFunc(hello.GetAttempts(), func(f *pb.Fence) bool { return proto.Equal(f, fenceOf(job)) }) {
				c.abandon(job, pb.FailureKind_FAILURE_KIND_RELEASED, "the assignment never reached worker "+worker.GetName())
			}
		}
		c.offer = true
		return nil
	})
	if err != nil {
		s.Leave()
		return nil, nil, err
	}
	s.logStay()
	return s, s.ctx, nil
}

// Leave ends a session. The worker's leases run on, for it may well come back.
func (s *Session) Leave() {
	s.end(context.Canceled)
	s.hub.fleet.remove(s)
}

func (s *Session) actor() string { return "worker:" + s.worker.GetName() }

func (s *Session) tokenName() string { return Caller(s.ctx).GetName() }

// do applies a command as the worker. It chose its own name, so its events also name its token.
func (s *Session) do(ctx context.Context, apply func(*change) error) error {
	return s.hub.do(ctx, s.actor(), func(c *change) error {
		c.tokenName = s.tokenName()
		return apply(c)
	})
}

func (s *Session) present() bool { return !s.draining.Load() && !s.silent.Load() && s.ctx.Err() == nil }

func (s *Session) send(message *pb.WorkResponse) {
	select {
	case s.Outbox <- message:
	default:
		s.end(refuse(Stopping, "the worker is not reading its stream"))
	}
}

// hand gives a worker an attempt that has just been committed.
func (h *Hub) hand(s *Session, assignment *pb.Assignment) {
	job := assignment.GetJob()
	h.fleet.grant(job, min(h.config.Lease, firstLease))
	h.appendLog(job, fmt.Appendf(nil, "\n=== %s, round %d, attempt %d, on %s at %s\n",
		job.GetKind(), job.GetRound(), job.GetAttempt(), job.GetWorkerName(), job.GetStartedAt().AsTime().Format(time.RFC3339)))
	s.send(&pb.WorkResponse{Message: &pb.WorkResponse_Assignment{Assignment: assignment}})
}

func (h *Hub) appendLog(job *pb.Job, data []byte) {
	if err := h.logs.Append(logOf(job), data); err != nil {
		h.config.Log.Warn("cannot keep a job's output", "job", job.GetId(), "error", err)
	}
}

// cancel tells the worker to stop an attempt. With mayHoldWork, it gets no new job until it has reported.
func (s *Session) cancel(fence *pb.Fence, reason string, mayHoldWork bool) {
	if mayHoldWork {
		s.overdue.expect(fence)
	}
	s.send(&pb.WorkResponse{Message: &pb.WorkResponse_Cancel{Cancel: &pb.Cancel{Fence: fence, Reason: reason}}})
}
