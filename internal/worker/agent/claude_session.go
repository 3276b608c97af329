package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

const (
	// A rate limit that outlasts this many retries, or asks for a longer wait, is
	// left to the hub. A shorter one is worth sitting out, to keep the conversation.
	maxLimitedRetries = 3
	maxLimitedWait    = 30 * time.Second
	// statusOverloaded is how the API says that it has no room for anyone.
	statusOverloaded = 529
)

// claudeEvent is one line of stream-json.
type claudeEvent struct {
	Type    string `json:"type"`
	Subtype string `json:"subtype"`
	Model   string `json:"model"`
	Message struct {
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

// apiFault is a failed call to the model. The zero value is none.
type apiFault struct {
	class  string
	status int
	wait   time.Duration
}

func (f apiFault) badLogin() bool {
	return f.class == "authentication_failed" || f.status == http.StatusUnauthorized
}

func (f apiFault) limited() bool {
	return f.class == "rate_limit" || f.status == http.StatusTooManyRequests || f.status == statusOverloaded
}

// claudeSession follows the events of one run of Claude Code. It classifies
// failures by their fields alone: text may quote anything in the repository.
type claudeSession struct {
	call   Call
	giveUp func()

	gaveUp bool
	fault  apiFault
	limit  claudeLimit
	// counted is the tokens of the replies so far, for a run that is cut short.
	counted   *pb.Usage
	lastReply string
	end       *claudeEvent
}

func (s *claudeSession) read(line []byte) {
	var event claudeEvent
	// A field whose type has changed is skipped, and the others are still read.
	var mismatch *json.UnmarshalTypeError
	if err := json.Unmarshal(line, &event); err != nil && !errors.As(err, &mismatch) {
		s.log(string(line))
		return
	}
	s.show(&event)
	switch {
	case event.Type == "result":
		s.end = &event
	case s.gaveUp:
		// What it says while it is being stopped must not hide why.
	case event.Type == "assistant":
		s.fault = apiFault{class: event.Error}
		s.count(&event)
	case event.Type == "rate_limit_event":
		s.limit = event.RateLimitInfo
	case event.Subtype == "api_retry":
		s.fault = apiFault{event.Error, event.ErrorStatus, time.Duration(event.RetryDelayMs) * time.Millisecond}
		if s.fault.badLogin() || s.fault.limited() && (event.Attempt > maxLimitedRetries || s.fault.wait > maxLimitedWait) {
			s.gaveUp = true
			s.giveUp()
		}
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

func (s *claudeSession) usage() *pb.Usage {
	if s.end == nil {
		return believable(s.counted)
	}
	usage := &pb.Usage{CostUsd: s.end.TotalCostUSD}
	s.end.Usage.addTo(usage)
	return believable(usage)
}

func (s *claudeSession) succeeded() bool {
	return s.end != nil && !s.end.IsError && s.end.Subtype == "success"
}

// failure explains a session that did not succeed.
func (s *claudeSession) failure(exitCode int, now time.Time) *pb.Outcome {
	fault, said := s.fault, ""
	if s.end != nil {
		fault.status = cmp.Or(fault.status, s.end.APIErrorStatus)
		if words := strings.TrimSpace(s.end.Result + " " + strings.Join(s.end.Errors, "; ")); words != "" {
			said = ". It said: " + words
		}
	}
	switch {
	case fault.badLogin():
		return failed(pb.FailureKind_FAILURE_KIND_WORKER,
			"Claude Code is not logged in, or its key was refused: on the worker, run `claude` and log in, or set a valid ANTHROPIC_API_KEY%s", said)
	case fault.class == "billing_error":
		return failed(pb.FailureKind_FAILURE_KIND_WORKER, "Claude Code's account cannot be billed: add credit, or log in to another account on the worker%s", said)
	case fault.limited() || s.limit.rejected() && s.end == nil:
		wait := fault.wait.Seconds()
		if s.limit.rejected() {
			wait = s.limit.ResetsAt - float64(now.Unix())
		}
		return rateLimited("Claude Code is rate-limited"+said, wait)
	case s.end == nil:
		return failed(pb.FailureKind_FAILURE_KIND_AGENT, "Claude Code ended with exit status %d and no result", exitCode)
	default:
		return failed(pb.FailureKind_FAILURE_KIND_AGENT, "Claude Code failed with exit status %d (%s)%s", exitCode, cmp.Or(fault.class, s.end.Subtype), said)
	}
}
