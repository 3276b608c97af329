package plan

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// Completed is a task that was run to its end.
type Completed struct {
	Task *pb.PlanTask
	// Left are the steps that were left to a person. AllLeft means that it is not known which.
	Left    []*pb.Step
	AllLeft bool
}

// tick is the edit that marks one step done.
type tick struct {
	edit
	step *stepPath
}

// stepPath is a step, and those that it is a part of.
type stepPath struct {
	name   stepName
	parent *stepPath
}

type stepName struct{ id, text string }

// edits leaves open each step that was left, with its own parts and whatever it is a part of.
func (c Completed) edits(ticks []tick) (edits []edit) {
	if c.AllLeft {
		return nil
	}
	left, unfinished := map[stepName]bool{}, map[*stepPath]bool{}
	for _, step := range c.Left {
		left[stepName{step.GetId(), step.GetText()}] = true
	}
	for _, t := range ticks {
		for step := t.step; step != nil && left[t.step.name]; step = step.parent {
			unfinished[step] = true
		}
	}
	for _, t := range ticks {
		open := unfinished[t.step]
		for step := t.step; step != nil && !open; step = step.parent {
			open = left[step.name]
		}
		if !open {
			edits = append(edits, t.edit)
		}
	}
	return edits
}

// Tick returns the task file source with the completed tasks marked done, and no other byte changed.
// It reads that file alone. A task whose text there differs from what was run stays open, as do optional steps and skipped tasks.
func Tick(fsys fs.FS, source string, completed []Completed) (content []byte, changed bool, err error) {
	raw, src, err := newReader(fsys, Options{}).open(source, MaxBytes)
	if err != nil {
		return nil, false, err
	}
	units, err := tickable(src)
	if err != nil {
		return nil, false, err
	}
	run := map[string][]Completed{}
	for _, c := range completed {
		if t := c.Task; t.SkipReason == "" && (t.File == "" || t.File == source) {
			for part := range strings.SplitSeq(t.Description, partBreak) {
				run[part] = append(run[part], c)
			}
		}
	}
	var edits []edit
	for _, u := range units {
		if same := run[u.task.Description]; len(u.ticks) > 0 && len(same) > 0 {
			run[u.task.Description] = same[1:]
			edits = append(edits, same[0].edits(u.ticks)...)
		}
	}
	if len(edits) == 0 {
		return raw, false, nil
	}
	slices.SortFunc(edits, func(a, b edit) int { return a.from - b.from })
	if content, err = rewrite(raw, src.text, edits); err != nil {
		return nil, false, fmt.Errorf("tick %s: %w", source, err)
	}
	return content, true, nil
}

// tickable returns every task in the file that has a way to be marked done.
func tickable(src source) ([]*unit, error) {
	if !src.isJSON() {
		d, err := readMarkdown(src)
		return d.units, err
	}
	root, err := parseJSON(src)
	if err != nil {
		return nil, err
	}
	var units []*unit
	for _, t := range taskMasterTags(src.path, root) {
		// A mistake in a tag means that it is not the one that was run.
		if d, err := readTaskMaster(src, t); err == nil {
			units = append(units, d.units...)
		}
	}
	return units, nil
}
