// Package fakemodel is a scripted stand-in for the Anthropic Messages API, enough to drive the real Claude Code.
package fakemodel

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

// The usage that every reply reports.
const (
	InputTokens  = 100
	OutputTokens = 20
)

// Request is one call to the model.
type Request struct {
	Model string
	// Prompt is all that the user's side said before the model's first reply.
	Prompt string
	// Tools are the names of the tools on offer.
	Tools []string
	// Turn counts the model's earlier replies in this conversation. A retry has the same one.
	Turn int
	// Results are the answers to the model's tool calls so far, in order.
	Results []ToolResult
}

// ToolResult is what a tool answered.
type ToolResult struct {
	Text    string
	IsError bool
}

// Script decides each reply. Conversations that run at once call it concurrently.
type Script func(Request) Reply

// Steps gives every conversation these replies in turn, and then only says that it has finished.
func Steps(replies ...Reply) Script {
	return func(r Request) Reply {
		if r.Turn < len(replies) {
			return replies[r.Turn]
		}
		return Say("Finished.")
	}
}

// Server is a model on a loopback port.
type Server struct {
	script Script
	http   *httptest.Server

	mu       sync.Mutex
	requests []Request
}

// Start serves script until Close.
func Start(script Script) *Server {
	s := &Server{script: script}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", s.answer)
	s.http = httptest.NewServer(mux)
	return s
}

// Close stops the server.
func (s *Server) Close() { s.http.Close() }

// Env returns the variables that make Claude Code talk to this server, with a dummy key, and to nothing else.
// home is a new folder for all that it keeps.
func (s *Server) Env(home string) []string {
	return []string{
		"HOME=" + home,
		// The default is shared by everyone who is root in a user namespace.
		"CLAUDE_CODE_TMPDIR=" + home,
		"ANTHROPIC_BASE_URL=" + s.http.URL,
		"ANTHROPIC_API_KEY=dummy",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"DISABLE_AUTOUPDATER=1",
		"DISABLE_TELEMETRY=1",
		"DISABLE_ERROR_REPORTING=1",
	}
}

// Requests returns the requests that the script has been given.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	var body requestBody
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		Fail(http.StatusBadRequest, "invalid_request_error", err.Error()).send(w, "", "")
		return
	}
	request := body.request()
	// Side requests, such as for a title, offer no tools and are no part of the script.
	if len(request.Tools) == 0 {
		Say("OK").send(w, "aside", request.Model)
		return
	}
	s.mu.Lock()
	s.requests = append(s.requests, request)
	id := fmt.Sprint(len(s.requests))
	s.mu.Unlock()
	s.script(request).send(w, id, request.Model)
}

type requestBody struct {
	Model    string
	Tools    []struct{ Name string }
	Messages []struct {
		Role    string
		Content content
	}
}

func (b requestBody) request() Request {
	r := Request{Model: b.Model}
	for _, tool := range b.Tools {
		r.Tools = append(r.Tools, tool.Name)
	}
	for _, message := range b.Messages {
		if message.Role == "assistant" {
			r.Turn++
		} else if r.Turn == 0 {
			r.Prompt += message.Content.text()
		}
		for _, part := range message.Content {
			if part.Type == "tool_result" {
				r.Results = append(r.Results, ToolResult{part.Content.text(), part.IsError})
			}
		}
	}
	return r
}

// content is a list of blocks, which the API lets a client shorten to a string.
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
