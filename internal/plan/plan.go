// Package plan is the model of a plan, whatever its format. A reader's Draft is joined, ordered, given its part of
// the specification and ticked here. It reads no file, and layers, cycles and default tiers are left to the scheduler.
package plan

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// Options is what a plan's own files do not say.
type Options struct {
	// Join lists groups of task ids, each to be run as one task.
	Join [][]string
	// JoinFile is the file that says so, for messages.
	JoinFile string
	// Package is the folder, from the root, in which the plan's commands start. Empty means the root.
	Package  string
	Checkout Checkout
	// Outside means that the file system is the machine's and not a repository's.
	// The plan then has no own paths, and its paths are shown with a leading slash.
	Outside bool
}

// Resolve joins the draft's units, orders them, checks their files, and makes them p's tasks.
func (d *Draft) Resolve(p *pb.Plan, opts Options, w *Warnings) (err error) {
	if err := d.checkSize(Place{File: p.Source}); err != nil {
		return err
	}
	if d.Units, err = join(d.Units, opts.Join, cmp.Or(opts.JoinFile, "felloe.yaml"), w); err != nil {
		return err
	}
	ids := indexUnits(d.Units)
	ids.assignKeys(w)
	if err := order(ids, d, w); err != nil {
		return err
	}
	for _, u := range d.Units {
		if err := u.resolveFiles(opts, d.LooseFiles, w); err != nil {
			return err
		}
		if u.Task.Tier == "" && needsJudgement(u.Task) {
			u.Task.Tier = string(vocab.Capable)
		}
		p.Tasks = append(p.Tasks, u.Task)
	}
	return nil
}

// Finish gives a resolved plan its specification and its warnings. It refuses one that could not be sent.
func (d *Draft) Finish(p *pb.Plan, spec *Specification, w *Warnings) (*pb.Plan, error) {
	if err := attachSpecification(p, d.Units, spec, w); err != nil {
		return nil, err
	}
	d.addCriteria(p)
	p.Reading = d.describe()
	// One passage may be in it as a document, a description, a step and a criterion.
	if p.Warnings = w.list(); proto.Size(p) > maxWireBytes {
		return nil, Place{File: p.Source}.Errorf(
			"with each task's steps, criteria and specification, the plan is larger than the limit of %d MiB; split it", maxWireBytes>>20)
	}
	return p, nil
}

// describe says in one line how the file was read.
func (d *Draft) describe() string {
	const most, longest = 8, 40
	line := "Felloe makes a task of " + cmp.Or(d.Reading, "each entry of the list") + "."
	for i, titles := range [][]string{d.ContextSections, d.CriteriaSections} {
		var shown []string
		for _, title := range titles[:min(len(titles), most)] {
			shown = append(shown, fmt.Sprintf("%.*s", longest, title))
		}
		if len(titles) > most {
			shown = append(shown, fmt.Sprintf("and %d more", len(titles)-most))
		}
		if len(shown) > 0 {
			line += fmt.Sprintf(" %s: %s.", []string{"Context", "Criteria"}[i], strings.Join(shown, "; "))
		}
	}
	return line
}

// resolveFiles sets the task's files, and refuses one that is outside the repository.
func (u *Unit) resolveFiles(opts Options, loose bool, w *Warnings) error {
	const outside = "task %s declares %q, which is outside the repository; give a path from its root"
	var files []string
	for _, written := range u.Paths {
		name := opts.Checkout.Relative(strings.TrimSpace(written.Text), ".")
		if here := workingDir.FindString(name); here != "" {
			name = path.Join(opts.Package, name[len(here):])
		}
		clean, inside := RepositoryPath(name)
		switch {
		case !inside && (u.Task.Done || loose):
			u.someFilesUnknown = u.someFilesUnknown || loose
			w.Add(written.At, outside, u.Task.Id, written.Text)
		case !inside:
			return written.At.Errorf(outside, u.Task.Id, written.Text)
		case clean == ".":
			// It may write anywhere.
			u.someFilesUnknown = true
		default:
			files = append(files, clean)
		}
	}
	if !u.someFilesUnknown {
		u.Task.Files = Distinct(files)
	}
	return nil
}

var (
	architecture  = lazy.Compile(`(?i)\barchitect(?:ur(?:e|al))?\b|架构`)
	documentation = lazy.Compile(`(?i)\bdoc|readme|\.md\b|文档`)
)

// needsJudgement reports whether the plan marks the task as a matter of architecture.
func needsJudgement(t *pb.PlanTask) bool {
	if architecture.MatchString(t.Title) && !documentation.MatchString(t.Title) {
		return true
	}
	return strings.Contains(t.Description, "rchitectural judg") || strings.Contains(t.Description, "架构判断")
}

var (
	workingDir = lazy.Compile(`^\$(?:PWD|\{PWD\}|\(pwd\))/`)
	driveName  = lazy.Compile(`^[A-Za-z]:/`)
)

// RepositoryPath cleans a declared path. A glob stands for the folder that holds its matches.
func RepositoryPath(written string) (clean string, inside bool) {
	clean = path.Clean(strings.ReplaceAll(strings.TrimSpace(written), `\`, "/"))
	first, _, _ := strings.Cut(clean, "/")
	if first == "" || first == ".." || first == "~" || first == "$HOME" || driveName.MatchString(clean) {
		return "", false
	}
	if wildcard := strings.IndexAny(clean, "*?{"); wildcard >= 0 {
		clean = path.Dir(clean[:wildcard] + "_")
	}
	return clean, true
}
