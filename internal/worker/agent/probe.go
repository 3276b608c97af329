package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/worker/proc"
)

const (
	// probeTimeout allows for a slow start, and for a local model that has to be loaded.
	probeTimeout = 3 * time.Minute
	probeFile    = "probe.txt"
	probeCommand = "echo ran > " + probeFile
)

func (d driven) Probe(ctx context.Context, call Call) error {
	a := d.probing(call, job.Implement, "This tests your shell tool. Run `"+probeCommand+"` with it, once, and reply with the word OK or with the error.")
	if d.kind == DriverCommand {
		err := d.Starts(ctx, call)
		if err == nil {
			a.log("a shell command, with no version or login to check")
		}
		return err
	}
	var upgrade string
	if d.tested != "" {
		version, failure := a.version(ctx)
		if failure != nil {
			return a.probeError(failure, "")
		}
		upgrade = d.upgrade(version)
		a.log(cmp.Or(upgrade, version))
	}
	if failure := a.probeShell(ctx); failure != nil {
		return a.probeError(failure, upgrade)
	}
	// A judge is started with other options, and may lack a login or a sandbox that the implementer had.
	a = d.probing(call, job.Review, "This tests the connection. Use no tool, and reply with the word OK.")
	return a.probeError(d.driver.drive(ctx, a).failure, upgrade)
}

func (d driven) Starts(ctx context.Context, call Call) error {
	a := d.probing(call, job.Implement, "")
	return a.probeError(a.starts(ctx), "")
}

// starts returns why the program cannot start, or nil.
func (a *attempt) starts(ctx context.Context) *pb.Failure {
	switch {
	case a.agent.kind == DriverCommand:
		return probeScript(ctx, a, a.agent.command[0])
	case a.agent.tested == "":
		// Nothing is known of its options.
		return probeScript(ctx, a, vocab.ShellQuote(a.agent.command[0]))
	}
	_, failure := a.version(ctx)
	if failure.GetKind() == pb.FailureKind_FAILURE_KIND_WORKER {
		failure.Message += ": install it on the worker, or correct the agent's command"
	}
	return failure
}

// blameMachine is for a program that failed before it began a session.
func (a *attempt) blameMachine(ctx context.Context, failure *pb.Failure) *pb.Failure {
	probe := a.agent.probing(a.Call, a.kind, "")
	probe.Log = io.Discard
	if probe.starts(ctx) != nil && ctx.Err() == nil {
		failure.Kind = pb.FailureKind_FAILURE_KIND_MACHINE
	}
	return failure
}

// probing returns an attempt that wants no result.
func (d driven) probing(call Call, kind job.Kind, prompt string) *attempt {
	call.Assignment = &pb.Assignment{
		Job:      &pb.Job{Kind: string(kind), Tier: string(vocab.Cheap)},
		Settings: &pb.RunSettings{JobTimeout: durationpb.New(probeTimeout)},
	}
	a := d.attempt(call)
	a.prompt = prompt
	return a
}

// probeShell has the agent run a command, and believes only the file that it leaves.
func (a *attempt) probeShell(ctx context.Context) *pb.Failure {
	const kept = 512
	shown := proc.NewTail(kept)
	a.Log = io.MultiWriter(a.Log, shown)
	if failure := a.agent.driver.drive(ctx, a).failure; failure != nil {
		return failure
	}
	if _, err := os.Stat(filepath.Join(a.Worktree, probeFile)); err != nil {
		return agentFailed("%s answers, but could not run a command: see that its settings allow commands, and that its model can call tools. Its log ends: %s",
			a.agent.title, strings.TrimSpace(shown.String()))
	}
	return nil
}

func (a *attempt) probeError(failure *pb.Failure, upgrade string) error {
	if failure == nil {
		return nil
	}
	if upgrade != "" {
		upgrade += ". "
	}
	return errors.New(upgrade + failure.GetMessage() + a.lastErrors())
}
