package agent

import (
	"strconv"
	"strings"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/lazy"
)

// codexEvent is one line of "codex exec --json".
type codexEvent struct {
	Type     string `json:"type"`
	ThreadID string `json:"thread_id"`
	// Message is that of an "error", which may be a mere warning or a retry.
	Message string `json:"message"`
	// Error is that of "turn.failed".
	Error struct {
		Message string `json:"message"`
	} `json:"error"`
	// Usage is the whole thread's. Its input includes what was cached.
	Usage *struct {
		Input  float64 `json:"input_tokens"`
		Output float64 `json:"output_tokens"`
	} `json:"usage"`
	Item codexItem `json:"item"`
}

type codexItem struct {
	ID      string `json:"id"`
	Type    string `json:"type"`
	Text    string `json:"text"`
	Message string `json:"message"`
	Command string `json:"command"`
	Output  string `json:"aggregated_output"`
	Status  string `json:"status"`
	Changes []struct {
		Path string `json:"path"`
		Kind string `json:"kind"`
	} `json:"changes"`
}

// codexSession follows the events of one run of Codex.
type codexSession struct {
	*attempt
	retries
	commands running

	id        string
	answer    string
	completed bool
	usage     *pb.Usage
}

var (
	codexRetry  = lazy.Compile(`(?s)^Reconnecting\.\.\. (\d+)/\d+ \((.*)\)$`)
	codexStatus = lazy.Compile(`^(?:unexpected status|exceeded retry limit, last status:) (\d{3})`)
	codexReset  = lazy.Compile(`(?i)try again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)`)
)

func (s *codexSession) read(line []byte) {
	var event codexEvent
	if !readEvent(line, &event) {
		s.log(string(line))
		return
	}
	switch event.Type {
	case "thread.started":
		s.id = event.ThreadID
		s.log("Codex started")
		s.Activity("thinking")
	case "item.started":
		if event.Item.Command != "" {
			s.commands.started(event.Item.ID)
			s.announce(event.Item.Command)
		}
	case "item.completed":
		s.commands.ended(event.Item.ID)
		s.take(event.Item)
	case "error":
		s.warn(event.Message)
	case "turn.failed":
		if !s.gaveUp {
			s.fault = codexFault(event.Error.Message, time.Now())
		}
	case "turn.completed":
		s.completed = true
		if total, before := event.Usage, s.usedBefore(s.id); total != nil {
			s.usage = &pb.Usage{InputTokens: since(before.GetInputTokens(), total.Input), OutputTokens: since(before.GetOutputTokens(), total.Output)}
		}
	}
}

func (s *codexSession) take(item codexItem) {
	if item.Type == "error" {
		s.log(item.Message)
		return
	}
	if !s.gaveUp {
		s.fault = fault{} // The model has answered since.
	}
	switch item.Type {
	case "agent_message":
		s.answer = item.Text
		s.log(item.Text)
	case "command_execution":
		// Under a schema, remarks on the way have the shape of a result too.
		s.answer = ""
		s.logOutput(item.Output, item.Status == "failed")
	case "file_change":
		s.answer = ""
		for _, change := range item.Changes {
			s.announce(change.Kind + " " + strings.TrimPrefix(change.Path, s.Worktree+"/"))
		}
	}
}

func (s *codexSession) warn(message string) {
	retry := codexRetry.FindStringSubmatch(message)
	if retry == nil {
		s.log(message)
		return
	}
	nth, _ := strconv.Atoi(retry[1])
	s.announceRetry(retry[2], nth)
	f := codexFault(retry[2], time.Now())
	if f.cause == limited && f.wait <= 0 {
		// It now waits as long as a header asks, which it does not show, and which may be hours.
		s.giveUp(f)
	}
	s.retrying(f, nth)
}

// codexFault reads an error, which has nothing but a message. Only the start
// of it is Codex's own wording: the rest may quote the server.
func codexFault(message string, now time.Time) fault {
	f := fault{said: message, wait: waitIn(message)}
	opening := strings.TrimPrefix(strings.ReplaceAll(strings.ToLower(message), "’", "'"), "stream disconnected before completion: ")
	begins := func(phrase string) bool { return strings.HasPrefix(opening, phrase) }
	switch status := codexStatus.FindStringSubmatch(message); {
	case status != nil:
		code, _ := strconv.Atoi(status[1])
		f.cause = causeOf(code)
	case begins("missing environment variable"), begins("your access token could not be refreshed"):
		f.cause = badLogin
	case begins("quota exceeded"), begins("you're out of credits"), begins("your workspace is out of credits"), begins("to use codex with your chatgpt plan"):
		f.cause = noCredit
	case begins("you've hit your usage limit"):
		f.cause, f.wait = limited, codexResetIn(message, now)
	case begins("rate limit"), begins("selected model is at capacity"):
		f.cause = limited
	}
	return f
}

// codexResetIn reads a local time, such as "3:04 PM" for today or "Jan 2nd, 2027 3:04 PM".
func codexResetIn(message string, now time.Time) (seconds float64) {
	const dateLayout = "Jan 2, 2006"
	match := codexReset.FindStringSubmatch(message)
	if match == nil {
		return 0
	}
	date := match[1] + match[2]
	if date == "" {
		date = now.Format(dateLayout)
	}
	reset, err := time.ParseInLocation(dateLayout+" 3:04 PM", date+" "+match[3], now.Location())
	if err != nil {
		return 0
	}
	// The seconds were cut off.
	return reset.Add(time.Minute).Sub(now).Seconds()
}
