package agent

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// codexConfig is what Felloe reads of a config.toml.
type codexConfig struct {
	Provider    string                   `toml:"model_provider"`
	SandboxMode string                   `toml:"sandbox_mode"`
	Providers   map[string]codexProvider `toml:"model_providers"`
}

type codexProvider struct {
	EnvKey string `toml:"env_key"`
	// EnvHeaders gives each header the name of a variable.
	EnvHeaders map[string]string `toml:"env_http_headers"`
}

func readCodexSetup(d driven) setup {
	home := d.folder("CODEX_HOME", ".codex")
	layers := [][]byte{contentOf("/etc/codex/config.toml"), contentOf(filepath.Join(home, "config.toml"))}
	for _, profile := range optionValues(d.command, "-p", "--profile") {
		layers = append(layers, contentOf(filepath.Join(home, profile+".config.toml")))
	}
	for _, override := range optionValues(d.command, "-c", "--config") {
		key, value, _ := strings.Cut(override, "=")
		if !strings.ContainsAny(value, `"'`) {
			value = "'" + value + "'"
		}
		layers = append(layers, []byte(key+"="+value))
	}
	var config codexConfig
	for _, layer := range layers {
		_ = toml.Unmarshal(layer, &config) // Codex says what is wrong with it.
	}
	return config.setup()
}

func (c codexConfig) setup() setup {
	provider := c.Providers[c.Provider]
	own := setup{pass: slices.Sorted(maps.Values(provider.EnvHeaders)), unsandboxed: c.SandboxMode == codexFullAccess}
	switch {
	case provider.EnvKey != "":
		own.keys, own.login = []string{provider.EnvKey}, "set a valid "+provider.EnvKey+", which its config.toml names"
	case strings.HasPrefix(c.Provider, "amazon-bedrock"):
		own.pass, own.login = append(own.pass, awsVariables), "log in to AWS, or set valid credentials for it"
	}
	return own
}

// optionValues returns what argv gives for an option of these names.
func optionValues(argv []string, names ...string) (values []string) {
	for i, argument := range argv {
		switch name, value, joined := strings.Cut(argument, "="); {
		case !slices.Contains(names, name):
		case joined:
			values = append(values, value)
		case i+1 < len(argv):
			values = append(values, argv[i+1])
		}
	}
	return values
}
