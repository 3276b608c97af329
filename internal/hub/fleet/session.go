package fleet

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/dispatch"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/hub/access"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// Session is one worker's stream.
type Session struct {
	// ID joins the token's name to the worker's own id, so that no token can pose as another's worker.
	ID     string
	Worker *pb.Worker
	Actor  engine.Actor
	// Outbox holds what must be sent. When it is full the session ends: a slow worker never stalls the hub.
	Outbox chan *pb.WorkResponse

	fleet   *Fleet
	ctx     context.Context
	end     context.CancelCauseFunc
	reports *lanes

	draining, silent atomic.Bool
	overdue          *overdue
	// The fleet's lock guards health and heard. Health ends with the stream, since a restart is how people mend a worker.
	health *dispatch.Health
	heard  time.Time
}

// Greet checks a worker's Hello and welcomes it. The session gets jobs once it is added, and its caller must call Leave.
func (f *Fleet) Greet(ctx context.Context, hello *pb.Hello) (*Session, error) {
	worker, who := hello.GetWorker(), access.Caller(ctx)
	switch skew := vocab.CheckProtocol("the worker", hello.GetProtocol(), vocab.OldestWorkerProtocol); {
	case hello == nil:
		return nil, refuse.Invalid.Errorf("the first message must be Hello")
	case skew != nil:
		return nil, refuse.Illegal.Wrap(skew)
	case worker.GetSlots() < 1 || worker.GetSlots() > vocab.MaxSlots:
		return nil, refuse.Invalid.Errorf("a worker must have from 1 to %d slots", vocab.MaxSlots)
	}
	err := cmp.Or(refuse.BadName("worker id", worker.GetId(), refuse.MaxName), refuse.BadName("worker name", worker.GetName(), refuse.MaxName), access.ConfineWorker(worker, who))
	if err != nil {
		return nil, err
	}
	queue := 64 + 4*int(worker.GetSlots()) + 2*len(hello.GetAttempts())
	s := &Session{
		ID: who.GetName() + "/" + worker.GetId(), Worker: worker, Actor: engine.Actor{Name: engine.WorkerPrefix + worker.GetName(), WorkerToken: who.GetName()},
		Outbox: make(chan *pb.WorkResponse, queue), fleet: f, reports: newLanes(queue), overdue: newOverdue(), health: dispatch.NewHealth(),
	}
	s.ctx, s.end = context.WithCancelCause(ctx)
	s.send(&pb.WorkResponse{Message: &pb.WorkResponse_Welcome{Welcome: &pb.Welcome{
		HeartbeatInterval: durationpb.New(f.beatInterval()), Lease: durationpb.New(f.config.Lease),
	}}})
	// The worker is alive, even if the store cannot admit it now.
	for _, fence := range hello.GetAttempts() {
		f.renew(s.ID, fence)
	}
	return s, nil
}

// Add lets a session take jobs, in place of any older stream of the same worker. It holds some attempts.
func (f *Fleet) Add(s *Session, attempts []*pb.Fence) {
	f.mu.Lock()
	if old := f.sessions[s.ID]; old != nil {
		old.end(refuse.Taken.Errorf("another stream connected with this worker's id: give each worker a data folder of its own"))
	}
	f.sessions[s.ID], f.healths[s.ID], s.heard = s, s.health, time.Now()
	f.mu.Unlock()
	f.progressed.Fire()
	s.renew(attempts)
	f.config.Log.Info("worker joined", "worker", s.Worker.GetName(), "id", s.ID,
		"slots", s.Worker.GetSlots(), "agents", s.Worker.GetAgents(), "labels", s.Worker.GetLabels(), "version", s.Worker.GetVersion())
	context.AfterFunc(s.ctx, func() {
		reason := "its stream closed"
		if cause := context.Cause(s.ctx); !errors.Is(cause, context.Canceled) {
			reason = cause.Error()
		}
		f.config.Log.Info("worker left", "worker", s.Worker.GetName(), "id", s.ID, "reason", reason)
	})
}

// Context ends when the session does, with the cause.
func (s *Session) Context() context.Context { return s.ctx }

// Leave ends a session, and waits for its reports. The worker's leases run on, for it may well come back.
func (s *Session) Leave() {
	s.end(context.Canceled)
	f := s.fleet
	f.mu.Lock()
	if f.sessions[s.ID] == s {
		delete(f.sessions, s.ID)
		delete(f.healths, s.ID)
	}
	f.mu.Unlock()
	f.progressed.Fire()
	s.reports.wait()
	f.config.Changed()
}

func (s *Session) present() bool { return !s.draining.Load() && !s.silent.Load() && s.ctx.Err() == nil }

func (s *Session) send(message *pb.WorkResponse) {
	select {
	case s.Outbox <- message:
	default:
		s.end(refuse.Stopping.Errorf("the worker is not reading its stream"))
	}
}

// Reported notes that an attempt's result is being applied, so that the worker no longer owes it.
func (s *Session) Reported(fence *pb.Fence) { s.overdue.received(fence) }

// Ack tells the worker that it can forget a result, and why the result was refused if it was.
func (s *Session) Ack(fence *pb.Fence, refusal error) {
	ack := &pb.Ack{Fence: fence}
	if refusal != nil {
		ack.Refusal = strings.ToValidUTF8(refusal.Error(), "\uFFFD")
	}
	s.send(&pb.WorkResponse{Message: &pb.WorkResponse_Ack{Ack: ack}})
}

// cancel tells the worker to stop an attempt. With mayHoldWork, the attempt keeps its slot until it has been reported.
func (s *Session) cancel(fence *pb.Fence, reason string, mayHoldWork bool) {
	if mayHoldWork && s.overdue.expect(fence) {
		s.fleet.config.Changed()
	}
	s.send(&pb.WorkResponse{Message: &pb.WorkResponse_Cancel{Cancel: &pb.Cancel{Fence: fence, Reason: reason}}})
}
