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
	// offsets holds where each line starts in the text, and where the last one ends.
	offsets []int32
	// start is the first line after the front matter.
	start    int
	headings []heading
	boxes    []box
	fences   []fence
	// numbers counts those in the dependency fields so far, and refusal is set once they are too many to read.
	numbers int
	refusal error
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

// pasted matches what copying from a web page or a terminal leaves in text: odd spaces and colour codes.
var pasted = regexp.MustCompile(`[\x{a0}\x{202f}\x{3000}]|\x1b\[[\d;]*m`)

func withoutPasted(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r == '\x1b' || r == '\u00a0' || r == '\u202f' || r == '\u3000' }) {
		return text
	}
	return pasted.ReplaceAllStringFunc(text, func(found string) string {
		if found[0] == '\x1b' {
			return ""
		}
		return " "
	})
}

// written returns line at as the file has it.
func (m *markdown) written(at int) string {
	return strings.TrimRight(m.text[m.offsets[at]:m.offsets[at+1]], "\r\n")
}

// lineLength returns the length of text's first line, with its ending.
func lineLength(text string) int {
	switch end := strings.IndexAny(text, "\r\n"); {
	case end < 0:
		return len(text)
	case strings.HasPrefix(text[end:], "\r\n"):
		return end + 2
	default:
		return end + 1
	}
}

func (m *markdown) splitLines() {
	m.offsets = make([]int32, 1, strings.Count(m.text, "\n")+2)
	for at := 0; at < len(m.text); m.offsets = append(m.offsets, int32(at)) {
		at += lineLength(m.text[at:])
	}
	m.lines = make([]line, len(m.offsets)-1)
	for at := range m.lines {
		m.lines[at] = newLine(withoutPasted(m.written(at)))
	}
}

func scanMarkdown(src source) *markdown {
	m := &markdown{source: src}
	m.splitLines()
	m.start = frontMatterEnd(m.lines)
	found := m.structure()
	for _, f := range slices.Concat(found.fences, found.comments) {
		m.hide(f)
	}
	m.fences = found.fences
	m.markHeadings(found.headings)
	for at := m.start; at < len(m.lines); at++ {
		if l := &m.lines[at]; l.kind == prose {
			*l = newLine(strings.TrimRightFunc(l.text, unicode.IsSpace))
			m.scanBox(at)
		}
	}
	m.measureBoxes()
	return m
}

func (m *markdown) hide(f fence) {
	boxes := 0
	for at := f.from; at < f.to; at++ {
		m.lines[at].kind, m.lines[at].text = example, m.written(at)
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
