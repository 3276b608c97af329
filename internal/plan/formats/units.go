package formats

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
)

// idsOf gives each part its number, else its position. Numbers that start again in another section say nothing.
func (m *markdownFile) idsOf(parts []part) []string {
	ids, homes, restarts := make([]string, len(parts)), map[string]*section{}, false
	for i, p := range parts {
		ids[i] = m.idOf(p)
		home, repeated := homes[ids[i]]
		restarts, homes[ids[i]] = restarts || ids[i] != "" && repeated && home != p.home(), p.home()
	}
	for i, id := range ids {
		if id == "" || restarts {
			ids[i] = strconv.Itoa(i + 1)
		}
		if _, taken := homes[ids[i]]; taken && id == "" && !restarts {
			ids[i] += "-unnumbered"
		}
	}
	return ids
}

// units makes a task of each part.
func (m *markdownFile) units(parts []part) []*plan.Unit {
	parts = plan.CapTasks(parts)
	var units []*plan.Unit
	for i, id := range m.idsOf(parts) {
		p := parts[i]
		if !p.isItem() {
			units = append(units, m.sectionUnit(id, p.section))
		} else {
			units = append(units, m.itemUnit(id, p))
		}
	}
	m.markParallel(units, func(i int) bool { return parallelTag.MatchString(m.titleOf(parts[i])) && !m.opensWithStep(parts[i]) })
	return units
}

// boxOf returns the box that opens an item, or else the item's text as if it were one.
func (m *markdownFile) boxOf(item markdown.Span) (b markdown.Box, isBox bool) {
	if found := markdown.Within(m.Boxes, item); len(found) > 0 && found[0].From == item.From {
		b = found[0]
		// The number in "5 routes lack tests" is no id.
		if b.ID != "" && !b.Dotted && !strings.ContainsAny(b.ID, ".T") && (len(found) == 1 || !m.Under(b, found[1]) || found[1].ID == "") {
			b.ID, b.Text = "", b.ID+" "+b.Text
		}
		return b, true
	}
	body := m.Lines[item.From].Body()
	marker := markdown.ListMarker.FindString(body)
	text, done := markdown.WithoutMarks(body[len(marker):])
	return markdown.Box{ID: firstNumber.FindString(marker), Text: m.Wrapped(text, item.From), Done: done || isStruck(text)}, false
}

// opensWithStep reports whether a task is known only by the number of its first step, as in "- [ ] 2.1".
func (m *markdownFile) opensWithStep(p part) bool {
	if !p.isItem() {
		return false
	}
	b, _ := m.boxOf(p.item)
	return strings.Contains(b.ID, ".")
}

func (m *markdownFile) idOf(p part) string {
	if !p.isItem() {
		return p.id
	}
	b, _ := m.boxOf(p.item)
	id, _, _ := strings.Cut(b.ID, ".")
	return id
}

func (m *markdownFile) titleOf(p part) string {
	if !p.isItem() {
		return p.name()
	}
	b, _ := m.boxOf(p.item)
	return b.Text
}

func (m *markdownFile) sectionUnit(id string, s *section) *plan.Unit {
	u := m.newUnit(id, cmp.Or(plainTitle(checkpointTag.ReplaceAllString(s.name(), "")), s.Title), s.Span)
	body := u.Body()
	parts := markdown.Spans(markdown.Within(m.Boxes, body))
	if len(parts) == 0 {
		name, marked := markdown.WithoutMarks(s.name())
		u.Task.Title = cmp.Or(plainTitle(checkpointTag.ReplaceAllString(name, "")), s.Title)
		u.Task.Steps, u.Task.Done = m.boldSteps(body), marked || m.MarkedDone(s.Heading) || isStruck(name) || isStruck(s.Title)
		if overview := m.overviewBoxes()[s.word+" "+s.id]; len(overview) == 1 && s.word != "" {
			wasDone := u.Task.Done
			m.addSteps(u, overview)
			u.Task.Done = u.Task.Done || wasDone
		}
		inBucket(u, s.parent)
	} else if below := markdown.Within(m.Headings, body); len(below) > 0 && s.word != taskWord {
		parts = nil
		for _, h := range below {
			if h.Level == below[0].Level && m.hasBoxes(h) {
				parts = append(parts, h.Span)
			}
		}
	}
	// Outside the tools' formats a status is all that says so, and ticked prerequisites say nothing.
	if s.word != taskWord && m.home == "" {
		if state, known := progressOf(m.Status(s.Heading)); known && !u.Task.Done && (state == dropped || state == held) && !strings.EqualFold(m.Status(s.Heading), "review") {
			u.Skip("its status is " + m.Status(s.Heading))
			m.warn(s.From, "task %s is not run, since %s", id, u.Task.SkipReason)
		} else if boxes := markdown.Within(m.Boxes, body); u.Task.Done && len(boxes) > 0 && m.arePrerequisites(boxes) {
			u.Task.Done = false
		}
	}
	for _, h := range markdown.Within(m.Headings, body) {
		if n := numberingOf(h.Title); strings.ContainsAny(n.id, ".T") || n.word == taskWord {
			u.Aliases = append(u.Aliases, n.id)
		}
	}
	m.stage = s.word
	m.readFields(u, body, parts)
	return u
}

// overviewBoxes returns the boxes that stand for a numbered section, such as "- [x] Phase 1: Schema", by its word and id.
func (m *markdownFile) overviewBoxes() map[string][]markdown.Box {
	if m.overview == nil {
		m.overview = map[string][]markdown.Box{}
		for _, b := range m.Boxes {
			_, text, _ := strings.Cut(m.Lines[b.From].Text, "] ")
			if n := numberingOf(text); n.word != "" && n.word != "step" {
				m.overview[n.word+" "+n.id] = append(m.overview[n.word+" "+n.id], b)
			}
		}
	}
	return m.overview
}

var prerequisites = lazy.Compile(`(?i)^[^\pL]*(?:pre-?requisites?|前置条件)[^\pL]*$`)

// arePrerequisites reports whether boxes are one list under such a label.
func (m *markdownFile) arePrerequisites(boxes []markdown.Box) bool {
	label := boxes[0].From - 1
	for m.Lines[label].Text == "" {
		label--
	}
	return prerequisites.MatchString(m.Lines[label].Text) && boxes[len(boxes)-1].From-boxes[0].From < len(boxes)
}

// isStruck reports whether all of a title is struck through.
func isStruck(title string) bool {
	title = strings.Trim(title, " *.")
	return strings.HasPrefix(title, "~~") && strings.HasSuffix(title, "~~")
}

func (m *markdownFile) itemUnit(id string, p part) *plan.Unit {
	b, isBox := m.boxOf(p.item)
	title := b.Text
	if b.ID == "" || !isBox {
		title = shortTitle(title)
	}
	u := m.newUnit(id, title, p.item)
	steps := p.item
	if isBox {
		// Kiro adds blank lines when it ticks a box.
		u.Task.Description = m.RenderWith(u.Span, "\n")
	} else if len(u.Task.Steps) == 0 {
		u.Task.Done = b.Done
	}
	if isBox && !m.opensWithStep(p) {
		u.Task.Steps, steps = u.Task.Steps[1:], steps.Body()
	}
	if !isBox || p.role == blockedBucketRole {
		inBucket(u, p.section)
	}
	m.readFields(u, u.Span, markdown.Spans(markdown.Within(m.Boxes, steps)))
	return u
}

// inBucket gives a task the status of the section that lists it.
func inBucket(u *plan.Unit, s *section) {
	switch {
	case s == nil || u.Task.Done:
	case s.role == doneBucketRole:
		u.Task.Done = true
	case s.role == blockedBucketRole:
		u.Skip(fmt.Sprintf("it is listed under %q", plainTitle(s.Title)))
	}
}

var (
	checkpointTag = lazy.Compile(`\s*\[checkpoint: \w+\]`)
	boldLead      = lazy.Compile(`^\*\*([^*]+ [^*]+)\*\*`)
	sentenceEnd   = lazy.Compile(`\.(?:\s+\p{Lu}|$)|[。；]|\s[–—]\s|[:：]$`)
	markdownLink  = lazy.Compile(`\[([^\]]*)\]\([^)]*\)`)
)

// shortTitle takes an item's bold opening or its first sentence, since a title is also a commit's subject.
func shortTitle(text string) string {
	const least, most = 16, 100
	text = markdownLink.ReplaceAllString(text, "$1")
	if lead := boldLead.FindStringSubmatch(text); lead != nil {
		text = lead[1]
	}
	for _, end := range sentenceEnd.FindAllStringIndex(text, 3) {
		if end[0] >= least || end[1] == len(text) {
			text = text[:end[0]]
			break
		}
	}
	if runes := []rune(text); len(runes) > most {
		text = string(runes[:most])
		text = text[:max(strings.LastIndex(text, " "), len(string(runes[:most/2])))] + "…"
	}
	return text
}

// newUnit makes the task that s holds, with every box in it as a step.
func (m *markdownFile) newUnit(id, title string, s markdown.Span) *plan.Unit {
	u := plan.NewUnit(id, cmp.Or(plainTitle(title), "Task "+id), m.at(s.From))
	boxes := markdown.Within(m.Boxes, s)
	u.Span, u.Task.Description = s, m.Render(s)
	m.addSteps(u, boxes)
	return u
}

func (m *markdownFile) addSteps(u *plan.Unit, boxes []markdown.Box) {
	u.Task.Done = ticked(boxes)
	var parents []markdown.Box
	var mark *plan.Mark
	for _, b := range boxes {
		for len(parents) > 0 && !m.Under(parents[len(parents)-1], b) {
			parents, mark = parents[:len(parents)-1], mark.Parent
		}
		parents, mark = append(parents, b), &plan.Mark{Edit: plan.Edit{From: b.MarkFrom, To: b.MarkTo, Text: "x"}, Open: " ", Done: b.Done, ID: b.ID, Step: b.Text, Parent: mark}
		u.Task.Steps = append(u.Task.Steps, stepOf(b))
		if !b.Optional {
			u.Marks = append(u.Marks, mark)
		}
	}
	if !u.Task.Done && len(boxes) > 0 && !u.IsOpen() {
		u.Skip("it is optional")
		m.warn(u.From, "task %s is optional and is not run; remove the star after its box to run it", u.Task.Id)
	}
}

func stepOf(b markdown.Box) *pb.Step {
	return &pb.Step{Id: b.ID, Text: b.Text, Done: b.Done, Optional: b.Optional}
}

// ticked reports whether there is a required box and none is open.
func ticked(boxes []markdown.Box) bool {
	return slices.ContainsFunc(boxes, func(b markdown.Box) bool { return b.Done }) &&
		!slices.ContainsFunc(boxes, func(b markdown.Box) bool { return !b.Done && !b.Optional })
}

var boldStep = lazy.Compile(`^\*\*(?:Step|步骤)\s*\d`)

// boldSteps reads the "**Step 1: …**" lines of a task with no boxes.
func (m *markdownFile) boldSteps(s markdown.Span) []*pb.Step {
	var steps []*pb.Step
	for _, l := range m.Lines[s.From:s.To] {
		if l.Kind == markdown.ProseLine && boldStep.MatchString(l.Body()) {
			var b markdown.Box
			b.ReadID(l.Body())
			steps = append(steps, stepOf(b))
		}
	}
	return steps
}

var (
	parallelTag = lazy.Compile(`^\s*(?:\(P\)|\[P\])|(?:\(P\)|\[P\])\s*$`)
	leadingDash = lazy.Compile(`^-+ `)
	emphasis    = strings.NewReplacer("**", "", "~~", "")
)

func plainTitle(title string) string {
	title = parallelTag.ReplaceAllString(title, "")
	return leadingDash.ReplaceAllString(strings.Trim(emphasis.Replace(title), " :：–—"), "")
}

// markParallel lets a task tagged (P) or [P] run beside its tagged neighbours.
// Neighbours under different headings are told apart by the line of the last heading between tasks.
func (m *markdownFile) markParallel(units []*plan.Unit, tagged func(i int) bool) {
	group, end := 0, 0
	for i, u := range units {
		if len(markdown.Within(m.Headings, markdown.Span{From: end, To: u.From})) > 0 {
			group = u.From
		}
		if end = u.To; u.Peers != "" || tagged(i) {
			u.Peers = m.at(group).String()
		}
	}
}
