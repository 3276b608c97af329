package web

import (
	"bytes"
	"cmp"
	"strings"
	"sync"

	"github.com/felloe-hq/felloe/internal/report"
)

// maxTail is how much of a log a page shows.
const maxTail = 64 << 10

// tail keeps the end of a log as it grows.
type tail struct {
	grown signal

	mu   sync.Mutex
	data []byte
	cut  bool
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, data...)
	if over := len(t.data) - maxTail; over > 0 {
		t.data, t.cut = t.data[over:], true
	}
	t.grown.raise()
	return len(data), nil
}

// text cleans the whole tail each time, since a character or a control sequence may arrive in two pieces.
func (t *tail) text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.cut {
		return strings.TrimLeft(output(string(t.data)), "\n")
	}
	firstBreak := bytes.IndexByte(t.data[:len(t.data)/2], '\n')
	return "…\n" + output(string(t.data[firstBreak+1:]))
}

// output cleans what a program printed. Of a line that was drawn again and again, it keeps the last.
func output(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = ""
		for drawn := range strings.SplitSeq(line, "\r") {
			lines[i] = cmp.Or(report.Plain(drawn), lines[i])
		}
	}
	return strings.Join(lines, "\n")
}
