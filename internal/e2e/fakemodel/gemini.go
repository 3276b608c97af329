package fakemodel

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// gemini is Google's streamGenerateContent, for Gemini CLI.
type gemini struct{}

func (gemini) read(r *http.Request) (Request, error) {
	model, method, _ := strings.Cut(r.PathValue("call"), ":")
	if method != "streamGenerateContent" {
		return Request{}, fmt.Errorf("%s is not served", method)
	}
	var body struct {
		Tools    []struct{ FunctionDeclarations []struct{ Name string } }
		Contents []struct {
			Role  string
			Parts []struct {
				Text             string
				FunctionResponse *struct {
					Response struct{ Output, Error string }
				}
			}
		}
	}
	err := json.NewDecoder(r.Body).Decode(&body)
	request := Request{Model: model}
	for _, tools := range body.Tools {
		for _, tool := range tools.FunctionDeclarations {
			request.Tools = append(request.Tools, tool.Name)
		}
	}
	for _, message := range body.Contents {
		if message.Role == "model" {
			request.Turn++
			continue
		}
		for _, part := range message.Parts {
			if answer := part.FunctionResponse; answer != nil {
				request.Results = append(request.Results, ToolResult{answer.Response.Output + answer.Response.Error, answer.Response.Error != ""})
			} else {
				request.hear(part.Text)
			}
		}
	}
	return request, err
}

func (gemini) translate(r Reply, _ []string) Reply {
	switch r.tool {
	case writeTool:
		return Use("write_file", r.input)
	case readTool:
		return Use("read_file", r.input)
	case bashTool:
		return Use("run_shell_command", r.input)
	case resultTool:
		return Say(r.input)
	}
	return r
}

func (gemini) stream(w http.ResponseWriter, r Reply, _, _ string) {
	part := `{"text":` + quoted(r.text) + `}`
	if r.tool != "" {
		part = fmt.Sprintf(`{"functionCall":{"name":%s,"args":%s}}`, quoted(r.tool), strings.ReplaceAll(r.input, "\n", " "))
	}
	fmt.Fprintf(w, `data: {"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}],`+
		`"usageMetadata":{"promptTokenCount":%d,"cachedContentTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d}}`+"\n\n",
		part, InputTokens, cachedTokens, OutputTokens, InputTokens+OutputTokens)
}

// errorBody repeats the retry-after header in the body, which is where Google gives it.
func (gemini) errorBody(r Reply) string {
	var details string
	if seconds := r.header.Get("retry-after"); seconds != "" {
		details = fmt.Sprintf(`{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":%s}`, quoted(seconds+"s"))
	}
	return fmt.Sprintf(`{"error":{"code":%d,"status":%s,"message":%s,"details":[%s]}}`, r.status, quoted(r.errorType), quoted(r.text), details)
}
