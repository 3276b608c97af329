package plan

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// isTopLevel reports whether the box is numbered like a task, "2.", and not like a step.
func isTopLevel(b box) bool {
	return b.dotted && !strings.ContainsAny(b.id, ".T")
}

var checkpoint = regexp.MustCompile(`(?i)^[^\pL]*(?:final\s+|最终|最終)?(?:checkpoint|检查点|チェックポイント)`)

// kiroUnits is Kiro's grammar: each top-level number is a task, written as a box or else as a heading.
func (m *markdown) kiroUnits() []*unit {
	var units []*unit
	if slices.ContainsFunc(m.boxes, isTopLevel) {
		units = m.numberedUnits()
	} else {
		units = m.kiroSections()
	}
	waves := m.kiroWaves()
	for _, u := range units {
		if checkpoint.MatchString(u.task.Title) {
			u.barrier, u.gate = true, true
		} else if wave, ok := soleWave(u, waves); ok {
			u.peers = "wave " + strconv.Itoa(wave)
		}
	}
	return units
}

func (m *markdown) kiroSections() []*unit {
	for _, level := range []int{2, 3, 4} {
		groups := m.sections(level, func(h heading) bool {
			return m.hasBoxes(h) && isNumbered(h) && !phaseHeading.MatchString(h.title)
		})
		if len(groups) > 0 {
			return m.groupUnits(groups)
		}
	}
	if len(m.boxes) > 0 && strings.Contains(m.boxes[0].id, ".") {
		return m.numberedUnits()
	}
	return m.sectionUnits()
}

// numberedUnits groups boxes by their number, whatever their indentation.
func (m *markdown) numberedUnits() []*unit {
	var leads []box
	var ends []int
	for i, b := range m.boxes {
		id, _, isStep := strings.Cut(b.id, ".")
		sectionEnd := len(m.lines)
		if next := within(m.headings, span{b.from, len(m.lines)}); len(next) > 0 {
			sectionEnd = next[0].from
		}
		var lead box
		inside := false
		if last := len(leads) - 1; last >= 0 {
			lead, inside = leads[last], b.from < ends[last]
		}
		leadID, _, leadIsStep := strings.Cut(lead.id, ".")
		// "- [ ] 2 Title" has no dot, but its step 2.1 gives it away.
		top := isTopLevel(b) || !isStep && b.id != "" && i+1 < len(m.boxes) && strings.HasPrefix(m.boxes[i+1].id, b.id+".")
		switch {
		case top && (!inside || !m.isSublist(lead, b)), isStep && id != leadID && (!inside || leadIsStep):
			if inside {
				ends[len(ends)-1] = b.from
			}
			leads, ends = append(leads, b), append(ends, sectionEnd)
		case isStep && id == leadID:
			ends[len(ends)-1] = sectionEnd
		}
	}
	var units []*unit
	for i, lead := range enough(leads) {
		units = append(units, m.numberedUnit(lead, ends[i]))
	}
	m.markParallel(units, func(i int) bool {
		return !strings.Contains(leads[i].id, ".") && parallelTag.MatchString(leads[i].text)
	})
	return units
}

// isSublist reports whether b numbers a list inside lead's task: it is indented, and does not count on from lead.
func (m *markdown) isSublist(lead, b box) bool {
	leadNumber, _ := strconv.Atoi(firstNumber.FindString(lead.id))
	number, _ := strconv.Atoi(firstNumber.FindString(b.id))
	if m.lines[b.from].indent <= m.lines[lead.from].indent {
		return false
	}
	before := within(m.boxes, span{lead.from + 1, b.from})
	return number <= leadNumber || len(before) > 0 && isTopLevel(before[len(before)-1])
}

func (m *markdown) numberedUnit(lead box, end int) *unit {
	id, _, leadIsStep := strings.Cut(lead.id, ".")
	u := m.newUnit(id, lead.text, span{lead.from, end})
	// Kiro adds blank lines when it ticks a box.
	u.task.Description = m.renderWith(u.span, "\n")
	steps := u.span
	if !leadIsStep {
		u.task.Steps = u.task.Steps[1:]
		steps.from++
	}
	m.readFields(u, u.span, m.stepSpans(steps))
	return u
}

// kiroWaves returns the wave of each id in the dependency graph that Kiro appends.
func (m *markdown) kiroWaves() map[string]int {
	waves := map[string]int{}
	i := slices.IndexFunc(m.headings, func(h heading) bool { return strings.Contains(strings.ToLower(h.title), "dependency graph") })
	if i < 0 {
		return waves
	}
	for _, block := range m.jsonBlocks(m.headings[i].span) {
		list := block.value
		if graph := list.get("waves"); graph != nil {
			list = graph
		}
		for wave, item := range list.items {
			if tasks := item.get("tasks"); tasks != nil {
				item = tasks
			}
			for _, id := range item.items {
				waves[id.text] = wave
			}
		}
	}
	return waves
}

// soleWave returns the wave that holds all of u's required work. A task spread over
// several waves may depend on a neighbour's steps, so it keeps its place in the file.
func soleWave(u *unit, waves map[string]int) (int, bool) {
	var found []int
	if wave, ok := waves[u.task.Id]; ok {
		found = append(found, wave)
	}
	for _, step := range u.task.Steps {
		if wave, ok := waves[step.Id]; ok && !step.Optional {
			found = append(found, wave)
		}
	}
	if found = distinct(found); len(found) != 1 {
		return 0, false
	}
	return found[0], true
}

// jsonBlock is a code fence that holds JSON.
type jsonBlock struct {
	value *node
	at    int
}

func (m *markdown) jsonBlocks(s span) []jsonBlock {
	var found []jsonBlock
	for _, f := range within(m.fences, s) {
		text := m.render(span{f.from + 1, max(f.from+1, f.to-1)})
		if !json.Valid([]byte(text)) {
			continue
		}
		if value, err := parseJSON(source{text: text}); err == nil {
			found = append(found, jsonBlock{value, f.from})
		}
	}
	return found
}
