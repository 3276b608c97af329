package mask

import "bytes"

// longLine is the length from which a line is passed on before its end.
const longLine = 8 * reach

// Stream masks a text that comes in parts, with the same result wherever it is parted.
type Stream struct {
	Masker
	// held is an unfinished line, after as much of the earlier text as can make it secret.
	held []byte
	// covered is how much of held has been passed on or hidden.
	covered int
	// hiding is set when nothing has been passed on since a Marker, which then stands for the next secret too.
	hiding bool
}

// Feed takes the next part, and returns as much as is safe to pass on.
func (s *Stream) Feed(part []byte) []byte {
	count := 0
	if last := bytes.LastIndexAny(part, lineEnds); last >= 0 {
		count = len(s.held) + last + 1
	}
	if s.held = append(s.held, part...); len(s.held)-count > longLine {
		count = len(s.held) - reach - lead
	}
	if count == 0 {
		return nil
	}
	return s.release(count)
}

// Flush returns the rest, at the end of the text.
func (s *Stream) Flush() []byte { return s.release(len(s.held)) }

func (s *Stream) release(count int) []byte {
	out := make([]byte, 0, count)
	pass := func(to int) {
		if s.covered < to {
			out, s.covered, s.hiding = append(out, s.held[s.covered:to]...), to, false
		}
	}
	for _, secret := range s.spans(s.held) {
		if secret.start >= count || secret.end <= s.covered {
			continue
		}
		if secret.sure {
			s.printed.add(s.held[secret.start:secret.end])
		}
		if pass(secret.start); !s.hiding {
			out, s.hiding = append(out, Marker...), true
		}
		s.covered = secret.end
	}
	pass(count)
	done := needless(s.held[:count])
	s.held, s.covered = append(s.held[:0], s.held[done:]...), s.covered-done
	return out
}

// needless returns how much of a text has no bearing on what follows: all but the end of an unfinished line, or an unfinished private key.
func needless(text []byte) int {
	done, recent := max(bytes.LastIndexAny(text, lineEnds)+1, len(text)-2*lead), max(0, len(text)-reach)
	if begun := bytes.LastIndex(text[recent:], keyBegins); begun >= 0 && !bytes.Contains(text[recent+begun:], []byte("-----END")) {
		return min(done, recent+begun)
	}
	return done
}
