package web

import (
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// turn is something that happened to a task between two pieces of writing, with the reason for it.
type turn struct {
	*pb.Event
	Badge badge
	Text  string
}

// tell adds an event to a round's turns, unless it is none or only repeats the last.
func (r *round) tell(event *pb.Event, sentBack bool) {
	word, text := turnOf(event)
	if sentBack {
		if word, text = (badge{bad, "sent back"}), event.GetTransition().GetReason(); !r.submitted {
			word = badge{idle, "tried again"}
		}
	}
	text = commitID.ReplaceAllString(text, "$1")
	if n := len(r.After); word.Word != "" && (n == 0 || r.After[n-1].Badge != word || r.After[n-1].Text != text) {
		r.After = append(r.After, turn{event, word, text})
	}
}

// turnOf returns no badge for an event that is no turn.
func turnOf(event *pb.Event) (badge, string) {
	says := func(text string) string { return strings.TrimSuffix(event.GetActor()+": "+text, ": ") }
	switch e := event.GetKind().(type) {
	case *pb.Event_Transition:
		move := e.Transition
		switch op, role := workflow.Operation(move.GetOperation()), workflow.Role(move.GetRole()); {
		case op == workflow.Reject && !byPerson(event):
			return badge{bad, "sent back"}, move.GetReason()
		case op == workflow.Reject:
			return badge{bad, "rejected"}, says(move.GetReason())
		case op == workflow.Retry:
			return badge{busy, "retried"}, says(move.GetReason())
		case op == workflow.Approve && byPerson(event):
			return badge{good, "approved"}, says(move.GetReason())
		case op == workflow.SetState && role == workflow.Hub:
			return badge{idle, "moved"}, move.GetReason()
		case op == workflow.SetState, op.Added():
			return badge{idle, "moved to " + move.GetTo()}, says(move.GetReason())
		}
	case *pb.Event_QuestionAsked:
		if e.QuestionAsked.GetGate() == "" {
			return badge{asking, "asked"}, e.QuestionAsked.GetText()
		}
	case *pb.Event_QuestionAnswered:
		// A no at a gate is told by the move that it leads to.
		if question := e.QuestionAnswered; question.GetGate() == "" {
			return badge{busy, "answered"}, says(question.GetAnswer())
		} else if workflow.Decision(question.GetDecision()) == workflow.Yes {
			return badge{good, "approved at a gate"}, says(question.GetAnswer())
		}
	case *pb.Event_Steered:
		if vocab.Steering(e.Steered.GetOperation()) == vocab.Tell {
			return badge{busy, "told"}, says(e.Steered.GetText())
		}
	case *pb.Event_TaskBlocked:
		return badge{bad, "blocked"}, e.TaskBlocked.GetReason()
	case *pb.Event_TaskLanded:
		return badge{good, "landed"}, "as " + git.Commit(e.TaskLanded.GetTip()).Short()
	}
	return badge{}, ""
}

func byPerson(event *pb.Event) bool {
	return event.GetActor() != engine.HubName && !strings.HasPrefix(event.GetActor(), engine.WorkerPrefix)
}
