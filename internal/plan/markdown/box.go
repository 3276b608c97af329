package markdown

import (
	"strings"
	"unicode"

	"github.com/felloe-hq/felloe/internal/lazy"
)

// NumberPattern is an id as plans write it: 4, 4a, 2.5.
const NumberPattern = `\d{1,6}[a-z]?(?:\.\d{1,6}[a-z]?){0,5}`

// Box is a checkbox. It spans its item: the lines indented below it, up to the next box.
type Box struct {
	Span
	ID, Text string
	// Dotted means that the id is written as a list number, "2." or "2)".
	Dotted         bool
	Done, Optional bool
	// MarkFrom and MarkTo are the offsets in the text of what its brackets hold.
	MarkFrom, MarkTo int
}

var (
	boxLine = lazy.Compile(`^\s*(?:[-*+•]|\d{1,9}[.)])\s*\[([^\[\]]{0,12})\]`)
	// Both are mistakes that leave no doubt: no bullet, and the box after the id.
	malformedBox = lazy.Compile(`^\s*(?:[-*+]\s+\**(?:T-?)?` + NumberPattern + `\.?\**\s+)?\[([ xX])\]\s+\S`)
	unreadBox    = lazy.Compile(`^\s*(?:>[>\s]*[-*+]\s+\[ \]|\|(?:.*\|)?\s*(?:- )?\[ \]|(?:[-*+]\s+)?(?:☐|⬜|【\s*】|［\s*］))`)
	optionalStar = lazy.Compile(`^ ?\\?\*(?:\s|$)|^\\?\*\d`)
	stepID       = lazy.Compile(`^(?:\[P\]\s*)?(\*\*)?(?i:(step|task|步骤|任务)\s*)?([Tt]-?` + NumberPattern + `(?:-[A-Z]{2,12}\d{0,3})?|` + NumberPattern + `)`)
	// afterID is what may follow an id: an optional star, the end of bold type, punctuation and a gap.
	afterID  = lazy.Compile(`^(\*\*)?(?:(\\?\*)?(?:\s+(?:[-–—]\s+)?|$)|([.):：、．）])(?:(\*\*)|(\\?\*)\s)?\s*)`)
	rangeEnd = lazy.Compile(`^\s*(?:[-–~]|to|through)\s*T-?\d`)
)

func (d *Document) scanBox(at int) {
	l := &d.Lines[at]
	if l.Text == "" {
		return
	}
	match := boxLine.FindStringSubmatchIndex(l.Text)
	malformed := match == nil
	if malformed {
		match = malformedBox.FindStringSubmatchIndex(l.Text)
	}
	if match == nil {
		if unreadBox.MatchString(l.Text) {
			d.warning(at, `this looks like a box but is not read; write it as "- [ ] text"`)
		}
		return
	}
	before, inside, after := l.Text[:match[2]-1], l.Text[match[2]:match[3]], l.Text[match[3]+1:]
	mark := strings.TrimFunc(inside, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufe0f' })
	isLink := mark != "" && (strings.HasPrefix(after, "(") || strings.HasPrefix(after, "[")) && !strings.HasPrefix(after, "(P)") && !strings.HasPrefix(after, "[P]")
	if !isBoxMark(mark) || isLink {
		return
	}
	b := Box{Span: Span{From: at}, Done: mark == "x" || mark == "X"}
	// As written, its brackets are the first that hold no others.
	written, _, _ := strings.Cut(d.written(at), "]")
	b.MarkFrom, b.MarkTo = int(d.Offsets[at])+strings.LastIndex(written, "[")+1, int(d.Offsets[at])+len(written)
	b.Optional = optionalStar.MatchString(after)
	after, _ = WithoutMarks(after)
	text := after
	if b.Optional {
		_, text, _ = strings.Cut(after, "*")
	} else if after != "" {
		after = " " + after
	}
	if malformed {
		text = ListMarker.ReplaceAllString(strings.TrimLeft(before, " \t"), "") + text
		d.warning(at, `this box is malformed but was read; write it as "- [ ] text"`)
	}
	if mark != "" && strings.Contains(doneSymbols, mark) {
		d.warning(at, "[%s] is read as not done; write [x] if it is done", mark)
	}
	b.ReadID(strings.TrimSpace(text))
	l.Text, l.Kind = before+"[ ]"+after, BoxLine
	d.Boxes = append(d.Boxes, b)
}

// isBoxMark accepts nothing, an x or one symbol. "[P]" and "[1]" are tags and references.
func isBoxMark(mark string) bool {
	runes := []rune(mark)
	return mark == "" || mark == "x" || mark == "X" || len(runes) == 1 && !unicode.IsLetter(runes[0]) && !unicode.IsDigit(runes[0])
}

// ReadID sets the box's text, and its id if the text opens with one.
func (b *Box) ReadID(text string) {
	b.Text = text
	opening := stepID.FindStringSubmatch(text)
	if opening == nil {
		return
	}
	bold, keyword, id, rest := opening[1], opening[2], opening[3], text[len(opening[0]):]
	if digits, small := strings.CutPrefix(id, "t"); small {
		// "t001" is a slip of the shift key, and "t3 instances" is prose.
		if len(digits) < len("001") {
			return
		}
		id = "T" + digits
	}
	closing := afterID.FindStringSubmatch(rest)
	// "2FA", "1.x support" and "T001 - T005 are done" open with no id of their own.
	if closing == nil || strings.HasPrefix(rest, ".x") || id[0] == 'T' && rangeEnd.MatchString(rest) {
		return
	}
	b.ID, b.Text = id, rest[len(closing[0]):]
	b.Dotted = closing[3] != "" || keyword != ""
	b.Optional = b.Optional || closing[2] != "" || closing[5] != ""
	if bold != "" && closing[1] == "" && closing[4] == "" {
		b.Text = strings.Replace(b.Text, bold, "", 1)
	}
}

// measureBoxes sets each box's extent and whole text, and makes the steps of an optional box optional.
func (d *Document) measureBoxes() {
	var optional *Box
	for i := range d.Boxes {
		b := &d.Boxes[i]
		indent := d.Lines[b.From].Indent
		b.Text, b.To = d.Wrapped(b.Text, b.From), b.From+1
		for at := b.To; at < len(d.Lines); at++ {
			l := d.Lines[at]
			if l.Kind == BoxLine || l.Kind == HeadingLine || l.Kind == ProseLine && l.Text != "" && l.Indent <= indent {
				break
			}
			b.To = at + 1
		}
		switch {
		case optional != nil && d.Under(*optional, *b) && d.Boxes[i-1].To == b.From:
			b.Optional = true
		case b.Optional:
			optional = b
		default:
			optional = nil
		}
	}
}

// Under reports whether b is a step of parent. Numbers decide, and indentation where there are none.
func (d *Document) Under(parent, b Box) bool {
	if parent.ID != "" && b.ID != "" {
		return strings.HasPrefix(b.ID, parent.ID+".")
	}
	return d.Lines[b.From].Indent > d.Lines[parent.From].Indent
}
