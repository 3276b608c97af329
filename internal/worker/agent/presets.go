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
	models  map[vocab.Tier]string
	// npm is its package, and login says how to mend its login.
	npm, login string
	// pass lists the patterns of the worker's variables that it needs, and
	// passWhen those that it needs when a variable selects a cloud.
	pass     string
	passWhen map[string]string
}

// presets are in order of preference.
func presets() []preset {
	return []preset{{
		name: "claude", title: "Claude Code", kind: DriverClaude, driver: claude{}, command: []string{"claude"},
		models: map[vocab.Tier]string{vocab.Cheap: "haiku", vocab.Standard: "sonnet", vocab.Capable: "opus"},
		npm:    "@anthropic-ai/claude-code",
		login:  "run `claude` and log in, or set a valid ANTHROPIC_API_KEY",
		pass:   "ANTHROPIC_* CLAUDE_* DISABLE_TELEMETRY DISABLE_ERROR_REPORTING",
		passWhen: map[string]string{
			"CLAUDE_CODE_USE_BEDROCK": "AWS_*",
			"CLAUDE_CODE_USE_VERTEX":  "CLOUD_ML_REGION VERTEX_REGION_* CLOUDSDK_CONFIG GCLOUD_PROJECT GOOGLE_CLOUD_PROJECT GOOGLE_APPLICATION_CREDENTIALS",
		},
	}, {
		// Its models have no lasting aliases, so the tiers set the effort of the user's own choice.
		name: "codex", title: "Codex", kind: DriverCodex, driver: codex{}, command: []string{"codex"},
		npm:   "@openai/codex",
		login: "run `codex login` to log in, or set a valid CODEX_API_KEY",
		pass:  "OPENAI_* CODEX_*",
	}, {
		name: "gemini", title: "Gemini CLI", kind: DriverACP, driver: acpDriver{newGemini}, command: []string{"gemini"},
		models: map[vocab.Tier]string{vocab.Cheap: "flash-lite", vocab.Standard: "flash", vocab.Capable: "pro"},
		npm:    "@google/gemini-cli",
		login:  "run `gemini` and log in, or set a valid GEMINI_API_KEY",
		pass:   "GEMINI_* GOOGLE_*",
	}, {
		name: "opencode", title: "OpenCode", kind: DriverACP, driver: acpDriver{newOpenCode}, command: []string{"opencode"},
		npm:   "opencode-ai",
		login: "run `opencode auth login` to log in, or set a valid key for its provider",
		pass: `OPENCODE_* ANTHROPIC_API_KEY OPENAI_API_KEY GEMINI_API_KEY GOOGLE_GENERATIVE_AI_API_KEY OPENROUTER_API_KEY
			GROQ_API_KEY MISTRAL_API_KEY DEEPSEEK_API_KEY XAI_API_KEY`,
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
