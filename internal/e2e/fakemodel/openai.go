package fakemodel

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/felloe-hq/felloe/internal/vocab"
)

// openAI is what its two APIs share.
type openAI struct{}

func (openAI) errorBody(r Reply) string {
	return fmt.Sprintf(`{"error":{"type":%[1]s,"code":%[1]s,"message":%s}}`, quoted(r.errorType), quoted(r.text))
}

// codeTool is how Codex's newer models reach every other tool. Its input is JavaScript.
const codeTool = "exec"

// responses is the Responses API, for Codex.
type responses struct{ openAI }

func (responses) read(r *http.Request) (Request, error) {
	var body struct {
		Model string
		Tools []struct{ Name string }
		Input []struct {
			Type, Role      string
			Content, Output content
			// Newer models are told of their tools in an item.
			Tools []struct{ Name string }
		}
	}
	err := json.NewDecoder(r.Body).Decode(&body)
	request := Request{Model: body.Model}
	for _, item := range body.Input {
		body.Tools = append(body.Tools, item.Tools...)
		switch {
		case item.Role == "assistant" || strings.HasSuffix(item.Type, "_call"):
			request.Turn++
		case strings.HasSuffix(item.Type, "_call_output"):
			request.Results = append(request.Results, ToolResult{Text: item.Output.text()})
		case item.Role == "user":
			request.hear(item.Content.text())
		}
	}
	for _, tool := range body.Tools {
		request.Tools = append(request.Tools, tool.Name)
	}
	return request, err
}

// translate uses the shell for everything, since Codex's other tools differ from model to model.
func (responses) translate(r Reply, tools []string) Reply {
	shell := func(command string) Reply {
		call := usef("exec_command", `{"cmd":%s,"login":false,"yield_time_ms":30000}`, command)
		if slices.Contains(tools, call.tool) {
			return call
		}
		return Use(codeTool, "// @exec: {\"yield_time_ms\": 60000}\ntext(await tools.exec_command("+call.input+"))")
	}
	switch a := r.action(); r.tool {
	case writeTool:
		return shell("printf %s " + vocab.ShellQuote(a.Content) + " > " + vocab.ShellQuote(a.Path))
	case readTool:
		return shell("cat " + vocab.ShellQuote(a.Path))
	case bashTool:
		return shell(a.Command)
	case resultTool:
		return Say(r.input)
	}
	return r
}

func (responses) stream(w http.ResponseWriter, r Reply, id, _ string) {
	item := fmt.Sprintf(`{"type":"message","id":"msg_%s","role":"assistant","content":[{"type":"output_text","text":%s}]}`, id, quoted(r.text))
	if r.tool == codeTool {
		item = fmt.Sprintf(`{"type":"custom_tool_call","call_id":"call_%s","name":%s,"input":%s}`, id, quoted(r.tool), quoted(r.input))
	} else if r.tool != "" {
		item = fmt.Sprintf(`{"type":"function_call","call_id":"call_%s","name":%s,"arguments":%s}`, id, quoted(r.tool), quoted(r.input))
	}
	event(w, "response.created", fmt.Sprintf(`,"response":{"id":"resp_%s"}`, id))
	event(w, "response.output_item.done", `,"output_index":0,"item":`+item)
	event(w, "response.completed", fmt.Sprintf(
		`,"response":{"id":"resp_%s","usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d},"output_tokens":%d,"total_tokens":%d}}`,
		id, InputTokens, cachedTokens, OutputTokens, InputTokens+OutputTokens))
}

// chat is the Chat Completions API, for OpenCode.
type chat struct{ openAI }

func (chat) read(r *http.Request) (Request, error) {
	var body struct {
		Model    string
		Tools    []struct{ Function struct{ Name string } }
		Messages []struct {
			Role    string
			Content content
		}
	}
	err := json.NewDecoder(r.Body).Decode(&body)
	request := Request{Model: body.Model}
	for _, tool := range body.Tools {
		request.Tools = append(request.Tools, tool.Function.Name)
	}
	for _, message := range body.Messages {
		switch message.Role {
		case "assistant":
			request.Turn++
		case "tool":
			request.Results = append(request.Results, ToolResult{Text: message.Content.text()})
		default:
			request.hear(message.Content.text())
		}
	}
	return request, err
}

func (chat) translate(r Reply, _ []string) Reply {
	switch a := r.action(); r.tool {
	case writeTool:
		return usef("write", `{"filePath":%s,"content":%s}`, a.Path, a.Content)
	case readTool:
		return usef("read", `{"filePath":%s}`, a.Path)
	case bashTool:
		return usef("bash", `{"command":%s,"description":"Runs a command"}`, a.Command)
	case resultTool:
		return Say(r.input)
	}
	return r
}

func (chat) stream(w http.ResponseWriter, r Reply, id, model string) {
	delta, finish := `"content":`+quoted(r.text), "stop"
	if r.tool != "" {
		delta = fmt.Sprintf(`"tool_calls":[{"index":0,"id":"call_%s","type":"function","function":{"name":%s,"arguments":%s}}]`, id, quoted(r.tool), quoted(r.input))
		finish = "tool_calls"
	}
	chunk := func(fields string) {
		fmt.Fprintf(w, "data: {\"id\":\"chat_%s\",\"model\":%s,%s}\n\n", id, quoted(model), fields)
	}
	chunk(`"choices":[{"index":0,"delta":{"role":"assistant",` + delta + `}}]`)
	chunk(fmt.Sprintf(`"choices":[{"index":0,"delta":{},"finish_reason":%q}],`+
		`"usage":{"prompt_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d},"completion_tokens":%d,"total_tokens":%d}`,
		finish, InputTokens, cachedTokens, OutputTokens, InputTokens+OutputTokens))
	fmt.Fprint(w, "data: [DONE]\n\n")
}
