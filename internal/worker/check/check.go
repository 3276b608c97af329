// Package check finds and runs the commands and HTTP calls that judge a commit,
// and the setup command that they need.
package check

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/detect"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/worker/proc"
)

const (
	defaultTimeout = 30 * time.Minute
	// keptOutput is how much of the end of a check's output goes into its result.
	keptOutput = 16 << 10
)

// Job says where and how to run a run's setup and checks.
type Job struct {
	// Dir is the worktree's root.
	Dir      string
	Settings *pb.RunSettings
	// StampPath is a file outside the worktree where setup remembers its inputs.
	// Empty means that setup runs every time.
	StampPath string
	// Owner marks the processes, for proc.Reap.
	Owner   string
	Sandbox proc.Sandbox
	// Log, if set, gets all output.
	Log io.Writer
	// Activity, if set, is told of each command before it starts.
	Activity func(string)
}

// outcome is how one try ended.
type outcome struct {
	passed, timedOut bool
	detail, output   string
}

func timedOut(limit time.Duration) outcome {
	return outcome{timedOut: true, detail: fmt.Sprint("timed out after ", limit)}
}

// Run runs the checks in order, up to the first that is red. It does not run setup.
// A red check is no error: that means a cancelled context or a fault of this machine.
func Run(ctx context.Context, job Job) (*pb.CheckRun, error) {
	run := &pb.CheckRun{Detected: job.detect()}
	checks := job.Settings.GetChecks()
	if len(checks) == 0 {
		checks = run.GetDetected().GetChecks()
	}
	for _, c := range checks {
		result, err := job.judge(ctx, c)
		if err != nil {
			return nil, fmt.Errorf("run the check %q: %w", report.CheckName(c), err)
		}
		run.Results = append(run.Results, result)
		if !result.GetPassed() {
			break
		}
	}
	return run, ctx.Err()
}

// detect finds what the settings leave to detection.
func (j Job) detect() *pb.Detected {
	wantChecks := len(j.Settings.GetChecks()) == 0 && !j.Settings.GetNoChecks()
	found := detect.Project(os.DirFS(j.Dir))
	if !wantChecks {
		found.Checks = nil
	}
	if j.setupConfigured() {
		found.Setup = ""
	}
	if !wantChecks && found.GetSetup() == "" {
		return nil
	}
	return found
}

// judge tries a check, and once more if it is red without having timed out.
func (j Job) judge(ctx context.Context, c *pb.Check) (*pb.CheckResult, error) {
	name, started := report.CheckName(c), time.Now()
	// Both tries share a key, so that a server acts on them once.
	idempotencyKey := rand.Text()
	try := func(activity string) (outcome, error) {
		j.announce(activity + name)
		if call := c.GetHttp(); call != nil {
			return j.call(ctx, call, idempotencyKey)
		}
		return j.command(ctx, c.GetCommand())
	}

	first, err := try("check: ")
	if err != nil || first.passed || first.timedOut {
		return first.result(name, started), err
	}
	second, err := try("check again: ")
	if !second.passed {
		return second.result(name, started), err
	}
	result := first.result(name, started)
	result.Passed, result.Flaky = true, true
	result.Detail += ", then passed"
	return result, nil
}

// Once announces an activity, and runs one command one time as a check would be run.
func Once(ctx context.Context, job Job, activity, command string) (*pb.CheckResult, error) {
	job.announce(activity)
	started := time.Now()
	o, err := job.command(ctx, command)
	return o.result(command, started), err
}

func (o outcome) result(name string, started time.Time) *pb.CheckResult {
	return &pb.CheckResult{Name: name, Passed: o.passed, TimedOut: o.timedOut, Detail: o.detail, Output: o.output, Duration: durationpb.New(time.Since(started))}
}

func (j Job) command(ctx context.Context, script string) (outcome, error) {
	tail := proc.NewTail(keptOutput)
	output := io.MultiWriter(tail, j.log())
	exit, err := proc.Run(ctx, proc.Command{
		Argv:    j.Sandbox.Wrap(proc.Shell(script), j.Dir, j.Dir),
		Dir:     j.Dir,
		Env:     j.Sandbox.Environ(nil, "CI=true"),
		Stdout:  output,
		Stderr:  output,
		Timeout: j.timeout(),
		Owner:   j.Owner,
	})
	o := outcome{passed: exit == 0, detail: fmt.Sprint("exit status ", exit)}
	if errors.Is(err, proc.ErrTimeout) && ctx.Err() == nil {
		o, err = timedOut(j.timeout()), nil
	}
	o.output = tail.String()
	return o, err
}

// timeout limits one try. Zero means no limit.
func (j Job) timeout() time.Duration {
	if limit := j.Settings.GetCheckTimeout(); limit != nil {
		return limit.AsDuration()
	}
	return defaultTimeout
}

func (j Job) log() io.Writer {
	if j.Log == nil {
		return io.Discard
	}
	return j.Log
}

func (j Job) announce(activity string) {
	_, _ = fmt.Fprintln(j.log(), activity)
	if j.Activity != nil {
		j.Activity(activity)
	}
}
