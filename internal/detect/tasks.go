package detect

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
)

// runner is a program that runs a project's named tasks. They are in order of preference.
type runner int

const (
	byMake runner = iota + 1
	byJust
	byTask
	byNode
	byComposer
)

type taskID struct {
	runner runner
	name   string
}

// task is a Makefile's target, a package's script, or the like.
type task struct {
	// line starts it, and is empty when it cannot be started without arguments.
	line, source string
	// calls names tasks of the same runner that run with it.
	calls []string
	body  string
}

// tasks holds all of one folder's, since those of one runner call those of another.
type tasks map[taskID]task

func readTasks(f *folder) tasks {
	all := tasks{}
	for _, add := range []func(*folder){all.addMakefile, all.addJustfile, all.addTaskfile, all.addComposerScripts} {
		add(f)
	}
	return all
}

var (
	taskCall = lazy.Compile(`\b(make|just|task|composer|npm-run-all|npm|pnpm|yarn|bun|run-[sp])[ :]([^;&|\n]*)`)
	// elsewhere matches a command that works on another folder, or on a workspace's members.
	elsewhere = lazy.Compile(`\b(cd|pushd) | (-C|--(prefix|dir|directory|cwd|manifest-path|filter|recursive|workspaces?))\b|\bpnpm\b[^;&|]* -[rF]\b|\bnpm\b[^;&|]* -ws?\b|\byarn +workspace`)
	separator = lazy.Compile(`^.*[;&|]`)
)

// beforeLeaving returns a shell line up to its first command that works elsewhere.
func beforeLeaving(line string) string {
	if at := elsewhere.FindStringIndex(line); at != nil {
		return separator.FindString(line[:at[0]])
	}
	return line
}

// command follows a task through all that it calls.
func (all tasks) command(id taskID) command {
	c := command{line: all[id].line, source: all[id].source, task: id}
	var runs strings.Builder
	seen := map[taskID]bool{}
	for queue := []taskID{id}; len(queue) > 0; queue = queue[1:] {
		next := queue[0]
		t, ok := all[next]
		if !ok || seen[next] {
			continue
		}
		seen[next], c.reaches = true, append(c.reaches, next)
		for _, name := range t.calls {
			queue = append(queue, taskID{next.runner, name})
		}
		for line := range strings.Lines(t.body + "\n") {
			if !remark.MatchString(line) {
				runs.WriteString(line)
				queue = append(queue, all.calledIn(beforeLeaving(line))...)
			}
		}
	}
	c.runs = runs.String()
	return c
}

// remark matches a line that is empty, or only says something.
var remark = lazy.Compile(`^[\s@-]*(#.*|(echo|printf|\$\(info)\b[^;&|]*|true|exit 0)?\s*$`)

func (all tasks) calledIn(line string) (ids []taskID) {
	for _, call := range taskCall.FindAllStringSubmatch(line, -1) {
		by := cmp.Or(map[string]runner{"make": byMake, "just": byJust, "task": byTask, "composer": byComposer}[call[1]], byNode)
		for word := range strings.FieldsSeq(call[2]) {
			word = strings.TrimPrefix(strings.Trim(word, `"')`), "npm:")
			ids = append(ids, taskID{by, word})
			if pattern := taskPattern(word); pattern != nil {
				ids = append(ids, slices.DeleteFunc(all.sorted(), func(id taskID) bool { return id.runner != by || !pattern.MatchString(id.name) })...)
			}
		}
	}
	return ids
}

// taskPattern reads pnpm's /^test:/ and npm-run-all's test:*. It returns nil for any other word.
func taskPattern(word string) (pattern *regexp.Regexp) {
	if len(word) > 2 && strings.HasPrefix(word, "/") && strings.HasSuffix(word, "/") {
		pattern, _ = regexp.Compile(word[1 : len(word)-1])
	} else if strings.Contains(word, "*") {
		pattern, _ = regexp.Compile("^" + strings.ReplaceAll(regexp.QuoteMeta(word), `\*`, ".*") + "$")
	}
	return pattern
}

func (all tasks) sorted() []taskID {
	return slices.SortedFunc(maps.Keys(all), func(a, b taskID) int {
		return cmp.Or(cmp.Compare(a.runner, b.runner), cmp.Compare(a.name, b.name))
	})
}

// entryPoint returns the "test" of a runner that belongs to no one language.
func (all tasks) entryPoint() (command, bool) {
	for _, by := range []runner{byMake, byJust, byTask} {
		if c := all.command(taskID{by, "test"}); c.line != "" && !watches.MatchString(c.runs) {
			return c, true
		}
	}
	return command{}, false
}

const lintWord = `(lint|vet|types?|type-?check|tsc|mypy|clippy|eslint|stylelint|rubocop|phpstan|staticcheck|analy[sz]e|fmt|format|formatting|prettier|style|cs)`

var (
	lintName = lazy.Compile(`^(check|` + lintWord + `([:_-]?check)?|(check|test|lint|verify)[:_-]?` + lintWord + `|lint[:_-](js|ts|css|go|py|python))$`)
	watches  = lazy.Compile(`--watch(All)?(\s|$)|\b(cargo[ -]watch|watchexec|nodemon|ptw)\b|\btsc\b[^;&|\n]* -w\b`)
	// fixes matches what rewrites files, and formatter what does so unless it is told to compare.
	fixes     = lazy.Compile(`--(fix|write|apply|auto-?correct|in-place)\S*|\b(gofmt|gofumpt|goimports|prettier|shfmt)\b[^;&|\n]* -w\b|\b(rubocop|standardrb)\b.* -[aA]\b|\bgo +(fmt|fix)\b|\bpre-commit +run\b|\blint-staged\b|\bphpcbf\b`)
	formatter = lazy.Compile(`(\b(cargo( +\+\S+)? +fmt|(ruff|mix|dotnet) +format|(deno|dprint|golangci-lint) +fmt|php-cs-fixer +fix|go +mod +tidy)|(^|[\s/@])(black|isort|pint|oxfmt))(\s[^;&|\n]*|$)`)
	compares  = lazy.Compile(`-(check|diff|dry-run|list-different|test|verify-no-changes|exit-code)\b|\bprettier\b.* -[cl]\b|\bexit 1\b|(test|\[) +-z\b|\bbiome +(ci|check|format)\b`)
	gitDiff   = lazy.Compile(`\bgit +diff\b.*--(exit-code|quiet)`)
	// toothless matches a line that succeeds whatever it finds.
	toothless = lazy.Compile(`(\|\| *(true|:|exit 0)|--exit-zero.*|^\s*@?-.*|^[\s@]*(gofmt|goimports)( +-[ls])+[^;&|]*)\s*$`)
)

var (
	checkName = lazy.Compile(`^(check|lint|verify|validate)[:_-]|[:_-](check|lint)$`)
	// analyser matches a script that is one call of a program which only reads code.
	analyser = lazy.Compile(`^[\s@]*((npx|pnpm( exec)?|yarn|bunx|go tool|uv run) +)?` +
		`(knip|publint|attw|depcheck|depcruise|madge|cspell|codespell|typos|markdownlint\S*|oxlint|eslint|stylelint|shellcheck|actionlint|svelte-check|vue-tsc|pyright|mypy|deptry|deadcode)\b[^;&|\n]*\s*$`)
)

// isLint goes by a task's name alone if that is a usual one. Any other must look like a check, and be named in CI.
func (all tasks) isLint(id taskID, ci workflows) bool {
	if lintName.MatchString(id.name) {
		return true
	}
	if !checkName.MatchString(id.name) && !analyser.MatchString(all[id].body) {
		return false
	}
	file, _ := ci.find(lazy.Compile(`[\s"']` + regexp.QuoteMeta(id.name) + `([\s"']|$)`))
	return file != ""
}

// lints returns the tasks that judge the code and leave it as it is.
func (all tasks) lints(ci workflows) (found []command) {
	for _, id := range all.sorted() {
		if !all.isLint(id, ci) {
			continue
		}
		c := all.command(id)
		onlyFormats := among(id.name, "fmt format prettier style cs") && !compares.MatchString(c.runs)
		if c.line != "" && !onlyFormats && !watches.MatchString(c.runs) && !rewrites(c.runs) && canFail(c.runs) {
			found = append(found, c)
		}
	}
	return found
}

func rewrites(runs string) bool {
	formats := slices.ContainsFunc(formatter.FindAllString(runs, -1), func(call string) bool { return !compares.MatchString(call) })
	return (formats || fixes.MatchString(runs)) && !gitDiff.MatchString(runs)
}

func canFail(runs string) bool {
	return slices.ContainsFunc(slices.Collect(strings.Lines(runs)), func(line string) bool { return !toothless.MatchString(line) })
}
