package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
)

func TestGrpcurlCommandsInTheDocsWork(t *testing.T) {
	grpcurl := os.Getenv("FELLOE_TEST_GRPCURL")
	if grpcurl == "" {
		t.Skip(`set FELLOE_TEST_GRPCURL to what "go tool -modfile=.ci/tools/grpcurl/go.mod -n grpcurl" prints`)
	}
	w := newWorld(t)
	docs, err := os.ReadFile(root + "/docs/protocol.md")
	expect.OK(t, err)
	commands := regexp.MustCompile("(?s)```sh\n(.*?)```").FindSubmatch(docs)
	if commands == nil {
		t.Fatal("docs/protocol.md has no shell commands")
	}
	tools := w.folder("tools")
	expect.OK(t, os.Symlink(grpcurl, filepath.Join(tools, "grpcurl")))
	hub := w.with().serve()
	w.setenv("DATA="+hub.data, "ADDR="+hub.address, "PATH="+bin+":"+tools)

	wantText(t, w.start("sh", "-ec", string(commands[1])).ok(),
		"felloe.v1.GitService\n", "felloe.v1.RunService\n", "felloe.v1.TaskService\n", "felloe.v1.TokenService\n", "felloe.v1.WorkerService\n",
		`"status": "SERVING"`, `"title": "Try the API"`, `"state": "submitted"`, `"state": "running"`)

	call := func(token, request string) *process {
		return w.with("TOKEN="+token, "REQUEST="+request).start("sh", "-c",
			`grpcurl -cacert "$DATA/ca.pem" -H "authorization: Bearer $TOKEN" -d "$REQUEST" "$ADDR" felloe.v1.TaskService/TransitionTask`)
	}
	wantText(t, call(hub.token, `{"requestId": "claim-t1", "taskId": "t1", "operation": "claim"}`).ok(), `"attempt": 1`)
	for _, c := range []struct{ token, request, code string }{
		{"", `{"taskId": "t1", "operation": "submit"}`, "Unauthenticated"},
		{hub.token, `{"taskId": "t1", "operation": "claim"}`, "FailedPrecondition"},
		{hub.token, `{"taskId": "t1", "operation": "submit", "expectedAttempt": 2}`, "Aborted"},
		{hub.token, `{"taskId": "t1", "operation": "dance"}`, "InvalidArgument"},
		{hub.token, `{"taskId": "t2", "operation": "claim"}`, "NotFound"},
	} {
		refusal := call(c.token, c.request)
		refusal.wait()
		refusal.says("Code: " + c.code)
	}
}
