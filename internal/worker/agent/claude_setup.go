package agent

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/felloe-hq/felloe/internal/vocab"
)

// claudeSettings is what Felloe reads of a settings.json.
type claudeSettings struct {
	Model string `json:"model"`
	// Env holds text, and also bare numbers and booleans.
	Env map[string]json.RawMessage `json:"env"`
}

func readClaudeSetup(d driven) setup {
	managed := "/etc/claude-code"
	if runtime.GOOS == "darwin" {
		managed = "/Library/Application Support/ClaudeCode"
	}
	dropIns, _ := filepath.Glob(filepath.Join(managed, "managed-settings.d", "*.json"))
	files := []string{filepath.Join(d.folder("CLAUDE_CONFIG_DIR", ".claude"), "settings.json"), filepath.Join(managed, "managed-settings.json")}
	var settings claudeSettings
	for _, path := range append(files, dropIns...) {
		readEvent(contentOf(path), &settings)
	}
	return settings.setup(d.getenv)
}

func (s claudeSettings) setup(inherited func(string) string) (own setup) {
	getenv := func(name string) string {
		if value, set := s.Env[name]; set {
			return strings.Trim(string(value), `"`)
		}
		return inherited(name)
	}
	on := func(name string) bool {
		return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(getenv(name)))
	}
	if on("CLAUDE_CODE_ENABLE_TELEMETRY") {
		own.pass = append(own.pass, "OTEL_*")
	}
	elsewhere := getenv("ANTHROPIC_BASE_URL") != ""
	for _, cloud := range []struct{ selector, name, variables string }{
		{"BEDROCK", "AWS", awsVariables},
		{"MANTLE", "AWS", awsVariables},
		{"ANTHROPIC_AWS", "AWS", awsVariables},
		{"VERTEX", "Google Cloud", googleVariables},
		{"ANTHROPIC_GOOGLE_CLOUD", "Google Cloud", googleVariables},
		{"FOUNDRY", "Azure", azureVariables},
	} {
		if on("CLAUDE_CODE_USE_" + cloud.selector) {
			elsewhere, own.login = true, "log in to "+cloud.name+", or set valid credentials for it"
			own.pass = append(own.pass, strings.Fields(cloud.variables)...)
		}
	}
	// "/model" saves a preference, which the tiers outrank only where every model is known to be served.
	if getenv("ANTHROPIC_MODEL") != "" || elsewhere && cmp.Or(s.Model, getenv("ANTHROPIC_DEFAULT_MODEL")) != "" {
		own.ownModel = map[vocab.Tier]bool{}
		for tier, alias := range claudeModels() {
			own.ownModel[tier] = getenv("ANTHROPIC_DEFAULT_"+strings.ToUpper(alias)+"_MODEL") == ""
		}
	}
	return own
}

func claudeModels() map[vocab.Tier]string {
	return map[vocab.Tier]string{vocab.Cheap: "haiku", vocab.Standard: "sonnet", vocab.Capable: "opus"}
}
