package live

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// editor is a line being typed. Neither the terminal's own editing nor x/term's knows that a Chinese character takes two cells.
type editor struct {
	text   []rune
	cursor int
}

var (
	escapeSequence   = regexp.MustCompile(`^\x1b(\[[0-?]*[ -/]*[@-~]|O[@-~])`)
	unfinishedEscape = regexp.MustCompile(`^\x1b(\[[0-?]*|O)$`)
)

// nextKey returns the first key of some input, or nothing when the rest of that key is yet to come.
func nextKey(input []byte) string {
	if sequence := escapeSequence.Find(input); sequence != nil {
		return string(sequence)
	}
	if !utf8.FullRune(input) || unfinishedEscape.Match(input) {
		return ""
	}
	_, size := utf8.DecodeRune(input)
	return string(input[:size])
}

func (e *editor) press(key string) {
	switch key {
	case "\x7f", "\b":
		e.cut(e.cursor-1, e.cursor)
	case "\x1b[3~", "\x04": // Delete, Ctrl-D
		e.cut(e.cursor, e.cursor+1)
	case "\x15": // Ctrl-U
		e.cut(0, e.cursor)
	case "\x0b": // Ctrl-K
		e.cut(e.cursor, len(e.text))
	case "\x17": // Ctrl-W
		before := strings.TrimRight(string(e.text[:e.cursor]), " ")
		e.cut(utf8.RuneCountInString(before[:strings.LastIndexAny(before, " \n")+1]), e.cursor)
	case "\x1b[D", "\x1bOD", "\x02":
		e.cursor = max(e.cursor-1, 0)
	case "\x1b[C", "\x1bOC", "\x06":
		e.cursor = min(e.cursor+1, len(e.text))
	case "\x1b[H", "\x1bOH", "\x1b[1~", "\x01":
		e.cursor = 0
	case "\x1b[F", "\x1bOF", "\x1b[4~", "\x05":
		e.cursor = len(e.text)
	default:
		if r, _ := utf8.DecodeRuneInString(key); r == '\n' || r == '\t' || !unicode.IsControl(r) {
			e.text, e.cursor = slices.Insert(e.text, e.cursor, r), e.cursor+1
		}
	}
}

func (e *editor) cut(from, to int) {
	from = max(from, 0)
	e.text, e.cursor = slices.Delete(e.text, from, min(to, len(e.text))), from
}

// draw returns the part of the line around the cursor that fits, and the cursor's column.
func (e *editor) draw(width int) (line string, column int) {
	visible := strings.NewReplacer("\n", "↵", "\t", " ")
	before, after := visible.Replace(string(e.text[:e.cursor])), visible.Replace(string(e.text[e.cursor:]))
	if excess := ansi.StringWidth(before) - width; excess >= 0 {
		// The cursor and the mark take a cell each, and a wide character may straddle the cut.
		before = ansi.TruncateLeft(before, excess+3, "…")
	}
	return ansi.Truncate(before+after, width, "…"), min(ansi.StringWidth(before), width)
}
