package plan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

const (
	// maxCopiedBytes is how much specification is copied into tasks before it goes once into the preamble.
	maxCopiedBytes = 4 << 20
	// maxCriteriaBytes bounds the criteria of all tasks together, since each task holds a copy of those it cites.
	maxCriteriaBytes = 32 << 20
)

var (
	citedID        = regexp.MustCompile(`\b(?:` + criterionID + `|US\d+)\b`)
	onlyIDs        = regexp.MustCompile(`^(?:[\s,，、;/*\[\]` + "`" + `]*` + criterionID + `)+[\s.*\]` + "`" + `]*$`)
	anyID          = regexp.MustCompile(criterionID)
	requirementRef = regexp.MustCompile(`(\d+(?:\.\d+)?)(?:\s*[-–~]\s*(\d+(?:\.\d+)?))?`)
)

// criteria gathers a plan's acceptance criteria under unique ids.
type criteria struct {
	spec     *specification
	warnings *warnings
	all      []*pb.Criterion
	byID     map[string]*pb.Criterion
}

// attachSpecification gives each task its criteria and constraints, and the plan all of the criteria.
func attachSpecification(plan *pb.Plan, units []*unit, spec *specification, w *warnings) error {
	c := &criteria{spec: spec, warnings: w, byID: map[string]*pb.Criterion{}}
	for _, required := range spec.required {
		c.add(required)
	}
	size := 0
	for _, u := range units {
		t := u.task
		t.Criteria = distinct(slices.Concat(c.accepted(u), c.cited(u), c.numbered(u)))
		for _, criterion := range t.Criteria {
			size += len(criterion.Id) + len(criterion.Text)
		}
		if size > maxCriteriaBytes {
			return u.at.errorf("the tasks cite more than %d MiB of acceptance criteria in all; split the plan", maxCriteriaBytes>>20)
		}
	}
	// Where no task picks among the specification's acceptance criteria, all of them apply.
	if !slices.ContainsFunc(spec.acceptance, func(a *pb.Criterion) bool { return c.byID[a.Id] == a }) {
		for _, acceptance := range spec.acceptance {
			if c.byID[acceptance.Id] == nil {
				c.add(acceptance)
			}
		}
	}
	plan.Criteria = c.all

	shared := paragraphs(spec.passages...)
	if len(shared)*len(units) > maxCopiedBytes {
		plan.Preamble = paragraphs(plan.Preamble, shared)
		return nil
	}
	for _, u := range units {
		u.task.SpecConstraints = distinct(append(u.task.SpecConstraints, spec.passages...))
	}
	return nil
}

// add returns the plan's criterion for wanted, under another id if a different one has taken it.
func (c *criteria) add(wanted *pb.Criterion) *pb.Criterion {
	if existing := c.byID[wanted.Id]; existing != nil {
		if existing.Text == wanted.Text {
			return existing
		}
		return c.add(&pb.Criterion{Id: fmt.Sprintf("%s~%s", wanted.Id, shortHash(wanted.Text)), Text: wanted.Text})
	}
	c.all, c.byID[wanted.Id] = append(c.all, wanted), wanted
	return wanted
}

// accepted returns the criteria that the task lists: texts, or ids that the documents define.
func (c *criteria) accepted(u *unit) []*pb.Criterion {
	var found []*pb.Criterion
	for n, listed := range u.accepts {
		if !onlyIDs.MatchString(listed.text) {
			id, text := definition(listed.text)
			if id == "" || text == "" {
				id, text = fmt.Sprintf("%s.AC%d", u.task.Key, n+1), listed.text
			}
			found = append(found, c.add(&pb.Criterion{Id: id, Text: text}))
			continue
		}
		for _, id := range anyID.FindAllString(listed.text, -1) {
			defined := cmp.Or(c.spec.defined[id], c.byID[id])
			if defined == nil {
				defined = &pb.Criterion{Id: id, Text: id}
				c.warnings.add(listed.at, "no document defines the criterion %s, so reviewers see only its id", id)
			}
			found = append(found, c.add(defined))
		}
	}
	return found
}

// cited returns the criteria whose ids, such as FR-001 or US1, appear in the task's text.
func (c *criteria) cited(u *unit) []*pb.Criterion {
	if len(c.spec.defined) == 0 {
		return nil
	}
	var found []*pb.Criterion
	for _, id := range citedID.FindAllString(u.task.Description, -1) {
		if defined := c.spec.defined[id]; defined != nil {
			found = append(found, c.add(defined))
		}
	}
	return found
}

// numbered returns the criteria that "_Requirements: 1.2, 3_" lines name, and adds their user stories as constraints.
func (c *criteria) numbered(u *unit) []*pb.Criterion {
	spec := c.spec
	if len(spec.numbered) == 0 {
		return nil
	}
	var ranges []span
	for _, line := range u.requirements {
		value := withoutRemarks(line.text)
		refs := requirementRef.FindAllStringSubmatch(value, -1)
		if len(refs) == 0 && everyRequirement.MatchString(value) {
			ranges = append(ranges, span{0, len(spec.numbered)})
		}
		for _, ref := range refs {
			first, ok := spec.numbers[ref[1]]
			if !ok {
				c.warnings.add(line.at, "the requirements have no %s, so task %s goes without it", ref[1], u.task.Id)
				continue
			}
			ranges = append(ranges, span{first.from, max(first.to, spec.numbers[ref[2]].to)})
		}
	}
	slices.SortFunc(ranges, func(a, b span) int { return a.from - b.from })
	var found []*pb.Criterion
	var stories []string
	next := 0
	for _, r := range ranges {
		for next = max(next, r.from); next < r.to; next++ {
			requirement, _, _ := strings.Cut(spec.numbered[next].Id, ".")
			found = append(found, c.add(spec.numbered[next]))
			if story := spec.stories[requirement]; story != "" {
				stories = append(stories, story)
			}
		}
	}
	u.task.SpecConstraints = append(u.task.SpecConstraints, distinct(stories)...)
	return found
}

var everyRequirement = regexp.MustCompile(`(?i)^\W*all\b|所有|全部|全て|すべて`)
