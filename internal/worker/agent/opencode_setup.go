package agent

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
)

// openCodeKeys are those of the common providers, which OpenCode takes up with no settings.
const openCodeKeys = `ANTHROPIC_API_KEY OPENAI_API_KEY GEMINI_API_KEY GOOGLE_GENERATIVE_AI_API_KEY OPENROUTER_API_KEY
	GROQ_API_KEY MISTRAL_API_KEY DEEPSEEK_API_KEY XAI_API_KEY`

// Its settings may hold comments and placeholders, so they are searched and not parsed.
var (
	openCodeVariable = lazy.Compile(`\{env:(\w+)\}`)
	openCodeDisabled = lazy.Compile(`"disabled_providers"\s*:\s*\[[^\]]*\]`)
	openCodeProvider = lazy.Compile(`"(?:small_)?model"\s*:\s*"([\w.-]+)/|"providerID"\s*:\s*"([\w.-]+)"|"(amazon-bedrock|azure[\w-]*|google-vertex[\w-]*)"`)
)

func readOpenCodeSetup(d driven) setup {
	config := filepath.Join(d.folder("XDG_CONFIG_HOME", ".config"), "opencode")
	// model.json has the models that the user picked in its own interface.
	files := []string{d.getenv("OPENCODE_CONFIG"), filepath.Join(d.folder("XDG_STATE_HOME", ".local/state"), "opencode", "model.json")}
	for _, name := range []string{"config.json", "opencode.json", "opencode.jsonc"} {
		files = append(files, filepath.Join(config, name), filepath.Join(d.getenv("OPENCODE_CONFIG_DIR"), name))
	}
	settings := []byte(d.getenv("OPENCODE_CONFIG_CONTENT"))
	for _, path := range files {
		settings = append(settings, contentOf(path)...)
	}
	return openCodeSetup(string(settings), slices.Collect(maps.Values(d.models)), d.getenv)
}

// openCodeSetup passes a cloud's credentials, which open far more than a model, only where OpenCode would use them.
func openCodeSetup(settings string, models []string, getenv func(string) string) (own setup) {
	for _, match := range openCodeVariable.FindAllStringSubmatch(settings, -1) {
		own.pass = append(own.pass, match[1])
	}
	var providers []string
	for _, match := range openCodeProvider.FindAllStringSubmatch(openCodeDisabled.ReplaceAllString(settings, ""), -1) {
		providers = append(providers, strings.Join(match[1:], ""))
	}
	for _, model := range models {
		provider, _, _ := strings.Cut(model, "/")
		providers = append(providers, provider)
	}
	if len(providers) == 0 && !slices.ContainsFunc(strings.Fields(openCodeKeys), func(name string) bool { return getenv(name) != "" }) {
		// With nothing chosen, it takes the cloud whose variables it finds.
		providers = []string{"amazon-bedrock", "azure"}
	}
	for _, provider := range providers {
		variables := strings.ToUpper(strings.ReplaceAll(provider, "-", "_")) + "_API_KEY"
		switch {
		case provider == "amazon-bedrock":
			variables = awsVariables
		case strings.HasPrefix(provider, "azure"):
			variables = azureVariables
		case strings.HasPrefix(provider, "google-vertex"):
			variables = googleVariables
		}
		own.pass = append(own.pass, strings.Fields(variables)...)
	}
	return own
}
