package fleet

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/dispatch"
	"github.com/felloe-hq/felloe/internal/job"
)

// missedBeats is how long a worker may be silent before people are told that it is lost. Its lease lasts longer.
const missedBeats = 2.5

func (f *Fleet) beatInterval() time.Duration { return min(f.config.Lease/beatsPerLease, maxBeat) }

func (f *Fleet) lostLocked(workerID string) bool {
	s := f.sessions[workerID]
	return s == nil || s.ctx.Err() != nil || time.Since(s.heard) > time.Duration(missedBeats*float64(f.beatInterval()))
}

// Heard is a Snapshot without the workers that are lost. It is what people are told of.
func (f *Fleet) Heard() dispatch.Fleet {
	workers := f.Snapshot()
	f.mu.Lock()
	defer f.mu.Unlock()
	workers.Workers = slices.DeleteFunc(workers.Workers, func(w dispatch.Worker) bool { return f.lostLocked(w.ID) })
	return workers
}

// Describe adds to a job what the store does not know: what its attempt is doing, or that its worker is lost. It may be nil.
func (f *Fleet) Describe(j *pb.Job) *pb.Job {
	f.with(j.GetWorkerId(), job.FenceOf(j), func(l *lease) {
		if f.lostLocked(j.GetWorkerId()) {
			j.LostUntil = timestamppb.New(l.ends)
		} else {
			j.Activity = l.activity
		}
	})
	return j
}

// LostJobs returns the jobs that lost workers hold, by worker.
func (f *Fleet) LostJobs() (lost []*pb.Job) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range f.leases {
		if f.lostLocked(l.job.GetWorkerId()) {
			j := proto.CloneOf(l.job)
			j.LostUntil, lost = timestamppb.New(l.ends), append(lost, j)
		}
	}
	slices.SortFunc(lost, func(a, b *pb.Job) int {
		return cmp.Or(cmp.Compare(a.GetWorkerName(), b.GetWorkerName()), cmp.Compare(a.GetWorkerId(), b.GetWorkerId()), cmp.Compare(a.GetId(), b.GetId()))
	})
	return lost
}
