package report

import (
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// AuditOperations returns the operations on runs and tasks that people look for. A workflow may add others.
func AuditOperations() []string {
	return strings.Fields(`answer approve ask claim complete create escalate fail land reject retry revert revise
		run-cancel run-dismiss run-end run-pause run-resume run-start run-wait set-state submit take tell`)
}

// AuditEntry returns an event as the audit trail shows it, or nil if it is neither an act nor a refusal.
func AuditEntry(event *pb.Event) *pb.AuditEntry {
	entry := &pb.AuditEntry{}
	switch kind := event.GetKind().(type) {
	case *pb.Event_Transition:
		move := kind.Transition
		entry.Operation, entry.Role, entry.From, entry.To, entry.Reason = move.GetOperation(), move.GetRole(), move.GetFrom(), move.GetTo(), move.GetReason()
	case *pb.Event_Refusal:
		entry.Operation, entry.Reason, entry.Refused = kind.Refusal.GetOperation(), kind.Refusal.GetReason(), true
		entry.Project, entry.Subject = kind.Refusal.GetProject(), kind.Refusal.GetSubject()
	case *pb.Event_Administered:
		act := kind.Administered
		entry.Operation, entry.Subject, entry.Reason = act.GetOperation(), act.GetSubject(), act.GetDetail()
	case *pb.Event_RunChanged:
		changed := kind.RunChanged
		entry.Operation, entry.From, entry.To, entry.Reason = runOperation(changed), changed.GetFrom(), changed.GetTo(), changed.GetError().GetMessage()
	case *pb.Event_QuestionAsked:
		entry.Operation, entry.Subject, entry.Reason = "ask", kind.QuestionAsked.GetId(), kind.QuestionAsked.GetText()
	case *pb.Event_QuestionEscalated:
		entry.Operation, entry.Subject, entry.Reason = "escalate", kind.QuestionEscalated.GetId(), kind.QuestionEscalated.GetEscalation()
	case *pb.Event_QuestionAnswered:
		question := kind.QuestionAnswered
		entry.Operation, entry.Subject, entry.Reason = "answer", question.GetId(), question.GetAnswer()
		if entry.Decision = question.GetDecision(); entry.GetDecision() != "" {
			entry.Reason = strings.TrimSuffix(entry.GetDecision()+": "+question.GetAnswer(), ": ")
		}
	case *pb.Event_Steered:
		entry.Operation, entry.Reason = kind.Steered.GetOperation(), kind.Steered.GetText()
	case *pb.Event_TaskLanded:
		entry.Operation, entry.Subject = "land", kind.TaskLanded.GetTip()
	default:
		return nil
	}
	entry.Seq, entry.Time, entry.Actor, entry.RunId, entry.TaskId = event.GetSeq(), event.GetTime(), event.GetActor(), event.GetRunId(), event.GetTaskId()
	entry.TokenName = event.GetTokenName()
	return entry
}

func runOperation(changed *pb.RunChanged) string {
	switch to := vocab.RunState(changed.GetTo()); {
	case changed.GetFrom() == "":
		return "run-start"
	case vocab.ErrorCode(changed.GetError().GetCode()) == vocab.CodeCancelled:
		return "run-cancel"
	case to.Ended():
		return "run-end"
	case to == vocab.RunPaused:
		return "run-pause"
	case to == vocab.RunWaiting:
		return "run-wait"
	}
	return "run-resume"
}
