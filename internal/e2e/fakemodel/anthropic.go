package fakemodel

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// anthropic is the Messages API, for Claude Code.
type anthropic struct{}

func (anthropic) read(r *http.Request) (Request, error) {
	var body struct {
		Model    string
		Tools    []struct{ Name string }
		Messages []struct {
			Role    string
			Content content
		}
	}
	err := json.NewDecoder(r.Body).Decode(&body)
	request := Request{Model: body.Model}
	for _, tool := range body.Tools {
		request.Tools = append(request.Tools, tool.Name)
	}
	for _, message := range body.Messages {
		if message.Role == "assistant" {
			request.Turn++
			continue
		}
		for _, part := range message.Content {
			if part.Type == "tool_result" {
				request.Results = append(request.Results, ToolResult{part.Content.text(), part.IsError})
			} else {
				request.hear(part.Text)
			}
		}
	}
	return request, err
}

func (anthropic) translate(reply Reply, _ []string) Reply { return reply }

func (anthropic) stream(w http.ResponseWriter, r Reply, id, model string) {
	start, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":`+quoted(r.text)+`}`, "end_turn"
	if r.tool != "" {
		start = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%s","name":%s,"input":{}}`, id, quoted(r.tool))
		delta, stop = `{"type":"input_json_delta","partial_json":`+quoted(r.input)+`}`, "tool_use"
	}
	event(w, "message_start", fmt.Sprintf(`,"message":{"id":"msg_%s","type":"message","role":"assistant","model":%s,"content":[],`+
		`"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"output_tokens":0}}`, id, quoted(model), InputTokens-cachedTokens, cachedTokens))
	event(w, "content_block_start", `,"index":0,"content_block":`+start)
	event(w, "content_block_delta", `,"index":0,"delta":`+delta)
	event(w, "content_block_stop", `,"index":0`)
	event(w, "message_delta", fmt.Sprintf(`,"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, stop, OutputTokens))
	event(w, "message_stop", "")
}

func (anthropic) errorBody(r Reply) string {
	return fmt.Sprintf(`{"type":"error","error":{"type":%s,"message":%s}}`, quoted(r.errorType), quoted(r.text))
}

// content is a list of blocks, which Anthropic and OpenAI let a client shorten to a string.
type content []block

type block struct {
	Type    string
	Text    string
	Content content
	IsError bool `json:"is_error"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*c = content{{Type: "text"}}
		return json.Unmarshal(data, &(*c)[0].Text)
	}
	return json.Unmarshal(data, (*[]block)(c))
}

func (c content) text() string {
	var text strings.Builder
	for _, part := range c {
		text.WriteString(part.Text + "\n")
	}
	return text.String()
}
