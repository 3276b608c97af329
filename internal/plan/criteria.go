package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
)

const (
	// maxCopiedBytes is how much specification is copied into tasks before it goes once into the preamble.
	maxCopiedBytes = 4 << 20
	// maxCriteriaBytes bounds the criteria of all tasks together, since each task holds a copy of those it cites.
	maxCriteriaBytes = 32 << 20
)

var (
	citedID          = lazy.Compile(`\b(?:` + criterionID + `|US\d+)\b`)
	onlyIDs          = lazy.Compile(`^(?:[\s,，、;/*\[\]` + "`" + `]*` + criterionID + `)+[\s.*\]` + "`" + `]*$`)
	definitionLine   = lazy.Compile(`^(\**)\[?(` + criterionID + `)\]?(\**\s*[:：.–—-]|\**\s*\|)?\**\s*(.*)`)
	everyRequirement = lazy.Compile(`(?i)^\W*all\b|所有|全部|全て|すべて`)
	anyID            = lazy.Compile(criterionID)
	requirementRef   = lazy.Compile(`(\d+(?:\.\d+)?)(?:\s*[-–~]\s*(\d+(?:\.\d+)?))?`)
)

// criterionID is an id such as AC-1, AC1.2, FR-001a or REQ-AUTH-3.
const criterionID = `(?:(?:[A-Z]{2,5}-){1,2}|AC|FR|SC)\d+[a-z]?(?:[.-]\d+)*`

// Specification is what a plan's documents demand.
type Specification struct {
	// Passages bind every task.
	Passages []string
	// Required criteria are judged whether or not a task cites them.
	Required []*pb.Criterion
	// Defined holds the criteria that have an id such as FR-001, and Acceptance those that start with AC.
	Defined    map[string]*pb.Criterion
	Acceptance []*pb.Criterion
	// Numbered holds Kiro's criteria, and Numbers the range of them that "2" or "2.1" stands for.
	Numbered []*pb.Criterion
	Numbers  map[string]markdown.Span
	Stories  map[string]string
}

// criteria gathers a plan's acceptance criteria under unique ids.
type criteria struct {
	spec     *Specification
	warnings *Warnings
	all      []*pb.Criterion
	byID     map[string]*pb.Criterion
}

// attachSpecification gives each task its criteria and constraints, and the plan all of the criteria.
func attachSpecification(plan *pb.Plan, units []*Unit, spec *Specification, w *Warnings) error {
	c := &criteria{spec: spec, warnings: w, byID: map[string]*pb.Criterion{}}
	for _, required := range spec.Required {
		c.add(required)
	}
	size := 0
	for _, u := range units {
		t := u.Task
		t.Criteria = Distinct(slices.Concat(c.accepted(u), c.cited(u), c.numbered(u)))
		for _, criterion := range t.Criteria {
			size += len(criterion.Id) + len(criterion.Text)
		}
		if size > maxCriteriaBytes {
			return u.At.Errorf("the tasks cite more than %d MiB of acceptance criteria in all; split the plan", maxCriteriaBytes>>20)
		}
	}
	// Where no task picks among the specification's acceptance criteria, all of them apply.
	if !slices.ContainsFunc(spec.Acceptance, func(a *pb.Criterion) bool { return c.byID[a.Id] == a }) {
		for _, acceptance := range spec.Acceptance {
			if c.byID[acceptance.Id] == nil {
				c.add(acceptance)
			}
		}
	}
	plan.Criteria = c.all

	shared := markdown.Paragraphs(spec.Passages...)
	if len(shared)*len(units) > maxCopiedBytes {
		plan.Preamble = markdown.Paragraphs(plan.Preamble, shared)
		return nil
	}
	for _, u := range units {
		u.Task.SpecConstraints = Distinct(append(u.Task.SpecConstraints, spec.Passages...))
	}
	return nil
}

// addCriteria adds those of the task file's own closing sections.
func (d *Draft) addCriteria(p *pb.Plan) {
	c := &criteria{all: p.Criteria, byID: map[string]*pb.Criterion{}}
	for _, criterion := range p.Criteria {
		c.byID[criterion.Id] = criterion
	}
	p.CriteriaOnlyVerify = len(p.Criteria) == 0 && len(d.Criteria) > 0
	for n, listed := range d.Criteria {
		id, text := Definition(listed.Text)
		if id == "" || strings.Contains(listed.Text, "\n") || text == "" {
			id, text = fmt.Sprintf("V%d", n+1), listed.Text
		}
		c.add(&pb.Criterion{Id: id, Text: text})
	}
	p.Criteria = c.all
}

// add returns the plan's criterion for wanted, under another id if a different one has taken it.
func (c *criteria) add(wanted *pb.Criterion) *pb.Criterion {
	if existing := c.byID[wanted.Id]; existing != nil {
		if existing.Text == wanted.Text {
			return existing
		}
		return c.add(&pb.Criterion{Id: fmt.Sprintf("%s~%.3x", wanted.Id, sha256.Sum256([]byte(wanted.Text))), Text: wanted.Text})
	}
	c.all, c.byID[wanted.Id] = append(c.all, wanted), wanted
	return wanted
}

// accepted returns the criteria that the task lists: texts, or ids that the documents define.
func (c *criteria) accepted(u *Unit) []*pb.Criterion {
	var found []*pb.Criterion
	for n, listed := range u.Accepts {
		if !onlyIDs.MatchString(listed.Text) {
			id, text := Definition(listed.Text)
			if id == "" || text == "" {
				id, text = fmt.Sprintf("%s.AC%d", u.Task.Key, n+1), listed.Text
			}
			found = append(found, c.add(&pb.Criterion{Id: id, Text: text}))
			continue
		}
		for _, id := range anyID.FindAllString(listed.Text, -1) {
			defined := cmp.Or(c.spec.Defined[id], c.byID[id])
			if defined == nil {
				defined = &pb.Criterion{Id: id, Text: id}
				c.warnings.Add(listed.At, "no document defines the criterion %s, so reviewers see only its id", id)
			}
			found = append(found, c.add(defined))
		}
	}
	return found
}

// cited returns the criteria whose ids, such as FR-001 or US1, appear in the task's text.
func (c *criteria) cited(u *Unit) []*pb.Criterion {
	if len(c.spec.Defined) == 0 {
		return nil
	}
	var found []*pb.Criterion
	for _, id := range citedID.FindAllString(u.Task.Description, -1) {
		if defined := c.spec.Defined[id]; defined != nil {
			found = append(found, c.add(defined))
		}
	}
	return found
}

// numbered returns the criteria that "_Requirements: 1.2, 3_" lines name, and adds their user stories as constraints.
func (c *criteria) numbered(u *Unit) []*pb.Criterion {
	spec := c.spec
	if len(spec.Numbered) == 0 {
		return nil
	}
	var ranges []markdown.Span
	for _, line := range u.Requirements {
		value := markdown.WithoutRemarks(line.Text)
		refs := requirementRef.FindAllStringSubmatch(value, -1)
		if len(refs) == 0 && everyRequirement.MatchString(value) {
			ranges = append(ranges, markdown.Span{From: 0, To: len(spec.Numbered)})
		}
		for _, ref := range refs {
			first, ok := spec.Numbers[ref[1]]
			if !ok {
				c.warnings.Add(line.At, "the requirements have no %s, so task %s goes without it", ref[1], u.Task.Id)
				continue
			}
			ranges = append(ranges, markdown.Span{From: first.From, To: max(first.To, spec.Numbers[ref[2]].To)})
		}
	}
	slices.SortFunc(ranges, func(a, b markdown.Span) int { return a.From - b.From })
	var found []*pb.Criterion
	var stories []string
	next := 0
	for _, r := range ranges {
		for next = max(next, r.From); next < r.To; next++ {
			requirement, _, _ := strings.Cut(spec.Numbered[next].Id, ".")
			found = append(found, c.add(spec.Numbered[next]))
			if story := spec.Stories[requirement]; story != "" {
				stories = append(stories, story)
			}
		}
	}
	u.Task.SpecConstraints = append(u.Task.SpecConstraints, Distinct(stories)...)
	return found
}

// Definition splits "**AC-1**: text". The id must be set off by bold type or punctuation.
func Definition(text string) (id, rest string) {
	match := definitionLine.FindStringSubmatch(text)
	if match == nil || match[1] == "" && match[3] == "" && !strings.HasPrefix(match[2], "AC") {
		return "", text
	}
	return match[2], strings.Trim(match[4], "| ")
}
