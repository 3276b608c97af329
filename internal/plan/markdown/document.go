// Package markdown reads Markdown as plans write it: headings, boxes, fences and labelled values, each with its lines.
package markdown

import (
	"slices"
	"strings"
	"unicode"

	"github.com/felloe-hq/felloe/internal/lazy"
)

// Document is a Markdown file's lines, and the headings, boxes and fences among them, each in file order.
type Document struct {
	content string
	warning func(line int, format string, args ...any)
	Lines   []Line
	// Offsets holds where each line starts in the text, and where the last one ends.
	Offsets []int32
	// Start is the first line after the front matter.
	Start    int
	Headings []Heading
	Boxes    []Box
	Fences   []Fence
}

// Span is the lines [From, To), counted from 0.
type Span struct{ From, To int }

func (s Span) extent() Span { return s }

// Holds reports whether line at is in s.
func (s Span) Holds(at int) bool { return s.From <= at && at < s.To }

// Body is s without its first line, such as a section without its heading.
func (s Span) Body() Span { return Span{s.From + 1, s.To} }

// Spans returns the lines that each item takes.
func Spans[T interface{ extent() Span }](items []T) (all []Span) {
	for _, item := range items {
		all = append(all, item.extent())
	}
	return all
}

// Without returns what is left of s around holes, which are in order.
func (s Span) Without(holes []Span) []Span {
	var gaps []Span
	for _, hole := range holes {
		gaps = append(gaps, Span{s.From, max(s.From, hole.From)})
		s.From = max(s.From, hole.To)
	}
	return append(gaps, s)
}

// Within returns the items, which are in order, that start inside s.
func Within[T interface{ extent() Span }](items []T, s Span) []T {
	startsAt := func(item T, at int) int { return item.extent().From - at }
	from, _ := slices.BinarySearchFunc(items, s.From, startsAt)
	to, _ := slices.BinarySearchFunc(items, s.To, startsAt)
	return items[from:max(from, to)]
}

// LineKind is the part that a line plays.
type LineKind uint8

// The kinds of line. Examples are inside a fence or a comment.
const (
	ProseLine LineKind = iota
	HeadingLine
	BoxLine
	ExampleLine
)

// Line is a line without its ending. Once scanned, its text holds no trace of progress:
// its box is open and its status marks are gone.
type Line struct {
	Text string
	// Indent is the width of its indentation, with a tab as four.
	Indent int32
	Kind   LineKind
}

func newLine(text string) Line {
	l := Line{Text: text}
	for _, r := range text {
		if !unicode.IsSpace(r) {
			break
		}
		if l.Indent++; r == '\t' {
			l.Indent += 3
		}
	}
	return l
}

// Body is the line without the space around it.
func (l Line) Body() string { return strings.TrimSpace(l.Text) }

// Heading spans its section: up to the next heading of its level or a higher one.
type Heading struct {
	Span
	Level int
	Title string
	// Done means that the heading carried a mark such as "[DONE]".
	Done bool
}

// ListMarker matches the bullet or number that opens a list item.
var ListMarker = lazy.Compile(`^(?:[-*+•]|\d{1,9}[.)])\s+`)

// IsListItem reports whether the line opens an item of a list.
func (l Line) IsListItem() bool { return l.Kind == BoxLine || ListMarker.MatchString(l.Body()) }

// written returns line at as the file has it.
func (d *Document) written(at int) string {
	return strings.TrimRight(d.content[d.Offsets[at]:d.Offsets[at+1]], "\r\n")
}

func (d *Document) splitLines() {
	d.Offsets = make([]int32, 1, strings.Count(d.content, "\n")+2)
	for at := 0; at < len(d.content); d.Offsets = append(d.Offsets, int32(at)) {
		at += lineLength(d.content[at:])
	}
	d.Lines = make([]Line, len(d.Offsets)-1)
	for at := range d.Lines {
		d.Lines[at] = newLine(WithoutPasted(d.written(at)))
	}
}

// Parse reads any text. It calls warn, with a line counted from 0, for what it had to guess.
func Parse(text string, warn func(line int, format string, args ...any)) *Document {
	d := &Document{content: text, warning: warn}
	d.splitLines()
	d.Start = frontMatterEnd(d.Lines)
	found := parseBlocks(d.Lines, d.Start, nil)
	// A badly closed fence must not swallow tasks.
	if stops := d.lostTasks(found.fences); len(stops) > 0 {
		found = parseBlocks(d.Lines, d.Start, stops)
	}
	for _, f := range slices.Concat(found.fences, found.comments) {
		d.hide(f)
	}
	d.Fences = found.fences
	d.markHeadings(found.headings)
	for at := d.Start; at < len(d.Lines); at++ {
		if l := &d.Lines[at]; l.Kind == ProseLine {
			*l = newLine(strings.TrimRightFunc(l.Text, unicode.IsSpace))
			d.scanBox(at)
		}
	}
	d.measureBoxes()
	return d
}

func (d *Document) hide(f Fence) {
	boxes := 0
	for at := f.From; at < f.To; at++ {
		d.Lines[at].Kind, d.Lines[at].Text = ExampleLine, d.written(at)
		if f.reopened && boxLine.MatchString(d.Lines[at].Text) {
			boxes++
		}
	}
	switch {
	case !f.Closed && f.To == len(d.Lines):
		d.warning(f.From, "this %s is never closed, so the rest of the file is read as an example; close it", f.Marker)
	case !f.Closed:
		d.warning(f.From, "this %s is not closed, so it is taken to end before line %d; close it", f.Marker, f.To+1)
	case boxes > 0:
		d.warning(f.From, "this %s holds another fence and hides %s; close it, or use a longer fence outside",
			f.Marker, Count(boxes, "box", "boxes"))
	}
}

func (d *Document) markHeadings(headings []Heading) {
	d.Headings = headings
	var open []*Heading
	for i := range headings {
		h := &headings[i]
		for len(open) > 0 && open[len(open)-1].Level >= h.Level {
			open[len(open)-1].To = h.From
			open = open[:len(open)-1]
		}
		open = append(open, h)
		h.To = len(d.Lines)
		h.Title, h.Done = WithoutMarks(h.Title)
		if !strings.HasPrefix(d.Lines[h.From].Body(), "#") {
			d.Lines[h.From+1].Text = ""
		}
		d.Lines[h.From] = Line{Text: strings.Repeat("#", h.Level) + " " + h.Title, Kind: HeadingLine}
	}
}

// All is the whole file, after its front matter.
func (d *Document) All() Span { return Span{d.Start, len(d.Lines)} }

// Render returns the Markdown of s, the same however far the work has got.
func (d *Document) Render(s Span) string { return d.RenderWith(s, "\n\n") }

// RenderWith is Render with gap in place of each run of blank lines.
func (d *Document) RenderWith(s Span, gap string) string {
	for s.To > s.From && IsRule(d.Lines[s.To-1]) {
		s.To--
	}
	var out strings.Builder
	separator := ""
	for _, l := range d.Lines[s.From:s.To] {
		switch {
		case l.Kind != ExampleLine && l.Text == "":
			if separator != "" {
				separator = gap
			}
		case l.Kind == ProseLine && isStatusLine(l):
		default:
			out.WriteString(separator)
			out.WriteString(l.Text)
			separator = "\n"
		}
	}
	return strings.TrimRight(out.String(), "\n")
}

// IsRule reports whether the line is blank or a horizontal rule.
func IsRule(l Line) bool { return l.Kind == ProseLine && strings.Trim(l.Text, "-*_ ") == "" }

// Wrapped returns first, the text that opens the item on line at, with the lines that it wraps over.
func (d *Document) Wrapped(first string, at int) string {
	parts := []string{first}
	for _, l := range d.Lines[at+1:] {
		if l.Kind != ProseLine || IsRule(l) || l.IsListItem() || l.Indent <= d.Lines[at].Indent || isStatusLine(l) {
			break
		}
		parts = append(parts, l.Text)
	}
	return OneLine(strings.Join(parts, " "))
}
