package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// claudeEvent is one line of stream-json.
type claudeEvent struct {
	Type      string `json:"type"`
	Subtype   string `json:"subtype"`
	Model     string `json:"model"`
	SessionID string `json:"session_id"`
	Message   struct {
		ID      string        `json:"id"`
		Content []claudeBlock `json:"content"`
		Usage   claudeTokens  `json:"usage"`
	} `json:"message"`
	// Error is the class of an API failure, on "assistant" and "api_retry" events.
	Error string `json:"error"`

	// Of "api_retry".
	Attempt      int     `json:"attempt"`
	RetryDelayMs float64 `json:"retry_delay_ms"`
	ErrorStatus  int     `json:"error_status"`

	RateLimitInfo claudeLimit `json:"rate_limit_info"`

	// Of "result".
	IsError          bool            `json:"is_error"`
	APIErrorStatus   int             `json:"api_error_status"`
	Result           string          `json:"result"`
	Errors           []string        `json:"errors"`
	StructuredOutput json.RawMessage `json:"structured_output"`
	TotalCostUSD     *float64        `json:"total_cost_usd"`
	// Usage is this run's, without subagents. ModelUsage has them, and is the whole session's.
	Usage      claudeTokens                 `json:"usage"`
	ModelUsage map[string]claudeModelTokens `json:"modelUsage"`
	Denials    []struct {
		Tool  string      `json:"tool_name"`
		Input claudeInput `json:"tool_input"`
	} `json:"permission_denials"`
}

func (e *claudeEvent) hasOutput() bool {
	return len(e.StructuredOutput) > 0 && string(e.StructuredOutput) != "null"
}

type claudeModelTokens struct {
	Input      float64 `json:"inputTokens"`
	CacheRead  float64 `json:"cacheReadInputTokens"`
	CacheWrite float64 `json:"cacheCreationInputTokens"`
	Output     float64 `json:"outputTokens"`
}

type claudeLimit struct {
	Status string `json:"status"`
	// ResetsAt is in Unix seconds.
	ResetsAt float64 `json:"resetsAt"`
}

// rejected does not mean that the run fails: an account can go on past its limit, at a price.
func (l claudeLimit) rejected() bool { return l.Status == "rejected" }

type claudeTokens struct {
	Input      float64 `json:"input_tokens"`
	CacheRead  float64 `json:"cache_read_input_tokens"`
	CacheWrite float64 `json:"cache_creation_input_tokens"`
	Output     float64 `json:"output_tokens"`
}

func (t claudeTokens) addTo(usage *pb.Usage) {
	usage.InputTokens += t.Input + t.CacheRead + t.CacheWrite
	usage.OutputTokens += t.Output
}

// claudeSession follows the events of one run of Claude Code.
type claudeSession struct {
	*attempt
	retries
	commands running

	id string
	// class is that of the last API failure.
	class string
	limit claudeLimit
	// counted is the tokens of the replies so far, for a run that is cut short.
	counted *pb.Usage
	replies map[string]bool
	end     *claudeEvent
	// patience stops a program that stays after its result, and finished says that it runs.
	patience *time.Timer
	finished atomic.Bool
}

func (s *claudeSession) busy() bool { return s.finished.Load() || s.commands.busy() }

func (s *claudeSession) read(line []byte) {
	var event claudeEvent
	if !readEvent(line, &event) {
		s.log(string(line))
		return
	}
	if s.finished.Load() {
		return // What it does after its result is not the job's.
	}
	s.show(&event)
	s.track(event.Message.Content)
	switch {
	case event.Subtype == "init":
		s.id = event.SessionID
	case event.Type == "result":
		s.end = &event
		if s.succeeded() && (event.hasOutput() || s.schema == "") {
			s.finished.Store(true)
			s.patience = time.AfterFunc(exitGrace, func() { s.stop(errEnough) })
		}
	case s.gaveUp:
		// What it says while it is being stopped must not hide why.
	case event.Type == "assistant":
		s.class, s.fault = event.Error, fault{cause: causeOfClass(event.Error, 0)}
		s.count(&event)
	case event.Type == "rate_limit_event":
		s.limit = event.RateLimitInfo
	case event.Subtype == "api_retry":
		s.class = event.Error
		s.retrying(fault{cause: causeOfClass(event.Error, event.ErrorStatus), wait: event.RetryDelayMs / 1000}, event.Attempt)
	}
}

func (s *claudeSession) track(blocks []claudeBlock) {
	for _, block := range blocks {
		if block.Type == "tool_result" {
			s.commands.ended(block.ToolUseID)
		} else if block.Name == "Bash" {
			s.commands.started(block.ID)
		}
	}
}

// count takes a reply's tokens once, though each of its blocks is an event, and subagents' come between them.
func (s *claudeSession) count(event *claudeEvent) {
	if s.replies[event.Message.ID] {
		return
	}
	s.replies[event.Message.ID] = true
	s.counted = cmp.Or(s.counted, &pb.Usage{})
	event.Message.Usage.addTo(s.counted)
}

// usage takes what earlier attempts reported off the session's totals.
func (s *claudeSession) usage() *pb.Usage {
	if s.end == nil {
		return s.counted
	}
	var own, total pb.Usage
	s.end.Usage.addTo(&own)
	for _, model := range s.end.ModelUsage {
		claudeTokens(model).addTo(&total)
	}
	// The totals may lack an attempt that was killed, and this run used no less than it says itself.
	before := s.usedBefore(s.id)
	return &pb.Usage{
		InputTokens:  max(own.GetInputTokens(), since(before.GetInputTokens(), total.GetInputTokens())),
		OutputTokens: max(own.GetOutputTokens(), since(before.GetOutputTokens(), total.GetOutputTokens())),
		CostUsd:      costSince(before, s.end.TotalCostUSD),
	}
}

// denied lists the tool calls that Claude Code's permission rules refused.
func (s *claudeSession) denied() (calls []string) {
	if s.end == nil {
		return nil
	}
	for _, denial := range s.end.Denials {
		if call := clip(s.describe(denial.Tool, denial.Input), maxActivity); !slices.Contains(calls, call) {
			calls = append(calls, call)
		}
	}
	return calls
}

func (s *claudeSession) succeeded() bool {
	return s.end != nil && !s.end.IsError && s.end.Subtype == "success"
}

// failure explains a session that did not succeed.
func (s *claudeSession) failure(exitCode int, now time.Time) *pb.Failure {
	f, how := s.fault, fmt.Sprintf("ended with exit status %d and no result", exitCode)
	if s.end != nil {
		f.cause = cmp.Or(f.cause, causeOf(s.end.APIErrorStatus))
		f.said = strings.TrimSpace(s.end.Result + " " + strings.Join(s.end.Errors, "; "))
		how = fmt.Sprintf("failed with exit status %d (%s)", exitCode, cmp.Or(s.class, s.end.Subtype))
	} else if s.limit.rejected() {
		f.cause = cmp.Or(f.cause, limited)
	}
	if s.limit.rejected() {
		f.wait = s.limit.ResetsAt - float64(now.Unix())
	}
	return s.explain(f, how)
}
