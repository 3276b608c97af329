package mask

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
)

// Trace is enough to know a secret by, and too little to read it from.
type Trace struct {
	Length int
	Start  [2]byte
	Sum    [sha256.Size]byte
}

func traceOf(secret []byte) Trace { return Trace{len(secret), [2]byte(secret), sha256.Sum256(secret)} }

// Detector finds the secrets that no commit may hold. Unlike a Masker it takes only whole
// values, and only those that honest work does not hold by chance. Its zero value finds those of a well-known shape.
type Detector struct{ Traces []Trace }

// NewDetector returns a Detector that also knows some values.
func NewDetector(secrets ...string) Detector {
	var d Detector
	for _, secret := range secrets {
		lines := strings.Split(strings.TrimSpace(secret), "\n")
		for _, line := range lines {
			// A value of several lines, such as JSON, also has lines that are no secret.
			if line = strings.TrimSpace(line); len(line) < shortest || isOrdinary(line) || len(lines) > 1 && !looksIssued(line) {
				continue
			}
			for _, form := range forms(line) {
				// The base may have a simple password as it is, and a task may encode that.
				if trace := traceOf([]byte(form)); (form == line || looksIssued(line)) && !slices.Contains(d.Traces, trace) {
					d.Traces = append(d.Traces, trace)
				}
			}
		}
	}
	return d
}

// Find returns the secrets in a text of any size, and those of some further values that it holds.
func (d Detector) Find(text io.Reader, values ...string) ([]string, error) {
	const step, overlap = 4 << 20, 2 * reach
	found := map[string]bool{}
	var buffer bytes.Buffer
	for more, fresh := true, 0; more; fresh = overlap {
		_, err := io.CopyN(&buffer, text, step)
		if more = err == nil; !more && !errors.Is(err, io.EOF) {
			return nil, err
		}
		part := buffer.Bytes()
		for _, s := range slices.Concat(shapes(part), d.known(part)) {
			// What starts near an edge is seen whole in the neighbouring part.
			if s.sure && s.start >= fresh && (!more || s.start < len(part)-overlap) {
				found[string(part[s.start:s.end])] = true
			}
		}
		for _, value := range values {
			if bytes.Contains(part, []byte(value)) {
				found[value] = true
			}
		}
		buffer.Next(max(0, len(part)-2*overlap))
	}
	return slices.Sorted(maps.Keys(found)), nil
}

func (d Detector) known(text []byte) (found []span) {
	if len(d.Traces) == 0 {
		return nil
	}
	var starts [1 << 16]bool
	for _, trace := range d.Traces {
		starts[pair(trace.Start[0], trace.Start[1])] = true
	}
	for at := range len(text) - 1 {
		if !starts[pair(text[at], text[at+1])] {
			continue
		}
		for _, trace := range d.Traces {
			if end := at + trace.Length; end <= len(text) && trace.Start == [2]byte(text[at:]) && trace.Sum == sha256.Sum256(text[at:end]) {
				found = append(found, span{at, end, true})
			}
		}
	}
	return found
}
