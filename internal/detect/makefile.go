package detect

import (
	"io/fs"
	"regexp"
	"strings"
)

// makefiles returns the names that make looks for, in its order.
func makefiles() []string { return []string{"GNUmakefile", "makefile", "Makefile"} }

// rule is what one line of a Makefile, and the recipe below it, says of its targets.
type rule struct {
	prerequisites []string
	recipe        []string
	visited       bool
}

// makeTestRecipe reports whether there is a target "test", and roughly what it and its prerequisites run.
func makeTestRecipe(root fs.FS) (recipe string, ok bool) {
	rules, variables := parseMakefile(string(read(root, firstFile(root, makefiles()...))))
	ok = len(rules["test"]) > 0
	var commands strings.Builder
	for queue := []string{"test"}; len(queue) > 0; queue = queue[1:] {
		for _, r := range rules[queue[0]] {
			if !r.visited {
				r.visited = true
				commands.WriteString(strings.Join(r.recipe, ""))
				queue = append(queue, r.prerequisites...)
			}
		}
		delete(rules, queue[0])
	}
	// A variable stands for its own name too, so $(GO) test reads as go test however GO is set.
	recipe = regexp.MustCompile(`\$[({]\w+[)}]`).ReplaceAllStringFunc(commands.String(), func(reference string) string {
		name := reference[2 : len(reference)-1]
		return variables[name] + " " + strings.ToLower(name)
	})
	return recipe, ok
}

func parseMakefile(text string) (rules map[string][]*rule, variables map[string]string) {
	// A program and its first arguments fit in this much of a variable.
	assignment := regexp.MustCompile(`^\s*(?:export\s+)?(\w+)\s*[:?+!]*=\s*(.{0,80})`)
	rules, variables = map[string][]*rule{}, map[string]string{}
	current := &rule{}
	for line := range strings.Lines(strings.NewReplacer("\\\r\n", " ", "\\\n", " ").Replace(text)) {
		if strings.HasPrefix(line, "\t") {
			current.recipe = append(current.recipe, line)
			continue
		}
		line, _, _ = strings.Cut(line, "#")
		if match := assignment.FindStringSubmatch(line); match != nil {
			variables[match[1]] = match[2]
			continue
		}
		targets, rest, isRule := strings.Cut(line, ":")
		prerequisites, inline, _ := strings.Cut(strings.TrimPrefix(rest, ":"), ";")
		if !isRule || strings.Contains(prerequisites, "=") {
			continue
		}
		current = &rule{prerequisites: strings.Fields(prerequisites), recipe: []string{inline}}
		for target := range strings.FieldsSeq(targets) {
			rules[target] = append(rules[target], current)
		}
	}
	return rules, variables
}
