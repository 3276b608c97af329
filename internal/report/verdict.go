package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// Effect is what an attempt did for the work.
type Effect string

// The effects of an attempt.
const (
	Passed Effect = "passed"
	// Unruled is a review that passed, and left alarms for a person to rule on.
	Unruled Effect = "unruled"
	// Parked is a review after which the task goes on with serious findings.
	Parked Effect = "parked"
	Asked  Effect = "asked"
	// Rejected is a result for which the task was sent back or blocked.
	Rejected Effect = "rejected"
	// Failed is an attempt with no result, or a bad result that has not moved its task.
	Failed Effect = "failed"
	// Stopped is an attempt that ended through no fault of the work.
	Stopped Effect = "stopped"
)

// Verdict is how an attempt ended.
type Verdict struct {
	Effect Effect
	// Detail says so in a few words.
	Detail string
}

// Verdict is for the end of an attempt. The moves that followed say what became of the task, and the outcome only lends words.
func (e Entry) Verdict() Verdict {
	outcome := e.GetJobFinished().GetOutcome()
	if outcome.GetReview() != nil || outcome.GetRereview() != nil {
		return e.reviewVerdict()
	}
	verdict := asReported(outcome)
	if move := e.setback(); move != nil && job.FailureOf(outcome) == nil {
		if verdict.Effect != Failed {
			verdict.Detail += ", but " + move.GetReason()
		}
		verdict.Effect = Rejected
	}
	return verdict
}

// setback returns the move that sent the attempt's task back or blocked it, or nil.
func (e Entry) setback() *pb.Transition {
	for _, event := range e.Then {
		switch move := event.GetTransition(); workflow.Operation(move.GetOperation()) {
		case workflow.Reject, workflow.Fail:
			return move
		case workflow.Approve:
			return nil
		}
	}
	return nil
}

// RoundClosed returns the engine's account of the fix round that an attempt ended, or nil.
func (e Entry) RoundClosed() *pb.RoundClosed {
	if closed := recorded(e, (*pb.Event).GetRoundClosed); len(closed) > 0 {
		return closed[0]
	}
	return nil
}

// Deferred returns the findings of a review that the engine put off.
func (e Entry) Deferred() []*pb.Finding { return recorded(e, (*pb.Event).GetFindingDeferred) }

func recorded[Kind any](e Entry, kind func(*pb.Event) *Kind) (all []*Kind) {
	for _, event := range e.Then {
		if found := kind(event); found != nil {
			all = append(all, found)
		}
	}
	return all
}

func (e Entry) reviewVerdict() Verdict {
	if move := e.setback(); move != nil {
		return Verdict{Rejected, "rejected: " + move.GetReason()}
	}
	if parked := recorded(e, (*pb.Event).GetFindingParked); len(parked) > 0 {
		return Verdict{Parked, "not passed, and the task goes on with this parked: " + engine.Summaries(parked)}
	}
	detail := "passed"
	if closed := e.RoundClosed(); closed != nil && e.GetJobFinished().GetOutcome().GetRereview() != nil {
		detail = fmt.Sprintf("%d addressed", closed.GetAddressed())
	}
	for _, question := range recorded(e, (*pb.Event).GetQuestionAsked) {
		if alarms := question.GetAlarmIds(); len(alarms) > 0 {
			return Verdict{Unruled, detail + ", but a person must rule on " + strings.Join(alarms, ", ")}
		}
	}
	return Verdict{Passed, detail}
}

// asReported words any outcome but the review of a task. That of a final review already holds all that the engine added to it.
func asReported(outcome *pb.Outcome) Verdict {
	switch result := outcome.GetResult().(type) {
	case *pb.Outcome_Report:
		status := vocab.ReportStatus(result.Report.GetStatus())
		effect := map[vocab.ReportStatus]Effect{vocab.Done: Passed, vocab.DoneWithConcerns: Passed, vocab.NeedsContext: Asked}[status]
		return Verdict{cmp.Or(effect, Failed), joined(": ", string(status), result.Report.GetConcerns())}
	case *pb.Outcome_Final:
		if engine.Passes(result.Final) {
			return Verdict{Passed, joined(": ", "passed", result.Final.GetSummary())}
		}
		return Verdict{Failed, "failed: " + engine.Summaries(engine.Shortfalls(result.Final, nil))}
	case *pb.Outcome_Checks:
		return checksVerdict(result.Checks)
	case *pb.Outcome_Manifest:
		return Verdict{Passed, "written"}
	case *pb.Outcome_Evidence:
		return Verdict{Passed, evidenceVerdict(result.Evidence)}
	case *pb.Outcome_Committed:
		if conflicts := result.Committed.GetConflicts(); len(conflicts) > 0 {
			return Verdict{Failed, "conflicts in " + strings.Join(conflicts, ", ")}
		}
		return Verdict{Passed, "made " + short(outcome.GetCommit())}
	}
	failure := outcome.GetFailure()
	switch failure.GetKind() {
	case pb.FailureKind_FAILURE_KIND_RELEASED:
		return Verdict{Stopped, "stopped: " + failure.GetMessage()}
	case pb.FailureKind_FAILURE_KIND_LOGIN:
		return Verdict{Failed, outcome.GetAgent() + " is out of service: " + failure.GetMessage()}
	case pb.FailureKind_FAILURE_KIND_RATE_LIMITED:
		return Verdict{Stopped, "rate-limited, so it is tried again later: " + failure.GetMessage()}
	}
	return Verdict{Failed, "failed: " + failure.GetMessage()}
}

func checksVerdict(checks *pb.CheckRun) Verdict {
	var verdicts []string
	for _, check := range checks.GetResults() {
		verdicts = append(verdicts, fmt.Sprintf("`%s` %s", check.GetName(), checkVerdict(check)))
	}
	for _, check := range checks.GetSkipped() {
		verdicts = append(verdicts, "skipped "+check)
	}
	detail := cmp.Or(strings.Join(verdicts, ", "), "there are no checks to run")
	if job.FailedCheck(checks) != nil {
		return Verdict{Failed, detail}
	}
	return Verdict{Passed, detail}
}

func checkVerdict(check *pb.CheckResult) string {
	switch {
	case check.GetPassed() && len(check.GetFailedBefore()) > 0:
		return "passed, but for tests that failed before: " + engine.Some(check.GetFailedBefore(), 3)
	case check.GetFlaky():
		return "passed, but is FLAKY: it failed the first time"
	case check.GetPassed():
		return "passed"
	}
	return joined(": ", "failed ("+check.GetDetail()+")", engine.Some(job.FailedNames(check), 3))
}

// joined joins the parts that are not empty.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
