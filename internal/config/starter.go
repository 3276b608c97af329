package config

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// The JSON Schemas of felloe.yaml and of worker.yaml.
var (
	//go:embed felloe.schema.json
	Schema string
	//go:embed worker.schema.json
	WorkerSchema string
)

//go:embed starter.yaml
var starter string

// Starter is what a first felloe.yaml is written from.
type Starter struct {
	Detected *pb.Detected
	// Plans are paths from the repository's root, and Agents the names of those that are installed.
	Plans, Agents []string
}

// Render returns the file. It sets only the checks and the setup command, since the rest is the same for a whole team or is a default.
func (s Starter) Render() string {
	checks := "# None was found, so they are looked for again in each task's work.\n#checks:\n#  - make test"
	if found := s.Detected.GetChecks(); len(found) > 0 {
		checks = "checks:"
		for _, check := range found {
			checks += "\n  - " + check.GetCommand()
		}
	}
	setup := "#setup: make deps"
	if command := s.Detected.GetSetup(); command != "" {
		setup = "setup: " + command
	}
	agents, names := "None is installed here.", slices.Concat(s.Agents, []string{"claude", "codex"})
	if len(s.Agents) > 0 {
		agents = "Installed here: " + strings.Join(s.Agents, ", ") + "."
	}
	reviewer := names[1]
	if len(s.Agents) == 1 {
		reviewer = names[0]
	}
	return strings.NewReplacer(
		"{plans}", s.plans(), "{checks}", checks, "{setup}", setup, "{agents}", agents, "{agent}", names[0], "{reviewer}", reviewer,
	).Replace(starter)
}

func (s Starter) plans() string {
	const most = 10
	if len(s.Plans) == 0 {
		return `# No plan was found. "hub run PLAN" takes a task file or a change folder.`
	}
	text := `# Plans found, for "hub run PLAN":`
	for _, path := range s.Plans[:min(len(s.Plans), most)] {
		// A line break in a name would end the comment.
		if quoted := strconv.QuoteToGraphic(path); quoted != `"`+path+`"` {
			path = quoted
		}
		text += "\n#   " + path
	}
	if len(s.Plans) > most {
		text += fmt.Sprintf("\n#   and %d more", len(s.Plans)-most)
	}
	return text
}
