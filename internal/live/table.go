package live

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/felloe-hq/felloe/internal/report"
)

const gap = "  "

const (
	taskColumn = iota
	titleColumn
	stepColumn
	roundColumn
	workerColumn
	timeColumn
	costColumn
	columns
)

// urgency decides a row's colour, and which rows a short window keeps.
type urgency int

const (
	idle urgency = iota
	working
	needsPerson
)

// row is one task. Its text is untrusted until it is drawn.
type row struct {
	cells   [columns]string
	doing   string
	urgency urgency
}

// layout holds the columns' widths. One of zero is left out.
type layout [columns]int

const (
	leastTitle = 12
	// leastRow is kept for the task, its title and its step, before anything else is shown.
	leastRow = 30
	// What an agent is doing gets a line of its own, where there is room, rather than less than amplyDoing.
	leastDoing, amplyDoing = 12, 32
)

func table(rows []row, width, height int) []string {
	if len(rows) == 0 || height < 1 {
		return nil
	}
	l := measure(rows)
	stacked := width-l.width()-len(gap) < amplyDoing && height > 2*len(rows)
	if stacked {
		l.shrink(width)
	} else {
		l.shrink(max(width-len(gap)-amplyDoing, min(l.tightWidth(), width-len(gap)-leastDoing), min(width, leastRow)))
	}
	beside := !stacked && width-l.width()-len(gap) >= leastDoing
	var lines []string
	add := func(line string) { lines = append(lines, ansi.Truncate(strings.TrimRight(line, " "), width, "…")) }
	if height > min(len(rows), 3) {
		heading := l.join([columns]string{"TASK", "TITLE", "STEP", "ROUND", "WORKER", "TIME", "COST"}, nil)
		if beside {
			heading += gap + "NOW"
		}
		add(faint.Styled(strings.TrimRight(heading, " ")))
	}
	shown := rows
	if room := height - len(lines); len(rows) > room {
		shown = slices.SortedStableFunc(slices.Values(rows), func(a, b row) int { return cmp.Compare(b.urgency, a.urgency) })[:max(room-1, 1)]
	}
	for _, r := range shown {
		cells, doing := l.join(r.cells, [...]ansi.Style{idle: faint, working: cyan, needsPerson: yellow}[r.urgency]), report.OneLine(r.doing)
		if beside {
			cells += gap + doing
		}
		if add(cells); stacked {
			add(strings.Repeat(" ", l[taskColumn]) + gap + faint.Styled(doing))
		}
	}
	if hidden := len(rows) - len(shown); hidden > 0 && len(lines) < height {
		add(faint.Styled(fmt.Sprintf("and %d more", hidden)))
	}
	return lines
}

// measure starts from widths that fit the usual values, so that the columns seldom move.
func measure(rows []row) layout {
	l, most := layout{4, 5, 9, 5, 6, 6, 5}, layout{12, 40, 24, 9, 16, 8, 10}
	for _, r := range rows {
		for i, cell := range r.cells {
			l[i] = max(l[i], ansi.StringWidth(report.Clip(cell, most[i])))
		}
	}
	return l
}

func (l *layout) width() int {
	total := -len(gap)
	for _, width := range l {
		if width > 0 {
			total += width + len(gap)
		}
	}
	return total
}

// tightWidth is the least that shows every column.
func (l *layout) tightWidth() int { return l.width() - max(0, l[titleColumn]-leastTitle) }

// shrink drops the columns that matter least until a short title fits, and gives the title what is left.
func (l *layout) shrink(width int) {
	for _, column := range []int{workerColumn, roundColumn, costColumn, timeColumn} {
		if l.tightWidth() > width {
			l[column] = 0
		}
	}
	l[titleColumn] = max(0, l[titleColumn]-max(0, l.width()-width))
}

func (l *layout) join(cells [columns]string, step ansi.Style) string {
	var padded []string
	for i, width := range l {
		if width == 0 {
			continue
		}
		cell := report.Clip(cmp.Or(cells[i], "-"), width)
		if i == stepColumn {
			cell = step.Styled(cell)
		}
		padded = append(padded, cell+strings.Repeat(" ", max(0, width-ansi.StringWidth(cell))))
	}
	return strings.Join(padded, gap)
}
