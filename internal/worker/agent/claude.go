package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// claude drives Claude Code's headless mode.
type claude struct{}

func (claude) handIn(string) string {
	return "When you have finished, call the StructuredOutput tool once, with an object of the shape below."
}

func (claude) probe(ctx context.Context, a *attempt) *pb.Failure { return a.probeCLI(ctx) }

func (claude) drive(ctx context.Context, a *attempt) ending {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	session := &claudeSession{attempt: a, retries: retries{stop: stop}}
	code, failure := a.follow(ctx, a.command(claudeArguments(a), "DISABLE_AUTOUPDATER=1"), session.read)

	end := ending{failure: failure, session: session.id, usage: session.usage()}
	switch {
	case failure != nil:
	case code != 0 || !session.succeeded():
		end.failure = session.failure(code, time.Now())
	default:
		end.result, end.unreadable = claudeResult(a, session.end)
	}
	return end
}

func claudeArguments(a *attempt) []string {
	argv := a.argv("-p", "--output-format", "stream-json", "--verbose",
		// In this mode a repository's hooks and servers would run without anyone being asked.
		"--strict-mcp-config", "--settings", `{"disableAllHooks":true}`)
	argv = withOption(argv, "--model", a.model())
	argv = withOption(argv, "--json-schema", a.schema)
	argv = withOption(argv, "--resume", a.resume)
	argv = withOption(argv, "--add-dir", a.folders()...)
	if a.kind.Judges() {
		// The repository's settings are part of what is judged, so they must not steer the judge.
		return append(argv, "--permission-mode", "dontAsk", "--tools", "Read,Grep,Glob", "--setting-sources", "user", "--no-session-persistence")
	}
	return append(argv, "--permission-mode", "acceptEdits", "--allowedTools", "Bash")
}

// claudeResult reads the result of a session that ended well.
func claudeResult(a *attempt, end *claudeEvent) (result, error) {
	if output := string(end.StructuredOutput); output != "" && output != "null" {
		return parseResult(output)
	}
	found, err := readResult(a.path(resultFile))
	if errors.Is(err, errNoResult) {
		err = fmt.Errorf("with no result: it never called StructuredOutput. Its last words: %s", strings.TrimSpace(end.Result))
	}
	return found, err
}
