package agent

import "github.com/felloe-hq/felloe/internal/vocab"

// preset is what Felloe knows about an agent's program.
type preset struct {
	name string
	// title names it in messages.
	title   string
	kind    Driver
	driver  driver
	command []string
	// usualModels serve the tiers for which the user has chosen none.
	usualModels map[vocab.Tier]string
	// npm is its package, and tested the version that the tests pin.
	npm, tested string
	// login says how to mend its login.
	login string
	// pass lists the patterns of the worker's variables that it always needs.
	pass      string
	readSetup func(driven) setup
}

// presets are in order of preference.
func presets() []preset {
	return []preset{{
		name: "claude", title: "Claude Code", kind: DriverClaude, driver: claude{}, command: []string{"claude"},
		usualModels: claudeModels(),
		npm:         "@anthropic-ai/claude-code", tested: "2.1.358",
		login: "run `claude` and log in, or set a valid ANTHROPIC_API_KEY",
		pass: `ANTHROPIC_* CLAUDE_* API_TIMEOUT_MS API_FORCE_IDLE_TIMEOUT BASH_DEFAULT_TIMEOUT_MS BASH_MAX_TIMEOUT_MS BASH_MAX_OUTPUT_LENGTH
			MAX_THINKING_TOKENS MAX_STRUCTURED_OUTPUT_RETRIES USE_BUILTIN_RIPGREP ENABLE_TOOL_SEARCH ENABLE_PROMPT_CACHING_* FORCE_PROMPT_CACHING_5M
			DISABLE_PROMPT_CACHING* DISABLE_INTERLEAVED_THINKING DISABLE_COMPACT DISABLE_AUTO_COMPACT DISABLE_TELEMETRY DISABLE_ERROR_REPORTING DO_NOT_TRACK`,
		readSetup: readClaudeSetup,
	}, {
		// Its models have no lasting aliases, so the tiers set the effort of the user's own choice.
		name: "codex", title: "Codex", kind: DriverCodex, driver: codex{}, command: []string{"codex"},
		npm: "@openai/codex", tested: "0.177.3",
		login:     "run `codex login` to log in, or set a valid CODEX_API_KEY",
		pass:      "OPENAI_* CODEX_*",
		readSetup: readCodexSetup,
	}, {
		name: "gemini", title: "Gemini CLI", kind: DriverACP, driver: acpDriver{newGemini}, command: []string{"gemini"},
		usualModels: map[vocab.Tier]string{vocab.Cheap: "flash-lite", vocab.Standard: "flash", vocab.Capable: "pro"},
		npm:         "@google/gemini-cli", tested: "0.72.0",
		login:     "run `gemini` and log in, or set a valid GEMINI_API_KEY",
		pass:      "GEMINI_* GOOGLE_*",
		readSetup: readGeminiSetup,
	}, {
		name: "opencode", title: "OpenCode", kind: DriverACP, driver: acpDriver{newOpenCode}, command: []string{"opencode"},
		npm: "opencode-ai", tested: "1.19.5",
		login:     "run `opencode auth login` to log in, or set a valid key for its provider",
		pass:      "OPENCODE_* AWS_BEARER_TOKEN_BEDROCK AZURE_API_KEY AZURE_RESOURCE_NAME " + openCodeKeys,
		readSetup: readOpenCodeSetup,
	}}
}

func acpPreset(name string) preset {
	return preset{
		name: name, title: name, kind: DriverACP, driver: acpDriver{newPlainACP},
		login: "log in with its own program, or give it a valid key in the agent's env",
	}
}

func commandPreset(name string) preset {
	return preset{name: name, title: "the agent", kind: DriverCommand, driver: shell{}}
}
