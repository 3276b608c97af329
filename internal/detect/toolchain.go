package detect

import (
	"github.com/felloe-hq/felloe/internal/lazy"
)

// site is a folder with what is known around it.
type site struct {
	*folder
	// above holds the projects that it lies in, outermost first.
	above []*project
	ci    workflows
	tasks tasks
}

// command is a check to be.
type command struct {
	line, source string
	// runs is roughly the shell lines that it comes down to.
	runs string
	// task is set for a project's own target or script, and reaches then holds all that it calls, and itself.
	task    taskID
	reaches []taskID
	needs   []install
}

// toolchain is what one language's files in one folder suggest.
type toolchain struct {
	stack   string
	install install
	// alwaysInstall puts a root's install into setup even when there are no tests.
	alwaysInstall bool
	builds, tests []command
	// tools are lint, format and type checkers, for when no task of the project runs them.
	tools []tool
	// suite matches commands that run what tests run, and programs those that need install.
	suite, programs *lazy.Regexp
	// environment goes before a task that runs one of programs.
	environment string
	// includes reports whether tests and tools reach into a folder below, with the same stack. It may be nil.
	includes func(*folder) bool
	// doneAbove reports whether a project above runs a command already. It may be nil.
	doneAbove func(command) bool
}

type tool struct {
	command
	// same matches other commands that do its work.
	same *lazy.Regexp
}

// guess returns a command that follows from a file of the folder.
func (f *folder) guess(line, file string) command {
	return command{line: line, runs: line, source: f.join(file)}
}

// addTool adds a tool that the folder has a settings file for, or else that CI names. CI is not taken to mean a folder of helpers with no tests.
func (t *toolchain) addTool(s site, line string, same *lazy.Regexp, settings string) {
	c := s.guess(line, settings)
	if settings == "" {
		if len(t.tests) == 0 && len(s.above) > 0 {
			return
		}
		c.source, _ = s.ci.find(same)
	}
	if c.source != "" {
		t.tools = append(t.tools, tool{c, same})
	}
}

// findToolchains returns one for each stack that the folder has.
func (s site) findToolchains() (found []*toolchain) {
	finders := []func(site) *toolchain{javaScript, golang, rust, python, jvm, dotnet, ruby, elixir, php}
	if s.inTestFolder() {
		// Other projects among tests are what those tests work on.
		finders = []func(site) *toolchain{dotnet}
	}
	for _, find := range finders {
		if t := find(s); t != nil {
			found = append(found, t)
		}
	}
	return found
}

func (s site) inTestFolder() bool {
	for f := s.parent; f != nil; f = f.parent {
		if f.named(testFolders) {
			return true
		}
	}
	return false
}

// includedAbove reports whether the commands of a project above take in this folder's part of a stack.
func (s site) includedAbove(stack string) bool {
	for _, p := range s.above {
		for _, t := range p.toolchains {
			if t.stack == stack && t.includes != nil && t.includes(s.folder) {
				return true
			}
		}
	}
	return false
}
