package plan

import (
	"regexp"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

var (
	phaseHeading = regexp.MustCompile(`(?i)^[^\pL\d]*(?:final\s+)?(?:phase\b|阶段|第.{1,3}阶段)`)
	inlineNeeds  = regexp.MustCompile(`(?i)(?:[(（;,]\s*depends(?: on)?|[(（]依赖于?)[:：]?\s*(T-?\d[^)）;]*)`)

	redHeading = regexp.MustCompile(`(?i)tests?[ -]first|must fail|failing tests|\btests?\b.*\b(?:tdd|red)\b|\b(?:tdd|red)\b.*\btests?\b|测试先行|测试优先|先写测试`)
	notOnlyRed = regexp.MustCompile(`(?i)user story|用户故事|(?:^|[:&+–-]|and|core)\s*implementation|\bgreen\b|\bpass\b`)
	redNotice  = regexp.MustCompile(`(?i)tests?[ -]first|must (?:initially )?fail|(?:should|will) fail (?:initially|first|until|before)|expected to fail` +
		`|(?:ensure|confirm|verify) (?:that )?(?:they|it|(?:the )?tests?) fails?|failing (?:\w+ )?tests?|必须失败|先写测试`)
	testWork     = regexp.MustCompile(`(?i)test|\.spec\.|测试`)
	greeningWork = regexp.MustCompile(`(?i)^(?:\[[^\]]*\]\s*)*(?:implement|实现)|\bmake\b.*\bpass\b`)
)

// specKitItems returns the T### items: boxes, and headings that stand for one.
func (m *markdown) specKitItems() []box {
	var items []box
	ids := map[string]bool{}
	for _, b := range m.boxes {
		if strings.HasPrefix(b.id, "T") {
			items, ids[b.id] = append(items, b), true
		}
	}
	boxes := slices.Clone(items)
	for _, h := range m.headings {
		item := box{span: h.span}
		item.readID(h.title)
		if strings.HasPrefix(item.id, "T") && !ids[item.id] && len(within(boxes, h.span)) == 0 {
			item.done = ticked(within(m.boxes, h.span)) || m.markedDone(h)
			items = append(items, item)
		}
	}
	slices.SortFunc(items, func(a, b box) int { return a.from - b.from })
	return items
}

// phaseUnits is Spec Kit's grammar: each phase is a task, and its T### items are the steps.
func (m *markdown) phaseUnits(items []box) []*unit {
	hasWork := func(h heading) bool {
		return len(within(items, h.span)) > 0 || h.level == 2 && phaseHeading.MatchString(h.title) && isNumbered(h) && m.hasBoxes(h)
	}
	var phases []heading
	for _, g := range m.groups(hasWork) {
		phases = append(phases, m.phasesIn(g, items)...)
	}
	if len(phases) <= 1 {
		if plain := m.plainPhases(items); len(plain) > 1 {
			phases = plain
		}
	}
	units := m.numberGroups(phases)
	if len(units) == 0 {
		units = []*unit{m.newUnit("1", items[0].text, span{items[0].from, items[len(items)-1].to})}
	}
	for i, u := range units {
		own := within(items, u.span)
		m.readPhase(u, own)
		u.red = len(phases) > 0 && m.meantToFail(phases[i], own)
	}
	return units
}

// plainPhases reads phases whose titles are bold or plain lines. Each ends with its last item before the next title, heading or rule.
// It returns none unless they hold every item.
func (m *markdown) plainPhases(items []box) []heading {
	var phases []heading
	held := 0
	isTitle := func(l line) bool {
		return l.kind == prose && l.indent == 0 && !l.listItem() && phaseHeading.MatchString(l.text)
	}
	for at := m.start; at < len(m.lines); at++ {
		if !isTitle(m.lines[at]) {
			continue
		}
		length := slices.IndexFunc(m.lines[at+1:], func(l line) bool { return isTitle(l) || l.kind == headingLine || l.text != "" && isRule(l) })
		phase := heading{span: span{at, at + 1 + length}}
		if length < 0 {
			phase.to = len(m.lines)
		}
		if own := within(items, phase.span); len(own) > 0 {
			phase.to = own[len(own)-1].to
			phase.title, _ = withoutMarks(strings.ReplaceAll(m.lines[at].text, "**", ""))
			m.lines[at].text = phase.title
			phases, held = append(phases, phase), held+len(own)
		}
	}
	if held < len(items) {
		return nil
	}
	return phases
}

// phasesIn looks through a heading such as "Task List", which only wraps the phases.
func (m *markdown) phasesIn(h heading, items []box) []heading {
	if phaseHeading.MatchString(h.title) || isNumbered(h) {
		return []heading{h}
	}
	var below []heading
	held, named := 0, false
	for _, sub := range within(m.headings, h.span) {
		if n := len(within(items, span{sub.from + 1, sub.to})); sub.level == h.level+1 && n > 0 {
			below, held, named = append(below, sub), held+n, named || phaseHeading.MatchString(sub.title)
		}
	}
	if all := len(within(items, h.span)); held == all && held > 0 && (named || all == len(items)) {
		return below
	}
	return []heading{h}
}

func (m *markdown) readPhase(u *unit, items []box) {
	var parts []span
	for _, item := range items {
		parts = append(parts, item.span)
	}
	m.readFields(u, span{u.span.from + 1, u.span.to}, parts)
	u.barrier, u.listed, u.task.Steps = true, false, nil

	var paths []mention
	everyItemNamesOne := true
	for _, item := range items {
		u.task.Steps = append(u.task.Steps, item.step())
		named := mentionedPaths(item.text)
		everyItemNamesOne = everyItemNamesOne && len(named) > 0
		for _, written := range named {
			paths = append(paths, mention{text: written})
		}
		if strings.Contains(item.text, "epends") || strings.Contains(item.text, "依赖") {
			for _, match := range inlineNeeds.FindAllStringSubmatch(item.text, -1) {
				m.readDependencies(u, []entry{{match[1], item.from}}, true)
			}
		}
	}
	// A short list with gaps would pass a large phase off as a small task.
	if paths = distinct(paths); everyItemNamesOne || len(paths) > 2 {
		u.paths = append(u.paths, paths...)
	}
	if slices.ContainsFunc(items, func(item box) bool { return m.lines[item.from].kind == headingLine }) {
		u.task.Done = !slices.ContainsFunc(u.task.Steps, func(s *pb.Step) bool { return !s.Done })
	}
}

// meantToFail reports whether a phase writes tests and leaves making them pass to the next.
func (m *markdown) meantToFail(phase heading, items []box) bool {
	if title := withoutNumber(phase.title); redHeading.MatchString(title) && !notOnlyRed.MatchString(title) {
		return true
	}
	for _, item := range items {
		if !testWork.MatchString(item.text) || greeningWork.MatchString(item.text) {
			return false
		}
	}
	return len(items) > 0 && redNotice.MatchString(m.render(phase.span))
}
