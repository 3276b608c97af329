package live

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// frame is what stays below the lines that have been printed.
type frame struct {
	lines []string
	// The cursor rests on the first line, which is blank, unless someone is typing. So neither
	// a window that rewraps its lines nor a stray Enter can make it lose its place.
	row, column int
}

// home returns the way back to the frame's first line, in a window that may have narrowed since it was drawn.
func (f frame) home(width int) string {
	rows := f.column / width
	for _, line := range f.lines[:f.row] {
		rows += max(1, (ansi.StringWidth(line)+width-1)/width)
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
	out.WriteString(ansi.ResetModeAutoWrap + strings.Join(next.lines, ansi.EraseLineRight+"\r\n") + ansi.EraseScreenBelow + ansi.SetModeAutoWrap)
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
