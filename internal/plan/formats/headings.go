package formats

import (
	"cmp"
	"slices"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
)

var tableID = lazy.Compile(`(?i)^[^\pL\d]*(task[-_]` + markdown.NumberPattern + `)[^\pL\d]*$`)

// taskHeadings returns the "Task N" headings, each spanning up to the next one at most.
// A heading nested in a task of its own number, "Task 2.1" or "Task 2 notes" in Task 2, is part of it.
func (m *markdownFile) taskHeadings() []markdown.Heading {
	var tasks []markdown.Heading
	var outer string
	for _, h := range m.Headings {
		id, _ := markdown.TaskID(h.Title)
		if id == "" || h.Level > 4 || h.Level == 1 && h.To == len(m.Lines) && len(tasks) == 0 {
			continue
		}
		if last := len(tasks) - 1; last >= 0 && tasks[last].Holds(h.From) {
			if id == outer || strings.HasPrefix(id, outer+".") {
				continue
			}
			tasks[last].To = h.From
		}
		if tasks, outer = append(tasks, h), id; len(tasks) > plan.MaxTasks {
			break
		}
	}
	return tasks
}

// taskSections returns the task headings as sections. Those under a title such as "Progress" count only if there are no others.
func (m *markdownFile) taskSections(root *section) []*section {
	var asides []markdown.Span
	root.walk(func(s *section) bool {
		if s.role == asideRole && s.id == "" {
			asides = append(asides, s.Span)
		}
		return s.role != asideRole
	})
	var all, work []*section
	for _, h := range m.taskHeadings() {
		s := &section{Heading: h, numbering: numbering{word: taskWord}}
		s.id, s.rest = markdown.TaskID(h.Title)
		all = append(all, s)
		if before := markdown.Within(asides, markdown.Span{From: 0, To: h.From}); len(before) == 0 || !before[len(before)-1].Holds(h.From) {
			work = append(work, s)
		}
	}
	if len(work) == 0 {
		return all
	}
	return work
}

const taskWord = "task"

// headingFormat tells apart the three formats that share the grammar.
func (m *markdownFile) headingFormat(tasks []*section) string {
	if strings.HasPrefix(strings.ToLower(tasks[0].id), taskWord) {
		return task001
	}
	body := markdown.Span{From: tasks[0].From, To: tasks[len(tasks)-1].To}
	hasSteps := slices.ContainsFunc(m.Lines[body.From:body.To], func(l markdown.Line) bool {
		return boldStep.MatchString(strings.TrimPrefix(l.Body(), "- [ ] "))
	})
	if hasSteps || strings.Contains(m.path, "superpowers/") || strings.Contains(m.text, "superpowers:") || len(markdown.Within(m.Boxes, body)) == 0 {
		return superpowers
	}
	return ralphex
}

// headingUnits is the grammar of Superpowers, ralphex and Task-001 plans: each task heading is a task.
func (m *markdownFile) headingUnits(tasks []*section, f string) []*plan.Unit {
	units := m.units(whole(tasks...))
	for i, u := range units {
		switch f {
		case ralphex:
			u.Task.Done = u.Task.Done || ticked(slices.DeleteFunc(slices.Clone(markdown.Within(m.Boxes, u.Span)), describesBoxes))
		case task001:
			u.Task.Done = u.Task.Done || m.MarkedDone(tasks[i].Heading)
		}
	}
	m.readOverview(units)
	return units
}

// describesBoxes reports whether a box's text is about checkboxes, which ralphex takes for documentation.
func describesBoxes(b markdown.Box) bool {
	return strings.Contains(b.Text, "[ ]") || strings.Contains(b.Text, "[x]")
}

// readOverview takes the order from a table or a JSON map, for the tasks that do not give their own.
func (m *markdownFile) readOverview(units []*plan.Unit) {
	byID := map[string]*plan.Unit{}
	for _, u := range units {
		byID[plan.CanonicalID(u.Task.Id)] = u
	}
	for _, gap := range m.All().Without(markdown.Spans(units)) {
		var columns []string
		for at := gap.From; at < gap.To; at++ {
			switch l := m.Lines[at]; {
			case !markdown.IsTableRow(l):
				columns = nil
			case m.IsTableHead(at):
				columns = markdown.Cells(l.Body())
			default:
				m.readOverviewRow(byID, columns, at)
			}
		}
		for _, block := range m.jsonBlocks(gap) {
			readDependencyMap(byID, block)
		}
	}
}

func (m *markdownFile) readOverviewRow(byID map[string]*plan.Unit, columns []string, at int) {
	row := markdown.Cells(m.Lines[at].Body())
	named := tableID.FindStringSubmatch(row[0])
	if named == nil {
		return
	}
	u, known := byID[plan.CanonicalID(named[1])]
	if !known {
		byID[plan.CanonicalID(named[1])] = nil
		m.warn(at, "%s is in this table but has no heading, so it is not run", named[1])
	}
	for i := 1; u != nil && i < min(len(row), len(columns)); i++ {
		switch kind := markdown.FieldNamed(columns[i]); {
		case kind == markdown.DependsField && !u.Listed:
			u.Listed = m.readDependencies(u, []markdown.Entry{{Text: row[i], At: at}}, false)
		case kind == markdown.WaveField && u.Wave == 0:
			u.Wave = waveNumber(row[i])
		}
	}
}

func readDependencyMap(byID map[string]*plan.Unit, block *node) {
	for _, member := range cmp.Or(block.get("dependencies"), block).items {
		u := byID[plan.CanonicalID(member.key)]
		if u == nil || u.Listed || member.kind != jsonArray || !tableID.MatchString(member.key) {
			continue
		}
		u.Listed = true
		for _, id := range member.items {
			u.Dependencies = append(u.Dependencies, plan.Dependency{ID: id.text, At: id.at})
		}
	}
}
