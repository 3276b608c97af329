// Package mask finds secret values, and hides them in the text that leaves a worker.
package mask

import (
	"bytes"
	"encoding/binary"
	"net/url"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Marker stands in place of a secret.
const Marker = "[hidden]"

const (
	// shortest keeps a value such as "1" from blanking out half of a log.
	shortest = 8
	// piece is how much of a longer secret is enough to be hidden. So one that
	// was cut short, wrapped or interrupted by other output is hidden too.
	piece = 12
)

// Masker hides a fixed set of secrets. Make it with New. It is safe for concurrent use.
type Masker struct {
	// pieces are filed under their first eight bytes. None holds a line break.
	pieces map[uint64][]string
	// pairs says which two bytes stand side by side in some piece. It spares most of a text the map.
	pairs *[1 << 16]bool
}

// New returns a Masker of those secrets that are long enough.
func New(secrets ...string) Masker {
	m, seen := Masker{map[uint64][]string{}, new([1 << 16]bool)}, map[string]bool{}
	for _, secret := range secrets {
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) < shortest {
				continue
			}
			for _, form := range []string{line, url.QueryEscape(line)} {
				for i := range len(form) - 1 {
					m.pairs[pair(form[i], form[i+1])] = true
				}
				for size := min(piece, len(form)); len(form) >= size; form = form[1:] {
					if p := form[:size]; !seen[p] {
						key := binary.LittleEndian.Uint64([]byte(p))
						seen[p], m.pieces[key] = true, append(m.pieces[key], p)
					}
				}
			}
		}
	}
	return m
}

func pair(first, second byte) uint16 { return uint16(first)<<8 | uint16(second) }

// next returns where the first piece that starts before limit does so, and the length of the longest there. With none, start is limit.
func (m Masker) next(text []byte, limit int) (start, length int) {
	for start = 0; start < limit && start+shortest <= len(text); start++ {
		// A piece that starts here, or up to this pair, would hold the pair.
		if last := start + shortest - 2; !m.pairs[pair(text[last], text[last+1])] {
			start = last
			continue
		}
		for _, p := range m.pieces[binary.LittleEndian.Uint64(text[start:])] {
			if end := start + len(p); end <= len(text) && string(text[start:end]) == p {
				length = max(length, len(p))
			}
		}
		if length > 0 {
			return start, length
		}
	}
	return limit, 0
}

// Text returns a text with its secrets hidden, as valid UTF-8.
func (m Masker) Text(text string) string {
	s := Stream{Masker: m, held: []byte(text)}
	return strings.ToValidUTF8(string(s.Flush()), "\uFFFD")
}

// Message hides the secrets in every string of a record, in place.
func (m Masker) Message(record proto.Message) {
	// The walk fails only when the function does.
	_ = protorange.Range(record.ProtoReflect(), func(path protopath.Values) error {
		last := path.Index(-1)
		text, isText := last.Value.Interface().(string)
		if !isText {
			return nil
		}
		masked, parent := protoreflect.ValueOfString(m.Text(text)), path.Index(-2).Value
		switch step := last.Step; step.Kind() {
		case protopath.ListIndexStep:
			parent.List().Set(step.ListIndex(), masked)
		case protopath.MapIndexStep:
			parent.Map().Set(step.MapIndex(), masked)
		default:
			parent.Message().Set(step.FieldDescriptor(), masked)
		}
		return nil
	})
}

// Stream masks a text that comes in parts, with the same result wherever it is parted.
type Stream struct {
	Masker
	// held is the end of an unfinished line, where a secret may be starting.
	held []byte
	// covered is how much of held has been passed on or hidden.
	covered int
	// hiding is set when nothing has been passed on since a Marker, which then stands for the next secret too.
	hiding bool
}

// Feed takes the next part, and returns as much as is safe to pass on.
func (s *Stream) Feed(part []byte) []byte {
	s.held = append(s.held, part...)
	return s.release(max(len(s.held)-piece+1, bytes.LastIndexByte(s.held, '\n')+1))
}

// Flush returns the rest, at the end of the text.
func (s *Stream) Flush() []byte { return s.release(len(s.held)) }

func (s *Stream) release(count int) []byte {
	out := make([]byte, 0, count)
	for from := 0; from < count; {
		offset, length := s.next(s.held[from:], count-from)
		start := from + offset
		if s.covered < start {
			out, s.hiding = append(out, s.held[s.covered:start]...), false
		}
		if length > 0 && !s.hiding {
			out, s.hiding = append(out, Marker...), true
		}
		s.covered, from = max(s.covered, start+length), start+1
	}
	s.held, s.covered = append(s.held[:0], s.held[count:]...), s.covered-count
	return out
}
