package detect

import (
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
)

// maxVariable is enough of a variable for a command or a list of folders, and keeps nested ones from growing without end.
const maxVariable = 500

var (
	makeAssignment = lazy.Compile(`^\s*(?:export\s+|override\s+)?([\w-]+)\s*([:?+!]*)=\s*(.*)`)
	makeReference  = lazy.Compile(`\$[({][\w-]+[)}]`)
	makeInclude    = lazy.Compile(`(?m)^-?include +[\w./-]+ *$`)
)

type makeVariables map[string]string

// expand lets a variable that make or the shell would work out stand for its own name, so that $(GO) test reads as go test.
func (variables makeVariables) expand(text string) string {
	return makeReference.ReplaceAllStringFunc(text, func(reference string) string {
		name := reference[2 : len(reference)-1]
		if value, ok := variables[name]; ok && !strings.Contains(value, "$(shell") {
			return value
		}
		return strings.ToLower(name)
	})
}

func (all tasks) addMakefile(f *folder) {
	file := f.first("GNUmakefile", "makefile", "Makefile")
	if file == "" {
		return
	}
	text := makeInclude.ReplaceAllStringFunc(f.read(file), func(line string) string { return f.read(strings.Fields(line)[1]) })
	variables, recipes := makeVariables{}, map[string][]string{}
	var targets []string
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
		if strings.HasPrefix(line, "\t") {
			for _, target := range targets {
				recipes[target] = append(recipes[target], line)
			}
			continue
		}
		line, _, _ = strings.Cut(line, "#")
		if match := makeAssignment.FindStringSubmatch(line); match != nil {
			value := variables.expand(match[3])
			if match[2] == "+" {
				value = variables[match[1]] + " " + value
			}
			variables[match[1]] = value[:min(len(value), maxVariable)]
			continue
		}
		names, rest, isRule := strings.Cut(variables.expand(line), ":")
		prerequisites, inline, _ := strings.Cut(strings.TrimPrefix(rest, ":"), ";")
		if !isRule || strings.Contains(prerequisites, "=") || strings.Contains(names, "$(") {
			continue
		}
		targets = strings.Fields(names)
		for _, target := range targets {
			id := taskID{byMake, target}
			all[id] = task{line: "make " + target, source: f.join(file), calls: append(all[id].calls, strings.Fields(prerequisites)...)}
			recipes[target] = append(recipes[target], inline+"\n")
		}
	}
	for target, recipe := range recipes {
		t := all[taskID{byMake, target}]
		t.body = strings.ReplaceAll(variables.expand(strings.Join(recipe, "")), "$@", target)
		all[taskID{byMake, target}] = t
	}
}
