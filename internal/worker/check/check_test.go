package check_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/worker/check"
)

func newJob(t *testing.T, commands ...string) check.Job {
	job := check.Job{Dir: t.TempDir(), StampPath: filepath.Join(t.TempDir(), "stamp"), Settings: &pb.RunSettings{}}
	for _, command := range commands {
		job.Settings.Checks = append(job.Settings.Checks, &pb.Check{Action: &pb.Check_Command{Command: command}})
	}
	return job
}

func write(t *testing.T, job check.Job, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(job.Dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, job check.Job) *pb.CheckRun {
	t.Helper()
	result, err := check.Run(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func summary(results ...*pb.CheckResult) []string {
	var lines []string
	for _, r := range results {
		lines = append(lines, fmt.Sprintf("passed=%t flaky=%t %s: %s", r.GetPassed(), r.GetFlaky(), r.GetDetail(), strings.TrimSpace(r.GetOutput())))
	}
	return lines
}

func TestChecksRunInOrderUpToTheFirstRed(t *testing.T) {
	t.Setenv("FELLOE_TOKEN", "dummy")
	job := newJob(t, `echo "$CI$FELLOE_TOKEN"`, "[ -e once ] || { touch once; echo race >&2; exit 2; }", "printf . >>tries; cat tries; exit 3", "echo never")
	var log strings.Builder
	var activities []string
	job.Log, job.Activity = &log, func(activity string) { activities = append(activities, activity) }
	expect.Equal(t, summary(run(t, job).GetResults()...), []string{
		"passed=true flaky=false exit status 0: true",
		"passed=true flaky=true exit status 2, then passed: race",
		"passed=false flaky=false exit status 3: ..",
	})
	expect.Equal(t, len(activities), 5)
	expect.Equal(t, strings.Contains(log.String(), "\nrace\n"), true)
}

func TestATimedOutCheckIsRedAtOnce(t *testing.T) {
	t.Parallel()
	job := newJob(t, "sleep 60")
	job.Settings.CheckTimeout = durationpb.New(50 * time.Millisecond)
	tries := 0
	job.Activity = func(string) { tries++ }
	expect.Equal(t, summary(run(t, job).GetResults()...), []string{"passed=false flaky=false timed out after 50ms: "})
	expect.Equal(t, tries, 1)
}

func TestOnlyTheEndOfTheOutputIsKept(t *testing.T) {
	t.Parallel()
	output := run(t, newJob(t, `seq 100000; printf '\377end'`)).GetResults()[0].GetOutput()
	if len(output) > 16<<10 || len(output) < 15<<10 || !strings.HasSuffix(output, "100000\nend") {
		t.Errorf("kept %d bytes that end in %q", len(output), output[max(0, len(output)-20):])
	}
}

func TestCancellingIsNoVerdict(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	job := newJob(t, "sleep 60")
	job.Activity = func(string) { cancel() }
	if _, err := check.Run(ctx, job); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the cancellation", err)
	}
}

func TestDetectionFillsOnlyWhatTheSettingsLeaveOpen(t *testing.T) {
	t.Parallel()
	job := newJob(t)
	write(t, job, "Makefile", "test:\n\t@true\n")
	write(t, job, "uv.lock", "")
	got := run(t, job)
	expect.Equal(t, got.GetResults()[0].GetName(), "make test")
	expect.Equal(t, got.GetDetected().GetChecks()[0].GetCommand(), "make test")
	expect.Equal(t, got.GetDetected().GetSetup(), "uv sync --frozen")

	job.Settings.NoChecks = true
	got = run(t, job)
	expect.Equal(t, len(got.GetResults())+len(got.GetDetected().GetChecks()), 0)
	job.Settings.Setup = new("")
	expect.Equal(t, run(t, job).GetDetected() == nil, true)
}

func TestSetupRunsAgainOnlyWhenItMust(t *testing.T) {
	t.Parallel()
	job := newJob(t)
	expect := func(why, want string) {
		t.Helper()
		result, err := check.Setup(t.Context(), job)
		got := "skipped"
		if result != nil {
			got = result.GetDetail()
		}
		if err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", why, got, err, want)
		}
	}
	expect("nothing to do", "skipped")
	job.Settings.Setup = new("echo ran >>runs; sh ./setup.sh")
	write(t, job, "setup.sh", "true")
	expect("first time", "exit status 0")
	write(t, job, "main.c", "")
	expect("other files changed", "skipped")
	write(t, job, "package-lock.json", "{}")
	expect("a lockfile changed", "exit status 0")
	write(t, job, "setup.sh", "exit 4")
	expect("its script changed", "exit status 4")
	expect("it failed", "exit status 4")
	write(t, job, "setup.sh", "true")
	expect("it failed since these inputs", "exit status 0")
	job.Settings.Setup = new("true")
	expect("the command changed", "exit status 0")
	if err := os.Remove(job.StampPath); err != nil {
		t.Fatal(err)
	}
	expect("the worktree was rebuilt", "exit status 0")
}
