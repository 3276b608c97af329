package mergeq_test

import (
	"slices"
	"strings"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/mergeq"
)

// line is a merge queue in which merging head "b" onto "a" gives the commit "a+b".
type line struct {
	t     *testing.T
	tip   string
	queue []*pb.Candidate
	// conflict is the one merge that fails.
	conflict string
}

func newLine(t *testing.T, heads ...string) *line {
	l := &line{t: t, tip: "0"}
	for _, head := range heads {
		l.queue = append(l.queue, &pb.Candidate{TaskId: head, Base: "0", Head: head, HeadProven: true, HeadFinished: true})
	}
	return l
}

// expect builds all that can be built, and compares the commits with their verdicts.
func (l *line) expect(want string) {
	l.t.Helper()
	for mergeq.Restack(l.tip, l.queue); slices.ContainsFunc(l.queue, mergeq.ToBuild); mergeq.Restack(l.tip, l.queue) {
		c := l.queue[slices.IndexFunc(l.queue, mergeq.ToBuild)]
		merge := mergeq.Merge{Commit: c.GetOnto() + "+" + c.GetHead()}
		if merge.Commit == l.conflict {
			merge = mergeq.Merge{Conflicts: []string{"a.go"}}
		}
		mergeq.Built(c, merge)
	}
	var got []string
	for _, c := range l.queue {
		got = append(got, c.GetCommit()+":"+strings.ToLower(strings.TrimPrefix(c.GetVerdict().String(), "VERDICT_")))
	}
	if strings.Join(got, " ") != want {
		l.t.Fatalf("the queue is %q, want %q", got, want)
	}
}

func (l *line) check(head string, green bool) { mergeq.Checked(mergeq.Find(l.queue, head), nil, green) }

func (l *line) take(want string) {
	l.t.Helper()
	due := mergeq.Due(l.queue)
	if due.GetTaskId() != want {
		l.t.Fatalf("%q is due, want %q", due.GetTaskId(), want)
	}
	if due != nil && !mergeq.Bad(due) {
		l.tip = due.GetCommit()
	}
	l.queue = mergeq.Without(l.queue, want)
}

func TestCandidatesAreCheckedSideBySideAndLandInOrder(t *testing.T) {
	l := newLine(t, "a", "b", "c")
	l.expect("a:green a+b:unchecked a+b+c:unchecked")
	l.take("a")
	l.check("c", true)
	l.expect("a+b:unchecked a+b+c:green")
	l.take("")
	l.check("b", true)
	l.take("b")
	l.expect("a+b+c:green")
}

func TestFollowersOfABadCandidateAreRebuiltWithoutIt(t *testing.T) {
	l := newLine(t, "a", "b", "c")
	l.expect("a:green a+b:unchecked a+b+c:unchecked")
	l.check("c", true)
	l.check("b", false)
	l.expect("a:green a+b:red a+c:unchecked")
	l.take("a")
	l.take("b")
	l.expect("a+c:unchecked")
}

func TestACandidateIsNotBlamedForOneAheadThatGoes(t *testing.T) {
	l := newLine(t, "a", "b", "c", "d")
	l.tip, l.conflict = "1", "1+a+b"
	l.expect("1+a:unchecked :conflict 1+a+c:unchecked 1+a+c+d:unchecked")
	l.check("c", false)
	l.take("")
	l.check("a", false)
	l.expect("1+a:red 1+b:unchecked 1+b+c:unchecked 1+b+c+d:unchecked")
}

func TestChangedChecksVoidEveryVerdict(t *testing.T) {
	l := newLine(t, "a", "b")
	l.expect("a:green a+b:unchecked")
	l.check("b", true)
	mergeq.Distrust(l.queue)
	l.expect("a:unchecked a+b:unchecked")
}

func TestOnlyAProvenTreeSkipsItsCheck(t *testing.T) {
	for _, c := range []struct {
		merge         mergeq.Merge
		proven, green bool
	}{
		{mergeq.Merge{Commit: "new"}, true, false},
		{mergeq.Merge{Commit: "new", SameTreeAsHead: true}, true, true},
		{mergeq.Merge{Commit: "new", SameTreeAsHead: true}, false, false},
		{mergeq.Merge{Commit: "new", SameTreeAsOnto: true}, true, true},
		{mergeq.Merge{Commit: "onto", SameTreeAsOnto: true}, false, true},
	} {
		candidate := &pb.Candidate{Onto: "onto", HeadProven: c.proven}
		if mergeq.Built(candidate, c.merge); (candidate.GetVerdict() == pb.Verdict_VERDICT_GREEN) != c.green {
			t.Errorf("%+v: %s", c, candidate.GetVerdict())
		}
	}
}

func TestOnlyFinishedWorkOnItsFootingOrNoWorkIsBuiltAtOnce(t *testing.T) {
	l := newLine(t, "a", "0", "c")
	l.expect("a:green a:green a+c:unchecked")
	l = newLine(t, "a")
	l.queue[0].HeadFinished = false
	l.expect("0+a:unchecked")
}
