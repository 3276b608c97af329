package agent

import (
	"cmp"
	"encoding/json"
	"strings"
)

// claudeBlock is one part of a message.
type claudeBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`

	// Of "tool_use".
	ID    string      `json:"id"`
	Name  string      `json:"name"`
	Input claudeInput `json:"input"`

	// Of "tool_result": a string, or a list of blocks.
	Content   json.RawMessage `json:"content"`
	IsError   bool            `json:"is_error"`
	ToolUseID string          `json:"tool_use_id"`
}

type claudeInput struct {
	Command     string `json:"command"`
	FilePath    string `json:"file_path"`
	Pattern     string `json:"pattern"`
	Description string `json:"description"`
}

func (s *claudeSession) describe(tool string, input claudeInput) string {
	return tool + " " + cmp.Or(input.Command, strings.TrimPrefix(input.FilePath, s.Worktree+"/"), input.Pattern, input.Description)
}

// show tells a person what an event means, if it means anything to them.
func (s *claudeSession) show(event *claudeEvent) {
	switch event.Subtype {
	case "init":
		s.log("Claude Code started with " + event.Model)
		s.Activity("thinking")
	case "api_retry":
		s.announceRetry(event.Error, event.Attempt)
	}
	for _, block := range event.Message.Content {
		switch block.Type {
		case "text":
			s.log(block.Text)
		case "tool_use":
			s.announce(s.describe(block.Name, block.Input))
		case "tool_result":
			s.logOutput(toolOutput(block), block.IsError)
		}
	}
}

func toolOutput(block claudeBlock) string {
	var text string
	var parts []claudeBlock
	if json.Unmarshal(block.Content, &text) != nil && json.Unmarshal(block.Content, &parts) == nil && len(parts) > 0 {
		text = parts[0].Text
	}
	return text
}
