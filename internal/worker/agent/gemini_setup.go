package agent

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/usertext"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/worker/proc"
)

func geminiHome(d driven) string { return filepath.Join(d.folder("GEMINI_CLI_HOME", ""), ".gemini") }

// readGeminiSetup reads ~/.gemini/.env, as Gemini CLI does only in a trusted folder that has no .env of its own.
func readGeminiSetup(d driven) setup {
	var own setup
	chosen := d.getenv("GEMINI_MODEL") != ""
	for _, variable := range parseDotenv(string(contentOf(filepath.Join(geminiHome(d), ".env")))) {
		name, value, _ := strings.Cut(variable, "=")
		chosen = chosen || name == "GEMINI_MODEL" && value != ""
		if d.getenv(name) != "" {
			own.pass = append(own.pass, name) // The shell outranks the file.
		} else if !proc.Withheld(name) {
			own.env = append(own.env, variable)
		}
	}
	own.ownModel = map[vocab.Tier]bool{vocab.Cheap: chosen, vocab.Standard: chosen, vocab.Capable: chosen}
	return own
}

var dotenvLine = lazy.Compile(`(?m)^[ \t]*(?:export[ \t]+)?([\w.-]+)(?:[ \t]*=|:[ \t])[ \t]*('[^']*'|"(?:\\"|[^"])*"|` + "`[^`]*`" + `|[^#\r\n]*)`)

// parseDotenv follows Node's dotenv, which expands no variables.
func parseDotenv(text string) (env []string) {
	for _, line := range dotenvLine.FindAllStringSubmatch(usertext.Decode([]byte(text)), -1) {
		value := strings.TrimSpace(line[2])
		if last := len(value) - 1; last > 0 && value[0] == value[last] && strings.ContainsAny(value[:1], "'\"`") {
			if value = value[1:last]; line[2][0] == '"' {
				value = strings.NewReplacer(`\n`, "\n", `\r`, "\r").Replace(value)
			}
		}
		env = append(env, line[1]+"="+value)
	}
	return env
}

// forgetGeminiMemory removes the notes that Gemini CLI keeps for a worktree, which it loads whether or not it trusts the folder.
func forgetGeminiMemory(d driven, worktree string) error {
	var registry struct {
		Projects map[string]string `json:"projects"`
	}
	readEvent(contentOf(filepath.Join(geminiHome(d), "projects.json")), &registry)
	resolved, _ := filepath.EvalSymlinks(worktree)
	for _, path := range []string{worktree, resolved} {
		if name := registry.Projects[path]; filepath.IsLocal(name) {
			if err := os.RemoveAll(filepath.Join(geminiHome(d), "tmp", name, "memory")); err != nil {
				return err
			}
		}
	}
	return nil
}
