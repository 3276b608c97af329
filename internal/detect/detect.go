// Package detect finds, in a project's files, the commands that set it up and check it. It runs none of them.
package detect

import (
	"cmp"
	"io/fs"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// Project suggests checks and a setup command from a repository's files. Builds come first, then
// test suites, then lint, format and type checks. The setup command rewrites no lockfile.
func Project(root fs.FS) *pb.Detected {
	top := walk(root)
	projects := findProjects(top, nil, readWorkflows(top))

	var setup []install
	for _, p := range projects {
		for _, needed := range p.setup {
			if needed.line != "" && !slices.Contains(setup, needed) {
				setup = append(setup, needed)
			}
		}
	}
	var builds, tests, lints []*pb.Check
	for _, p := range projects {
		builds = append(builds, p.checks(p.builds, true, setup)...)
		tests = append(tests, p.checks(p.tests, !p.required, setup)...)
		lints = append(lints, p.checks(p.lints, true, setup)...)
	}
	var lines []string
	for _, step := range setup {
		lines = append(lines, step.from(top))
	}
	return &pb.Detected{Checks: slices.Concat(builds, tests, lints), Setup: strings.Join(lines, " && ")}
}

// findProjects returns the projects in and below a folder, parents first.
func findProjects(f *folder, above []*project, ci workflows) (found []*project) {
	if p := newProject(site{f, above, ci, readTasks(f)}); p != nil {
		found, above = append(found, p), append(slices.Clip(above), p)
	}
	for _, child := range f.children {
		if !child.foreign && child.depth <= projectDepth {
			found = append(found, findProjects(child, above, ci)...)
		}
	}
	return found
}

// checks returns commands as checks. Each first installs what it needs and setup leaves out,
// since an earlier check that did so may be dropped.
func (p *project) checks(commands []command, optional bool, setup []install) (checks []*pb.Check) {
	for _, c := range commands {
		var steps []string
		for _, needed := range c.needs {
			if needed.line != "" && !slices.Contains(setup, needed) {
				needed.line = cmp.Or(needed.unlessDone, needed.line)
				steps = append(steps, needed.from(p.folder))
			}
		}
		check := &pb.Check{Action: &pb.Check_Command{Command: strings.Join(append(steps, c.line), " && ")}, Source: c.source, Optional: optional}
		if p.parent != nil {
			check.Dir = p.path
		}
		checks = append(checks, check)
	}
	return checks
}

// install is a command that fetches a project's dependencies. Its zero value does nothing.
type install struct {
	in   *folder
	line string
	// unlessDone stands in for a line that would start from nothing each time.
	unlessDone string
}

// from returns the command as run from the root, or from a folder in or below its own.
func (i install) from(f *folder) string {
	switch {
	case i.in == f:
		return i.line
	case f.parent == nil:
		// Without "./", cd would search CDPATH.
		return "(cd " + vocab.ShellQuote("./"+i.in.path) + " && " + i.line + ")"
	default:
		return "(cd " + strings.Repeat("../", f.depth-i.in.depth) + " && " + i.line + ")"
	}
}

var plainName = lazy.Compile(`^\w[\w./-]*$`)

// fileArgument returns a relative path as one word that no program takes for a flag.
func fileArgument(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return vocab.ShellQuote("./" + name)
}
