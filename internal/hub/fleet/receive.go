package fleet

import (
	"fmt"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/dispatch"
	"github.com/felloe-hq/felloe/internal/hub/joblog"
)

const maxActivity = 300

// Receive takes one message from the worker. What needs git, a file or the store is queued, so that nothing delays a heartbeat.
func (s *Session) Receive(message *pb.WorkRequest) {
	f := s.fleet
	report := func(fence *pb.Fence) {
		s.reports.add(s.ctx, fence.GetJobId(), func() { f.config.Report(s.ctx, s, message) })
	}
	switch m := message.GetMessage().(type) {
	case *pb.WorkRequest_Heartbeat:
		s.beat(m.Heartbeat)
	case *pb.WorkRequest_Output:
		s.keepOutput(m.Output)
	case *pb.WorkRequest_Progress:
		f.with(s.ID, m.Progress.GetFence(), func(l *lease) { l.activity = fmt.Sprintf("%.*s", maxActivity, m.Progress.GetActivity()) })
		f.progressed.Fire()
	case *pb.WorkRequest_Drain:
		s.draining.Store(true)
		f.config.Changed()
	case *pb.WorkRequest_Rest:
		f.mu.Lock()
		for _, agent := range s.Worker.GetAgents() {
			s.health.Rest(dispatch.Rest{Kind: dispatch.OutOfService, Agent: agent, Until: time.Now().Add(m.Rest.GetDuration().AsDuration()), Reason: m.Rest.GetReason()}, time.Now())
		}
		f.mu.Unlock()
		f.config.Changed()
	case *pb.WorkRequest_Checkpoint:
		report(m.Checkpoint.GetFence())
	case *pb.WorkRequest_Result:
		report(m.Result.GetFence())
	}
}

func (s *Session) beat(beat *pb.Heartbeat) {
	f := s.fleet
	s.renew(beat.GetAttempts())
	f.mu.Lock()
	if f.lostLocked(s.ID) {
		defer f.progressed.Fire()
	}
	s.heard = time.Now()
	added, changed := s.health.SetTroubles(beat.GetTroubles(), s.heard)
	f.mu.Unlock()
	for _, trouble := range added {
		s.reports.add(s.ctx, "", func() { f.config.Troubled(s.ctx, s, trouble) })
	}
	// Only now does a sleeper take jobs again, when it has shown what it still holds.
	if woke := s.silent.Swap(false); s.overdue.keepOnly(beat.GetAttempts()) || woke || changed {
		f.config.Changed()
	}
}

func (s *Session) renew(attempts []*pb.Fence) {
	for _, fence := range attempts {
		if !s.fleet.renew(s.ID, fence) {
			s.cancel(fence, "the attempt no longer holds its lease", true)
		}
	}
}

func (s *Session) keepOutput(output *pb.Output) {
	data := output.GetData()
	s.fleet.with(s.ID, output.GetFence(), func(l *lease) {
		room := joblog.MaxAttemptBytes - l.logged
		if room < 0 {
			return
		}
		if l.logged += len(data); len(data) > room {
			data = append(data[:room:room], "\n[the rest of this attempt's output is not kept]\n"...)
		}
		s.fleet.config.Logs.Append(logOf(l.job), data)
	})
}
