package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
)

func TestDemoFindsABugFixesItAndDeliversAWorkingProgram(t *testing.T) {
	slow(t)
	w := newWorld(t)
	// With this test's cache and settings, the standard library is compiled already.
	for _, name := range []string{"GOCACHE", "GOFLAGS", "CGO_ENABLED"} {
		w.setenv(name + "=" + strings.TrimSpace(string(expect.Must(exec.Command("go", "env", name).Output()))))
	}
	w.setenv("GOTOOLCHAIN=local", "GOPROXY=off", "FELLOE_TOKEN=of another hub")
	// Otherwise go leaves a child that writes to HOME after the test.
	w.start("go", "telemetry", "off").ok()
	demo, err := filepath.Abs(root + "/examples/demo/run.sh")
	expect.OK(t, err)

	run := w.start("sh", demo, filepath.Join(bin, "hub"))
	wantText(t, run.ok(), "scripted stand-in", "Completed tasks: 3/3", "3 of 3 criteria met",
		"Task 1: fix round 1/5 (1 addressed, 0 open", "Task 2: minor (deferred): WithTip has no comment", "Task 3: complete")
	run.says("`go test ./...` passed", "dividing by zero people panics")
	state, err := os.ReadDir(w.folder("state"))
	expect.OK(t, err)
	wantEqual(t, "entries in the user's state folder", len(state), 0)

	project := w.in(run.await(run.stdout, `(?m)^  cd (.+)$`)[1])
	project.Git("switch", "--quiet", "felloe/split-bills")
	wantText(t, project.start("go", "run", ".", "-people", "3", "-tip", "10", "60", "40").ok(), "person 3 pays 36.66")
	project.start("go", "run", ".", "-people", "0", "10").exit(1).says("cannot split between 0 people")
}
