package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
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
	Usage            claudeTokens    `json:"usage"`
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

	id string
	// class is that of the last API failure.
	class string
	limit claudeLimit
	// counted is the tokens of the replies so far, for a run that is cut short.
	counted   *pb.Usage
	lastReply string
	end       *claudeEvent
}

func (s *claudeSession) read(line []byte) {
	var event claudeEvent
	if !readEvent(line, &event) {
		s.log(string(line))
		return
	}
	s.show(&event)
	switch {
	case event.Subtype == "init":
		s.id = event.SessionID
	case event.Type == "result":
		s.end = &event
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

// count takes a reply's tokens once, though each of its blocks is an event.
func (s *claudeSession) count(event *claudeEvent) {
	if event.Message.ID == s.lastReply {
		return
	}
	s.lastReply = event.Message.ID
	s.counted = cmp.Or(s.counted, &pb.Usage{})
	event.Message.Usage.addTo(s.counted)
}

// usage allows for the cost being the whole session's, while the tokens are this run's.
func (s *claudeSession) usage() *pb.Usage {
	if s.end == nil {
		return s.counted
	}
	usage := &pb.Usage{CostUsd: costSince(s.usedBefore(s.id), s.end.TotalCostUSD)}
	s.end.Usage.addTo(usage)
	return usage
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
	return s.agent.explain(f, how)
}
