package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
)

func TestHTTPCheckThatFailsFeedsTheFixLoopAndIsLogged(t *testing.T) {
	w := newWorld(t)
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(res http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		_, absent := os.Stat(filepath.Join(w.scratch, "deployed-badly"))
		switch {
		case calls.Add(1) == 1:
			res.Header().Set("Retry-After", "0")
			res.WriteHeader(http.StatusServiceUnavailable)
		case req.Method != http.MethodPost || string(body) != "strict" || req.Header.Get("Authorization") != "Bearer dummy-key":
			http.Error(res, "not the call that was configured", http.StatusBadRequest)
		case absent == nil:
			http.Error(res, "the schema has no price, says "+req.Header.Get("Authorization"), http.StatusUnprocessableEntity)
		default:
			res.WriteHeader(http.StatusAccepted)
		}
	}))
	t.Cleanup(server.Close)
	w.plan("Hello")
	w.Write(files{"felloe.yaml": fmt.Sprintf(`env: [STAGING_KEY]
checks:
  - http: {method: POST, url: "%s/validate", headers: {Authorization: "Bearer ${STAGING_KEY}"}, body: strict, status: 202}`, server.URL)})
	w.agent(`implement:1) mkdir "$E2E/deployed-badly"; behave ;; fix:1) rm -r "$E2E/deployed-badly"; behave ;;`)
	run := w.with("STAGING_KEY=dummy-key").run()
	result := run.result(0)

	name := "check: POST " + server.URL + "/validate"
	wantEqual(t, "the run's own log", logOf(result, ""), []string{name + " success", "final success"})
	wantEqual(t, "the task's log", logOf(result, "1"), []string{"implement success", name + " fail", "fix success", name + " success", "review success"})
	wantText(t, run.stdout.String(), "422", "the schema has no price")
	wantText(t, w.last("fix").saw("prompt"), "422", "the schema has no price")
	wantNoText(t, run.stdout.String()+run.stderr.String()+w.last("fix").saw("prompt"), "dummy-key")
}

func TestHTTPCheckThatGetsNoAnswerEndsAtItsDeadline(t *testing.T) {
	w := newWorld(t)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() }))
	t.Cleanup(server.Close)
	w.plan("Hello")
	w.Write(files{"felloe.yaml": fmt.Sprintf(`checks: [{http: {url: "%s/health", timeout: 100ms}}]`, server.URL)})
	result := w.run().result(1)

	w.wantNothingLanded(result, "red_base")
	wantEqual(t, "the log", logOf(result, ""), []string{"check: GET " + server.URL + "/health fail"})
	wantText(t, result.GetExecutionLog()[0].GetDetail(), "100ms")
}
