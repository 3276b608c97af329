package fakemodel

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
)

// Claude Code's tools, which the other APIs translate.
const (
	writeTool  = "Write"
	readTool   = "Read"
	bashTool   = "Bash"
	resultTool = "StructuredOutput"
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
	return usef(writeTool, `{"file_path":%s,"content":%s}`, path, content)
}

// Read reads a file.
func Read(path string) Reply { return usef(readTool, `{"file_path":%s}`, path) }

// Bash runs a command.
func Bash(command string) Reply { return usef(bashTool, `{"command":%s}`, command) }

// Result hands in a JSON object as Claude Code's structured output, or as another agent's last message.
func Result(object string) Reply { return Use(resultTool, object) }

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

func (r Reply) send(w http.ResponseWriter, api api, id string, to Request) {
	maps.Copy(w.Header(), r.header)
	if r.status != 0 {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(r.status)
		fmt.Fprint(w, api.errorBody(r))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	api.stream(w, api.translate(r, to.Tools), id, to.Model)
}

// action is the input of Write, Read or Bash.
type action struct {
	Path    string `json:"file_path"`
	Content string `json:"content"`
	Command string `json:"command"`
}

func (r Reply) action() (a action) {
	_ = json.Unmarshal([]byte(r.input), &a) // What does not parse is left for the agent to refuse.
	return a
}

// usef is Use with each text quoted into the format.
func usef(tool, format string, texts ...string) Reply {
	args := make([]any, len(texts))
	for i, text := range texts {
		args[i] = quoted(text)
	}
	return Use(tool, fmt.Sprintf(format, args...))
}

// event sends a named event, whose fields begin with a comma.
func event(w http.ResponseWriter, name, fields string) {
	fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", name, name, fields)
}

func quoted(text string) string {
	data, _ := json.Marshal(text) // A string always has a JSON form.
	return string(data)
}
