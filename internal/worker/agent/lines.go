package agent

import (
	"bytes"
	"encoding/json"
	"errors"
)

// maxLine is the longest event that is read. The one that matters holds a result twice, once escaped.
const maxLine = 8 * maxResult

// lines is a writer that hands on each line, and holds no more than maxLine bytes.
type lines struct {
	// each must not keep the line.
	each func(line []byte)
	// skipped is called in its place for a line that is too long.
	skipped func()

	pending []byte
	tooLong bool
}

func (l *lines) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		l.tooLong = l.tooLong || len(l.pending)+len(part) > maxLine
		if !l.tooLong {
			l.pending = append(l.pending, part...)
		}
		if part[len(part)-1] == '\n' {
			l.flush()
		}
	}
	return len(p), nil
}

// flush ends the current line.
func (l *lines) flush() {
	if l.tooLong {
		l.skipped()
	} else if line := bytes.TrimSpace(l.pending); len(line) > 0 {
		l.each(line)
	}
	l.pending, l.tooLong = l.pending[:0], false
}

// readEvent reports whether line is JSON. A field whose type has changed is skipped, and the others are still read.
func readEvent[Event any](line []byte, event *Event) bool {
	err := json.Unmarshal(line, event)
	_, mismatch := errors.AsType[*json.UnmarshalTypeError](err)
	return err == nil || mismatch
}
