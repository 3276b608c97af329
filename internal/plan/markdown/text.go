package markdown

import (
	"fmt"
	"slices"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
)

// taskHeading captures a "Task-001" id whole, and the number of a "Task 1".
var taskHeading = lazy.Compile(`(?i)^(?:\d[\d.]*\s+)?[^\pL\d]*(?:(task[-_]` + NumberPattern + `)|(?:task|iteration|任务|タスク)\s*#?` +
	`([a-z]?` + NumberPattern + `(?:-\d{1,6})?|(?-i:[A-H])|[一二三四五六七八九十]{1,4}))` +
	`(?:\*\*|\])?(?:\s*[:：、．)）]|\.|\s*[–—]|\s+-\s|\s|[(（]|$)`)

// TaskID splits a title such as "Task 2: Sessions". The id is empty for any other.
func TaskID(title string) (id, rest string) {
	m := taskHeading.FindStringSubmatch(title)
	if m == nil {
		return "", title
	}
	return m[1] + m[2], title[len(m[0]):]
}

// OneLine collapses every run of white space.
func OneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// Paragraphs joins the parts that are not empty with blank lines.
func Paragraphs(parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), "\n\n")
}

// Count writes a number with its noun, for messages.
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

var (
	oddSpaces  = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "\u3000", " ")
	colourCode = lazy.Compile(`\x1b\[[\d;]*m`)
)

// WithoutPasted undoes what copying from a web page or a terminal leaves in text: odd spaces and colour codes.
func WithoutPasted(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r == '\x1b' || r == '\u00a0' || r == '\u202f' || r == '\u3000' }) {
		return text
	}
	return colourCode.ReplaceAllString(oddSpaces.Replace(text), "")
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

// Reading costs far more for a line than for a byte, and more again for a heading or a box.
const (
	MaxLines    = 1_000_000
	MaxHeadings = 100_000
	MaxBoxes    = 500_000
)

// Size counts what makes Markdown costly to read. It goes by the first bytes of a line, so examples count too.
type Size struct{ lines, headings, boxes int }

// Add counts a file, unless that would pass a limit. It then returns the line that does, counted from 0.
func (s *Size) Add(text string) (at int, err error) {
	const tooMany = "the plan has more than the limit of %d %s; split it"
	sum := *s
	for ; text != ""; at++ {
		length := lineLength(text)
		body := strings.TrimSpace(text[:length])
		text = text[length:]
		sum.lines++
		if strings.HasPrefix(body, "#") {
			sum.headings++
		} else if strings.HasPrefix(strings.TrimLeft(body, "-*+•0123456789.)T \t"), "[") {
			sum.boxes++
		}
		switch {
		case sum.lines > MaxLines:
			return at, fmt.Errorf(tooMany, MaxLines, "lines")
		case sum.headings > MaxHeadings:
			return at, fmt.Errorf(tooMany, MaxHeadings, "headings")
		case sum.boxes > MaxBoxes:
			return at, fmt.Errorf(tooMany, MaxBoxes, "boxes")
		}
	}
	*s = sum
	return 0, nil
}
