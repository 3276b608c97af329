package formats

import (
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
)

var (
	phaseHeading = lazy.Compile(`(?i)^[^\pL\d]*(?:final\s+)?(?:phase\b|阶段|第.{1,3}阶段)`)
	inlineNeeds  = lazy.Compile(`(?i)(?:[(（;,]\s*depends(?: on)?|[(（]依赖于?)[:：]?\s*(T-?\d[^)）;]*)`)
)

// specKitItems returns the T### items: boxes, and headings that stand for one.
func (m *markdownFile) specKitItems() []markdown.Box {
	var items []markdown.Box
	ids := map[string]bool{}
	for _, b := range m.Boxes {
		if strings.HasPrefix(b.ID, "T") {
			items, ids[b.ID] = append(items, b), true
		}
	}
	boxes := slices.Clone(items)
	for _, h := range m.Headings {
		item := markdown.Box{Span: h.Span}
		item.ReadID(h.Title)
		if strings.HasPrefix(item.ID, "T") && !ids[item.ID] && len(markdown.Within(boxes, h.Span)) == 0 {
			item.Done = ticked(markdown.Within(m.Boxes, h.Span)) || m.MarkedDone(h)
			items = append(items, item)
		}
	}
	slices.SortFunc(items, func(a, b markdown.Box) int { return a.From - b.From })
	return items
}

// phaseUnits is Spec Kit's grammar: each phase is a task, and its T### items are the steps.
func (m *markdownFile) phaseUnits(root *section, items []markdown.Box) []*plan.Unit {
	hasWork := func(h markdown.Heading) bool {
		return len(markdown.Within(items, h.Span)) > 0 || h.Level == 2 && phaseHeading.MatchString(h.Title) && numberingOf(h.Title).id != "" && m.hasBoxes(h)
	}
	groups := m.groups(root, hasWork)
	if len(groups) == 0 {
		groups = []*section{root}
	}
	var phases []*section
	for _, g := range groups {
		phases = append(phases, phasesIn(g, items)...)
	}
	if phases[0] == root {
		phases[0] = &section{Heading: markdown.Heading{Span: markdown.Span{From: items[0].From, To: items[len(items)-1].To}, Title: items[0].Text}}
	}
	var units []*plan.Unit
	for i, id := range m.idsOf(whole(plan.CapTasks(phases)...)) {
		u := m.newUnit(id, phases[i].name(), phases[i].Span)
		m.readPhase(u, markdown.Within(items, u.Span))
		units = append(units, u)
	}
	return units
}

// phasesIn looks through a heading such as "Task List", which only wraps the phases.
func phasesIn(s *section, items []markdown.Box) []*section {
	if s.parent != nil && (phaseHeading.MatchString(s.Title) || isNumbered(s)) {
		return []*section{s}
	}
	var below []*section
	held, named := 0, false
	for _, sub := range s.children {
		if n := len(markdown.Within(items, sub.Body())); n > 0 {
			below, held, named = append(below, sub), held+n, named || phaseHeading.MatchString(sub.Title)
		}
	}
	if all := len(markdown.Within(items, s.Span)); held == all && held > 0 && (named || all == len(items)) {
		return below
	}
	return []*section{s}
}

func (m *markdownFile) readPhase(u *plan.Unit, items []markdown.Box) {
	m.readFields(u, u.Body(), markdown.Spans(items))
	u.Barrier, u.Listed, u.Task.Steps = true, false, nil

	var paths []plan.Mention
	everyItemNamesOne := true
	for _, item := range items {
		u.Task.Steps = append(u.Task.Steps, stepOf(item))
		named := mentionedPaths(item.Text)
		everyItemNamesOne = everyItemNamesOne && len(named) > 0
		for _, written := range named {
			paths = append(paths, plan.Mention{Text: written})
		}
		if strings.Contains(item.Text, "epends") || strings.Contains(item.Text, "依赖") {
			for _, match := range inlineNeeds.FindAllStringSubmatch(item.Text, -1) {
				m.readDependencies(u, []markdown.Entry{{Text: match[1], At: item.From}}, true)
			}
		}
	}
	// A short list with gaps would pass a large phase off as a small task.
	if paths = plan.Distinct(paths); everyItemNamesOne || len(paths) > 2 {
		u.Paths = append(u.Paths, paths...)
	}
	if slices.ContainsFunc(items, func(item markdown.Box) bool { return m.Lines[item.From].Kind == markdown.HeadingLine }) {
		u.Task.Done = !slices.ContainsFunc(u.Task.Steps, func(s *pb.Step) bool { return !s.Done })
	}
}
