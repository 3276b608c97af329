package live

import (
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
)

// frame is what stays below the lines that have been printed.
type frame struct {
	lines []string
	// The cursor rests on the first line, which is blank, unless someone is typing. So neither
	// a window that rewraps its lines nor a stray Enter can make it lose its place.
	row, column int
}

// compose gives a question the room that it needs, and otherwise leaves a third of the window to the printed lines.
// It reports whether the question had to be clipped.
func compose(s scene, asked *prompt, width, height int, now time.Time) (f frame, clipped bool) {
	const leastRoom = 6
	f.lines = []string{""}
	room := max(height*2/3, min(height, leastRoom)) - 1
	if asked == nil {
		f.lines = append(f.lines, s.draw(width, max(room, 1), now)...)
		return f, false
	}
	var question []string
	question, f.column, clipped = asked.draw(width, min(height-1, max(height-3, promptLines+1)))
	if room = min(room, height-len(question)-2); room > 0 {
		f.lines = slices.Concat(f.lines, s.draw(width, room, now), []string{""})
	}
	f.lines = append(f.lines, question...)
	f.row = len(f.lines) - 1
	return f, clipped
}

// home returns the way back to the frame's first line, in a window that may have narrowed since it was drawn.
func (f frame) home(width int) string {
	rows := f.column / width
	for _, line := range f.lines[:f.row] {
		rows += 1 + strings.Count(ansi.Hardwrap(line, width, true), "\n")
	}
	return "\r" + up(rows)
}

// repaint returns what replaces one frame with some printed lines and another frame.
func repaint(old frame, printed []byte, next frame, width int) string {
	var out strings.Builder
	if len(old.lines) > 0 {
		out.WriteString(old.home(width))
		if len(printed) > 0 || len(next.lines) == 0 {
			// Erasing from the window's first line would have tmux save the frame as history.
			out.WriteString(ansi.EraseLineRight + "\n" + ansi.EraseScreenBelow + up(1))
		}
	}
	out.Write(printed)
	if len(next.lines) == 0 {
		return out.String()
	}
	// With wrapping off, a character that the terminal takes to be wider cannot add a line.
	// Lines are erased whole, or tmux would rewrap them by the longest text that they ever held.
	out.WriteString(ansi.ResetModeAutoWrap + ansi.EraseLineRight + strings.Join(next.lines, "\r\n"+ansi.EraseLineRight) + ansi.EraseScreenBelow + ansi.SetModeAutoWrap)
	out.WriteString("\r" + up(len(next.lines)-1-next.row))
	if next.column > 0 {
		out.WriteString(ansi.CursorForward(next.column))
	}
	return out.String()
}

func up(rows int) string {
	if rows == 0 {
		return ""
	}
	return ansi.CursorUp(rows)
}
