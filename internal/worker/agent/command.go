package agent

import (
	"context"
	"errors"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/worker/proc"
)

// Opaque is the activity of an agent that says what it is doing only in its output.
const Opaque = "running the agent"

const (
	// exitRateLimited is EX_TEMPFAIL of sysexits.h.
	exitRateLimited = 75
	// These are the shell's own, for a program that cannot be executed and one that is not there.
	exitCannotRun, exitNotFound = 126, 127
)

// Command returns an agent that runs script by "sh -c" and follows the agent protocol.
func Command(script string) Agent {
	p := commandPreset("cmd")
	p.command = []string{script}
	return driven{preset: p}
}

type shell struct{}

func (shell) handIn(resultPath string) string {
	return "When you have finished, write one JSON object of the shape below, with nothing around it, to the file " +
		resultPath + " (also named by $FELLOE_RESULT)."
}

func (shell) drive(ctx context.Context, a *attempt) (end ending) {
	a.Activity(Opaque)
	command := a.command(proc.Shell(a.agent.command[0]))
	// One pipe keeps their order, so that an error cannot land in the middle of a secret.
	command.Stdout = command.Stderr
	code, err := a.Sandbox.Run(ctx, a.Dir, command)
	end.result, end.unreadable = readResult(a.path(resultFile))
	end.usage = end.result.usage()
	switch {
	case err != nil:
		end.failure = interrupted(ctx, err)
	case code == exitRateLimited:
		end.failure = rateLimited("the agent is rate-limited (exit status 75)", end.result.retryAfterSeconds())
	case (code == exitCannotRun || code == exitNotFound) && errors.Is(end.unreadable, errNoResult):
		end.failure = failed(pb.FailureKind_FAILURE_KIND_MACHINE, "the agent's command cannot start a program (exit status %d)", code)
	case code != 0:
		end.failure = agentFailed("the agent failed with exit status %d", code)
	}
	return end
}

// firstProgram matches a script that begins with a plain name or an absolute path.
// A relative path would exist only in a job's worktree.
var firstProgram = lazy.Compile(`^\s*'?(\w[\w.-]*|/[\w./-]+)'?(?:\s+[^\s(]|\s*$)`)

// probeScript does not run the script, which only knows how to do jobs.
func probeScript(ctx context.Context, a *attempt, script string) *pb.Failure {
	program := "sh"
	if match := firstProgram.FindStringSubmatch(script); match != nil {
		program = match[1]
	}
	const check = `sh -n -c "$1" && { command -v "$2" >/dev/null || { echo "$2: not found" >&2; exit 1; }; }`
	code, err := a.Sandbox.Run(ctx, a.Dir, a.command(append(proc.Shell(check), "probe", script, program)))
	switch {
	case err != nil:
		return interrupted(ctx, err)
	case code != 0:
		said := strings.TrimSpace(a.stderr.String())
		a.stderr = proc.NewTail(stderrKept)
		return agentFailed("agent %s cannot start (%s): correct its command, or install its program", a.agent.name, said)
	}
	return nil
}
