package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/worker/proc"
	"github.com/felloe-hq/felloe/internal/worker/prompt"
)

const (
	defaultJobTimeout  = time.Hour
	defaultIdleTimeout = 10 * time.Minute
	// stderrKept is how much of standard error goes into a failure's message.
	stderrKept = 2 << 10
)

// The files of the agent protocol, in Call.Dir.
const (
	briefFile    = "brief.md"
	findingsFile = "findings.json"
	criteriaFile = "criteria.json"
	resultFile   = "result.json"
)

// driver is what differs from one agent program to the next.
type driver interface {
	// handIn tells the agent where its result goes.
	handIn(resultPath string) string
	// drive runs the program and says how it ended.
	drive(ctx context.Context, a *attempt) *pb.Outcome
}

// driven is an Agent: a driver, and all that drivers share.
type driven struct {
	preset
	// env is set for this agent only.
	env []string
}

func (d driven) Name() string { return d.name }

func (d driven) Run(ctx context.Context, call Call) *pb.Outcome {
	a := &attempt{Call: call, agent: d, kind: vocab.JobKind(call.Assignment.GetJob().GetKind()), stderr: proc.NewTail(stderrKept)}
	var outcome *pb.Outcome
	if err := a.prepare(d.driver.handIn(a.path(resultFile))); err != nil {
		outcome = failed(pb.FailureKind_FAILURE_KIND_WORKER, "cannot prepare the agent's job: %v", err)
	} else {
		outcome = d.driver.drive(ctx, a)
	}
	outcome.Agent = d.name
	if failure := outcome.GetFailure(); failure != nil {
		if end := strings.TrimSpace(a.stderr.String()); end != "" {
			failure.Message += "\nThe end of its standard error:\n" + end
		}
	}
	return outcome
}

// attempt is a call, made ready to run.
type attempt struct {
	Call
	agent  driven
	kind   vocab.JobKind
	prompt string
	stderr *proc.Tail
}

func (a *attempt) path(file string) string { return filepath.Join(a.Dir, file) }

// prepare writes the protocol's files and renders the prompt.
func (a *attempt) prepare(handIn string) error {
	err := errors.Join(
		os.RemoveAll(a.path(resultFile)),
		os.WriteFile(a.path(briefFile), []byte(a.Assignment.GetBrief()), 0o600),
		writeList(a.path(findingsFile), a.Assignment.GetFindings()),
		writeList(a.path(criteriaFile), a.Assignment.GetCriteria()),
	)
	if err != nil {
		return err
	}
	data := prompt.Data{Assignment: a.Assignment, PlanDir: a.PlanDir, DiffPath: a.DiffPath, HandIn: handIn}
	if a.kind.Judges() {
		if data.Diff, data.DiffSize, err = readDiff(a.DiffPath); err != nil {
			return fmt.Errorf("read the diff: %w", err)
		}
	}
	a.prompt, err = prompt.Render(data)
	return err
}

// readDiff returns the size of a diff, and its text if it fits in a prompt.
func readDiff(path string) (text string, size int64, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", 0, err
	}
	if info.Size() > prompt.MaxInlineDiff {
		return "", info.Size(), nil
	}
	data, err := os.ReadFile(path)
	return validText(string(data)), info.Size(), err
}

func writeList[M proto.Message](path string, messages []M) error {
	items := make([]json.RawMessage, len(messages))
	for i, message := range messages {
		var err error
		if items[i], err = (protojson.MarshalOptions{EmitDefaultValues: true}).Marshal(message); err != nil {
			return err
		}
	}
	data, err := json.MarshalIndent(items, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o600)
}

// command returns argv as a process with the prompt, the protocol's variables and the run's limits.
func (a *attempt) command(argv []string, stdout io.Writer) proc.Command {
	job, settings := a.Assignment.GetJob(), a.Assignment.GetSettings()
	return proc.Command{
		Argv: a.Sandbox.Wrap(argv, a.Worktree, a.Dir),
		Dir:  a.Worktree,
		Env: a.Sandbox.Environ(a.agent.pass, append(slices.Clone(a.agent.env),
			"FELLOE_JOB="+job.GetKind(),
			"FELLOE_TASK="+a.Assignment.GetTaskPlanId(),
			"FELLOE_ROUND="+strconv.Itoa(int(job.GetRound())),
			"FELLOE_TIER="+job.GetTier(),
			"FELLOE_BRIEF="+a.path(briefFile),
			"FELLOE_PLAN_DIR="+a.PlanDir,
			"FELLOE_DIFF="+a.DiffPath,
			"FELLOE_FINDINGS="+a.path(findingsFile),
			"FELLOE_CRITERIA="+a.path(criteriaFile),
			"FELLOE_RESULT="+a.path(resultFile),
		)...),
		Stdin:       strings.NewReader(a.prompt),
		Stdout:      stdout,
		Stderr:      io.MultiWriter(a.stderr, a.Log),
		Timeout:     durationOr(settings.GetJobTimeout(), defaultJobTimeout),
		IdleTimeout: durationOr(settings.GetIdleTimeout(), defaultIdleTimeout),
		Owner:       a.Owner,
	}
}

func durationOr(d *durationpb.Duration, absent time.Duration) time.Duration {
	if d == nil {
		return absent
	}
	return d.AsDuration()
}

func (d driven) Probe(ctx context.Context, call Call) error {
	if _, scripted := d.driver.(shell); scripted {
		return nil
	}
	a := &attempt{Call: call, agent: d, stderr: proc.NewTail(stderrKept)}
	_, err := proc.Run(ctx, a.command(append(slices.Clone(d.command), "--version"), a.Log))
	return err
}
