package config

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// WorkerName is the name of a worker's file, in Felloe's folder of the user's configuration.
const WorkerName = "worker.yaml"

// reservedPrefix begins the names of Felloe's own variables.
const reservedPrefix = "FELLOE_"

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// Worker is what a worker's file sets. A zero value means that the file does not say.
type Worker struct {
	Name            string
	Slots           int
	Labels          []string
	Agent, Reviewer string
	Agents          []Agent
	// Projects are the only ones to serve.
	Projects    []Project
	Env         []string
	Wrap        string
	Sandbox     Sandbox
	DailyBudget *pb.Budget
}

// Sandbox says whether jobs run under the guard.
type Sandbox string

// The values of Sandbox.
const (
	SandboxGuard Sandbox = "guard"
	SandboxOff   Sandbox = "off"
)

// ParseSandbox reads the value of the key or the flag.
func ParseSandbox(text string) (Sandbox, error) {
	if s := Sandbox(strings.ToLower(strings.TrimSpace(text))); s == SandboxGuard || s == SandboxOff {
		return s, nil
	}
	return "", errors.New("must be guard or off")
}

func sandbox(v value) (Sandbox, error) {
	// Tools that follow YAML 1.1 write off back as false.
	if on, err := v.flag(); err == nil && !on {
		return SandboxOff, nil
	}
	s, err := ParseSandbox(v.node.Value)
	if err != nil {
		return "", v.errorf("%v, not %s", err, v.shown())
	}
	return s, nil
}

// Project is a project that a worker serves, and the local files that its worktrees need.
type Project struct {
	Name string
	// From is the absolute path of the folder that Copy starts from.
	From string
	Copy []string
}

// LoadWorker reads a worker's file. An empty one sets nothing.
func LoadWorker(path string) (Worker, error) {
	var w Worker
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return w, err
	}
	text, err := readText(os.DirFS(dir), filepath.Base(path))
	if err != nil {
		return w, err
	}
	top, err := parse(path, text)
	if err != nil || top.absent() {
		return w, err
	}
	if err := top.fields(w.keys(dir)); err != nil {
		return Worker{}, err
	}
	return w, nil
}

func (w *Worker) keys(dir string) []key {
	sandboxForm := form[Sandbox]{&jsonschema.Schema{Enum: []any{SandboxGuard, SandboxOff, false}}, sandbox}
	return []key{
		{"name", into(&w.Name, wordForm), inWords("the host's"), "The worker's name."},
		{"slots", into(&w.Slots, slotsForm), is(3), "How many jobs it runs at once."},
		{"labels", into(&w.Labels, list(wordForm)), none, "Labels that runs can require."},
		{"agent", into(&w.Agent, wordForm), inWords("the first offered"), "The agent for runs that name none."},
		{"reviewer", into(&w.Reviewer, wordForm), inWords("another agent, if one is free"), "The reviewer for runs that name none."},
		{"agents", into(&w.Agents, agentsForm), none, "Agents to add or adjust."},
		{"projects", into(&w.Projects, projectsForm(dir)), inWords("all"), "The projects to serve."},
		{"env", into(&w.Env, variablePatternsForm), none, "Variables (`NAME` or `PREFIX*`) to pass to jobs."},
		{"sandbox", into(&w.Sandbox, sandboxForm), is(string(SandboxGuard)), "`off` runs jobs without the guard."},
		{"wrap", into(&w.Wrap, form[string]{oneOrMany(wordForm.schema), wrapper}), none, "A sandbox command to put before agents and checks."},
		{"daily_budget", into(&w.DailyBudget, budgetForm), none, "What its agents may spend in a day."},
	}
}

func projectsForm(dir string) form[[]Project] {
	mapping := object(new(Project).keys(dir))
	copiesNothing := &jsonschema.Schema{Properties: map[string]*jsonschema.Schema{"copy": {Types: []string{"null", "array"}, MaxItems: new(0)}}}
	mapping.AnyOf = []*jsonschema.Schema{given("from"), copiesNothing}
	entry := either(wordForm.schema, mapping)
	return form[[]Project]{either(entry, &jsonschema.Schema{Type: "array", MinItems: new(1), Items: entry}), func(v value) ([]Project, error) {
		projects, err := named(v, func(v value) (Project, error) { return project(v, dir) }, func(p Project) string { return p.Name })
		if err == nil && len(projects) == 0 {
			err = v.errorf("is empty; list some, or remove it to serve every project")
		}
		return projects, err
	}}
}

func (p *Project) keys(dir string) []key {
	folderForm := form[string]{wordForm.schema, func(v value) (string, error) { return folder(v, dir) }}
	return []key{
		{"name", into(&p.Name, wordForm), required, "Its name on the hub."},
		{"from", into(&p.From, folderForm), none, "A checkout on this machine."},
		{"copy", into(&p.Copy, localPathsForm(`^(/|\.$|\.\.(/|$))`)), none, "Untracked files of that checkout to copy into worktrees."},
	}
}

// named reads a list whose entries each need a name of their own.
func named[T any](v value, read func(value) (T, error), nameOf func(T) string) ([]T, error) {
	seen := map[string]bool{}
	return each(v, func(v value) (T, error) {
		entry, err := read(v)
		switch name := nameOf(entry); {
		case err != nil:
		case name == "":
			err = v.errorf("needs a name in each entry")
		case seen[name]:
			err = v.errorf("has %q twice; keep one", name)
		default:
			seen[name] = true
		}
		return entry, err
	})
}

// project reads a name, or {name, from, copy}.
func project(v value, dir string) (p Project, err error) {
	if v.node.Kind != yaml.MappingNode {
		p.Name, err = v.word()
		return p, err
	}
	err = v.fields(p.keys(dir))
	if err == nil && len(p.Copy) > 0 && p.From == "" {
		err = v.errorf("needs from, the folder to copy out of, wherever it has copy")
	}
	return p, err
}

// folder reads the path of a folder, which may start from dir or from ~.
func folder(v value, dir string) (string, error) {
	path, err := v.word()
	if err != nil {
		return "", err
	}
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		if dir, err = os.UserHomeDir(); err != nil {
			return "", v.errorf("starts with ~, but %v; give the whole path", err)
		}
		path = rest
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", v.errorf("names %s, which is not a folder; give the path of a checkout on this machine", path)
	}
	return path, nil
}

// localPathsForm needs the pattern of what is outside the checkout, since ".." is inside it for a package's file.
func localPathsForm(outside string) form[[]string] {
	return list(form[string]{except(wordForm.schema, outside+`|(^|/)\.git(/|$)`), localPath})
}

// localPath reads a path or a glob that stays inside the checkout.
func localPath(v value) (string, error) {
	written, err := v.word()
	if err != nil {
		return "", err
	}
	path := filepath.Join(literally(v.dir), written)
	if filepath.IsAbs(written) || !filepath.IsLocal(path) {
		return "", v.errorf("names %q, which leaves the repository; give a path inside the checkout", written)
	}
	if path == "." || slices.Contains(strings.Split(path, "/"), ".git") {
		return "", v.errorf("names %q; give a path inside the checkout, and outside .git", written)
	}
	if _, err := filepath.Match(path, ""); err != nil {
		return "", v.errorf("has %q, which is not a valid glob; close its bracket, or put a backslash before it", written)
	}
	return path, nil
}

var variablePatternsForm = list(form[string]{
	except(&jsonschema.Schema{Types: []string{"string", "boolean"}, Pattern: `^(\*|[A-Za-z_][A-Za-z0-9_]*\*?)$`}, "^"+reservedPrefix), variablePattern,
})

// variablePattern reads NAME or PREFIX*. It does not quote a bad entry, which may hold a secret.
func variablePattern(v value) (string, error) {
	pattern, err := v.word()
	switch {
	case err != nil || pattern != "*" && !variableName.MatchString(strings.TrimSuffix(pattern, "*")):
		return "", v.errorf("takes names of variables, such as DATABASE_URL or AWS_*; set their values in the worker's environment")
	case strings.HasPrefix(pattern, reservedPrefix):
		return "", v.errorf("has %s, which is never given to agents or checks; remove it", pattern)
	}
	return pattern, nil
}

// wrapper reads the start of a shell command, which may be spread over lines or the entries of a list.
func wrapper(v value) (string, error) {
	parts, err := each(v, value.word)
	return strings.NewReplacer("\\\n", "", "\n", " ").Replace(strings.Join(parts, " ")), err
}
