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
			if trace := traceOf([]byte(line)); !slices.Contains(d.Traces, trace) {
				d.Traces = append(d.Traces, trace)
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
	for _, trace := range d.Traces {
		for at := 0; ; at++ {
			offset := bytes.Index(text[at:], trace.Start[:])
			if at += offset; offset < 0 || at+trace.Length > len(text) {
				break
			}
			if sha256.Sum256(text[at:at+trace.Length]) == trace.Sum {
				found = append(found, span{at, at + trace.Length, true})
			}
		}
	}
	return found
}
