package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
)

// How much is shown of what the model says, of what a tool answers, and as an activity.
const (
	maxLogged     = 8 << 10
	maxToolOutput = 1 << 10
	maxActivity   = 120
)

// claudeBlock is one part of a message.
type claudeBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`

	// Of "tool_use".
	Name  string `json:"name"`
	Input struct {
		Command     string `json:"command"`
		FilePath    string `json:"file_path"`
		Pattern     string `json:"pattern"`
		Description string `json:"description"`
	} `json:"input"`

	// Of "tool_result": a string, or a list of blocks.
	Content json.RawMessage `json:"content"`
	IsError bool            `json:"is_error"`
}

// show tells a person what an event means, if it means anything to them.
func (s *claudeSession) show(event *claudeEvent) {
	switch event.Subtype {
	case "init":
		s.log("Claude Code started with " + event.Model)
		s.call.Activity("thinking")
	case "api_retry":
		s.announce(fmt.Sprintf("the model call failed (%s), retry %d", event.Error, event.Attempt))
	}
	for _, block := range event.Message.Content {
		switch block.Type {
		case "text":
			s.log(block.Text)
		case "tool_use":
			file := strings.TrimPrefix(block.Input.FilePath, s.call.Worktree+"/")
			s.announce(block.Name + " " + cmp.Or(block.Input.Command, file, block.Input.Pattern, block.Input.Description))
		case "tool_result":
			s.log(toolOutput(block))
		}
	}
}

func (s *claudeSession) announce(action string) {
	s.log("> " + action)
	blank := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	s.call.Activity(strings.Join(strings.FieldsFunc(clip(action, maxActivity), blank), " "))
}

func (s *claudeSession) log(text string) {
	if text = strings.TrimRightFunc(text, unicode.IsSpace); text != "" {
		fmt.Fprintln(s.call.Log, clip(text, maxLogged))
	}
}

func toolOutput(block claudeBlock) string {
	var text string
	var parts []claudeBlock
	if json.Unmarshal(block.Content, &text) != nil && json.Unmarshal(block.Content, &parts) == nil && len(parts) > 0 {
		text = parts[0].Text
	}
	if block.IsError {
		text = "error: " + text
	}
	return "  " + strings.ReplaceAll(clip(text, maxToolOutput), "\n", "\n  ")
}
