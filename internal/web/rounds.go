package web

import (
	"cmp"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/workflow"
)

const (
	// maxDiffs is how many of a task's latest rounds have their diff on the page. Earlier ones link to it.
	maxDiffs = 12
	// unfolded shows the latest round, and the findings that led to it.
	unfolded = 2
)

// round is one piece of writing, with what the checks and the reviewer made of it.
type round struct {
	Name, Agent string
	// The round's own changes are Base..Head. Head is empty until there are any.
	Base, Head string
	Badge      badge
	Report     *pb.Report
	Checks     []checkRow
	Usage      *pb.Usage
	// Findings are those that have no place in Files.
	Findings []raising
	Files    []fileView
	// Note says why Files is not all of the diff, and Patch is the address of the whole.
	Note, Patch string
	// Open says that the round is shown unfolded.
	Open bool
	// After leads on to the next round. Only the first has any Before.
	Before, After []turn

	taskBase, stage   string
	submitted, landed bool
	// returned says that its task was put back in the queue after it was submitted. That is held against it only if another round follows.
	returned bool
	// reviewed is the badge of its review, for when nothing else is held against the work.
	reviewed badge
}

var (
	toBeJudged    = badge{judging, "to be judged"}
	sentBackBadge = badge{bad, "sent back"}
	reviewBadges  = map[report.Effect]badge{
		report.Passed: {good, "passed review"}, report.Unruled: {asking, "alarms to rule on"},
		report.Parked: {asking, "findings parked"}, report.Rejected: {bad, "failed review"},
	}
)

type checkRow struct {
	*pb.CheckResult
	// Merged says that it ran in the merge queue, on the round's work together with the result branch.
	Merged bool
}

// story is a task's rounds, as far as its events have been read.
type story struct {
	rounds []*round
	// last is never nil. Before the first round it only gathers turns.
	last   *round
	state  workflow.State
	raised raisings
	// moved is the latest move.
	moved *pb.Event
}

// roundsOf reads a task's rounds from its events. Their badges follow the engine's moves.
func roundsOf(entries []report.Entry) []*round {
	s := story{last: &round{submitted: true}, raised: raisings{}}
	for _, entry := range entries {
		switch {
		case entry.GetJobStarted() != nil:
			s.start(entry.GetJobStarted())
		case entry.GetJobFinished() != nil:
			s.last.take(entry, s.raised)
		default:
			sentBack := s.sendsBack(entry.Event)
			s.follow(entry.Event, sentBack)
			s.last.tell(entry.Event, sentBack)
		}
	}
	return s.rounds
}

func (s *story) start(j *pb.Job) {
	switch {
	case job.KindOf(j).Writes() && s.last.submitted:
		s.add(nextRound(s.last, j))
	case job.KindOf(j).Writes():
		s.last.Badge = badge{busy, "writing"}
	case s.state == workflow.Review && j.GetCommit() != s.last.Head:
		s.add(&round{Name: "A person's commit", Base: j.GetBase(), Head: j.GetCommit(), Badge: toBeJudged, taskBase: j.GetBase(), submitted: true})
	case s.state == workflow.Review:
		s.last.Badge = toBeJudged
	}
}

func (s *story) add(r *round) {
	if len(s.rounds) == 0 {
		r.Before = s.last.After
	}
	if s.last.returned && s.last.Badge.Tone != bad {
		s.last.Badge = sentBackBadge
	}
	if len(s.rounds) > 0 && r.stage != "" && s.rounds[0].stage != "" && r.stage != s.rounds[0].stage {
		s.rounds[0].Name = "Stage " + s.rounds[0].stage
	}
	s.rounds, s.last = append(s.rounds, r), r
}

// sendsBack reports whether an event is the hub's retry of a task that it failed in the same step, and not a later one.
func (s *story) sendsBack(event *pb.Event) bool {
	return workflow.Operation(event.GetTransition().GetOperation()) == workflow.Retry && event.GetTime().AsTime().Equal(s.moved.GetTime().AsTime())
}

// follow changes the last round's badge for what became of its work, apart from its own jobs.
func (s *story) follow(event *pb.Event, sentBack bool) {
	r := s.last
	switch e := event.GetKind().(type) {
	case *pb.Event_Transition:
		from := s.state
		s.state, s.moved = workflow.State(e.Transition.GetTo()), event
		r.submitted = r.submitted || s.state == workflow.Review
		judged := from == workflow.Review || from == workflow.Approved
		switch op := workflow.Operation(e.Transition.GetOperation()); {
		case s.state == workflow.Approved:
			r.Badge, r.returned = cmp.Or(r.reviewed, r.Badge), false
		case r.Badge.Tone == bad:
		case op == workflow.Reject, sentBack && r.submitted:
			r.Badge = sentBackBadge
		case op == workflow.SetState && judged && s.state == workflow.Submitted:
			r.returned = true
		}
	case *pb.Event_QuestionAsked:
		if len(e.QuestionAsked.GetAlarmIds()) > 0 {
			r.Badge = reviewBadges[report.Unruled]
		}
	case *pb.Event_QuestionAnswered:
		if gate := e.QuestionAnswered; gate.GetGate() != "" && s.state == workflow.Approved {
			if r.Badge = cmp.Or(r.reviewed, r.Badge); workflow.Decision(gate.GetDecision()) == workflow.No {
				r.Badge = badge{bad, "rejected at a gate"}
			}
		}
	case *pb.Event_TaskBlocked:
		if r.Badge.Tone != bad {
			r.Badge = badge{bad, "blocked"}
		}
	case *pb.Event_TaskLanded:
		r.landed = true
	}
}

func nextRound(last *round, j *pb.Job) *round {
	r := &round{Name: "Implementation", Agent: j.GetAgent(), Base: j.GetBase(), Badge: badge{busy, "writing"}, taskBase: j.GetBase(), stage: j.GetStage()}
	switch {
	case last.Head == "":
	case last.landed:
		r.Name = "Implementation, again"
	case last.taskBase != r.taskBase:
		// Against the last round, the diff would be mostly other tasks' work.
		r.Name = "Repair on the new tip"
	case job.KindOf(j) == job.Fix:
		r.Name, r.Base = sentence(report.JobName(&pb.Job{Kind: j.GetKind(), Round: j.GetRound()})), last.Head
	default:
		r.Name, r.Base = "Stage "+j.GetStage(), last.Head
	}
	return r
}

func (r *round) take(entry report.Entry, raised raisings) {
	j, outcome, effect := entry.GetJobFinished().GetJob(), entry.GetJobFinished().GetOutcome(), entry.Verdict().Effect
	r.Usage = job.AddUsage(r.Usage, outcome.GetUsage())
	switch {
	case job.KindOf(j).Writes():
		r.Head, r.Report, r.Badge = cmp.Or(outcome.GetCommit(), r.Head), outcome.GetReport(), badge{idle, "unfinished"}
		if effect == report.Passed {
			r.Badge = toBeJudged
		}
	case outcome.GetChecks() != nil:
		for _, result := range outcome.GetChecks().GetResults() {
			r.Checks = append(r.Checks, checkRow{result, j.GetCommit() != r.Head})
		}
		// In the merge queue, red on top of another candidate is not yet this task's fault.
		if effect == report.Rejected {
			r.Badge = badge{bad, "checks failed"}
		}
	case outcome.GetCommitted() != nil:
		if effect == report.Rejected {
			r.Badge = badge{bad, "conflicts"}
		}
	case outcome.GetReview() != nil || outcome.GetRereview() != nil:
		r.Findings = append(r.Findings, raised.take(entry)...)
		if r.Badge, r.reviewed = reviewBadges[effect], reviewBadges[effect]; effect == report.Unruled {
			r.reviewed = reviewBadges[report.Passed]
		}
	}
}
