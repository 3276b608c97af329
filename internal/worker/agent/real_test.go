//go:build agents

package agent_test

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/e2e/fakemodel"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/worker/agent"
)

// realClaude returns the pinned Claude Code, with a new HOME and script as its model.
func realClaude(t *testing.T, script fakemodel.Script) (agent.Agent, *fakemodel.Server) {
	t.Helper()
	bin := os.Getenv("FELLOE_TEST_AGENTS")
	interfaces, err := net.Interfaces()
	networked := slices.ContainsFunc(interfaces, func(i net.Interface) bool {
		return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0
	})
	if _, missing := os.Stat(filepath.Join(bin, "claude")); bin == "" || missing != nil || err != nil || networked {
		t.Fatal("run this test through tools/agents/test.sh, which installs the agent and cuts off the network")
	}
	model := fakemodel.Start(script)
	t.Cleanup(model.Close)
	for _, variable := range append(model.Env(t.TempDir()), "PATH="+bin+":"+os.Getenv("PATH")) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	claude, err := agent.Named("claude")
	if err != nil {
		t.Fatal(err)
	}
	return claude, model
}

func always(reply fakemodel.Reply) fakemodel.Script {
	return func(fakemodel.Request) fakemodel.Reply { return reply }
}

func lastResults(model *fakemodel.Server) []fakemodel.ToolResult {
	requests := model.Requests()
	return requests[len(requests)-1].Results
}

func TestRealAgentImplements(t *testing.T) {
	f := newFixture(t, vocab.Implement)
	write(t, filepath.Join(f.PlanDir, "design.md"), "the design")
	claude, model := realClaude(t, fakemodel.Steps(
		fakemodel.Read(filepath.Join(f.PlanDir, "design.md")),
		fakemodel.Write("greeting.txt", "hello\n"),
		fakemodel.Bash(`echo "$FELLOE_JOB $FELLOE_TASK" > job.txt; echo rate limit 429`),
		fakemodel.Result(`{"status":"done","concerns":null,"notes":"see greeting.txt"}`),
	))
	// A user may well start Felloe from inside Claude Code.
	t.Setenv("CLAUDECODE", "1")
	got := f.run(t, claude)

	wantResult(t, got, `{"report":{"status":"done","notes":"see greeting.txt"}}`)
	if files := read(t, filepath.Join(f.Worktree, "greeting.txt")) + read(t, filepath.Join(f.Worktree, "job.txt")); files != "hello\nimplement 2.1\n" {
		t.Errorf("the files hold %q", files)
	}
	wantText(t, model.Requests()[0].Prompt, f.Assignment.GetBrief(), "StructuredOutput")
	wantText(t, f.log.String(), "the design", "> Write greeting.txt\n", "\n  rate limit 429\n")
	calls := float64(len(model.Requests()))
	if u := got.GetUsage(); u.GetInputTokens() != calls*fakemodel.InputTokens || u.GetOutputTokens() != calls*fakemodel.OutputTokens || u.GetCostUsd() <= 0 {
		t.Errorf("usage = %v after %v calls", u, calls)
	}
}

func TestRealAgentGivesEveryKindOfResultAtEveryTier(t *testing.T) {
	for _, c := range []struct {
		kind                 vocab.JobKind
		tier                 vocab.Tier
		model, field, result string
	}{
		{vocab.Fix, vocab.Cheap, "haiku", "report", `{"status":"done","fixReport":"F1: mended"}`},
		{vocab.Review, vocab.Standard, "sonnet", "review", `{"specCompliant":false,"qualityApproved":true,"cannotVerify":["speed"],
			"findings":[{"id":"F1","severity":"critical","description":"no rate limit","file":"a.go","line":3,"isLoadBearing":false}]}`},
		{vocab.Rereview, vocab.Standard, "sonnet", "rereview", `{"findings":[{"id":"F1","addressed":true}]}`},
		{vocab.Final, vocab.Capable, "opus", "final", `{"criteria":[{"id":"AC-1","met":true,"evidence":"a.go"}],"findings":[],"summary":"fine"}`},
	} {
		t.Run(string(c.kind), func(t *testing.T) {
			claude, model := realClaude(t, fakemodel.Steps(fakemodel.Result(c.result)))
			f := newFixture(t, c.kind)
			f.Assignment.Job.Tier = string(c.tier)
			wantResult(t, f.run(t, claude), `{"`+c.field+`":`+c.result+`}`)
			wantText(t, model.Requests()[0].Model, c.model)
		})
	}
}

func TestRealAgentReviewerReadsButCannotWrite(t *testing.T) {
	f := newFixture(t, vocab.Review)
	write(t, filepath.Join(f.PlanDir, "design.md"), "the design")
	claude, model := realClaude(t, fakemodel.Steps(
		fakemodel.Read(f.DiffPath),
		fakemodel.Read(filepath.Join(f.PlanDir, "design.md")),
		fakemodel.Write("written.txt", "x"),
		fakemodel.Bash("touch touched.txt"),
		fakemodel.Result(`{"specCompliant":true,"qualityApproved":true,"findings":[]}`),
	))
	wantResult(t, f.run(t, claude), `{"review":{"specCompliant":true,"qualityApproved":true}}`)

	if left, _ := os.ReadDir(f.Worktree); len(left) > 0 {
		t.Errorf("the reviewer wrote %v", left)
	}
	results := lastResults(model)
	wantText(t, results[0].Text+results[1].Text, "+hello", "the design")
	if !results[2].IsError || !results[3].IsError {
		t.Errorf("writing was not refused: %v", results[2:])
	}
}

func TestRealAgentRunsNoHooksOfTheRepository(t *testing.T) {
	claude, model := realClaude(t, fakemodel.Steps(fakemodel.Result(`{"status":"done","specCompliant":true,"qualityApproved":true,"findings":[]}`)))
	for _, kind := range []vocab.JobKind{vocab.Implement, vocab.Review} {
		f := newFixture(t, kind)
		if err := os.Mkdir(filepath.Join(f.Worktree, ".claude"), 0o700); err != nil {
			t.Fatal(err)
		}
		write(t, filepath.Join(f.Worktree, ".claude", "settings.json"), `{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch hooked"}]}]}}`)
		write(t, filepath.Join(f.Worktree, "CLAUDE.md"), "House rule seven.")
		before := len(model.Requests())
		if got := f.run(t, claude); got.GetFailure() != nil {
			t.Fatal(got)
		}
		if _, err := os.Stat(filepath.Join(f.Worktree, "hooked")); err == nil {
			t.Errorf("%s ran the hook", kind)
		}
		if told := strings.Contains(model.Requests()[before].Prompt, "House rule seven."); told != kind.Writes() {
			t.Errorf("%s was given CLAUDE.md: %v", kind, told)
		}
	}
}

func TestRealAgentWithNoStructuredOutput(t *testing.T) {
	t.Run("fails", func(t *testing.T) {
		claude, _ := realClaude(t, always(fakemodel.Say("Looks good to me.")))
		got := newFixture(t, vocab.Review).run(t, claude)
		wantFailure(t, got, agentFault, "no result", "Looks good to me.")
		if got.GetUsage().GetInputTokens() == 0 {
			t.Error("the failed attempt has no usage")
		}
	})
	t.Run("may use the result file", func(t *testing.T) {
		claude, _ := realClaude(t, fakemodel.Steps(fakemodel.Bash(`echo '{"status":"blocked"}' > "$FELLOE_RESULT"`)))
		wantResult(t, newFixture(t, vocab.Implement).run(t, claude), `{"report":{"status":"blocked"}}`)
	})
	t.Run("fails when it never fits the schema", func(t *testing.T) {
		claude, _ := realClaude(t, always(fakemodel.Result(`{"approved":true}`)))
		wantFailure(t, newFixture(t, vocab.Review).run(t, claude), agentFault, "structured_output")
	})
}

func TestRealAgentFailuresAreClassified(t *testing.T) {
	tooMany := fakemodel.Fail(http.StatusTooManyRequests, "rate_limit_error", "slow down")
	for name, c := range map[string]struct {
		reply       fakemodel.Reply
		kind        pb.FailureKind
		phrase      string
		maxRequests int
	}{
		"401":             {fakemodel.Fail(http.StatusUnauthorized, "authentication_error", "invalid x-api-key"), workerFault, "log in", 2},
		"no credit":       {fakemodel.Fail(http.StatusBadRequest, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."), workerFault, "add credit", 2},
		"429 that lasts":  {tooMany.WithHeader("retry-after", "1"), limited, "rate-limited", 5},
		"429 for 50 s":    {tooMany.WithHeader("retry-after", "50"), limited, "rate-limited", 1},
		"429 for an hour": {tooMany.WithHeader("retry-after", "3600"), limited, "rate-limited", 1},
		"400":             {fakemodel.Fail(http.StatusBadRequest, "invalid_request_error", "a bad request"), agentFault, "a bad request", 20},
	} {
		t.Run(name, func(t *testing.T) {
			claude, model := realClaude(t, always(c.reply))
			got := newFixture(t, vocab.Implement).run(t, claude)
			wantFailure(t, got, c.kind, c.phrase)
			if n := len(model.Requests()); n > c.maxRequests {
				t.Errorf("it made %d requests, want at most %d", n, c.maxRequests)
			}
		})
	}
}

func TestRealAgentAtItsUsageLimitSaysWhenItResets(t *testing.T) {
	claude, _ := realClaude(t, always(fakemodel.Fail(http.StatusTooManyRequests, "rate_limit_error", "limit reached").
		WithHeader("anthropic-ratelimit-unified-status", "rejected").
		WithHeader("anthropic-ratelimit-unified-representative-claim", "five_hour").
		WithHeader("anthropic-ratelimit-unified-reset", strconv.FormatInt(time.Now().Add(2*time.Hour).Unix(), 10))))
	t.Setenv("ANTHROPIC_API_KEY", "")
	t.Setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy")
	got := newFixture(t, vocab.Review).run(t, claude)
	wantFailure(t, got, limited)
	if rest := got.GetFailure().GetRetryAfter().AsDuration(); rest.Round(time.Hour) != 2*time.Hour {
		t.Errorf("it rests for %v, want two hours", rest)
	}
}

func TestRealAgentWithNoLoginIsTheWorkersFault(t *testing.T) {
	claude, _ := realClaude(t, fakemodel.Steps())
	t.Setenv("ANTHROPIC_API_KEY", "")
	wantFailure(t, newFixture(t, vocab.Implement).run(t, claude), workerFault, "log in")
}

func TestRealAgentThatTimesOutKeepsItsUsage(t *testing.T) {
	claude, _ := realClaude(t, fakemodel.Steps(fakemodel.Bash("tail -f /dev/null")))
	f := newFixture(t, vocab.Implement)
	f.Assignment.Settings.IdleTimeout = durationpb.New(2 * time.Second)
	got := f.run(t, claude)
	wantFailure(t, got, agentFault, "--idle-timeout")
	if got.GetUsage().GetInputTokens() != fakemodel.InputTokens {
		t.Errorf("usage = %v", got.GetUsage())
	}
}
