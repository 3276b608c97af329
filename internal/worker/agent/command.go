package agent

import (
	"context"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/worker/proc"
)

// exitRateLimited is EX_TEMPFAIL of sysexits.h.
const exitRateLimited = 75

// Command returns an agent that runs script by "sh -c" and follows the agent protocol.
func Command(script string) Agent {
	return driven{preset: preset{name: "cmd", driver: shell{}, command: []string{script}}}
}

type shell struct{}

func (shell) handIn(resultPath string) string {
	return "When you have finished, write one JSON object of the shape below, with nothing around it, to the file " +
		resultPath + " (also named by $FELLOE_RESULT)."
}

func (shell) drive(ctx context.Context, a *attempt) *pb.Outcome {
	a.Activity("running the agent")
	code, err := proc.Run(ctx, a.command(proc.Shell(a.agent.command[0]), a.Log))
	result, unreadable := readResult(a.path(resultFile))

	var outcome *pb.Outcome
	switch {
	case err != nil:
		outcome = interrupted(ctx, err)
	case code == exitRateLimited:
		outcome = rateLimited("the agent is rate-limited (exit status 75)", result.retryAfterSeconds())
	case code != 0:
		outcome = failed(pb.FailureKind_FAILURE_KIND_AGENT, "the agent failed with exit status %d", code)
	case unreadable != nil:
		outcome = failed(pb.FailureKind_FAILURE_KIND_AGENT, "the agent exited with status 0, but %v", unreadable)
	default:
		outcome = result.outcome(a.kind)
	}
	outcome.Usage = result.usage()
	return outcome
}
