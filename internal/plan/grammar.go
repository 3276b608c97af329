package plan

import (
	"regexp"
	"slices"
	"strings"
)

// readMarkdown lets the content choose the grammar, starting with that of the file's folder.
func readMarkdown(src source) (*draft, error) {
	m := scanMarkdown(src)
	d := &draft{}
	home, _ := homeOf(src.path)
	tasks, items := m.taskHeadings(), m.specKitItems()
	numbered := slices.ContainsFunc(m.boxes, isTopLevel)
	switch {
	case home == openSpec && !m.preferHeadings(tasks):
		d.format, d.units = openSpec, m.sectionUnits()
	case home == kiro && (numbered || len(items) == 0 && m.hasNumberedSections()):
		d.format, d.units = kiro, m.kiroUnits()
	case len(items) > len(tasks) || home == specKit && len(items) > 0:
		d.format, d.units = specKit, m.phaseUnits(items)
	case len(tasks) > 0:
		d.format = m.headingFormat(tasks)
		d.units = m.headingUnits(tasks, d.format)
	case home == kiro || numbered && !m.hasNumberedSections():
		d.format, d.units = kiro, m.kiroUnits()
	default:
		d.format, d.units = openSpec, m.sectionUnits()
	}
	if len(d.units) > MaxTasks || m.refusal != nil {
		return d, m.refusal
	}
	if home == openSpec || home == kiro {
		d.format = home
	}
	validation := m.readValidation(d)
	var taken []span
	for _, u := range d.units {
		taken = append(taken, u.span)
	}
	var rest []string
	for _, gap := range m.all().without(taken) {
		for _, unread := range gap.without(within(validation, gap)) {
			m.warnUnread(unread, d.format)
		}
		rest = append(rest, m.background(gap))
		for _, f := range m.fields(gap) {
			if f.kind == designField {
				d.linked = append(d.linked, mentionedPaths(strings.NewReplacer("](", " ", "#", " ").Replace(m.Checkout.relative(f.value, ".")))...)
			}
		}
	}
	d.preamble = paragraphs(rest...)
	return d, nil
}

// newUnit makes the task that s holds, with every box in it as a step.
func (m *markdown) newUnit(id, title string, s span) *unit {
	u := newUnit(id, plainTitle(title), m.at(s.from))
	if u.task.Title == "" {
		u.task.Title = "Task " + id
	}
	boxes := within(m.boxes, s)
	u.span, u.task.Description, u.task.Done = s, m.render(s), ticked(boxes)
	var (
		parents []box
		path    *stepPath
	)
	for _, b := range boxes {
		for len(parents) > 0 && !m.under(parents[len(parents)-1], b) {
			parents, path = parents[:len(parents)-1], path.parent
		}
		parents, path = append(parents, b), &stepPath{stepName{b.id, b.text}, path}
		u.task.Steps = append(u.task.Steps, b.step())
		if !b.done && !b.optional {
			u.ticks = append(u.ticks, tick{b.tick, path})
		}
	}
	if !u.task.Done && len(boxes) > 0 && len(u.ticks) == 0 {
		u.skip("it is optional")
		m.warn(s.from, "task %s is optional and is not run; remove the star after its box to run it", id)
	}
	return u
}

var parallelTag = regexp.MustCompile(`^\s*(?:\(P\)|\[P\])|(?:\(P\)|\[P\])\s*$`)

func plainTitle(title string) string {
	title = parallelTag.ReplaceAllString(title, "")
	return strings.Trim(strings.ReplaceAll(title, "**", ""), " :：–—")
}

// markParallel lets a task tagged (P) or [P] run beside its tagged neighbours.
// Neighbours under different headings are told apart by the line of the last heading between tasks.
func (m *markdown) markParallel(units []*unit, tagged func(i int) bool) {
	group, end := 0, 0
	for i, u := range units {
		if len(within(m.headings, span{end, u.span.from})) > 0 {
			group = u.span.from
		}
		if end = u.span.to; u.peers != "" || tagged(i) {
			u.peers = m.at(group).String()
		}
	}
}

// stepSpans returns the extents of the boxes in s.
func (m *markdown) stepSpans(s span) []span {
	var spans []span
	for _, b := range within(m.boxes, s) {
		spans = append(spans, b.span)
	}
	return spans
}

var (
	notForAgents = regexp.MustCompile(`(?i)^[^\pL]*(?:post[- ]completion|task dependency graph)`)
	// skillNote tells an agent to hand the whole plan to another orchestrator.
	skillNote = regexp.MustCompile(`(?m)^.*(?:REQUIRED SUB-SKILL|superpowers:(?:executing-plans|subagent-driven-development)).*\n*`)
)

// background returns what the text between tasks has to say to every agent.
func (m *markdown) background(gap span) string {
	// Headings at its end only group the tasks that follow.
	for gap.to > gap.from && (m.lines[gap.to-1].kind == headingLine || isRule(m.lines[gap.to-1])) {
		gap.to--
	}
	var skipped []span
	for _, h := range within(m.headings, gap) {
		if notForAgents.MatchString(h.title) {
			skipped = append(skipped, span{h.from, min(h.to, gap.to)})
		}
	}
	var parts []string
	for _, s := range gap.without(skipped) {
		text := m.render(s)
		if strings.Contains(text, "SUB-SKILL") || strings.Contains(text, "superpowers:") {
			text = strings.TrimSpace(skillNote.ReplaceAllString(text, ""))
		}
		parts = append(parts, text)
	}
	return paragraphs(parts...)
}

// warnUnread reports what looks like work in the text between tasks.
func (m *markdown) warnUnread(gap span, f format) {
	from := gap.from
	report := func(to int) {
		if boxes := within(m.boxes, span{from, to}); len(boxes) > 0 {
			m.warn(boxes[0].from, "%s outside every task, and not run", count(len(boxes), "box here is", "boxes here are"))
		}
		from = to
	}
	for _, h := range within(m.headings, gap) {
		if h.level <= 2 {
			report(h.from)
		}
		id, _ := sectionNumber(h.title)
		if h.to > gap.to || m.hasBoxes(h) {
			continue
		}
		body := m.lines[h.from:h.to]
		switch {
		case id != "" && h.level == 2 && (f == openSpec || f == specKit || f == kiro) && slices.ContainsFunc(body, line.listItem),
			taskHeading.MatchString(h.title):
			m.warn(h.from, `%q is not read as a task; give it "- [ ]" steps if it is work`, h.title)
		case len(m.boldSteps(h.span)) > 0:
			m.warn(h.from, `%q has steps but is not read as a task; start it with "Task N:" if it is work`, h.title)
		}
	}
	report(gap.to)
}
