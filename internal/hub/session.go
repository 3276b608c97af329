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
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/hub/joblog"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/vocab"
)

const (
	// firstLease is short, so that an assignment that never arrived is soon offered again.
	firstLease = 15 * time.Second
	// Four heartbeats fit in a lease, and at least one in the first.
	beatsPerLease = 4
	maxBeat       = 10 * time.Second
	maxActivity   = 300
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
}

// Join admits a worker. The session's context ends when the session does; the caller must then call Leave.
func (h *Hub) Join(ctx context.Context, hello *pb.Hello) (*Session, context.Context, error) {
	worker := hello.GetWorker()
	switch {
	case hello == nil:
		return nil, nil, refuse(Invalid, "the first message must be Hello")
	case hello.GetProtocol() > vocab.Protocol:
		return nil, nil, refuse(Illegal, "the worker speaks protocol %d and the hub %d: upgrade the hub", hello.GetProtocol(), vocab.Protocol)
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
	err := h.do(ctx, s.actor(), func(c *change) error {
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

// Receive takes one message from the worker.
func (s *Session) Receive(message *pb.WorkRequest) {
	switch m := message.GetMessage().(type) {
	case *pb.WorkRequest_Heartbeat:
		s.renew(m.Heartbeat.GetAttempts())
		// Only now does a sleeper take jobs again, when it has shown what it still holds.
		if woke := s.silent.Swap(false); s.overdue.keepOnly(m.Heartbeat.GetAttempts()) || woke {
			s.hub.insist(func(c *change) error { c.offer = true; return nil })
		}
	case *pb.WorkRequest_Output:
		s.keepOutput(m.Output)
	case *pb.WorkRequest_Progress:
		s.hub.fleet.with(s.id, m.Progress.GetFence(), func(l *lease) { l.activity = fmt.Sprintf("%.*s", maxActivity, m.Progress.GetActivity()) })
		s.hub.progressed.fire()
	case *pb.WorkRequest_Rest:
		s.hub.insist(func(c *change) error {
			for _, name := range s.worker.GetAgents() {
				c.rest(restingAgent{s.id, name}, m.Rest.GetDuration().AsDuration(), m.Rest.GetReason(), true)
			}
			return nil
		})
	case *pb.WorkRequest_Drain:
		s.draining.Store(true)
	case *pb.WorkRequest_Checkpoint, *pb.WorkRequest_Result:
		select {
		case s.reports <- message:
		case <-s.ctx.Done():
		}
	}
}

func (s *Session) renew(attempts []*pb.Fence) {
	for _, fence := range attempts {
		if !s.hub.fleet.renew(s.id, fence) {
			s.cancel(fence, "the attempt no longer holds its lease", true)
		}
	}
}

// cancel tells the worker to stop an attempt. With mayHoldWork, it gets no new job until it has reported.
func (s *Session) cancel(fence *pb.Fence, reason string, mayHoldWork bool) {
	if mayHoldWork {
		s.overdue.expect(fence)
	}
	s.send(&pb.WorkResponse{Message: &pb.WorkResponse_Cancel{Cancel: &pb.Cancel{Fence: fence, Reason: reason}}})
}

func (s *Session) keepOutput(output *pb.Output) {
	var job *pb.Job
	data := output.GetData()
	s.hub.fleet.with(s.id, output.GetFence(), func(l *lease) {
		room := joblog.MaxAttemptBytes - l.logged
		if room < 0 {
			return
		}
		if job, l.logged = l.job, l.logged+len(data); len(data) > room {
			data = append(data[:room:room], "\n[the rest of this attempt's output is not kept]\n"...)
		}
	})
	if job != nil {
		s.hub.appendLog(job, data)
	}
}

// ApplyReports applies checkpoints and results in order until the session ends.
// A fault ends it, and the worker then sends its results again.
func (s *Session) ApplyReports() {
	for {
		select {
		case <-s.ctx.Done():
			return
		case message := <-s.reports:
			if err := s.apply(message); err != nil {
				s.end(err)
			}
		}
	}
}

func (s *Session) apply(message *pb.WorkRequest) error {
	if checkpoint := message.GetCheckpoint(); checkpoint != nil {
		return s.hub.keepCheckpoint(s.ctx, s, checkpoint)
	}
	refusal, err := s.hub.accept(s.ctx, s, message.GetResult())
	if err == nil {
		s.send(&pb.WorkResponse{Message: &pb.WorkResponse_Ack{Ack: &pb.Ack{Fence: message.GetResult().GetFence(), Refusal: refusal}}})
	}
	return err
}

// ListWorkers reads the connected workers.
func (h *Hub) ListWorkers(context.Context, *pb.ListWorkersRequest) (*pb.ListWorkersResponse, error) {
	res := &pb.ListWorkersResponse{}
	return res, h.store.View(func(tx *store.Tx) error {
		busy, _ := tx.Load()
		for _, s := range h.fleet.available() {
			status := &pb.WorkerStatus{Worker: s.worker, Busy: int32(busy[s.id])}
			for _, name := range s.worker.GetAgents() {
				if r, resting := h.fleet.restOf(restingAgent{s.id, name}); resting {
					status.Rests = append(status.Rests, &pb.AgentRest{Agent: name, Reason: r.reason, Until: timestamppb.New(r.until), OutOfService: r.outOfService})
				}
			}
			res.Workers = append(res.Workers, status)
		}
		slices.SortFunc(res.Workers, func(a, b *pb.WorkerStatus) int { return cmp.Compare(a.GetWorker().GetName(), b.GetWorker().GetName()) })
		return nil
	})
}
