package agent

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/worker/proc"
)

// errGaveUp stops Claude Code when its own retries would only waste time.
var errGaveUp = errors.New("the model cannot be used now")

// claude drives Claude Code's headless mode.
type claude struct{}

func (claude) handIn(string) string {
	return "When you have finished, call the StructuredOutput tool once, with an object of the shape below."
}

func (c claude) drive(ctx context.Context, a *attempt) *pb.Outcome {
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	session := &claudeSession{call: a.Call, giveUp: func() { stop(errGaveUp) }}
	events := &lines{each: session.read, skipped: func() { session.log("(an event too long to read)") }}
	command := a.command(c.arguments(a), events)
	command.Env = append(command.Env, "DISABLE_AUTOUPDATER=1")

	a.Activity("starting Claude Code")
	code, err := proc.Run(running, command)
	events.flush()

	var outcome *pb.Outcome
	switch {
	case err != nil && (ctx.Err() != nil || !errors.Is(err, errGaveUp)):
		outcome = interrupted(ctx, err)
	case code != 0 || !session.succeeded():
		outcome = session.failure(code, time.Now())
	default:
		outcome = claudeResult(a, session.end)
	}
	outcome.Usage = session.usage()
	return outcome
}

func (c claude) arguments(a *attempt) []string {
	argv := append(slices.Clone(a.agent.command),
		"-p", "--output-format", "stream-json", "--verbose",
		"--model", a.agent.models[vocab.Tier(a.Assignment.GetJob().GetTier())],
		"--json-schema", schemaOf(a.kind),
		// In this mode a repository's hooks and servers would run without anyone being asked.
		"--strict-mcp-config", "--settings", `{"disableAllHooks":true}`,
		"--add-dir", a.Dir,
	)
	if a.PlanDir != "" {
		argv = append(argv, "--add-dir", a.PlanDir)
	}
	if a.kind.Judges() {
		// The repository's settings are part of what is judged, so they must not steer the judge.
		return append(argv, "--permission-mode", "dontAsk", "--tools", "Read,Grep,Glob", "--setting-sources", "user")
	}
	return append(argv, "--permission-mode", "acceptEdits", "--allowedTools", "Bash")
}

// claudeResult reads the result of a session that ended well.
func claudeResult(a *attempt, end *claudeEvent) *pb.Outcome {
	var found result
	var err error
	if output := string(end.StructuredOutput); output != "" && output != "null" {
		found, err = parseResult(output)
	} else {
		found, err = readResult(a.path(resultFile))
	}
	switch {
	case errors.Is(err, errNoResult):
		return failed(pb.FailureKind_FAILURE_KIND_AGENT,
			"Claude Code finished with no result: it never called StructuredOutput. Its last words: %s", strings.TrimSpace(end.Result))
	case err != nil:
		return failed(pb.FailureKind_FAILURE_KIND_AGENT, "Claude Code finished, but %v", err)
	default:
		return found.outcome(a.kind)
	}
}
