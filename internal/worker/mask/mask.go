// Package mask finds secret values, and hides them in the text that leaves a worker.
package mask

import (
	"encoding/base64"
	"encoding/binary"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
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

// lineEnds are what no secret holds. A progress bar ends its lines with the second.
const lineEnds = "\n\r"

// Masker hides some secrets that it is given, and every credential of a well-known shape. Make it with New. It is safe for concurrent use.
type Masker struct {
	// Detector finds the same secrets in a commit.
	Detector Detector
	// recalled are those that it has only traces of.
	recalled Detector
	// pieces are filed under their first eight bytes. None holds a line break.
	pieces map[uint64][]string
	// pairs says which two bytes stand side by side in some piece. It spares most of a text the map.
	pairs *[1 << 16]bool
	// givenOnly leaves the shapes alone.
	givenOnly bool
	// printed are the credentials that it has met. A result may quote one without the part that gave it away.
	printed *sightings
}

// New returns a Masker of those secrets that are long enough.
func New(secrets ...string) Masker {
	m, seen := Masker{Detector: NewDetector(secrets...), pieces: map[uint64][]string{}, pairs: new([1 << 16]bool), printed: &sightings{}}, map[string]bool{}
	for _, secret := range secrets {
		for line := range strings.FieldsFuncSeq(secret, func(r rune) bool { return strings.ContainsRune(lineEnds, r) }) {
			if line = strings.TrimSpace(line); len(line) < shortest {
				continue
			}
			for _, form := range forms(line) {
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

// forms returns a secret as it is, as part of a URL, and as base64 has it at each of the three places in a group.
func forms(secret string) []string {
	all := []string{secret, url.QueryEscape(secret)}
	for shift := range 3 {
		padded := append(make([]byte, shift), secret...)
		// The characters at either end also depend on the neighbours.
		all = append(all, base64.StdEncoding.EncodeToString(padded)[(8*shift+5)/6:8*len(padded)/6])
	}
	return all
}

// Recall adds the secrets that an earlier process knew.
func (m *Masker) Recall(traces []Trace) {
	m.recalled.Traces, m.Detector.Traces = traces, slices.Concat(m.Detector.Traces, traces)
}

func pair(first, second byte) uint16 { return uint16(first)<<8 | uint16(second) }

// spans returns what to hide in a text, in order.
func (m Masker) spans(text []byte) (found []span) {
	for start := 0; start+shortest <= len(text); start++ {
		// A piece that starts here, or up to this pair, would hold the pair.
		if last := start + shortest - 2; !m.pairs[pair(text[last], text[last+1])] {
			start = last
			continue
		}
		for _, p := range m.pieces[binary.LittleEndian.Uint64(text[start:])] {
			if end := start + len(p); end <= len(text) && string(text[start:end]) == p {
				found = append(found, span{start: start, end: end})
			}
		}
	}
	if !m.givenOnly {
		found = slices.Concat(found, shapes(text), m.recalled.known(text))
		slices.SortFunc(found, byStart)
	}
	return found
}

// Text returns a text with its secrets hidden, as valid UTF-8.
func (m Masker) Text(text string) string {
	s := Stream{Masker: m, held: []byte(text)}
	return strings.ToValidUTF8(string(s.Flush()), "\uFFFD")
}

// Message hides the secrets in every string of a record, in place.
func (m Masker) Message(record proto.Message) {
	printed := New(m.printed.list()...)
	printed.givenOnly = true
	// The walk fails only when the function does.
	_ = protorange.Range(record.ProtoReflect(), func(path protopath.Values) error {
		last := path.Index(-1)
		text, isText := last.Value.Interface().(string)
		if !isText {
			return nil
		}
		// The hub runs these commands again, and has their source in a commit or a plan. A test key in one must stay whole.
		m.givenOnly = slices.ContainsFunc(path.Values, func(v protoreflect.Value) bool {
			within, isMessage := v.Interface().(protoreflect.Message)
			return isMessage && within.Descriptor() == (*pb.Detected)(nil).ProtoReflect().Descriptor()
		})
		if text = m.Text(text); !m.givenOnly {
			text = printed.Text(text)
		}
		masked, parent := protoreflect.ValueOfString(text), path.Index(-2).Value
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
