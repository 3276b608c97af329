package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"strings"
	"sync"

	"github.com/coder/acp-go-sdk"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// acpSession is one run of a program that speaks the Agent Client Protocol.
type acpSession struct {
	*attempt
	dialect    dialect
	connection *acp.Connection
	// forward takes the messages that are the connection's to handle.
	forward io.Writer
	// cwd is the session's folder.
	cwd string

	// These belong to the goroutine that converses.
	greeted   bool
	turnFault fault
	tokens    *pb.Usage

	commands running

	mu sync.Mutex
	retries
	// listening is false while a loaded session replays its past.
	listening bool
	// message is what the agent has said since its last tool call.
	message   strings.Builder
	messageID acp.MessageId
	announced string
	// cost is the whole session's.
	cost *float64
}

// read takes one line of the program's output. It handles notifications itself: the SDK queues
// them and hangs up when a thousand are waiting, as when a long session is replayed.
func (s *acpSession) read(line []byte) {
	var message struct {
		JSONRPC, Method string
		ID, Params      json.RawMessage
	}
	var notification acp.SessionNotification
	switch {
	case !readEvent(line, &message) || message.JSONRPC == "":
		s.log(string(line))
	case message.ID != nil:
		// The connection reads until the pipe is closed, which is after the last line.
		_, _ = s.forward.Write(line)
		_, _ = io.WriteString(s.forward, "\n")
	case message.Method == acp.ClientMethodSessionUpdate && readEvent(message.Params, &notification):
		if thought := notification.Update.AgentThoughtChunk; thought != nil {
			s.dialect.thought(textOf(thought.Content))
		}
		s.update(notification.Update)
	}
}

func (s *acpSession) update(u acp.SessionUpdate) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.listening:
	case u.AgentMessageChunk != nil:
		if id := u.AgentMessageChunk.MessageId; id != nil && *id != s.messageID {
			s.endMessageLocked()
			s.messageID = *id
		}
		// Past the limit it is refused as a result, whatever follows.
		if s.message.Len() <= maxResult {
			s.message.WriteString(textOf(u.AgentMessageChunk.Content))
		}
	case u.ToolCall != nil:
		s.endMessageLocked()
		s.track(u.ToolCall.ToolCallId, u.ToolCall.Kind, u.ToolCall.Status)
		s.showToolLocked(u.ToolCall.ToolCallId, u.ToolCall.Title, u.ToolCall.Locations, u.ToolCall.Status, u.ToolCall.Content)
	case u.ToolCallUpdate != nil:
		title, _ := u.ToolCallUpdate.Title.Value()
		locations, _ := u.ToolCallUpdate.Locations.Value()
		status, _ := u.ToolCallUpdate.Status.Value()
		content, _ := u.ToolCallUpdate.Content.Value()
		kind, _ := u.ToolCallUpdate.Kind.Value()
		s.track(u.ToolCallUpdate.ToolCallId, kind, status)
		s.showToolLocked(u.ToolCallUpdate.ToolCallId, title, locations, status, content)
	case u.UsageUpdate != nil && u.UsageUpdate.Cost != nil && u.UsageUpdate.Cost.Currency == "USD":
		s.cost = &u.UsageUpdate.Cost.Amount
	}
}

func (s *acpSession) track(id acp.ToolCallId, kind acp.ToolKind, status acp.ToolCallStatus) {
	if status == acp.ToolCallStatusCompleted || status == acp.ToolCallStatusFailed {
		s.commands.ended(string(id))
	} else if kind == acp.ToolKindExecute {
		s.commands.started(string(id))
	}
}

// showToolLocked announces a call once, and not while it is pending, when its title may be a bare name.
func (s *acpSession) showToolLocked(id acp.ToolCallId, title string, at []acp.ToolCallLocation, status acp.ToolCallStatus, content []acp.ToolCallContent) {
	if title != "" && status != acp.ToolCallStatusPending && string(id) != s.announced {
		if len(at) > 0 && at[0].Path != s.Worktree && !strings.Contains(title, " ") {
			title += " " + strings.TrimPrefix(at[0].Path, s.Worktree+"/")
		}
		s.announced = string(id)
		s.announce(title)
	}
	if status == acp.ToolCallStatusCompleted || status == acp.ToolCallStatusFailed {
		for _, part := range content {
			if part.Content != nil {
				s.logOutput(textOf(part.Content.Content), status == acp.ToolCallStatusFailed)
			}
		}
	}
}

func textOf(block acp.ContentBlock) string {
	if block.Text == nil {
		return ""
	}
	return block.Text.Text
}

func (s *acpSession) listen() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listening = true
	s.Activity("thinking")
}

// endMessage logs and returns the message so far.
func (s *acpSession) endMessage() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.endMessageLocked()
}

func (s *acpSession) endMessageLocked() string {
	text := s.message.String()
	s.message.Reset()
	s.log(text)
	return text
}

// retry is for a dialect that learns that the agent retries a model call.
func (s *acpSession) retry(f fault, nth int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.announceRetry(f.said, nth)
	s.retrying(f, nth)
}

// count adds a turn's tokens. Agents differ on whether the input includes
// what was cached, and the total shows which this one means.
func (s *acpSession) count(u *acp.Usage) {
	if u == nil {
		return
	}
	amount := func(n *int64) float64 { return float64(*cmp.Or(n, new(int64))) }
	input, output := float64(u.InputTokens), float64(u.OutputTokens)
	if cached := amount(u.CachedReadTokens) + amount(u.CachedWriteTokens); input+cached+output <= float64(u.TotalTokens) {
		input += cached
	}
	if thought := amount(u.ThoughtTokens); input+output+thought <= float64(u.TotalTokens) {
		output += thought
	}
	s.tokens = sum(s.tokens, &pb.Usage{InputTokens: input, OutputTokens: output})
}

// usage is for when the program has ended.
func (s *acpSession) usage(session string) *pb.Usage {
	if s.cost == nil {
		return s.tokens
	}
	return sum(s.tokens, &pb.Usage{CostUsd: costSince(s.usedBefore(session), s.cost)})
}

// answerRequest grants a writer everything, and a judge only reading. Files and
// terminals are not on offer, so the agent uses its own tools.
func (s *acpSession) answerRequest(_ context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	if method != acp.ClientMethodSessionRequestPermission {
		return nil, acp.NewMethodNotFound(method)
	}
	var request acp.RequestPermissionRequest
	if err := json.Unmarshal(params, &request); err != nil {
		return nil, acp.NewInvalidParams(err.Error())
	}
	// An "always" could be saved in the user's own settings.
	wanted := acp.PermissionOptionKindRejectOnce
	if kind, _ := request.ToolCall.Kind.Value(); s.kind.Writes() || kind == acp.ToolKindRead || kind == acp.ToolKindSearch {
		wanted = acp.PermissionOptionKindAllowOnce
	}
	for _, option := range request.Options {
		if option.Kind == wanted {
			return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeSelected(option.OptionId)}, nil
		}
	}
	return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeCancelled()}, nil
}
