// Package fakemodel is a scripted stand-in for the model APIs of Anthropic, OpenAI and Google,
// enough to drive the real Claude Code, Codex, Gemini CLI and OpenCode.
package fakemodel

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

// The usage that every reply reports. Each API has its own way to say that a part of the input was cached.
const (
	InputTokens  = 100
	OutputTokens = 20
	cachedTokens = 30
)

// jobMark is in every prompt for a job, and in none of the reminders that agents add.
const jobMark = "## Your result"

// Request is one call to the model.
type Request struct {
	Model string
	// Body is all that was sent, the system's instructions included.
	Body string
	// Prompt is all that the user's side said for this job before the model's first reply.
	Prompt string
	// Earlier holds the prompts of the jobs before this one, in a conversation that was resumed.
	Earlier []string
	// Tools are the names of the tools on offer.
	Tools []string
	// Turn counts the model's earlier replies in this job. A retry has the same one.
	Turn int
	// Results are the answers to the model's tool calls in this job, in order.
	Results []ToolResult
}

// ToolResult is what a tool answered.
type ToolResult struct {
	Text string
	// IsError is false in the APIs that have no way to say so.
	IsError bool
}

// Script decides each reply. Conversations that run at once call it concurrently.
type Script func(Request) Reply

// Steps gives every job these replies in turn, and then only says that it has finished.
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
	mux.Handle("POST /v1/messages", s.speak(anthropic{}))
	mux.Handle("POST /v1/responses", s.speak(responses{}))
	mux.Handle("POST /v1/chat/completions", s.speak(chat{}))
	mux.Handle("POST /v1beta/models/{call}", s.speak(gemini{}))
	s.http = httptest.NewServer(mux)
	return s
}

// URL is where the server listens, with no path.
func (s *Server) URL() string { return s.http.URL }

// Close stops the server.
func (s *Server) Close() { s.http.Close() }

// Requests returns the requests that the script has been given.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// api is one vendor's wire format, with the tools of the agent that uses it.
type api interface {
	read(r *http.Request) (Request, error)
	// translate gives one of Claude Code's tool calls as this agent's.
	translate(reply Reply, tools []string) Reply
	stream(w http.ResponseWriter, reply Reply, id, model string)
	errorBody(reply Reply) string
}

func (s *Server) speak(api api) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body strings.Builder
		r.Body = io.NopCloser(io.TeeReader(r.Body, &body))
		request, err := api.read(r)
		request.Body = body.String()
		switch {
		case err != nil:
			Fail(http.StatusBadRequest, "invalid_request_error", err.Error()).send(w, api, "", request)
		case len(request.Tools) == 0:
			// Side requests, such as for a title, offer no tools and are no part of the script.
			Say("OK").send(w, api, "aside", request)
		default:
			s.mu.Lock()
			s.requests = append(s.requests, request)
			id := fmt.Sprint(len(s.requests))
			s.mu.Unlock()
			s.script(request).send(w, api, id, request)
		}
	}
}

// hear takes the next text of the user's side.
func (r *Request) hear(text string) {
	if strings.Contains(text, jobMark) && strings.Contains(r.Prompt, jobMark) {
		r.Earlier = append(r.Earlier, r.Prompt)
		r.Prompt, r.Turn, r.Results = "", 0, nil
	}
	if r.Turn == 0 {
		r.Prompt += text + "\n"
	}
}
