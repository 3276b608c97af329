package e2e

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

// attemptName is such as "attempt 2 at job j5".
type attemptName string

func attemptAt(fence *pb.Fence) attemptName {
	return attemptName(fmt.Sprintf("attempt %d at job %s", fence.GetAttempt(), fence.GetJobId()))
}

func attemptOf(job *pb.Job) attemptName {
	return attemptAt(&pb.Fence{JobId: job.GetId(), Attempt: job.GetAttempt()})
}

// testimony is what the links saw the programs say, which the hub's records are held to.
type testimony struct {
	// finished holds the attempts whose worker sent a result that was no failure.
	assigned, finished map[attemptName]bool
	accepted           map[attemptName]int
	events             []*pb.Event
}

func newTestimony() testimony {
	return testimony{assigned: map[attemptName]bool{}, finished: map[attemptName]bool{}, accepted: map[attemptName]int{}}
}

// records is all that the hub has stored.
type records struct {
	events []*pb.Event
	tasks  []*pb.Task
	run    *pb.Run
}

func (s *storm) records() (r records) {
	read := false
	go func() {
		// These calls wait for the hub, which a last trap may yet kill.
		ctx := s.t.Context()
		got, runErr := s.clerk.GetRun(ctx, &pb.GetRunRequest{RunId: "r1"})
		tasks, tasksErr := s.clerk.AllTasks(ctx, "", "")
		// With no task named, it reads every event.
		events, err := s.clerk.Events(ctx, &pb.WatchEventsRequest{})
		s.do(func() {
			expect.OK(s.t, errors.Join(runErr, tasksErr, err))
			r, read = records{events, tasks, got.GetRun()}, true
		})
	}()
	s.until("the hub gave its records", func() bool { return read })
	return r
}

// audit reports the damage, if there is any.
func (s *storm) audit() {
	stored := s.records()
	s.auditAcknowledgements(stored.events)
	s.auditAttempts(stored.events)
	s.auditReplay(stored)
	wantStates(s.t, s.follower.result(0), "completed", "completed", "completed")
	s.auditLandings(stored)
	s.auditRemains()
}

// auditAcknowledgements looks in the log for all that a person was told.
func (s *storm) auditAcknowledgements(events []*pb.Event) {
	bySeq := map[uint64]*pb.Event{}
	var byHand []string
	for _, event := range events {
		bySeq[event.GetSeq()] = event
		if move := event.GetTransition(); move != nil && event.GetRunId() == "" {
			byHand = append(byHand, event.GetTaskId()+" "+move.GetOperation())
		}
	}
	wantEqual(s.t, "the log of the moves by hand that were acknowledged", byHand, s.clerk.acknowledged)
	for _, told := range s.seen.events {
		if !proto.Equal(bySeq[told.GetSeq()], told) {
			s.t.Errorf("a watcher was sent an event that is not in the log: %v", told)
		}
	}
}

// The only ways in which a fault may end an attempt.
var (
	takenAway = regexp.MustCompile(`was silent for a whole lease|never reached worker`)
	forgotten = regexp.MustCompile(`was killed during the job|never reached worker`)
	excused   = regexp.MustCompile(takenAway.String() + `|was killed during the job|the worker is stopping|cannot reach the hub|no longer holds its lease|the run is error`)
)

func (s *storm) auditAttempts(events []*pb.Event) {
	started, ended, settled := map[attemptName]bool{}, map[attemptName]*pb.Outcome{}, map[string]bool{}
	calls := map[string]int{}
	for _, event := range events {
		if job := event.GetJobStarted(); job != nil {
			if settled[job.GetId()] || started[attemptOf(job)] {
				s.t.Errorf("%s began although that was done", attemptOf(job))
			}
			started[attemptOf(job)] = true
			calls[job.GetKind()+":"+event.GetTaskKey()]++
		}
		if end := event.GetJobFinished(); end != nil {
			name, failure := attemptOf(end.GetJob()), end.GetOutcome().GetFailure()
			switch why := failure.GetMessage(); {
			case ended[name] != nil:
				s.t.Errorf("%s ended twice", name)
			case failure == nil && !s.seen.finished[name]:
				s.t.Errorf("%s is credited with a result that its worker never sent", name)
			case failure != nil && !excused.MatchString(why):
				s.t.Errorf("%s failed for a reason that no fault excuses: %s", name, why)
			case s.seen.finished[name] && forgotten.MatchString(why):
				s.t.Errorf("%s had finished, and its result was lost: %s", name, why)
			}
			ended[name], settled[end.GetJob().GetId()] = end.GetOutcome(), failure == nil
		}
	}
	for name := range s.seen.assigned {
		if !started[name] || ended[name] == nil {
			s.t.Errorf("%s was handed out, and the log lacks its start or its end", name)
		}
	}
	for name, times := range s.seen.accepted {
		if why := ended[name].GetFailure().GetMessage(); takenAway.MatchString(why) {
			s.t.Errorf("the result of %s was accepted after it had lost its lease: %s", name, why)
		} else if times > 1 {
			s.t.Errorf("the result of %s was accepted %d times", name, times)
		}
	}
	for _, c := range s.calls("") {
		if calls[c.name]--; calls[c.name] < 0 {
			s.t.Errorf("the agent ran for %s more often than the hub asked", c.name)
		}
	}
}

func (s *storm) auditReplay(stored records) {
	replayed, want := map[string]string{}, map[string]string{stored.run.GetId(): stored.run.GetState()}
	for _, task := range stored.tasks {
		want[task.GetId()] = task.GetState()
	}
	replay := func(id, from, to string) {
		if from != replayed[id] {
			s.t.Errorf("the log moves %s from %q, and had left it at %q", id, from, replayed[id])
		}
		replayed[id] = to
	}
	for _, event := range stored.events {
		if move := event.GetTransition(); move != nil {
			replay(event.GetTaskId(), move.GetFrom(), move.GetTo())
		} else if move := event.GetRunChanged(); move != nil {
			replay(event.GetRunId(), move.GetFrom(), move.GetTo())
		}
	}
	wantEqual(s.t, "the states that a replay of the log gives", replayed, want)
}

func (s *storm) auditLandings(stored records) {
	var landed []string
	heads, tip := map[string]string{}, stored.run.GetBase()
	history := strings.Fields(s.Git("rev-list", branch))
	for _, event := range stored.events {
		if outcome := event.GetJobFinished().GetOutcome(); outcome.GetReport() != nil {
			heads[event.GetTaskKey()] = outcome.GetCommit()
		}
		if landing := event.GetTaskLanded(); landing != nil {
			key := event.GetTaskKey()
			wantEqual(s.t, "the commit that landed for task "+key, landing.GetApproved(), heads[key])
			wantEqual(s.t, "the branch holds task "+key, slices.Contains(history, landing.GetHead()) && slices.Contains(history, tip), true)
			landed, tip = append(landed, key), landing.GetTip()
		}
	}
	slices.Sort(landed)
	wantEqual(s.t, "the tasks that landed", landed, []string{"1", "2", "3"})
	wantEqual(s.t, "the branch and its parent", s.Git("rev-parse", branch, branch+"^"), stored.run.GetTip()+"\n"+tip)
	wantEqual(s.t, "ticked boxes", strings.Count(s.Git("show", branch+":"+change+"/tasks.md"), "[x]"), 3)
	s.wantWork(branch, "task-1.txt", "task-2.txt", "task-3.txt")
}

// auditRemains stops the programs, and looks at what they leave.
func (s *storm) auditRemains() {
	for _, n := range append(slices.Clone(s.workers), s.hubNode) {
		_ = n.cmd.Process.Signal(syscall.SIGTERM) // It fails if a last trap has sprung.
		n.wait()
	}
	s.lifeline.wantSlack()
	wantEqual(s.t, "worktrees left behind", s.foldersHolding("check.sh"), nil)
	attempts, err := filepath.Glob(filepath.Join(s.scratch, "worker-*", "attempts", "*", "*"))
	expect.OK(s.t, err)
	wantEqual(s.t, "attempts left behind", attempts, nil)
	packs, err := filepath.Glob(filepath.Join(s.server.data, "git", "*", "objects", "tmp_objdir-*"))
	expect.OK(s.t, err)
	wantEqual(s.t, "unfinished uploads left behind", packs, nil)
	for _, dir := range append(s.foldersHolding("felloe-ready"), s.Dir) {
		wantEqual(s.t, "what git fsck says of "+dir, gittest.At(s.t, dir).Git("fsck", "--strict", "--no-dangling"), "")
	}
}
