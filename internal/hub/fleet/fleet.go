// Package fleet is what a hub knows only while it runs: which workers are connected, how they fare, and when each lease ends.
package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/dispatch"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/hub/joblog"
	"github.com/felloe-hq/felloe/internal/hub/writer"
	"github.com/felloe-hq/felloe/internal/job"
)

// Config describes a fleet.
type Config struct {
	// Lease is how long a silent worker keeps its job.
	Lease time.Duration
	Logs  *joblog.Logs
	Log   *slog.Logger
	// Report applies a worker's Result or Checkpoint. It is called for one job's reports in order, and for different jobs side by side.
	Report func(context.Context, *Session, *pb.WorkRequest)
	// Troubled is told of a worker's new trouble.
	Troubled func(context.Context, *Session, dispatch.Rest)
	// Expire is told of an attempt whose lease has run out.
	Expire func(*pb.Job)
	// Changed is told that the jobs which the workers can take may have changed. It must not wait.
	Changed func()
}

// Fleet is the connected workers.
type Fleet struct {
	config     Config
	progressed writer.Signal

	mu       sync.Mutex
	sessions map[string]*Session
	healths  dispatch.Healths
	leases   map[string]*lease
}

// New returns a fleet with no workers.
func New(config Config) *Fleet {
	return &Fleet{config: config, sessions: map[string]*Session{}, healths: dispatch.Healths{}, leases: map[string]*lease{}}
}

// Close ends every lease without a word.
func (f *Fleet) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range f.leases {
		l.timer.Stop()
	}
	clear(f.leases)
}

// Snapshot returns the workers that take jobs.
func (f *Fleet) Snapshot() dispatch.Fleet {
	f.mu.Lock()
	defer f.mu.Unlock()
	workers := make([]dispatch.Worker, 0, len(f.sessions))
	for _, s := range f.sessions {
		if s.present() {
			workers = append(workers, s.snapshotLocked())
		}
	}
	return dispatch.Fleet{Workers: workers, Now: time.Now()}
}

func (s *Session) snapshotLocked() dispatch.Worker {
	return dispatch.Worker{ID: s.ID, Self: s.Worker, Actor: s.Actor, Rests: s.health.Rests(), Owed: s.overdue.owed()}
}

// Elsewhere is that of a Snapshot, without copying a large fleet in which nearly any worker will do.
func (f *Fleet) Elsewhere(run *pb.Run, j *pb.Job) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	for _, s := range f.sessions {
		if s.present() && (dispatch.Fleet{Workers: []dispatch.Worker{s.snapshotLocked()}, Now: now}).Elsewhere(run, j) {
			return true
		}
	}
	return false
}

// Learn notes what some effects show about the workers.
func (f *Fleet) Learn(effects []engine.Effect) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, effect := range effects {
		f.healths.Learn(effect, time.Now())
		if cancel, is := effect.(engine.Cancel); is && job.KindOf(cancel.Job).Writes() && f.sessions[cancel.Job.GetWorkerId()] != nil {
			f.sessions[cancel.Job.GetWorkerId()].overdue.expect(job.FenceOf(cancel.Job))
		}
	}
}

// Send gives a worker an attempt that has just been committed. If the worker has gone, the attempt's short first lease runs out.
func (f *Fleet) Send(assignment *pb.Assignment) {
	j := assignment.GetJob()
	f.config.Logs.Append(logOf(j), fmt.Appendf(nil, "\n=== %s, round %d, attempt %d, on %s at %s\n",
		j.GetKind(), j.GetRound(), j.GetAttempt(), j.GetWorkerName(), j.GetStartedAt().AsTime().Format(time.RFC3339)))
	f.grant(j, min(f.config.Lease, firstLease))
	if s := f.session(j.GetWorkerId()); s != nil {
		s.send(&pb.WorkResponse{Message: &pb.WorkResponse_Assignment{Assignment: assignment}})
	}
}

// Cancel tells a worker to stop an attempt.
func (f *Fleet) Cancel(j *pb.Job, reason string) {
	if s := f.session(j.GetWorkerId()); s != nil {
		s.cancel(job.FenceOf(j), reason, job.KindOf(j).Writes())
	}
}

// StopRun ends the leases of a run, and cancels their attempts.
func (f *Fleet) StopRun(runID, reason string) {
	f.mu.Lock()
	leases := slices.Collect(maps.Values(f.leases))
	f.mu.Unlock()
	for _, l := range leases {
		if l.job.GetRunId() == runID {
			f.EndLease(l.job)
			f.Cancel(l.job, reason)
		}
	}
}

func (f *Fleet) session(id string) *Session {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.sessions[id]
}

// Progressed returns a channel that closes when any agent says what it is doing, and when a worker comes or goes.
func (f *Fleet) Progressed() <-chan struct{} { return f.progressed.Wait() }

func logOf(j *pb.Job) joblog.Name { return joblog.Name{RunID: j.GetRunId(), TaskID: j.GetTaskId()} }
