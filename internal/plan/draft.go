package plan

import (
	"fmt"
	"path"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// format is the name of a kind of plan, as Plan.format gives it.
type format string

const (
	openSpec    format = "openspec"
	specKit     format = "speckit"
	kiro        format = "kiro"
	superpowers format = "superpowers"
	ralphex     format = "ralphex"
	task001     format = "task001"
	taskMaster  format = "taskmaster"
	manifest    format = "manifest"
)

// draft is what a grammar finds in the task file alone.
type draft struct {
	format   format
	preamble string
	units    []*unit
	checks   []*pb.Check
	// variant tells apart the plans that share one file.
	variant string
	// linked lists the design documents that the plan points to.
	linked []string
}

// unit is a task before its references are resolved.
type unit struct {
	task *pb.PlanTask
	at   place
	span span
	// aliases are the ids of its numbered subheadings, and of the tasks that were joined into it.
	aliases []string
	// ticks are the edits that mark it done.
	ticks []tick
	// red means that its tests are meant to fail until the next task.
	red bool

	// someFilesUnknown means that paths are those of only some of its parts.
	someFilesUnknown bool
	paths            []mention
	accepts          []mention
	requirements     []mention

	dependencies []dependency
	// listed means that dependencies are all that it waits for.
	listed bool
	// Neighbours with the same peers may run together.
	peers string
	wave  int
	// A barrier waits for everything before it, and everything after a gate waits for the gate.
	barrier, gate bool
}

// skip keeps a task that is not finished from being run or ticked.
func (u *unit) skip(reason string) { u.task.Done, u.task.SkipReason = true, reason }

// mention is text with the place where it is written.
type mention struct {
	text string
	at   place
}

// place is a line of a file, counted from 1. Line 0 is the file as a whole.
type place struct {
	file string
	line int
}

func (p place) String() string {
	if p.line == 0 {
		return p.file
	}
	return fmt.Sprintf("%s:%d", p.file, p.line)
}

func (p place) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s", p, fmt.Sprintf(format, args...))
}

// maxWarnings keeps one mistake, repeated on every line, from burying the rest of the output.
const maxWarnings = 200

type warnings struct {
	kept    []string
	dropped int
	// firstDropped is where the warnings stop.
	firstDropped place
}

func (w *warnings) add(at place, format string, args ...any) {
	at.line = max(at.line, 1)
	if len(w.kept) < maxWarnings {
		w.kept = append(w.kept, at.errorf(format, args...).Error())
	} else if w.dropped++; w.dropped == 1 {
		w.firstDropped = at
	}
}

func (w *warnings) list() []string {
	if w.dropped == 0 {
		return w.kept
	}
	return append(w.kept, w.firstDropped.errorf("%s not shown", count(w.dropped, "more warning is", "more warnings are")).Error())
}

// source is a decoded file.
type source struct {
	Options
	// path is its name in the file system, and shown its name in messages.
	path, shown string
	text        string
	warnings    *warnings
}

// at returns the place of a line counted from 0.
func (s source) at(index int) place { return place{s.shown, index + 1} }

func (s source) warn(index int, format string, args ...any) {
	s.warnings.add(s.at(index), format, args...)
}

func (s source) isJSON() bool { return strings.EqualFold(path.Ext(s.path), ".json") }

func newUnit(id, title string, at place) *unit {
	return &unit{at: at, task: &pb.PlanTask{Id: id, Title: oneLine(withoutPasted(title)), File: at.file, Line: int32(at.line)}}
}
