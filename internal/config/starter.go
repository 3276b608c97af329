package config

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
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
	setup := "#setup: make deps"
	if command := s.Detected.GetSetup(); command != "" {
		setup = "setup: " + inline(scalar(command))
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
		"{plans}", s.plans(), "{checks}", s.checks(), "{setup}", setup, "{agents}", agents, "{agent}", names[0], "{reviewer}", reviewer,
	).Replace(starter)
}

// Checks parts the detected checks into those that the file sets and those that it only offers.
// All that a file sets must pass, and nobody has yet seen an optional check do so.
func (s Starter) Checks() (set, offered []*pb.Check) {
	for _, check := range s.Detected.GetChecks() {
		if check.GetOptional() {
			offered = append(offered, check)
		} else {
			set = append(set, check)
		}
	}
	return set, offered
}

func (s Starter) checks() string {
	set, offered := s.Checks()
	text := "checks:"
	switch {
	case len(set)+len(offered) == 0:
		return "# None was found, so they are looked for again in each task's work.\n#checks:\n#  - make test"
	case len(set) == 0:
		text = "#checks:"
	}
	for _, check := range set {
		text += "\n  - " + checkEntry(check)
	}
	if len(offered) > 0 {
		text += "\n# These were found too. Switch on each one that passes today."
	}
	for _, check := range offered {
		text += "\n#  - " + checkEntry(check)
	}
	return text
}

func checkEntry(check *pb.Check) string {
	command := scalar(check.GetCommand())
	long := mapping(entry{"name", scalar(check.GetName())}, entry{"run", command}, entry{"dir", scalar(check.GetDir())}, entry{"paths", row(check.GetPaths())})
	if len(long.Content) == 2 {
		return inline(command)
	}
	long.Style = yaml.FlowStyle
	return inline(long)
}

// inline writes a value on one line, so that one # switches it off.
func inline(node *yaml.Node) string {
	for _, part := range append([]*yaml.Node{node}, node.Content...) {
		if strings.ContainsFunc(part.Value, func(r rune) bool { return !unicode.IsPrint(r) }) {
			part.Style = yaml.DoubleQuotedStyle
		}
	}
	text, _ := yaml.Marshal(node) // Only a malformed node fails.
	return strings.TrimSuffix(string(text), "\n")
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
