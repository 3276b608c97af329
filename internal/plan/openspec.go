package plan

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var numberedHeading = regexp.MustCompile(`^[^\pL\d]*(?:(?i:phase|task|step|stage|part|group|section|milestone|阶段|任务|步骤|第)\s*` +
	`(\d+[A-Za-z]?(?:\.\d+[a-z]?)*)(?:阶段)?|((?:T-?)?` + number + `))(?:\*\*)?(?:\\?[.):：、．）]|\s+[-–—]\s|\s|$)`)

// sectionNumber splits "2. Sessions" or "Phase 2: Sessions". The id is empty if there is no number.
func sectionNumber(title string) (id, rest string) {
	m := numberedHeading.FindStringSubmatch(title)
	if m == nil {
		return "", title
	}
	return m[1] + m[2], title[len(m[0]):]
}

// sections returns the headings of one level whose sections have work in them.
func (m *markdown) sections(level int, hasWork func(heading) bool) []heading {
	var found []heading
	for _, h := range m.headings {
		if h.level == level && hasWork(h) {
			found = append(found, h)
		}
	}
	return enough(found)
}

func (m *markdown) hasBoxes(h heading) bool { return len(within(m.boxes, h.span)) > 0 }

// groups returns the "##" sections with work, or those of the level that the file uses instead.
func (m *markdown) groups(hasWork func(heading) bool) []heading {
	for _, level := range []int{2, 3, 4} {
		if found := m.sections(level, hasWork); len(found) > 0 {
			return found
		}
	}
	if found := m.sections(1, hasWork); len(found) > 1 {
		return found
	}
	return nil
}

func isNumbered(h heading) bool {
	id, _ := sectionNumber(h.title)
	return id != ""
}

func (m *markdown) hasNumberedSections() bool {
	return slices.ContainsFunc(m.groups(m.hasBoxes), isNumbered)
}

// preferHeadings reports whether "Task N" headings, and not sections with boxes, hold an OpenSpec change's work.
func (m *markdown) preferHeadings(tasks []heading) bool {
	groups := m.groups(m.hasBoxes)
	covered := 0
	for _, g := range groups {
		covered += len(within(tasks, g.span))
	}
	onlyWrapped := len(groups) == 1 && !isNumbered(groups[0]) && covered > 1
	return onlyWrapped || len(tasks)-covered >= max(covered, 1) && !slices.ContainsFunc(groups, isNumbered)
}

// sectionUnits is OpenSpec's grammar: each section with boxes is a task.
func (m *markdown) sectionUnits() []*unit {
	groups := m.groups(m.hasBoxes)
	if len(groups) == 0 {
		return m.flatUnits()
	}
	return m.groupUnits(groups)
}

func (m *markdown) groupUnits(groups []heading) []*unit {
	units := m.numberGroups(groups)
	for _, u := range units {
		body := span{u.span.from + 1, u.span.to}
		parts := m.stepSpans(body)
		if below := within(m.headings, body); len(below) > 0 {
			parts = nil
			for _, h := range below {
				if h.level == below[0].level && m.hasBoxes(h) {
					parts = append(parts, h.span)
				}
			}
		}
		u.aliases = m.numbersIn(body)
		m.readFields(u, body, parts)
	}
	m.markParallel(units, func(i int) bool { return parallelTag.MatchString(withoutNumber(groups[i].title)) })
	return units
}

// numbersIn returns the ids of the numbered headings in s.
func (m *markdown) numbersIn(s span) []string {
	var ids []string
	for _, h := range within(m.headings, s) {
		if id, _ := sectionNumber(h.title); strings.ContainsAny(id, ".T") || taskHeading.MatchString(h.title) {
			ids = append(ids, id)
		}
	}
	return ids
}

func withoutNumber(title string) string {
	_, rest := sectionNumber(title)
	return rest
}

// numberGroups makes a task of each section. Its id is its number, else its position.
func (m *markdown) numberGroups(groups []heading) []*unit {
	taken := map[string]bool{}
	for _, h := range groups {
		id, _ := sectionNumber(h.title)
		taken[id] = true
	}
	var units []*unit
	for i, h := range groups {
		id, title := sectionNumber(h.title)
		if id == "" {
			id = strconv.Itoa(i + 1)
			if taken[id] {
				id += "-unnumbered"
			}
		}
		units = append(units, m.newUnit(id, title, h.span))
	}
	return units
}

// flatUnits reads boxes with no sections: one task for each "N." prefix, or else one task in all.
func (m *markdown) flatUnits() []*unit {
	if len(m.boxes) == 0 {
		return nil
	}
	if first := m.boxes[0]; isTopLevel(first) || strings.Contains(first.id, ".") {
		return m.numberedUnits()
	}
	title := m.boxes[0].text
	if len(m.headings) > 0 {
		title = m.headings[0].title
	}
	return []*unit{m.newUnit("1", title, span{m.boxes[0].from, m.boxes[len(m.boxes)-1].to})}
}
