package formats

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
)

// isTopLevel reports whether the box is numbered like a task, "2.", and not like a step.
func isTopLevel(b markdown.Box) bool {
	return b.Dotted && !strings.ContainsAny(b.ID, ".T")
}

var checkpoint = lazy.Compile(`(?i)^[^\pL]*(?:final\s+|最终|最終)?(?:checkpoint|检查点|チェックポイント)`)

// kiroTasks returns the top-level numbers of a file in Kiro's folder, written as boxes or else as headings.
func (m *markdownFile) kiroTasks(root *section, home string, hasItems bool) []part {
	switch {
	case home != kiro:
		return nil
	case slices.ContainsFunc(m.Boxes, isTopLevel):
		return itemsOf(root, m.numberedSpans(m.Boxes))
	case hasItems:
		return nil
	}
	return whole(m.groups(root, func(h markdown.Heading) bool {
		return m.hasBoxes(h) && numberingOf(h.Title).id != "" && !phaseHeading.MatchString(h.Title)
	})...)
}

// orderKiro applies checkpoints and waves.
func (m *markdownFile) orderKiro(units []*plan.Unit) {
	waves := m.kiroWaves()
	for _, u := range units {
		if checkpoint.MatchString(u.Task.Title) {
			u.Barrier, u.Gate = true, true
		} else if wave, ok := soleWave(u, waves); ok {
			u.Peers = "wave " + strconv.Itoa(wave)
		}
	}
}

const numberedBox = "numbered box"

// numberedSpans groups boxes by their number, whatever their indentation.
func (m *markdownFile) numberedSpans(boxes []markdown.Box) (found []markdown.Span) {
	var lead markdown.Box
	for i, b := range boxes {
		id, _, isStep := strings.Cut(b.ID, ".")
		sectionEnd := len(m.Lines)
		if next := markdown.Within(m.Headings, markdown.Span{From: b.From, To: len(m.Lines)}); len(next) > 0 {
			sectionEnd = next[0].From
		}
		inside := len(found) > 0 && b.From < found[len(found)-1].To
		leadID, _, leadIsStep := strings.Cut(lead.ID, ".")
		// "- [ ] 2 Title" has no dot, but its step 2.1 gives it away.
		top := isTopLevel(b) || !isStep && b.ID != "" && i+1 < len(boxes) && strings.HasPrefix(boxes[i+1].ID, b.ID+".")
		switch {
		case top && (!inside || !m.isSublist(lead, b)), isStep && id != leadID && (!inside || leadIsStep):
			if inside {
				found[len(found)-1].To = b.From
			}
			lead, found = b, append(found, markdown.Span{From: b.From, To: sectionEnd})
		case isStep && id == leadID:
			found[len(found)-1].To = sectionEnd
		}
	}
	return found
}

// isSublist reports whether b numbers a list inside lead's task: it is indented, and does not count on from lead.
func (m *markdownFile) isSublist(lead, b markdown.Box) bool {
	leadNumber, _ := strconv.Atoi(firstNumber.FindString(lead.ID))
	number, _ := strconv.Atoi(firstNumber.FindString(b.ID))
	if m.Lines[b.From].Indent <= m.Lines[lead.From].Indent {
		return false
	}
	before := markdown.Within(m.Boxes, markdown.Span{From: lead.From + 1, To: b.From})
	return number <= leadNumber || len(before) > 0 && isTopLevel(before[len(before)-1])
}

// kiroWaves returns the wave of each id in the dependency graph that Kiro appends.
func (m *markdownFile) kiroWaves() map[string]int {
	waves := map[string]int{}
	i := slices.IndexFunc(m.Headings, func(h markdown.Heading) bool { return strings.Contains(strings.ToLower(h.Title), "dependency graph") })
	if i < 0 {
		return waves
	}
	for _, block := range m.jsonBlocks(m.Headings[i].Span) {
		for wave, item := range cmp.Or(block.get("waves"), block).items {
			for _, id := range cmp.Or(item.get("tasks"), item).items {
				waves[id.text] = wave
			}
		}
	}
	return waves
}

// soleWave returns the wave that holds all of u's required work. A task spread over
// several waves may depend on a neighbour's steps, so it keeps its place in the file.
func soleWave(u *plan.Unit, waves map[string]int) (int, bool) {
	var found []int
	if wave, ok := waves[u.Task.Id]; ok {
		found = append(found, wave)
	}
	for _, step := range u.Task.Steps {
		if wave, ok := waves[step.Id]; ok && !step.Optional {
			found = append(found, wave)
		}
	}
	if found = plan.Distinct(found); len(found) != 1 {
		return 0, false
	}
	return found[0], true
}
