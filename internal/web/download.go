package web

import (
	"net/http"
	"net/url"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

func logPath(runID, taskID string) string {
	return "/log?" + url.Values{"run": {runID}, "task": {taskID}}.Encode()
}

func diffPath(project, base, head string) string {
	return "/diff?" + url.Values{"project": {project}, "base": {base}, "head": {head}}.Encode()
}

func downloadLog(v *visit) error {
	req := &pb.ReadLogRequest{RunId: v.r.FormValue("run"), TaskId: v.r.FormValue("task")}
	return v.download(func(to *textResponse) error { return v.hub.CopyLog(v.r.Context(), to, req) })
}

func downloadDiff(v *visit) error {
	req := &pb.DiffRequest{Project: v.r.FormValue("project"), Base: v.r.FormValue("base"), Head: v.r.FormValue("head")}
	return v.download(func(to *textResponse) error { return v.hub.CopyDiff(v.r.Context(), to, req) })
}

// textResponse notes whether a response has begun, after which it can no longer become an error page.
type textResponse struct {
	w     http.ResponseWriter
	begun bool
}

func (t *textResponse) Write(data []byte) (int, error) {
	t.begun = true
	return t.w.Write(data)
}

func (v *visit) download(copyTo func(*textResponse) error) error {
	v.w.Header().Set("Content-Type", plainText+"; charset=utf-8")
	response := &textResponse{w: v.w}
	err := copyTo(response)
	if err != nil && response.begun {
		// A broken connection keeps half a file from passing for the whole.
		panic(http.ErrAbortHandler)
	}
	return err
}
