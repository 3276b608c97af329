package e2e

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// chaosLease is short, so that faults can outlast it.
const chaosLease = 2 * time.Second

// blow is what a fault does. The worker is the one whose message sets it off.
type blow string

const (
	killHub      blow = "kill -9 the hub"
	killWorker   blow = "kill -9 the worker"
	stopHub      blow = "SIGTERM the hub"
	stopWorker   blow = "SIGTERM the worker"
	freezeHub    blow = "SIGSTOP the hub"
	freezeWorker blow = "SIGSTOP the worker"
	stallLink    blow = "stall the link"
	cutLink      blow = "cut the link"
	repeatAll    blow = "repeat messages"
	dropMessage  blow = "drop the message"
	loseReply    blow = "lose the reply to a person's call"
	cutFollower  blow = "cut the link of hub run"
	trapHub      blow = "kill -9 the hub in git"
	trapWorker   blow = "kill -9 the worker in git"
)

// cue is a kind of message on a worker's stream. Faults are timed by these, so they fall within the run on any machine.
type cue string

const (
	assignmentCue cue = "assignment"
	resultCue     cue = "result"
	ackCue        cue = "ack"
)

// chaosJobs is how many jobs the harness's run has at least, and so how many of each cue.
const chaosJobs = 14

// faultKind is an entry of the catalogue.
type faultKind struct {
	blow blow
	cue  cue
	// point is where a trap springs.
	point string
	// latest is the last cue after which the run still has a place for it.
	latest int
}

func (k faultKind) String() string {
	if k.point != "" {
		return fmt.Sprintf("%s, %s", k.blow, k.point)
	}
	return fmt.Sprintf("%s, at %s", k.blow, k.cue)
}

func catalogue() []faultKind {
	var kinds []faultKind
	for _, b := range []blow{killHub, killWorker, stopHub, stopWorker, freezeHub, freezeWorker, stallLink, cutLink, repeatAll} {
		for _, c := range []cue{assignmentCue, resultCue, ackCue} {
			kinds = append(kinds, faultKind{blow: b, cue: c, latest: chaosJobs})
		}
	}
	for _, b := range []blow{dropMessage, loseReply, cutFollower} {
		kinds = append(kinds, faultKind{blow: b, cue: assignmentCue, latest: chaosJobs - 1})
	}
	around := func(b blow, command string, latest int) {
		for _, when := range []string{"before-", "after-"} {
			kinds = append(kinds, faultKind{b, assignmentCue, when + command, latest})
		}
	}
	// Every command with which the hub writes to git, and those between an upload or a landing and what follows it.
	around(trapHub, "init", 0)
	around(trapHub, "index-pack", 8)
	around(trapHub, "update-ref", chaosJobs)
	around(trapHub, "diff-tree", 8)
	around(trapHub, "commit-tree", chaosJobs)
	around(trapHub, "hash-object", chaosJobs)
	around(trapHub, "for-each-ref", chaosJobs)
	for _, command := range []string{"index-pack", "read-tree", "commit-tree", "update-ref", "pack-objects"} {
		around(trapWorker, command, 4)
	}
	around(trapWorker, "merge-tree", 4)
	return kinds
}

// fault is one entry of a schedule.
type fault struct {
	faultKind
	// nth counts the cues of both workers. Zero is before the run starts.
	nth int
	// lasts is how long its victim stays down. One that outlasts the lease ends when the job is handed on, if that is sooner.
	lasts time.Duration
	// loses says that a kill takes the cue's message with it.
	loses bool
}

func (f fault) String() string {
	return fmt.Sprintf("%s (from %s %d, for %s, message lost: %t)", f.faultKind, f.cue, f.nth, f.lasts, f.loses)
}

func (f fault) outlastsLease() bool { return f.lasts > chaosLease }

// scheduleOf draws two to four faults. The first goes round the catalogue with the seed,
// so that every kind is tried brief, then long, then brief again without the loss of its message.
func scheduleOf(seed uint64) []fault {
	random, kinds := rand.New(rand.NewPCG(seed, 0)), catalogue()
	faults := make([]fault, 2+random.IntN(3))
	for i := range faults {
		f, long := fault{faultKind: kinds[random.IntN(len(kinds))], loses: random.IntN(2) == 0}, random.IntN(4) == 0
		if lap := seed / uint64(len(kinds)) % 4; i == 0 {
			// A prime stride, so that even the first few seeds differ in kind.
			f.faultKind, f.loses, long = kinds[seed*67%uint64(len(kinds))], lap < 2, lap%2 == 1
		}
		if f.point != "" {
			f.nth = random.IntN(f.latest + 1)
		} else {
			f.nth = 1 + random.IntN(f.latest)
		}
		if f.lasts = time.Duration(random.IntN(300)) * time.Millisecond; long {
			f.lasts = chaosLease + 4*f.lasts + 200*time.Millisecond
		}
		faults[i] = f
	}
	return faults
}
