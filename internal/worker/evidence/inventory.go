package evidence

import (
	"cmp"
	"fmt"
	"hash"
	"hash/fnv"
	"io"
	"path"
	"strings"
)

// testCase is one test. Its body is a hash of its lines, less its name and white space.
type testCase struct {
	file, name string
	body       uint64
}

// mark is a line that skips or focuses, in or just before a test.
type mark struct{ file, test, line string }

// inventory is what the files on one side of a change hold.
type inventory struct {
	cases []testCase
	marks []mark
	// contents holds a hash of each file, with its extension.
	contents   map[string]string
	overflowed bool
}

// scanner adds one file to an inventory.
type scanner struct {
	*inventory
	file     string
	language *language
	whole    hash.Hash64

	inComment, annotated bool
	// open are the tests that the line is in, the outermost first.
	open []openTest
	// unowned is where the marks start that wait for the next test.
	unowned int
}

type openTest struct {
	name   string
	indent int
	body   hash.Hash64
}

// maxNesting bounds the work for one line.
const maxNesting = 8

func (i *inventory) scan(file string, language *language) *scanner {
	return &scanner{inventory: i, file: file, language: language, whole: fnv.New64a(), unowned: len(i.marks)}
}

func (s *scanner) read(raw string, _ bool) {
	_, _ = io.WriteString(s.whole, raw+"\n")
	line := strings.TrimSpace(raw)
	if s.language == nil || line == "" || s.inBlockComment(line) {
		return
	}
	if strings.HasPrefix(line, s.language.comment) {
		// A directive is written as a comment, and belongs to no one test.
		if directive := strings.HasPrefix(line, "//go:build ") || strings.HasPrefix(line, "# bats "); directive {
			s.noteMark(line)
			s.unowned = len(s.marks)
		}
		return
	}
	indent := len(raw) - len(strings.TrimLeft(raw, " \t"))
	// A brace or a bracket on a line of its own continues the test's declaration.
	if !strings.ContainsAny(line[:1], "{)") {
		s.closeFrom(indent)
	}
	text := line
	if name := s.opens(line); name != "" && len(s.open) < maxNesting {
		text = strings.Replace(line, name, "", 1)
		name = clip(name)
		s.open = append(s.open, openTest{name, indent, fnv.New64a()})
		for ; s.unowned < len(s.marks); s.unowned++ {
			s.marks[s.unowned].test = name
		}
	}
	for _, test := range s.open {
		_, _ = io.WriteString(test.body, strings.Join(strings.Fields(text), ""))
	}
	s.noteMark(line)
}

func (s *scanner) inBlockComment(line string) bool {
	start, end := s.language.block[0], s.language.block[1]
	inside := s.inComment || start != "" && strings.HasPrefix(line, start)
	s.inComment = inside && !strings.Contains(line, end)
	return inside
}

// opens returns the name of the test that a line opens, if it opens one.
func (s *scanner) opens(line string) string {
	if annotation := s.language.annotation; annotation != nil {
		if s.annotated = s.annotated || annotation.MatchString(line); !s.annotated {
			return ""
		}
	}
	groups := s.language.test.FindStringSubmatch(line)
	if groups == nil {
		return ""
	}
	s.annotated = false
	return cmp.Or(groups[1:]...)
}

func (s *scanner) noteMark(line string) {
	if !s.language.mark.MatchString(line) || s.full(len(s.marks)) {
		return
	}
	s.marks = append(s.marks, mark{file: s.file, line: clip(line)})
	if len(s.open) > 0 {
		s.marks[len(s.marks)-1].test, s.unowned = s.open[len(s.open)-1].name, len(s.marks)
	}
}

// closeFrom ends the tests that a line with this indent is no longer in.
func (s *scanner) closeFrom(indent int) {
	for len(s.open) > 0 && s.open[len(s.open)-1].indent >= indent {
		test := s.open[len(s.open)-1]
		if s.open = s.open[:len(s.open)-1]; !s.full(len(s.cases)) {
			s.cases = append(s.cases, testCase{s.file, test.name, test.body.Sum64()})
		}
	}
}

func (s *scanner) end() {
	s.closeFrom(0)
	if s.contents == nil {
		s.contents = map[string]string{}
	}
	s.contents[s.file] = fmt.Sprint(s.whole.Sum64(), path.Ext(s.file))
}

func (i *inventory) full(length int) bool {
	i.overflowed = i.overflowed || length >= maxTracked
	return length >= maxTracked
}

// clip also copies the text, which may be part of a long line.
func clip(text string) string {
	return fmt.Sprintf("%.*s", maxEntry, strings.ToValidUTF8(text, "\uFFFD"))
}
