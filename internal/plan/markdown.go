package plan

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// markdown is the one pass over a Markdown file that every grammar works from.
type markdown struct {
	source
	lines []line
	// start is the first line after the front matter.
	start    int
	headings []heading
	boxes    []box
	fences   []fence
}

// span is the lines [from, to), counted from 0.
type span struct{ from, to int }

func (s span) extent() span { return s }

func (s span) holds(at int) bool { return s.from <= at && at < s.to }

// without returns what is left of s around holes, which are in order.
func (s span) without(holes []span) []span {
	var gaps []span
	for _, hole := range holes {
		gaps = append(gaps, span{s.from, max(s.from, hole.from)})
		s.from = max(s.from, hole.to)
	}
	return append(gaps, s)
}

// within returns the items, which are in order, that start inside s.
func within[T interface{ extent() span }](items []T, s span) []T {
	startsAt := func(item T, at int) int { return item.extent().from - at }
	from, _ := slices.BinarySearchFunc(items, s.from, startsAt)
	to, _ := slices.BinarySearchFunc(items, s.to, startsAt)
	return items[from:max(from, to)]
}

type lineKind uint8

const (
	prose lineKind = iota
	headingLine
	checkboxLine
	// example lines are inside a fence or a comment.
	example
)

// line is a line without its ending. Once scanned, its text holds no trace of progress:
// its box is open and its status marks are gone.
type line struct {
	text string
	// indent is the width of its indentation, with a tab as four.
	indent int32
	kind   lineKind
}

func newLine(text string) line {
	l := line{text: text}
	for _, r := range text {
		if !unicode.IsSpace(r) {
			break
		}
		if l.indent++; r == '\t' {
			l.indent += 3
		}
	}
	return l
}

func (l line) body() string { return strings.TrimSpace(l.text) }

// heading spans its section: up to the next heading of its level or a higher one.
type heading struct {
	span
	level int
	title string
	// done means that the heading carried a mark such as "[DONE]".
	done bool
}

var listMarker = regexp.MustCompile(`^(?:[-*+•]|\d{1,9}[.)])\s+`)

func (l line) listItem() bool { return l.kind == checkboxLine || listMarker.MatchString(l.body()) }

func scanMarkdown(src source) *markdown {
	m := &markdown{source: src}
	var offsets []int
	for at := 0; at < len(src.text); {
		text, next := src.text[at:], len(src.text)
		if end := strings.IndexAny(text, "\r\n"); end >= 0 {
			next = at + end + 1
			if strings.HasPrefix(text[end:], "\r\n") {
				next++
			}
			text = text[:end]
		}
		m.lines, offsets = append(m.lines, newLine(text)), append(offsets, at)
		at = next
	}
	m.start = frontMatterEnd(m.lines)
	found := m.structure(m.start)
	for _, f := range slices.Concat(found.fences, found.comments) {
		m.hide(f)
	}
	m.fences = found.fences
	m.markHeadings(found.headings)
	for at := m.start; at < len(m.lines); at++ {
		if l := &m.lines[at]; l.kind == prose {
			*l = newLine(strings.TrimRightFunc(l.text, unicode.IsSpace))
			m.scanBox(at, offsets[at])
		}
	}
	m.measureBoxes()
	return m
}

func (m *markdown) hide(f fence) {
	boxes := 0
	for at := f.from; at < f.to; at++ {
		m.lines[at].kind = example
		if f.reopened && boxLine.MatchString(m.lines[at].text) {
			boxes++
		}
	}
	switch {
	case !f.closed && f.to == len(m.lines):
		m.warn(f.from, "this %s is never closed, so the rest of the file is read as an example; close it", f.marker)
	case !f.closed:
		m.warn(f.from, "this %s is not closed, so it is taken to end before line %d; close it", f.marker, f.to+1)
	case boxes > 0:
		m.warn(f.from, "this %s holds another fence and hides %s; close it, or use a longer fence outside",
			f.marker, count(boxes, "box", "boxes"))
	}
}

func (m *markdown) markHeadings(headings []heading) {
	m.headings = headings
	var open []*heading
	for i := range headings {
		h := &headings[i]
		for len(open) > 0 && open[len(open)-1].level >= h.level {
			open[len(open)-1].to = h.from
			open = open[:len(open)-1]
		}
		open = append(open, h)
		h.to = len(m.lines)
		h.title, h.done = withoutMarks(h.title)
		if !strings.HasPrefix(m.lines[h.from].body(), "#") {
			m.lines[h.from+1].text = ""
		}
		m.lines[h.from] = line{text: strings.Repeat("#", h.level) + " " + h.title, kind: headingLine}
	}
}

func (m *markdown) all() span { return span{m.start, len(m.lines)} }

// render returns the Markdown of s, the same however far the work has got.
func (m *markdown) render(s span) string { return m.renderWith(s, "\n\n") }

// renderWith is render with gap in place of each run of blank lines.
func (m *markdown) renderWith(s span, gap string) string {
	for s.to > s.from && isRule(m.lines[s.to-1]) {
		s.to--
	}
	var out strings.Builder
	separator := ""
	for _, l := range m.lines[s.from:s.to] {
		switch {
		case l.kind != example && l.text == "":
			if separator != "" {
				separator = gap
			}
		case l.kind == prose && isStatusLine(l):
		default:
			out.WriteString(separator)
			out.WriteString(l.text)
			separator = "\n"
		}
	}
	return strings.TrimRight(out.String(), "\n")
}

// isRule reports whether the line is blank or a horizontal rule.
func isRule(l line) bool { return l.kind == prose && strings.Trim(l.text, "-*_ ") == "" }

// wrapped returns first, the text that opens the item on line at, with the lines that it wraps over.
func (m *markdown) wrapped(first string, at int) string {
	parts := []string{first}
	for _, l := range m.lines[at+1:] {
		if l.kind != prose || isRule(l) || l.listItem() || l.indent <= m.lines[at].indent || isStatusLine(l) {
			break
		}
		parts = append(parts, l.text)
	}
	return oneLine(strings.Join(parts, " "))
}
