package formats

import (
	"io/fs"
	"path"
	"slices"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan"
)

var (
	// recordPlaces are where tools keep their lists, and prosePlaces where agents save the plans that they write.
	recordPlaces = []string{
		"prd.json", "ralph/prd.json", ".ralph/prd.json", "scripts/ralph/prd.json", "tasks/prd.json", ".beads/issues.jsonl",
		".planning/phases/*/*PLAN.md", ".planning/quick/*/*PLAN.md",
	}
	prosePlaces = []string{
		".claude/plans/*.md", ".claude/plans/*/*.md", ".cursor/plans/*.md", ".cursor/plans/*/*.md", ".agent/plans/*.md", ".agent/plans/*/*.md",
		"docs/exec-plans/*.md", "docs/exec-plans/*/*.md", "conductor/tracks/*/plan.md", ".ralph/fix_plan.md",
	}
	notAPlan = lazy.Compile(`(?i)(?:^|/)(?:(?:done|completed?|archived?|templates)/[^/]*|(?:readme|index|plans|agents|claude|_?template|tech-debt-tracker)\.md)$`)
)

// plansIn returns the plans in the spec tools' folders or, if there are none, those in the other usual places.
// A plan made on purpose thus comes before the notes and backlogs that gather beside it.
func (r *reader) plansIn(dirs ...string) []string {
	for _, find := range []func(string) []string{r.plansUnder, r.otherPlans} {
		for _, dir := range dirs {
			if plans := find(dir); len(plans) > 0 {
				return plans
			}
		}
	}
	return nil
}

func (r *reader) otherPlans(dir string) []string {
	plans := append(r.glob(dir, recordPlaces...), slices.DeleteFunc(r.glob(dir, prosePlaces...), notAPlan.MatchString)...)
	for _, folder := range r.glob(dir, "backlog/tasks", ".backlog/tasks") {
		if _, found := r.backlogIn(folder); found {
			plans = append(plans, folder)
		}
	}
	if len(plans) == 0 {
		return slices.DeleteFunc(r.glob(dir, "prd.json.example"), r.lacksRecords)
	}
	slices.Sort(plans)
	return plans
}

// glob matches patterns under dir, whose own name is no pattern.
func (r *reader) glob(dir string, patterns ...string) (files []string) {
	under, err := fs.Sub(r.fsys, dir)
	if err != nil {
		return nil
	}
	for _, pattern := range patterns {
		// Glob fails only for a bad pattern.
		matches, _ := fs.Glob(under, pattern)
		for _, match := range matches {
			files = append(files, path.Join(dir, match))
		}
	}
	return files
}

// peek reads a file of records that is not a part of this plan. It returns nil for any other file.
func (r *reader) peek(file string) *plan.Draft {
	_, src, err := newReader(r.fsys, r.Options).open(file, plan.MaxBytes)
	if err != nil {
		return nil
	}
	d, err := parseStructured(src)
	if err != nil {
		return nil
	}
	return d
}

// lacksRecords reports whether none of the formats of records finds a task in the file.
func (r *reader) lacksRecords(file string) bool {
	d := r.peek(file)
	return d == nil || len(d.Units) == 0
}
