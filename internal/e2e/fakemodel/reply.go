package fakemodel

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
)

// Reply is one answer of the model: text, a tool call or an HTTP error.
type Reply struct {
	text        string
	tool, input string
	status      int
	errorType   string
	header      http.Header
}

// Say ends the model's turn with text.
func Say(text string) Reply { return Reply{text: text} }

// Use calls a tool with a JSON object.
func Use(tool, input string) Reply { return Reply{tool: tool, input: input} }

// Write writes a file. A relative path starts from the agent's directory.
func Write(path, content string) Reply {
	return Use("Write", fmt.Sprintf(`{"file_path":%s,"content":%s}`, quoted(path), quoted(content)))
}

// Read reads a file.
func Read(path string) Reply { return Use("Read", fmt.Sprintf(`{"file_path":%s}`, quoted(path))) }

// Bash runs a command.
func Bash(command string) Reply { return Use("Bash", fmt.Sprintf(`{"command":%s}`, quoted(command))) }

// Result hands in a JSON object as the structured output.
func Result(object string) Reply { return Use("StructuredOutput", object) }

// Fail answers with an HTTP error, such as 429 and "rate_limit_error".
func Fail(status int, errorType, message string) Reply {
	return Reply{status: status, errorType: errorType, text: message}
}

// WithHeader returns the reply with one more HTTP header.
func (r Reply) WithHeader(name, value string) Reply {
	header := http.Header{}
	maps.Copy(header, r.header)
	header.Set(name, value)
	r.header = header
	return r
}

func (r Reply) send(w http.ResponseWriter, id, model string) {
	maps.Copy(w.Header(), r.header)
	if r.status != 0 {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(r.status)
		fmt.Fprintf(w, `{"type":"error","error":{"type":%s,"message":%s}}`, quoted(r.errorType), quoted(r.text))
		return
	}
	start, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":`+quoted(r.text)+`}`, "end_turn"
	if r.tool != "" {
		start = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%s","name":%s,"input":{}}`, id, quoted(r.tool))
		delta, stop = `{"type":"input_json_delta","partial_json":`+quoted(r.input)+`}`, "tool_use"
	}
	w.Header().Set("Content-Type", "text/event-stream")
	event := func(name, fields string) { fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", name, name, fields) }
	event("message_start", fmt.Sprintf(
		`,"message":{"id":"msg_%s","type":"message","role":"assistant","model":%s,"content":[],"usage":{"input_tokens":%d,"output_tokens":0}}`,
		id, quoted(model), InputTokens))
	event("content_block_start", `,"index":0,"content_block":`+start)
	event("content_block_delta", `,"index":0,"delta":`+delta)
	event("content_block_stop", `,"index":0`)
	event("message_delta", fmt.Sprintf(`,"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, stop, OutputTokens))
	event("message_stop", "")
}

func quoted(text string) string {
	data, _ := json.Marshal(text) // A string always has a JSON form.
	return string(data)
}
