package formats

import (
	"cmp"
	"slices"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
)

// section is a node of a file's outline: a heading, or a line such as "**Phase 1: Setup**" that serves as one.
type section struct {
	markdown.Heading
	numbering
	role     role
	parent   *section
	children []*section
}

// lineLevel is the level of a title that is no heading.
const lineLevel = 7

// own is the section's text before its first subsection.
func (s *section) own() markdown.Span {
	own := s.Span
	if len(s.children) > 0 {
		own.To = s.children[0].From
	}
	return own
}

// walk visits s and the sections in it, in order. It passes over those in one for which visit returns false.
func (s *section) walk(visit func(*section) bool) {
	if visit(s) {
		for _, child := range s.children {
			child.walk(visit)
		}
	}
}

// name is its title without the number.
func (s *section) name() string {
	if s.id == "" {
		return s.Title
	}
	return s.rest
}

func newSection(h markdown.Heading, parent *section) *section {
	s := &section{Heading: h, numbering: numberingOf(h.Title), parent: parent}
	// "P1" is a priority before it is a number.
	if s.role = roleOf(h.Title); s.role == bucketRole && s.word == "p" {
		s.numbering = numbering{}
	} else if s.id != "" {
		s.role = roleOf(s.rest)
	}
	parent.children = append(parent.children, s)
	return s
}

// outline returns the file's tree of sections. The root stands for the whole file, and has the file's title if there is one.
func (m *markdownFile) outline() *section {
	root := &section{Heading: markdown.Heading{Span: m.All()}}
	headings := m.Headings
	if m.hasTitle() {
		root.Heading, headings = headings[0], headings[1:]
		root.Span = m.All()
	}
	all, last := []*section{root}, root
	for _, h := range headings {
		for last != root && !last.Holds(h.From) {
			last = last.parent
		}
		last = newSection(h, last)
		all = append(all, last)
	}
	for _, s := range all {
		m.forgetFalseNumbers(s.children)
		lines, below := m.titleLines(s.own()), s.children
		s.children = nil
		for _, h := range lines {
			newSection(h, s)
		}
		s.children = append(s.children, below...)
	}
	return root
}

// forgetFalseNumbers takes "S3 upload" and "OAuth2: login" for plain titles, unless a sibling counts on from them.
func (m *markdownFile) forgetFalseNumbers(siblings []*section) {
	first, counts := map[string]string{}, map[string]bool{}
	for _, s := range siblings {
		first[s.word] = cmp.Or(first[s.word], s.id)
		counts[s.word] = counts[s.word] || first[s.word] != s.id
	}
	for _, s := range siblings {
		isKnown := s.word == "" || slices.Contains(stageWords, s.word) || slices.Contains([]string{"part", "group", "section"}, s.word)
		if !isKnown && (m.home != "" || !counts[s.word] && !slices.Contains(notWorkWords, s.word)) {
			s.numbering, s.role = numbering{}, roleOf(s.Title)
		}
	}
}

// hasTitle reports whether the first heading names the whole file.
func (m *markdownFile) hasTitle() bool {
	if len(m.Headings) == 0 || m.Headings[0].Level > 1 {
		return false
	}
	// Where the parts are at the top level too, a title is one with no work of its own.
	first := m.Headings[0]
	return first.To == len(m.Lines) || numberingOf(first.Title).id == "" && !m.hasBoxes(first) && !roleOf(first.Title).isBucket()
}

var plainTitleLine = lazy.Compile(`^[^:：–—]{1,24}(?:[:：–—]|\s-\s|$)`)

// titleLines returns the bold or plain lines in s that count stages of work, each spanning up to the next of its kind or a rule.
func (m *markdownFile) titleLines(s markdown.Span) (found []markdown.Heading) {
	word, open := "", false
	for at := s.From; at < s.To; at++ {
		l := m.Lines[at]
		if l.Kind != markdown.ProseLine || l.Text == "" || l.Indent > 0 || l.IsListItem() || strings.ContainsAny(l.Text[:1], "|>") {
			continue
		}
		bold, title := strings.HasPrefix(l.Text, "**"), strings.ReplaceAll(l.Text, "**", "")
		var n numbering
		if bold || plainTitleLine.MatchString(title) {
			n = numberingOf(title)
		}
		isTitle := n.id != "" && (slices.Contains(stageWords, n.word) || bold && n.word == "") && (len(found) == 0 || n.word == word)
		if open && (isTitle || markdown.IsRule(l)) {
			found[len(found)-1].To, open = at, false
		}
		if isTitle {
			h := markdown.Heading{Span: markdown.Span{From: at, To: s.To}, Level: lineLevel}
			h.Title, h.Done = markdown.WithoutMarks(title)
			// A mark of progress is no part of a task's text.
			m.Lines[at].Text, _ = markdown.WithoutMarks(l.Text)
			found, word, open = append(found, h), n.word, true
		}
	}
	return found
}

func (m *markdownFile) hasBoxes(h markdown.Heading) bool {
	return len(markdown.Within(m.Boxes, h.Span)) > 0
}

// itemKind is how a list marks its items.
type itemKind uint8

const (
	boxItem itemKind = iota
	numberedItem
	bulletItem
)

func kindOfItem(l markdown.Line) itemKind {
	switch body := l.Body(); {
	case l.Kind == markdown.BoxLine:
		return boxItem
	case body[0] >= '0' && body[0] <= '9':
		return numberedItem
	}
	return bulletItem
}

// items returns the outermost list items of some kinds in s, each with what is indented, fenced or wrapped below it.
// A numbered item runs on to the next, since its paragraphs and bullets are often not indented.
func (m *markdownFile) items(s markdown.Span, kinds ...itemKind) (found []markdown.Span) {
	indent, open, runsOn := int32(-1), false, len(kinds) == 1 && kinds[0] == numberedItem
	for at := s.From; at < s.To; at++ {
		l := m.Lines[at]
		if l.Kind != markdown.ExampleLine && l.IsListItem() && (indent < 0 || l.Indent <= indent+1) {
			wanted := slices.Contains(kinds, kindOfItem(l))
			if wanted && runsOn && len(found) > 0 {
				found[len(found)-1].To = at
			}
			if wanted {
				found, open = append(found, markdown.Span{From: at, To: at + 1}), true
			}
			// A box counts under any bullet, but a number inside one is only its detail.
			if wanted || indent < 0 && kinds[0] != boxItem {
				indent = l.Indent
			}
		}
		switch last := len(found) - 1; {
		case !open || l.Text == "" || at < found[last].To:
		case l.Kind == markdown.ExampleLine, l.Indent > indent, l.IsListItem() && runsOn, at == found[last].To && !l.IsListItem() && !markdown.IsRule(l) && l.Text[0] != '*':
			found[last].To = at + 1
		default:
			open = false
		}
	}
	return found
}
