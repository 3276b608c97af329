package report

import (
	"fmt"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

const lineWidth = 400

// Narrate returns one line that tells a person of an event, or "" when it is not worth one.
func Narrate(event Entry) string {
	text := narration(event)
	if text != "" && event.GetTaskKey() != "" {
		text = "task " + event.GetTaskKey() + ": " + text
	}
	return Clip(text, lineWidth)
}

func narration(event Entry) string {
	switch e := event.GetKind().(type) {
	case *pb.Event_RunChanged:
		if to := vocab.RunState(e.RunChanged.GetTo()); e.RunChanged.GetSettings() == nil && !to.Ended() {
			return fmt.Sprintf("run %s is %s", event.GetRunId(), to)
		}
	case *pb.Event_Notice:
		if e.Notice.GetWarning() {
			return "warning: " + e.Notice.GetText()
		}
		return e.Notice.GetText()
	case *pb.Event_Detected:
		return "detected " + Gate(e.Detected.GetChecks(), e.Detected.GetSetup())
	case *pb.Event_Transition:
		return narrateMove(event.GetActor(), e.Transition)
	case *pb.Event_Steered:
		return narrateSteering(event.GetActor(), e.Steered)
	case *pb.Event_Refusal:
		return "refused: " + e.Refusal.GetReason()
	case *pb.Event_JobStarted:
		switch j := e.JobStarted; job.KindOf(j) {
		case job.Commit:
		case job.Check, job.Probe:
			return JobName(j) + " started on " + j.GetWorkerName()
		default:
			return fmt.Sprintf("%s started on %s (%s, %s tier)", JobName(j), j.GetWorkerName(), j.GetAgent(), j.GetTier())
		}
	case *pb.Event_JobFinished:
		if !routine(e.JobFinished.GetOutcome()) {
			return JobName(e.JobFinished.GetJob()) + ": " + event.Verdict().Detail
		}
	case *pb.Event_QuestionAsked:
		return fmt.Sprintf("asks question %s: %s", e.QuestionAsked.GetId(), e.QuestionAsked.GetText())
	case *pb.Event_QuestionEscalated:
		return joined(": ", fmt.Sprintf("%s passed question %s up to %s", event.GetActor(), e.QuestionEscalated.GetId(), workflow.Superuser), e.QuestionEscalated.GetEscalation())
	case *pb.Event_QuestionAnswered:
		// Any other answer is told by its move.
		if gate := e.QuestionAnswered; workflow.Decision(gate.GetDecision()) == workflow.Yes && gate.GetGate() != "" {
			return joined(": ", fmt.Sprintf("%s opened the gate before %s", event.GetActor(), gate.GetGate()), gate.GetAnswer())
		}
	case *pb.Event_AlarmChanged:
		return narrateAlarm(e.AlarmChanged)
	case *pb.Event_FindingParked:
		return "parked: " + e.FindingParked.GetDescription()
	case *pb.Event_FindingDeferred:
		return "deferred: " + e.FindingDeferred.GetDescription()
	case *pb.Event_TaskLanded:
		return "landed as " + short(e.TaskLanded.GetTip())
	case *pb.Event_TaskBlocked:
		return "BLOCKED: " + e.TaskBlocked.GetReason()
	case *pb.Event_TaskSkipped:
		return "skipped, since " + e.TaskSkipped.GetReason()
	case *pb.Event_LayerCompleted:
		return LedgerLines(event.Event)[0]
	}
	return ""
}

// narrateSteering leaves out what the moves that follow tell of: a take, and the reason of a revert.
func narrateSteering(actor string, steered *pb.Steered) string {
	switch vocab.Steering(steered.GetOperation()) {
	case vocab.Tell:
		return actor + " says: " + steered.GetText()
	case vocab.Revise:
		return actor + " asks for a revision: " + steered.GetText()
	case vocab.Feedback:
		return "added for the pull request: " + steered.GetText()
	case vocab.Revert:
		return actor + " asks to have it taken out"
	case vocab.Adopt:
		return actor + " takes the run over " + steered.GetText()
	}
	return ""
}

// narrateMove leaves out the moves that a job's own lines already tell of.
func narrateMove(actor string, move *pb.Transition) string {
	switch op, role := workflow.Operation(move.GetOperation()), workflow.Role(move.GetRole()); {
	case op == workflow.Advance:
		return "on to stage " + move.GetStage()
	case strings.HasPrefix(actor, engine.WorkerPrefix) || role == workflow.PM || op == workflow.Create || op == workflow.Fail:
		return ""
	case role == workflow.Hub:
		return move.GetReason()
	}
	return joined(": ", move.GetOperation()+" by "+actor, move.GetReason())
}

// JobName returns what people call an attempt at a job.
func JobName(j *pb.Job) string {
	name := j.GetKind()
	switch kind := job.Kind(name); {
	case kind == job.Final:
		name = "final review"
	case kind == job.Check && j.GetTaskId() == "":
		name = "base check"
	case kind == job.Commit && j.GetTaskId() == "":
		name = "closing commit"
	case kind == job.Fix && j.GetRound() > 0:
		name = fmt.Sprintf("fix round %d", j.GetRound())
	}
	if stage := j.GetStage(); workflow.WorthNaming(stage) && job.KindOf(j) != job.Commit {
		name = stage + " " + name
	}
	if j.GetAttempt() > 1 {
		name += fmt.Sprintf(" (attempt %d)", j.GetAttempt())
	}
	return name
}
