package agent

import (
	"crypto/sha256"
	"fmt"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/lazy"
)

// sessionID is what can safely be a program's argument.
var sessionID = lazy.Compile(`^[[:alnum:]][[:graph:]]{0,255}$`)

// place ends a conversation's id. A conversation is full of absolute paths, so
// in another worktree it would have the agent edit some other job's files.
func (a *attempt) place() string {
	sum := sha256.Sum256([]byte(a.agent.name + "\x00" + a.Worktree))
	return fmt.Sprintf("@%x", sum[:6])
}

// resumable returns the session that this attempt should go on with, if any.
func (a *attempt) resumable() string {
	session, here := strings.CutSuffix(a.Assignment.GetConversation().GetId(), a.place())
	if !here || !a.kind.Writes() || !sessionID.MatchString(session) {
		return ""
	}
	return session
}

// usedBefore is what earlier attempts have reported for the session.
func (a *attempt) usedBefore(session string) *pb.Usage {
	if a.resume == "" || session != a.resume {
		return nil
	}
	return believable(a.Assignment.GetConversation().GetTotal())
}

// conversation is what a later attempt needs in order to go on with the session.
func (a *attempt) conversation(session string, usage *pb.Usage) *pb.Conversation {
	if !a.kind.Writes() || !sessionID.MatchString(session) {
		return nil
	}
	return &pb.Conversation{Id: session + a.place(), Total: sum(a.usedBefore(session), usage)}
}

func sum(usages ...*pb.Usage) (total *pb.Usage) {
	for _, usage := range usages {
		if usage == nil {
			continue
		}
		if total == nil {
			total = &pb.Usage{}
		}
		total.InputTokens += usage.GetInputTokens()
		total.OutputTokens += usage.GetOutputTokens()
		if usage.CostUsd != nil {
			total.CostUsd = new(total.GetCostUsd() + usage.GetCostUsd())
		}
	}
	return total
}

// since returns what a running total has grown by. One that shrank has started again from zero.
func since(before, total float64) float64 {
	const rounding = 1e-9
	if total < before-rounding {
		return total
	}
	return max(0, total-before)
}

// costSince is nil when the agent gave no total.
func costSince(before *pb.Usage, total *float64) *float64 {
	if total == nil {
		return nil
	}
	return new(since(before.GetCostUsd(), *total))
}
