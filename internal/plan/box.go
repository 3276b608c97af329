package plan

import (
	"regexp"
	"strings"
	"unicode"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// number is an id as plans write it: 4, 4a, 2.5.
const number = `\d{1,6}[a-z]?(?:\.\d{1,6}[a-z]?){0,5}`

// box is a checkbox. It spans its item: the lines indented below it, up to the next box.
type box struct {
	span
	id, text string
	// dotted means that the id is written as a list number, "2." or "2)".
	dotted         bool
	done, optional bool
	// tick is the edit that marks the box done.
	tick edit
}

var (
	boxLine = regexp.MustCompile(`^\s*(?:[-*+•]|\d{1,9}[.)])\s*\[([^\[\]]{0,12})\]`)
	// Both are mistakes that leave no doubt: no bullet, and the box after the id.
	malformedBox = regexp.MustCompile(`^\s*(?:[-*+]\s+\**(?:T-?)?` + number + `\.?\**\s+)?\[([ xX])\]\s+\S`)
	unreadBox    = regexp.MustCompile(`^\s*(?:>[>\s]*[-*+]\s+\[ \]|\|(?:.*\|)?\s*(?:- )?\[ \]|(?:[-*+]\s+)?(?:☐|⬜|【\s*】|［\s*］))`)
	optionalStar = regexp.MustCompile(`^ ?\\?\*(?:\s|$)|^\\?\*\d`)
	stepID       = regexp.MustCompile(`^(?:\[P\]\s*)?(\*\*)?(?i:(step|task|步骤|任务)\s*)?((?:[Tt]-?)?` + number + `)`)
	// afterID is what may follow an id: an optional star, the end of bold type, punctuation and a gap.
	afterID  = regexp.MustCompile(`^(\*\*)?(?:(\\?\*)?(?:\s+(?:[-–—]\s+)?|$)|([.):：、．）])(?:(\*\*)|(\\?\*)\s)?\s*)`)
	rangeEnd = regexp.MustCompile(`^\s*(?:[-–~]|to|through)\s*T-?\d`)
)

func (m *markdown) scanBox(at int) {
	l := &m.lines[at]
	if l.text == "" {
		return
	}
	match := boxLine.FindStringSubmatchIndex(l.text)
	malformed := match == nil
	if malformed {
		match = malformedBox.FindStringSubmatchIndex(l.text)
	}
	if match == nil {
		if unreadBox.MatchString(l.text) {
			m.warn(at, `this looks like a box but is not read; write it as "- [ ] text"`)
		}
		return
	}
	before, inside, after := l.text[:match[2]-1], l.text[match[2]:match[3]], l.text[match[3]+1:]
	mark := strings.TrimFunc(inside, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufe0f' })
	isLink := mark != "" && (strings.HasPrefix(after, "(") || strings.HasPrefix(after, "[")) && !parallelTag.MatchString(after[:min(len(after), 3)])
	if !isBoxMark(mark) || isLink {
		return
	}
	b := box{span: span{from: at}, done: mark == "x" || mark == "X", tick: m.tickAt(at)}
	b.optional = optionalStar.MatchString(after)
	after, _ = withoutMarks(after)
	text := after
	if b.optional {
		_, text, _ = strings.Cut(after, "*")
	} else if after != "" {
		after = " " + after
	}
	if malformed {
		text = listMarker.ReplaceAllString(strings.TrimLeft(before, " \t"), "") + text
		m.warn(at, `this box is malformed but was read; write it as "- [ ] text"`)
	}
	if mark != "" && strings.Contains(doneSymbols, mark) {
		m.warn(at, "[%s] is read as not done; write [x] if it is done", mark)
	}
	b.readID(strings.TrimSpace(text))
	l.text, l.kind = before+"[ ]"+after, checkboxLine
	m.boxes = append(m.boxes, b)
}

// tickAt returns the edit that ticks the box on a line. Its brackets are the first that hold no others.
func (m *markdown) tickAt(at int) edit {
	before, _, _ := strings.Cut(m.written(at), "]")
	start := int(m.offsets[at])
	return edit{start + strings.LastIndex(before, "[") + 1, start + len(before), "x"}
}

// isBoxMark accepts nothing, an x or one symbol. "[P]" and "[1]" are tags and references.
func isBoxMark(mark string) bool {
	runes := []rune(mark)
	return mark == "" || mark == "x" || mark == "X" || len(runes) == 1 && !unicode.IsLetter(runes[0]) && !unicode.IsDigit(runes[0])
}

func (b *box) readID(text string) {
	b.text = text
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
	b.id, b.text = id, rest[len(closing[0]):]
	b.dotted = closing[3] != "" || keyword != ""
	b.optional = b.optional || closing[2] != "" || closing[5] != ""
	if bold != "" && closing[1] == "" && closing[4] == "" {
		b.text = strings.Replace(b.text, bold, "", 1)
	}
}

// measureBoxes sets each box's extent and whole text, and makes the steps of an optional box optional.
func (m *markdown) measureBoxes() {
	var optional *box
	for i := range m.boxes {
		b := &m.boxes[i]
		indent := m.lines[b.from].indent
		b.text, b.to = m.wrapped(b.text, b.from), b.from+1
		for at := b.to; at < len(m.lines); at++ {
			l := m.lines[at]
			if l.kind == checkboxLine || l.kind == headingLine || l.kind == prose && l.text != "" && l.indent <= indent {
				break
			}
			b.to = at + 1
		}
		switch {
		case optional != nil && m.under(*optional, *b) && m.boxes[i-1].to == b.from:
			b.optional = true
		case b.optional:
			optional = b
		default:
			optional = nil
		}
	}
}

// under reports whether b is a step of parent. Numbers decide, and indentation where there are none.
func (m *markdown) under(parent, b box) bool {
	if parent.id != "" && b.id != "" {
		return strings.HasPrefix(b.id, parent.id+".")
	}
	return m.lines[b.from].indent > m.lines[parent.from].indent
}

func (b box) step() *pb.Step {
	return &pb.Step{Id: b.id, Text: b.text, Done: b.done, Optional: b.optional}
}

// ticked reports whether there is a required box and none is open.
func ticked(boxes []box) bool {
	done := false
	for _, b := range boxes {
		if !b.done && !b.optional {
			return false
		}
		done = done || b.done
	}
	return done
}
