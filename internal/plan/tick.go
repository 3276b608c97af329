package plan

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// Tick returns the task file source with the completed tasks marked done, and no other byte changed.
// It reads that file alone. A task whose text there differs from what was run stays open, as do optional steps and skipped tasks.
func Tick(fsys fs.FS, source string, completed []*pb.PlanTask) (content []byte, changed bool, err error) {
	raw, src, err := newReader(fsys, Options{}).open(source, MaxBytes)
	if err != nil {
		return nil, false, err
	}
	units, err := tickable(src)
	if err != nil {
		return nil, false, err
	}
	run := map[string]int{}
	for _, t := range completed {
		if t.SkipReason == "" && (t.File == "" || t.File == source) {
			for part := range strings.SplitSeq(t.Description, partBreak) {
				run[part]++
			}
		}
	}
	var edits []edit
	for _, u := range units {
		if len(u.ticks) > 0 && run[u.task.Description] > 0 {
			run[u.task.Description]--
			edits = append(edits, u.ticks...)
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
