package report

import (
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Plain makes text safe to print: no control sequence survives, only tabs and line breaks.
// It goes line by line, or a sequence that never ends would hide all that follows.
func Plain(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = plainLine(line)
	}
	return strings.Join(lines, "\n")
}

func plainLine(text string) string {
	return strings.Map(func(r rune) rune {
		if Unprintable(r) {
			return -1
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(text, "\uFFFD")))
}

// Unprintable reports whether a character could make a line look other than it is.
func Unprintable(r rune) bool {
	return r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
}

// OneLine is Plain on one line, so that the text cannot pose as a line of its own.
func OneLine(text string) string {
	return strings.Join(strings.Fields(Plain(strings.ReplaceAll(text, "\r", " "))), " ")
}

// Clip is OneLine, cut to a width in terminal cells.
func Clip(text string, width int) string { return ansi.Truncate(OneLine(text), width, "…") }

func short(commit string) string { return commit[:min(len(commit), 7)] }

func commitRange(base, head string) string { return short(base) + ".." + short(head) }
