// Package plan reads the task lists that people already have into one model, and ticks them when the work is done.
//
// A grammar turns a task file into a draft, from that file alone. Drafts are then joined, ordered and
// given their part of the specification in the same way for every format. Nothing here schedules:
// layers, cycles and default tiers are worked out from the Plan.
package plan

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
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

// Read reads the plan at name, which is a task file or a change or spec folder.
func Read(fsys fs.FS, name string, opts Options) (*pb.Plan, error) {
	r := newReader(fsys, opts)
	at, err := r.locate(path.Clean(name))
	if err != nil {
		return nil, err
	}
	s := r.newShelf()
	d, err := s.readTasks(at)
	if err != nil {
		return nil, err
	}
	return s.assemble(at, d, nil)
}

// reader holds what one reading of a plan shares.
type reader struct {
	Options
	fsys     fs.FS
	warnings *warnings
	// bulk is that of the task files and documents so far.
	bulk bulk
}

func newReader(fsys fs.FS, opts Options) *reader {
	return &reader{Options: opts, fsys: fsys, warnings: &warnings{}}
}

func (r *reader) newShelf() *shelf { return &shelf{reader: r, names: map[string]bool{}} }

// show returns a path as people know it.
func (r *reader) show(name string) string {
	if r.Outside {
		name = path.Join("/", name)
	}
	return strings.ToValidUTF8(name, "?")
}

// open reads a task file of at most limit bytes.
func (r *reader) open(file string, limit int) ([]byte, source, error) {
	raw, text, err := readText(r.fsys, file, limit)
	src := source{Options: r.Options, path: file, shown: r.show(file), text: text, warnings: r.warnings}
	switch at := (place{file: src.shown}); {
	case errors.Is(err, errTooLarge), len(text) > maxDocumentBytes-len(file):
		err = at.errorf("the plan is larger than the limit of %d MiB; split it", MaxBytes>>20)
	case errors.Is(err, errNotText):
		err = at.errorf("this is not a text file, or it holds a NUL byte; save the plan as UTF-8 Markdown or JSON")
	case err == nil && !src.isJSON():
		err = r.bulk.add(src)
	}
	if damage := strings.IndexRune(text, utf8.RuneError); damage >= 0 {
		src.warn(strings.Count(text[:damage], "\n"), "some characters are not UTF-8 and are lost; save the file as UTF-8")
	}
	return raw, src, err
}

// readTasks reads the plan's task files as one draft, and keeps them as its first documents.
func (s *shelf) readTasks(at location) (*draft, error) {
	var whole *draft
	room := MaxBytes
	for _, file := range at.files {
		raw, src, err := s.open(file, room)
		if err != nil {
			return nil, err
		}
		room -= len(raw)
		s.put(strings.ToValidUTF8(relative(at.dir, file), "?"), src.text)
		d, err := s.parse(src)
		switch {
		case err != nil:
			return nil, err
		case whole == nil:
			whole = d
		default:
			whole.units, whole.preamble = append(whole.units, d.units...), paragraphs(whole.preamble, d.preamble)
			whole.checks = append(whole.checks, d.checks...)
		}
	}
	return whole, nil
}

func (r *reader) parse(src source) (*draft, error) {
	if !src.isJSON() {
		return readMarkdown(src)
	}
	root, err := parseJSON(src)
	if err != nil {
		return nil, err
	}
	tags := taskMasterTags(src.path, root)
	if len(tags) == 0 {
		return readManifest(src, root)
	}
	chosen, err := chooseTag(src, tags, currentTag(r.fsys, src.path))
	if err != nil {
		return nil, err
	}
	return readTaskMaster(src, chosen)
}

// assemble turns a draft into a Plan. listed names further documents, from the plan's folder.
func (s *shelf) assemble(at location, d *draft, listed []string) (*pb.Plan, error) {
	plan := &pb.Plan{Format: string(d.format), Name: safeName(at.name + "-" + d.variant), Source: s.show(at.dir), Preamble: d.preamble, Checks: distinctChecks(d.checks)}
	if len(at.files) > 0 {
		plan.Source = s.show(at.files[0])
	}
	if err := d.checkSize(place{file: plan.Source}); err != nil {
		return nil, err
	}
	units, err := join(d.units, s.Join, cmp.Or(s.JoinFile, "felloe.yaml"), s.warnings)
	if err != nil {
		return nil, err
	}
	ids := indexUnits(units)
	ids.assignKeys(s.warnings)
	if err := order(ids, d.format, s.warnings); err != nil {
		return nil, err
	}
	for _, u := range units {
		if err := s.resolveFiles(u); err != nil {
			return nil, err
		}
		if u.task.Tier == "" && needsJudgement(u.task) {
			u.task.Tier = string(vocab.Capable)
		}
		plan.Tasks = append(plan.Tasks, u.task)
	}

	for _, name := range listed {
		s.load(path.Join(at.dir, name), name)
	}
	s.gather(at, d, s.siblings(at))
	if err := attachSpecification(plan, units, readSpecification(d.format, s.documents[len(at.files):]), s.warnings); err != nil {
		return nil, err
	}
	if !s.Outside {
		plan.OwnPaths = at.files
	}
	plan.Documents, plan.Warnings = s.documents, s.warnings.list()
	if err := checkWireSize(plan); err != nil {
		return nil, err
	}
	return plan, nil
}

// resolveFiles sets the task's files, and refuses one that is outside the repository.
func (r *reader) resolveFiles(u *unit) error {
	const outside = "task %s declares %q, which is outside the repository; give a path from its root"
	var files []string
	for _, written := range u.paths {
		name := r.Checkout.relative(strings.TrimSpace(written.text), ".")
		if here := workingDir.FindString(name); here != "" {
			name = path.Join(r.Package, name[len(here):])
		}
		clean, inside := repositoryPath(name)
		switch {
		case !inside && u.task.Done:
			r.warnings.add(written.at, outside, u.task.Id, written.text)
		case !inside:
			return written.at.errorf(outside, u.task.Id, written.text)
		case clean == ".":
			// It may write anywhere.
			u.someFilesUnknown = true
		default:
			files = append(files, clean)
		}
	}
	if !u.someFilesUnknown {
		u.task.Files = distinct(files)
	}
	return nil
}

var (
	architecture  = regexp.MustCompile(`(?i)\barchitect(?:ur(?:e|al))?\b|架构`)
	documentation = regexp.MustCompile(`(?i)\bdoc|readme|\.md\b|文档`)
)

// needsJudgement reports whether the plan marks the task as a matter of architecture.
func needsJudgement(t *pb.PlanTask) bool {
	if architecture.MatchString(t.Title) && !documentation.MatchString(t.Title) {
		return true
	}
	return strings.Contains(t.Description, "rchitectural judg") || strings.Contains(t.Description, "架构判断")
}
