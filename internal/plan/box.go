package plan

import (
	"regexp"
	"strings"
	"unicode"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// number is an id as plans write it: 4, 4a, 2.5.
const number = `\d+[a-z]?(?:\.\d+[a-z]?)*`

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
	boxLine = regexp.MustCompile(`^[\s\p{Zs}]*(?:[-*+•]|\d{1,9}[.)])[\s\p{Zs}]*\[([^\[\]]{0,12})\]`)
	// Both are mistakes that leave no doubt: no bullet, and the box after the id.
	malformedBox = regexp.MustCompile(`^\s*(?:[-*+]\s+\**(?:T-?)?` + number + `\.?\**\s+)?\[([ xX])\]\s+\S`)
	unreadBox    = regexp.MustCompile(`^\s*(?:>[>\s]*[-*+]\s+\[ \]|\|(?:.*\|)?\s*(?:- )?\[ \]|(?:[-*+]\s+)?(?:☐|⬜|【\s*】|［\s*］))`)
	optionalStar = regexp.MustCompile(`^ ?\\?\*(?:\s|$)|^\\?\*\d`)
	stepID       = regexp.MustCompile(`^(?:\[P\]\s*)?(\**)(?i:(step|task|步骤|任务)\s*)?((?:T-?)?` + number + `)` +
		`(\\?\*\s)?(\*\*)?(?:([.):：、])(\\?\*\s)?(\*\*)?\s*|\s+(?:[-–—]\s+)?|$)`)
)

func (m *markdown) scanBox(at, offset int) {
	l := &m.lines[at]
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
	if !isBoxMark(mark) || mark != "" && (strings.HasPrefix(after, "(") || strings.HasPrefix(after, "[")) {
		return
	}
	b := box{span: span{from: at}, done: mark == "x" || mark == "X", tick: edit{offset + match[2], offset + match[3], "x"}}
	if star := optionalStar.FindString(after); star != "" {
		b.optional = true
	}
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
	*l = line{text: before + "[ ]" + after, kind: checkboxLine}
	m.boxes = append(m.boxes, b)
}

// isBoxMark accepts nothing, an x or one symbol. "[P]" and "[1]" are tags and references.
func isBoxMark(mark string) bool {
	runes := []rune(mark)
	return mark == "" || mark == "x" || mark == "X" || len(runes) == 1 && !unicode.IsLetter(runes[0]) && !unicode.IsDigit(runes[0])
}

func (b *box) readID(text string) {
	b.text = text
	m := stepID.FindStringSubmatch(text)
	if m == nil {
		return
	}
	bold, keyword, id, punctuation, rest := m[1], m[2], m[3], m[6], text[len(m[0]):]
	// "1.2.x support" and "T001 - T005 are done" open with no id of their own.
	if punctuation == "." && strings.HasPrefix(rest, "x ") || strings.HasPrefix(id, "T") && rangeEnd.MatchString(text[strings.Index(text, id)+len(id):]) {
		return
	}
	b.id, b.text = id, rest
	b.dotted = punctuation != "" || keyword != ""
	b.optional = b.optional || m[4] != "" || m[7] != ""
	if bold != "" && m[5] == "" && m[8] == "" {
		b.text = strings.Replace(rest, bold, "", 1)
	}
}

var rangeEnd = regexp.MustCompile(`^\s*(?:[-–~]|to|through)\s*T-?\d`)

// measureBoxes sets each box's extent and whole text, and makes the steps of an optional box optional.
func (m *markdown) measureBoxes() {
	var optional *box
	for i := range m.boxes {
		b := &m.boxes[i]
		indent := m.lines[b.from].indent()
		b.text, b.to = m.wrapped(b.text, b.from), b.from+1
		for at := b.to; at < len(m.lines); at++ {
			l := m.lines[at]
			if l.kind == checkboxLine || l.kind == headingLine || l.kind == prose && l.text != "" && l.indent() <= indent {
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
	return m.lines[b.from].indent() > m.lines[parent.from].indent()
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
