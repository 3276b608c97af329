package fakemodel

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// OpenCodeModel is the model that OpenCode is set up with.
const OpenCodeModel = "fake/m1"

// Env returns the variables that make Claude Code talk to this server, with a dummy key, and to nothing else.
// home is a new folder for all that it keeps.
func (s *Server) Env(home string) []string {
	return []string{
		"HOME=" + home,
		// The default is shared by everyone who is root in a user namespace.
		"CLAUDE_CODE_TMPDIR=" + home,
		"ANTHROPIC_BASE_URL=" + s.URL(),
		"ANTHROPIC_API_KEY=dummy",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"DISABLE_AUTOUPDATER=1",
		"DISABLE_TELEMETRY=1",
		"DISABLE_ERROR_REPORTING=1",
	}
}

// Configure is Env for all four agents. It also writes their settings into home.
func (s *Server) Configure(home string) ([]string, error) {
	write := func(path, text string) error {
		path = filepath.Join(home, path)
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
	}
	err := errors.Join(
		write(".codex/config.toml", fmt.Sprintf(codexConfig, s.URL())),
		write(".gemini/settings.json", geminiSettings),
		write(".config/opencode/opencode.json", fmt.Sprintf(openCodeConfig, OpenCodeModel, s.URL())),
	)
	return append(s.Env(home),
		"OPENAI_API_KEY=dummy",
		"GEMINI_API_KEY=dummy",
		"GOOGLE_GEMINI_BASE_URL="+s.URL(),
		"OPENCODE_DISABLE_MODELS_FETCH=1",
		"OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
		"OPENCODE_DISABLE_LSP_DOWNLOAD=1",
	), err
}

// The built-in provider would first try WebSockets, for seven seconds.
const codexConfig = `model_provider = "fake"
analytics.enabled = false
feedback.enabled = false
features = { plugins = false, apps = false }

[model_providers.fake]
name = "fake"
base_url = "%s/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
`

const geminiSettings = `{
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
  "privacy": {"usageStatisticsEnabled": false}
}`

const openCodeConfig = `{
  "model": %q,
  "enabled_providers": ["fake"],
  "provider": {"fake": {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": "%s/v1", "apiKey": "dummy"},
    "models": {"m1": {"cost": {"input": 3, "output": 15}}, "m2": {}}
  }}
}`
