package check_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/worker/check"
)

func newJob(t *testing.T, commands ...string) check.Job {
	job := check.Job{Dir: t.TempDir(), Settings: &pb.RunSettings{}}
	job.Reset = func(context.Context) (*pb.CheckResult, error) {
		return nil, errors.Join(os.RemoveAll(job.Dir), os.Mkdir(job.Dir, 0o700))
	}
	for _, command := range commands {
		job.Settings.Checks = append(job.Settings.Checks, &pb.Check{Action: &pb.Check_Command{Command: command}})
	}
	return job
}

func all(job check.Job) check.Selection {
	return check.Select(job.Settings, nil, check.Subject{Base: true})
}

func run(t *testing.T, job check.Job) *pb.CheckRun {
	t.Helper()
	result, err := check.Run(t.Context(), job, all(job))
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
	job := newJob(t, `echo "$CI$FELLOE_TOKEN"`, "[ -e ../once ] || { touch ../once; echo race >&2; exit 2; }", "printf . >>tries; cat tries; exit 3", "echo never")
	var log strings.Builder
	var activities []string
	job.Log, job.Activity = &log, func(activity string) { activities = append(activities, activity) }
	expect.Equal(t, summary(run(t, job).GetResults()...), []string{
		"passed=true flaky=false exit status 0: true",
		"passed=true flaky=true exit status 2, then passed: race",
		"passed=false flaky=false exit status 3: .",
	})
	expect.Equal(t, len(activities), 8)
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
	if _, err := check.Run(ctx, job, all(job)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the cancellation", err)
	}
}

func TestASecondTryHasWhatEarlierChecksBuiltAndNothingOfTheFirst(t *testing.T) {
	t.Parallel()
	job := newJob(t, "touch built", "test -e built && ! mkdir ../flaked 2>/dev/null", "test -e snapshot || { touch snapshot; exit 1; }")
	expect.Equal(t, summary(run(t, job).GetResults()...), []string{
		"passed=true flaky=false exit status 0: ", "passed=true flaky=true exit status 1, then passed: ", "passed=false flaky=false exit status 1: ",
	})
}

func command(script, source string, optional bool) *pb.Check {
	return &pb.Check{Action: &pb.Check_Command{Command: script}, Source: source, Optional: optional}
}

func TestWhichChecksJudgeACommit(t *testing.T) {
	t.Parallel()
	test, lint, broken := command("true test", "Makefile", false), command("true lint", "Makefile", true), command("false lint", "Makefile", true)
	absent, planned := command("no-such-linter", "ci.yml", true), command("true planned", "plan.md:3", true)
	gone, narrow := command("false", "api/Makefile", false), command("false", "", false)
	gone.Dir, narrow.Paths = "api", []string{"api", "*.proto"}
	droppedEarlier := []*pb.DroppedCheck{{Check: broken}, {Check: planned}}
	type list = []*pb.Check
	for name, c := range map[string]struct {
		given, found list
		detection    *pb.Detection
		changed      string
		want         string
	}{
		"on the base, an optional one that fails is dropped": {
			found: list{broken, test, lint}, detection: &pb.Detection{FromPlan: list{planned, command("true test", "plan.md:4", true)}},
			want: "ran true test, true lint, true planned; new true test, true lint, true planned; dropped false lint",
		},
		"a dropped one stays out": {
			given: list{test}, found: list{test, broken}, detection: &pb.Detection{FromPlan: list{planned}, Dropped: droppedEarlier}, changed: "x", want: "ran true test",
		},
		"one that a task adds must pass":   {given: list{test}, found: list{test, broken}, detection: &pb.Detection{}, changed: "x", want: "ran true test, false lint RED; new false lint"},
		"unless its program is missing":    {given: list{test}, found: list{test, absent}, detection: &pb.Detection{}, changed: "x", want: "ran true test; dropped no-such-linter"},
		"and keeps its place in the order": {given: list{test}, found: list{lint, test}, detection: &pb.Detection{}, changed: "x", want: "ran true lint, true test; new true lint"},
		"a task cannot remove one":         {given: list{broken}, detection: &pb.Detection{}, changed: "x", want: "ran false lint RED"},
		"but can remove its folder":        {given: list{test, gone}, detection: &pb.Detection{}, changed: "x", want: "ran true test; skipped 1"},
		"with none, the plan's get another try": {
			detection: &pb.Detection{FromPlan: list{planned}, Dropped: droppedEarlier}, changed: "x", want: "ran true planned; new true planned",
		},
		"configured ones are all":  {given: list{test}, found: list{broken}, changed: "x", want: "ran true test"},
		"paths that are untouched": {given: list{narrow}, changed: "apiary/x", want: "skipped 1"},
		"paths that are touched":   {given: list{narrow}, changed: "deep/x.proto", want: "ran false RED"},
		"paths on the base":        {given: list{narrow}, want: "ran false RED"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := newJob(t)
			job.Settings.Checks = c.given
			got := expect.Must(check.Run(t.Context(), job, check.Select(job.Settings, c.detection, check.Subject{
				Base: c.changed == "", Changes: []*pb.FileChange{{Path: c.changed}}, Found: c.found, Has: func(name string) bool { return name == "." },
			})))
			expect.Equal(t, account(got), c.want)
		})
	}
}

func account(run *pb.CheckRun) string {
	var ran, found, dropped, parts []string
	for _, result := range run.GetResults() {
		ran = append(ran, result.GetName()+map[bool]string{false: " RED"}[result.GetPassed()])
	}
	for _, c := range run.GetDetected().GetChecks() {
		found = append(found, c.GetCommand())
	}
	for _, d := range run.GetDetected().GetDropped() {
		dropped = append(dropped, d.GetCheck().GetCommand())
	}
	for i, names := range [][]string{ran, found, dropped} {
		if len(names) > 0 {
			parts = append(parts, []string{"ran ", "new ", "dropped "}[i]+strings.Join(names, ", "))
		}
	}
	if len(run.GetSkipped()) > 0 {
		parts = append(parts, fmt.Sprint("skipped ", len(run.GetSkipped())))
	}
	return strings.Join(parts, "; ")
}
