package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/worker/proc"
)

const (
	// maxMessage bounds a failure's message, which may quote an agent.
	maxMessage = 2 << 10
	// maxRest is the longest rate limit that is believed: a week is the longest that vendors use.
	maxRest = 7 * 24 * time.Hour
)

func failed(kind pb.FailureKind, format string, args ...any) *pb.Failure {
	return &pb.Failure{Kind: kind, Message: clip(fmt.Sprintf(format, args...), maxMessage)}
}

func agentFailed(format string, args ...any) *pb.Failure {
	return failed(pb.FailureKind_FAILURE_KIND_AGENT, format, args...)
}

// outOfService is for what only a person can mend. It spends no retry, and the run waits with the message as its reason.
func outOfService(format string, args ...any) *pb.Failure {
	return failed(pb.FailureKind_FAILURE_KIND_LOGIN, format, args...)
}

func unprepared(err error) *pb.Failure {
	return failed(pb.FailureKind_FAILURE_KIND_WORKER, "cannot prepare the agent's job: %v", err)
}

func outcomeOf(failure *pb.Failure) *pb.Outcome {
	return &pb.Outcome{Result: &pb.Outcome_Failure{Failure: failure}}
}

// rateLimited takes the seconds to wait, which are unknown unless positive.
func rateLimited(message string, seconds float64) *pb.Failure {
	failure := failed(pb.FailureKind_FAILURE_KIND_RATE_LIMITED, "%s", message)
	if seconds > 0 {
		failure.RetryAfter = durationpb.New(time.Duration(min(seconds, maxRest.Seconds()) * float64(time.Second)))
	}
	return failure
}

// interrupted explains an error of proc.Run.
func interrupted(ctx context.Context, err error) *pb.Failure {
	switch {
	case ctx.Err() != nil:
		return failed(pb.FailureKind_FAILURE_KIND_RELEASED, "the agent was stopped: %v", context.Cause(ctx))
	case errors.Is(err, proc.ErrTimeout):
		return agentFailed("the agent %v; if the job needs longer, raise --job-timeout", err)
	case errors.Is(err, proc.ErrIdle):
		return agentFailed("the agent %v and was stopped as idle; if it was not stuck, raise --idle-timeout", err)
	default:
		return failed(pb.FailureKind_FAILURE_KIND_WORKER, "the worker cannot run the agent: %v", err)
	}
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// clip returns valid text, cut after about limit bytes.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return validText(text)
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
