package fleet

import (
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

const (
	// firstLease is short, so that an assignment that never arrived is soon offered again.
	firstLease = 15 * time.Second
	// Four heartbeats fit in a lease, and at least one in the first.
	beatsPerLease = 4
	maxBeat       = 10 * time.Second
	// lateLook is the part of a lease by which a timer must be late to show that the hub was frozen.
	lateLook = 8
)

// lease is one attempt's hold on a job.
type lease struct {
	job *pb.Job
	// The timer is due several times before the lease ends, to notice when the hub itself has been frozen.
	ends, due time.Time
	timer     *time.Timer
	activity  string
	logged    int
}

// Lease gives a job's attempt a whole lease, unless it has one.
func (f *Fleet) Lease(j *pb.Job) { f.grant(j, f.config.Lease) }

func (f *Fleet) grant(j *pb.Job, term time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if held := f.leases[j.GetId()]; held != nil && held.job.GetAttempt() == j.GetAttempt() {
		return
	}
	l := &lease{job: j, ends: time.Now().Add(term)}
	l.timer = time.AfterFunc(f.nextLook(l), func() {
		if f.lapsed(l) {
			f.config.Expire(j)
		}
	})
	f.leases[j.GetId()] = l
}

func (f *Fleet) nextLook(l *lease) time.Duration {
	wait := min(time.Until(l.ends), f.config.Lease/beatsPerLease)
	l.due = time.Now().Add(wait)
	return wait
}

// lapsed ends a lease whose timer has fired if it is really over, and otherwise sets the timer again.
func (f *Fleet) lapsed(l *lease) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.leases[l.job.GetId()] != l {
		return false
	}
	if time.Since(l.due) > f.config.Lease/lateLook {
		// The hub has not been listening, so the worker's silence proves nothing.
		l.ends = time.Now().Add(f.config.Lease)
	}
	if time.Now().Before(l.ends) {
		l.timer.Reset(f.nextLook(l))
		if f.lostLocked(l.job.GetWorkerId()) {
			// No event tells watchers that a worker has fallen silent.
			f.progressed.Fire()
		}
		return false
	}
	// From now on a heartbeat is answered with Cancel, so the worker reports this attempt before it is given the next.
	delete(f.leases, l.job.GetId())
	// A silent worker's stream may stay open, and must not be given the job again.
	if s := f.sessions[l.job.GetWorkerId()]; s != nil {
		s.silent.Store(true)
	}
	return true
}

// EndLease ends the lease of a job's attempt.
func (f *Fleet) EndLease(j *pb.Job) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if l := f.leases[j.GetId()]; l != nil && l.job.GetAttempt() == j.GetAttempt() {
		l.timer.Stop()
		delete(f.leases, j.GetId())
	}
}

// with calls use if the worker holds the attempt's lease, and reports whether it does.
func (f *Fleet) with(workerID string, fence *pb.Fence, use func(*lease)) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	l := f.leases[fence.GetJobId()]
	held := l != nil && l.job.GetWorkerId() == workerID && l.job.GetAttempt() == fence.GetAttempt()
	if held {
		use(l)
	}
	return held
}

func (f *Fleet) renew(workerID string, fence *pb.Fence) bool {
	return f.with(workerID, fence, func(l *lease) { l.ends = time.Now().Add(f.config.Lease) })
}
