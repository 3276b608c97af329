package plan

import (
	"regexp"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

var (
	// taskHeading captures a "Task-001" id whole, and the number of a "Task 1".
	taskHeading = regexp.MustCompile(`(?i)^(?:\d[\d.]*\s+)?[^\pL\d]*(?:(task[-_]` + number + `)|(?:task|iteration|任务|タスク)\s*#?` +
		`([a-z]?` + number + `(?:-\d{1,6})?|(?-i:[A-H])|[一二三四五六七八九十]{1,4}))` +
		`(?:\*\*|\])?(?:\s*[:：、．)）]|\.|\s*[–—]|\s+-\s|\s|[(（]|$)`)
	boldStep = regexp.MustCompile(`^\*\*(?:Step|步骤)\s*\d`)
	tableID  = regexp.MustCompile(`(?i)^[^\pL\d]*(task[-_]` + number + `)[^\pL\d]*$`)
)

func taskID(title string) (id, rest string) {
	m := taskHeading.FindStringSubmatch(title)
	if m == nil {
		return "", title
	}
	return m[1] + m[2], title[len(m[0]):]
}

// taskHeadings returns the "Task N" headings, each spanning up to the next one at most.
// A heading nested in a task of its own number, "Task 2.1" or "Task 2 notes" in Task 2, is part of it.
func (m *markdown) taskHeadings() []heading {
	var tasks []heading
	var outer string
	for _, h := range m.headings {
		id, _ := taskID(h.title)
		if id == "" || h.level > 4 || h.level == 1 && h.to == len(m.lines) && len(tasks) == 0 {
			continue
		}
		if last := len(tasks) - 1; last >= 0 && tasks[last].holds(h.from) {
			if id == outer || strings.HasPrefix(id, outer+".") {
				continue
			}
			tasks[last].to = h.from
		}
		if tasks, outer = append(tasks, h), id; len(tasks) > MaxTasks {
			break
		}
	}
	return tasks
}

// headingFormat tells apart the three formats that share the grammar.
func (m *markdown) headingFormat(tasks []heading) format {
	if id, _ := taskID(tasks[0].title); strings.HasPrefix(strings.ToLower(id), "task") {
		return task001
	}
	body := span{tasks[0].from, tasks[len(tasks)-1].to}
	hasSteps := slices.ContainsFunc(m.lines[body.from:body.to], func(l line) bool {
		return boldStep.MatchString(strings.TrimPrefix(l.body(), "- [ ] "))
	})
	if hasSteps || strings.Contains(m.path, "superpowers/") || strings.Contains(m.text, "superpowers:") || len(within(m.boxes, body)) == 0 {
		return superpowers
	}
	return ralphex
}

// headingUnits is the grammar of Superpowers, ralphex and Task-001 plans: each task heading is a task.
func (m *markdown) headingUnits(tasks []heading, f format) []*unit {
	var units []*unit
	for _, h := range tasks {
		id, title := taskID(h.title)
		u := m.newUnit(id, title, h.span)
		boxes := within(m.boxes, h.span)
		if f == ralphex {
			u.task.Done = u.task.Done || ticked(slices.DeleteFunc(slices.Clone(boxes), describesBoxes))
		}
		if f == task001 || len(boxes) == 0 {
			u.task.Done = u.task.Done || m.markedDone(h)
		}
		if len(boxes) == 0 {
			u.task.Steps = m.boldSteps(h.span)
		}
		body := span{h.from + 1, h.to}
		u.aliases = m.numbersIn(body)
		m.readFields(u, body, m.stepSpans(body))
		units = append(units, u)
	}
	m.markParallel(units, func(i int) bool {
		_, title := taskID(tasks[i].title)
		return parallelTag.MatchString(title)
	})
	m.readOverview(units)
	return units
}

// describesBoxes reports whether a box's text is about checkboxes, which ralphex takes for documentation.
func describesBoxes(b box) bool {
	return strings.Contains(b.text, "[ ]") || strings.Contains(b.text, "[x]")
}

// boldSteps reads the "**Step 1: …**" lines of a task with no boxes.
func (m *markdown) boldSteps(s span) []*pb.Step {
	var steps []*pb.Step
	for _, l := range m.lines[s.from:s.to] {
		if l.kind == prose && boldStep.MatchString(l.body()) {
			var b box
			b.readID(l.body())
			steps = append(steps, b.step())
		}
	}
	return steps
}

// readOverview takes the order from a table or a JSON map, for the tasks that do not give their own.
func (m *markdown) readOverview(units []*unit) {
	byID := map[string]*unit{}
	var taken []span
	for _, u := range units {
		byID[canonical(u.task.Id)], taken = u, append(taken, u.span)
	}
	for _, gap := range m.all().without(taken) {
		var columns []string
		for at := gap.from; at < gap.to; at++ {
			switch l := m.lines[at]; {
			case !isTableRow(l):
				columns = nil
			case m.isTableHead(at):
				columns = cells(l.body())
			default:
				m.readOverviewRow(byID, columns, at)
			}
		}
		for _, block := range m.jsonBlocks(gap) {
			m.readDependencyMap(byID, block)
		}
	}
}

func (m *markdown) readOverviewRow(byID map[string]*unit, columns []string, at int) {
	row := cells(m.lines[at].body())
	named := tableID.FindStringSubmatch(row[0])
	if named == nil {
		return
	}
	u, known := byID[canonical(named[1])]
	if !known {
		byID[canonical(named[1])] = nil
		m.warn(at, "%s is in this table but has no heading, so it is not run", named[1])
	}
	for i := 1; u != nil && i < min(len(row), len(columns)); i++ {
		switch kind := fieldNamed(columns[i]); {
		case kind == dependsField && !u.listed:
			u.listed = m.readDependencies(u, []entry{{row[i], at}}, false)
		case kind == waveField && u.wave == 0:
			u.wave = waveNumber(row[i])
		}
	}
}

func (m *markdown) readDependencyMap(byID map[string]*unit, block jsonBlock) {
	graph := block.value
	if inner := graph.get("dependencies"); inner != nil {
		graph = inner
	}
	for _, member := range graph.items {
		u := byID[canonical(member.key)]
		if u == nil || u.listed || member.kind != jsonArray || !tableID.MatchString(member.key) {
			continue
		}
		u.listed = true
		for _, id := range member.items {
			u.dependencies = append(u.dependencies, dependency{id: id.text, at: m.at(block.at + id.at.line)})
		}
	}
}
