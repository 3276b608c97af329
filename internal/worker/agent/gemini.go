package agent

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"

	"github.com/coder/acp-go-sdk"

	"github.com/felloe-hq/felloe/internal/lazy"
)

const geminiPolicyFile = "judge.toml"

// geminiJudgePolicy outranks the user's own rules, which could allow these without asking.
// Plan mode is no help: the model can leave it.
const geminiJudgePolicy = `[[rule]]
toolName = ["enter_plan_mode", "exit_plan_mode", "write_file", "replace", "run_shell_command", "invoke_agent", "web_fetch"]
decision = "deny"
priority = 999
`

// gemini is the dialect of Gemini CLI.
type gemini struct{ plainACP }

func newGemini(s *acpSession) dialect { return gemini{plainACP{s}} }

func (g gemini) launch() (launch, error) {
	argv := g.argv()
	if !slices.Contains(argv, "--acp") {
		argv = append(argv, "--acp")
	}
	argv = withOption(argv, "--model", g.model())
	argv = withOption(argv, "--include-directories", g.folders()...)
	// It would otherwise start a second copy of itself, for a larger heap.
	env := []string{"GEMINI_CLI_NO_RELAUNCH=true"}
	var err error
	if g.kind.OnlyReads() {
		// The user's own trust in a folder above would load instructions that are part of what is judged.
		env = append(env, "GEMINI_CLI_TRUST_WORKSPACE=false")
		argv = append(argv, "--policy", g.path(geminiPolicyFile))
		err = errors.Join(os.WriteFile(g.path(geminiPolicyFile), []byte(geminiJudgePolicy), 0o600), forgetGeminiMemory(g.agent, g.Worktree))
	} else {
		// Only in a trusted folder does it load the repository's GEMINI.md and settings.
		argv = append(argv, "--skip-trust")
	}
	return launch{argv: argv, env: env, hasModel: true}, err
}

var (
	// geminiRetry is a notice of its own. The model's thoughts begin with a subject in bold.
	geminiRetry  = lazy.Compile(`(?s)^\[Retry (\d+)/\d+\] (.*)\. Retrying in (\d+)s\.\.\.$`)
	geminiStatus = lazy.Compile(`"code\\?": ?(\d{3})\b`)
)

func (g gemini) thought(text string) {
	notice := geminiRetry.FindStringSubmatch(text)
	if notice == nil {
		return
	}
	nth, _ := strconv.Atoi(notice[1])
	f := fault{said: notice[2]}
	f.wait, _ = strconv.ParseFloat(notice[3], 64)
	if status := geminiStatus.FindStringSubmatch(f.said); status != nil {
		code, _ := strconv.Atoi(status[1])
		f.cause = causeOf(code)
	}
	g.retry(f, nth)
}

func (gemini) turnEnded(_ context.Context, err *acp.RequestError) fault {
	f := acpFault(err)
	if providerCause(f.said) == badLogin {
		f.cause = badLogin
	}
	return f
}
