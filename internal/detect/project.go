package detect

import (
	"regexp"
	"slices"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
)

// project is one folder's choice among its own tasks and the guesses of its toolchains.
type project struct {
	site
	toolchains           []*toolchain
	builds, tests, lints []command
	required             bool
	setup                []install
}

// newProject returns nil for a folder that is none.
func newProject(s site) *project {
	p := &project{site: s, toolchains: s.findToolchains()}
	if s.inTestFolder() {
		p.tasks = nil
	}
	if len(p.toolchains) == 0 && len(p.tasks) == 0 {
		return nil
	}
	p.required = !s.named(sideFolders) && !slices.ContainsFunc(s.above, func(a *project) bool { return len(a.tests) > 0 })
	p.chooseTests()
	for _, t := range p.ownToolchains() {
		for _, build := range t.builds {
			if !reached(build, p.tests) {
				p.builds = append(p.builds, t.needing(build))
			}
		}
	}
	p.chooseLints()
	return p
}

func (p *project) ownToolchains() []*toolchain {
	return slices.DeleteFunc(slices.Clone(p.toolchains), func(t *toolchain) bool { return p.includedAbove(t.stack) })
}

// outsideEnvironment matches what downloads an environment of its own, or would install into the user's.
var outsideEnvironment = lazy.Compile(`\b(tox|nox)\b|\bpip3? +install\b`)

func (p *project) chooseTests() {
	if caller := p.calledAbove(); caller != nil {
		if caller.required {
			for _, t := range p.toolchains {
				p.setup = append(p.setup, t.install)
			}
		}
		return
	}
	var guesses []command
	for _, t := range p.ownToolchains() {
		guesses = append(guesses, t.tests...)
	}
	if entry, ok := p.tasks.entryPoint(); ok && !reached(entry, guesses) {
		hasPythonSuite := slices.ContainsFunc(p.toolchains, func(t *toolchain) bool { return t.stack == "python" && len(t.tests) > 0 })
		repeats := slices.ContainsFunc(p.toolchains, func(t *toolchain) bool { return p.includedAbove(t.stack) && t.suite.MatchString(entry.runs) })
		if !repeats && (!hasPythonSuite || !outsideEnvironment.MatchString(entry.runs)) {
			p.tests = append(p.tests, p.prepared(entry))
		}
	}
	for _, t := range p.ownToolchains() {
		if t.suite.MatchString(runsHere(p.tests)) {
			continue
		}
		for _, test := range t.tests {
			if t.doneAbove == nil || !t.doneAbove(test) {
				p.tests = append(p.tests, t.needing(test))
			}
		}
	}
	for _, t := range p.toolchains {
		needed := slices.ContainsFunc(p.tests, func(c command) bool { return slices.Contains(c.needs, t.install) })
		if p.required && needed || p.parent == nil && t.alwaysInstall {
			p.setup = append(p.setup, t.install)
		}
	}
}

var testWord = lazy.Compile(`test|\b(check|rspec|jest|mocha)\b`)

// calledAbove returns the project whose tests go into this folder to run its tests, or nil.
// One that is optional does not count where it would lack this folder's dependencies.
func (p *project) calledAbove() *project {
	installs := slices.ContainsFunc(p.toolchains, func(t *toolchain) bool { return t.install.line != "" })
	for _, a := range p.above {
		if (a.required || !installs) && goesInto(a.tests, p.pathFrom(a.folder), testWord) {
			return a
		}
	}
	return nil
}

// goesInto reports whether a line of some commands names a folder, and beside that matches what.
func goesInto(commands []command, dir string, what *lazy.Regexp) bool {
	for _, c := range commands {
		for line := range strings.Lines(c.runs) {
			if !strings.Contains(line, dir) {
				continue
			}
			name := lazy.Compile(`(^|[\s='"]|\./)` + regexp.QuoteMeta(dir) + `(/(\.\.\.|tests?/?|Cargo\.toml|pom\.xml)?)?($|[\s;'")&])`)
			// A bare word may be anything, such as the "test" of "go test".
			moves := elsewhere.MatchString(line) || strings.Contains(line, dir+"/")
			if at := name.FindStringIndex(line); moves && at != nil && what.MatchString(line[:at[0]]+" "+line[at[1]:]) {
				return true
			}
		}
	}
	return false
}

func (p *project) chooseLints() {
	var own []command
	for _, c := range p.tasks.lints(p.ci) {
		repeats := slices.ContainsFunc(p.toolchains, func(t *toolchain) bool {
			return len(t.tests) > 0 && t.suite.MatchString(c.runs) || t.doneAbove != nil && t.doneAbove(c)
		})
		repeats = repeats || slices.ContainsFunc(p.above, func(a *project) bool {
			return goesInto(a.lints, p.pathFrom(a.folder), lazy.Compile(`\b`+c.task.name+`\b`))
		})
		// One that ends in the tests, as "check: lint test" does, would run them twice.
		repeats = repeats || slices.ContainsFunc(p.tests, func(test command) bool { return reached(test, []command{c}) })
		if !repeats && !rewritesBelow(p.folder, c) && !reached(c, slices.Concat(p.builds, p.tests, own)) {
			own = append(slices.DeleteFunc(own, func(earlier command) bool { return reached(earlier, []command{c}) }), c)
		}
	}
	for _, c := range own {
		p.lints = append(p.lints, p.prepared(c))
	}
	done := runsHere(slices.Concat(p.builds, p.tests, p.lints))
	for _, t := range p.ownToolchains() {
		for _, tool := range t.tools {
			if !tool.same.MatchString(done) {
				p.lints = append(p.lints, t.needing(tool.command))
			}
		}
	}
}

// prepared gives one of the project's own tasks the dependencies and the environment that it needs.
func (p *project) prepared(c command) command {
	known := slices.ContainsFunc(p.toolchains, func(t *toolchain) bool { return t.runBy(c) })
	for _, t := range p.toolchains {
		// A task that only starts a script may need any of them.
		if t.runBy(c) || !known {
			c = t.needing(c)
			if manager, _, _ := strings.Cut(t.environment, " "); !strings.Contains(c.runs, manager+" run") {
				c.line = t.environment + c.line
			}
		}
	}
	return c
}

func (t *toolchain) runBy(c command) bool {
	text := c.line + "\n" + c.runs
	return t.suite.MatchString(text) || t.programs != nil && t.programs.MatchString(text)
}

func (t *toolchain) needing(c command) command {
	c.needs = append(slices.Clip(c.needs), t.install)
	return c
}

// reached reports whether one of others calls a task.
func reached(c command, others []command) bool {
	return slices.ContainsFunc(others, func(other command) bool { return slices.Contains(other.reaches, c.task) })
}

// runsHere returns the lines of some commands that work on their own folder.
func runsHere(commands []command) string {
	var here strings.Builder
	for _, c := range commands {
		for line := range strings.Lines(c.runs + "\n") {
			here.WriteString(beforeLeaving(line) + "\n")
		}
	}
	return here.String()
}
