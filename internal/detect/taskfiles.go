package detect

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/felloe-hq/felloe/internal/lazy"
)

// justRecipe matches a recipe's name, parameters, dependencies and body.
var justRecipe = lazy.Compile(`(?m)^@?([\w-]+)( [^:\n]*)?:([^=\n].*)?\n((?:[ \t].*\n|\n)*)`)

func (all tasks) addJustfile(f *folder) {
	file := f.first("justfile", "Justfile", "JUSTFILE", ".justfile")
	if file == "" {
		return
	}
	for _, recipe := range justRecipe.FindAllStringSubmatch(f.read(file)+"\n", -1) {
		t := task{source: f.join(file), calls: strings.Fields(recipe[3]), body: recipe[4]}
		// Parameters with no default come first.
		if parameters := strings.Fields(recipe[2]); len(parameters) == 0 || strings.ContainsAny(parameters[0], "*=") {
			t.line = "just " + recipe[1]
		}
		all[taskID{byJust, recipe[1]}] = t
	}
}

func (all tasks) addTaskfile(f *folder) {
	file := f.first("Taskfile.yml", "taskfile.yml", "Taskfile.yaml", "taskfile.yaml", "Taskfile.dist.yml", "Taskfile.dist.yaml")
	var taskfile struct{ Tasks map[string]any }
	if file == "" || yaml.Unmarshal([]byte(f.read(file)), &taskfile) != nil {
		return
	}
	for name, definition := range taskfile.Tasks {
		t := task{line: "task " + name, source: f.join(file)}
		lines := taskfileLines(definition)
		if fields, ok := definition.(map[string]any); ok {
			for _, dependency := range taskfileLines(fields["deps"]) {
				t.calls = append(t.calls, strings.TrimPrefix(dependency, "task "))
			}
			if dir, ok := fields["dir"].(string); ok {
				for i := range lines {
					lines[i] = "cd " + dir + " && " + lines[i]
				}
			}
			if fields["sources"] != nil {
				// Task would skip it, going by a record of an earlier run.
				t.line = "task --force " + name
			}
		}
		t.body = strings.Join(lines, "\n")
		all[taskID{byTask, name}] = t
	}
}

// taskfileLines returns the shell lines of a task, a command or a list of either.
func taskfileLines(node any) (lines []string) {
	switch node := node.(type) {
	case string:
		return []string{node}
	case []any:
		for _, item := range node {
			lines = append(lines, taskfileLines(item)...)
		}
	case map[string]any:
		if name, ok := node["task"].(string); ok {
			return []string{"task " + name}
		}
		return slices.Concat(taskfileLines(node["cmd"]), taskfileLines(node["cmds"]))
	}
	return lines
}
