package formats

import (
	"slices"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
)

var (
	notForAgents = lazy.Compile(`(?i)^[^\pL]*(?:post[- ]completion|task dependency graph)`)
	// skillNote tells an agent to hand the whole plan to another orchestrator.
	skillNote     = lazy.Compile(`(?m)^.*(?:REQUIRED SUB-SKILL|superpowers:(?:executing-plans|subagent-driven-development)).*\n*`)
	progressTitle = lazy.Compile(`(?i)progress|进度`)
	planLabel     = lazy.Compile(`(?i)^[^\pL\d]*(?:(?:implementation |exec ?)?plan|计划)\s*[:：]\s*(\S)`)
	byHand        = lazy.Compile(`(?i)^[^\pL]*(?:manual|手动|手工|人工)`)
)

// readContext reads what lies outside the tasks: checks, criteria, linked documents and the text for every brief.
// A spec tool keeps its criteria in other documents.
func (m *markdownFile) readContext(d *plan.Draft, root *section, hasCriteria bool) {
	read := m.readValidation(d)
	root.walk(func(s *section) bool {
		before := markdown.Within(d.Units, markdown.Span{From: 0, To: s.From + 1})
		switch {
		case s == root:
			return true
		case len(before) > 0 && before[len(before)-1].Holds(s.From):
			return false
		case len(markdown.Within(d.Units, s.Span)) > 0:
			return true
		case isValidation(s.Title):
			return false
		}
		given := len(d.Criteria)
		s.walk(func(s *section) bool {
			if isCriteria := s.role == criteriaRole || s.role == testingRole && m.hasBoxes(s.Heading); isCriteria && hasCriteria && !isValidation(s.Title) {
				d.Criteria, read = append(d.Criteria, m.criteriaIn(s)...), append(read, s.Span)
				return false
			}
			return s.role != asideRole
		})
		if name := plainTitle(s.Title); len(d.Criteria) > given && s.role >= testingRole {
			d.CriteriaSections = append(d.CriteriaSections, name)
		} else {
			d.ContextSections = append(d.ContextSections, name)
		}
		return false
	})
	slices.SortFunc(read, func(a, b markdown.Span) int { return a.From - b.From })
	var rest []string
	for _, gap := range m.All().Without(markdown.Spans(d.Units)) {
		for _, unread := range gap.Without(markdown.Within(read, gap)) {
			m.warnUnread(unread, d.Format)
		}
		rest = append(rest, m.background(gap))
		for _, f := range m.Fields(gap) {
			if f.Kind == markdown.DesignField {
				d.Linked = append(d.Linked, mentionedPaths(strings.NewReplacer("](", " ", "#", " ").Replace(m.Checkout.Relative(f.Value, ".")))...)
			}
		}
	}
	d.Preamble = markdown.Paragraphs(rest...)
}

// criteriaIn returns each item of a section, or its whole text if it has no list. What is to be tried by hand is left out, since no reviewer could rule on it.
func (m *markdownFile) criteriaIn(top *section) (found []plan.Mention) {
	top.walk(func(s *section) bool {
		if byHand.MatchString(s.name()) || s != top && s.role == asideRole {
			return false
		}
		own := s.own().Body()
		items := m.items(own, boxItem, numberedItem, bulletItem)
		if len(items) == 0 {
			if text := m.Render(own); text != "" {
				found = append(found, plan.Mention{Text: text, At: m.at(s.From)})
			}
		}
		for _, item := range items {
			text := strings.TrimPrefix(markdown.ListMarker.ReplaceAllString(strings.TrimSpace(m.RenderWith(item, "\n")), ""), "[ ] ")
			if text != "" && !byHand.MatchString(text) {
				found = append(found, plan.Mention{Text: text, At: m.at(item.From)})
			}
		}
		return true
	})
	return found
}

// background returns what the text between tasks has to say to every agent.
func (m *markdownFile) background(gap markdown.Span) string {
	// Headings at its end only group the tasks that follow.
	for gap.To > gap.From && (m.Lines[gap.To-1].Kind == markdown.HeadingLine || markdown.IsRule(m.Lines[gap.To-1])) {
		gap.To--
	}
	var skipped []markdown.Span
	for _, h := range markdown.Within(m.Headings, gap) {
		if notForAgents.MatchString(h.Title) {
			skipped = append(skipped, markdown.Span{From: h.From, To: min(h.To, gap.To)})
		}
	}
	var parts []string
	for _, s := range gap.Without(skipped) {
		text := m.Render(s)
		if strings.Contains(text, "SUB-SKILL") || strings.Contains(text, "superpowers:") {
			text = strings.TrimSpace(skillNote.ReplaceAllString(text, ""))
		}
		parts = append(parts, text)
	}
	return markdown.Paragraphs(parts...)
}

// warnUnread reports what looks like work in the text between tasks.
func (m *markdownFile) warnUnread(gap markdown.Span, f string) {
	from := gap.From
	report := func(to int) {
		boxes := markdown.Within(m.Boxes, markdown.Span{From: from, To: to})
		if len(boxes) > 0 && (f != anyOutline || !ticked(boxes)) {
			m.warn(boxes[0].From, "%s outside every task, and not run", markdown.Count(len(boxes), "box here is", "boxes here are"))
		}
		from = to
	}
	for _, h := range markdown.Within(m.Headings, gap) {
		if h.Level <= 2 {
			report(h.From)
		}
		if h.To > gap.To || m.hasBoxes(h) || f == anyOutline {
			continue
		}
		task, _ := markdown.TaskID(h.Title)
		needsBoxes := h.Level == 2 && (f == openSpec || f == specKit || f == kiro) && numberingOf(h.Title).id != ""
		switch {
		case needsBoxes && slices.ContainsFunc(m.Lines[h.From:h.To], markdown.Line.IsListItem), task != "":
			m.warn(h.From, `%q is not read as a task; give it "- [ ]" steps if it is work`, h.Title)
		case len(m.boldSteps(h.Span)) > 0:
			m.warn(h.From, `%q has steps but is not read as a task; start it with "Task N:" if it is work`, h.Title)
		}
	}
	report(gap.To)
}
