package evidence

import (
	"cmp"
	"go/scanner"
	gotoken "go/token"
	"path"
	"slices"
	"strings"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"

	"github.com/felloe-hq/felloe/internal/lazy"
)

// maxLexed bounds the bytes of one change that go through chroma, which is slow.
const maxLexed = 1 << 20

type kind uint8

const (
	symbol kind = iota
	word
	number
	quoted
	comment
)

type token struct {
	kind kind
	text string
	// at is its offset in the file.
	at int
	// fresh is set if the change wrote it.
	fresh bool
}

func (t token) end() int { return t.at + len(t.text) }

// plain is the same however a formatter quotes.
func (t token) plain() string { return strings.ReplaceAll(t.text, "'", `"`) }

// use is what a line is for.
type use uint8

const (
	logic use = iota
	importing
	// inert lines declare types, annotate or log.
	inert
	// failing lines make an error, whose words and numbers no test need pin.
	failing
	inlineTest
)

type line struct {
	number, at int
	text       string
	// tokens are those that start on it, but for comments.
	tokens  []token
	comment string
	// shape is the tokens with spaces between, and every string as "".
	shape string
	use   use
	// open is the innermost bracket that is open at its start, and depth counts them. closing counts those at its end.
	open           string
	depth, closing int
	// parent is the nearest line above with less indentation. previous and next are the nearest with tokens.
	parent, previous, next *line
}

func (l *line) indent() int { return len(l.text) - len(strings.TrimLeft(l.text, " \t")) }

// source is one version of a file.
type source struct {
	path, text string
	lines      []*line
}

var (
	piece      = lazy.Compile(`[\pL_$][\pL\pN_$]*|\d\w*(?:\.\d\w*)?|[=!]==?|<<=?|>>>?=?|[-+*/%<>:|&^]=|&&|\|\||\+\+|--|\*\*|//|->|=>|<-|::|\.\.[.=]?|\?[?.]|\S`)
	importLine = lazy.Compile(`^(?:import [^.]|from [\w. ]+ import |package \w|(?:pub (?:\( \w+ \) )?)?(?:use [\w{:]|mod \w+ ;|extern crate )|using [\w. ]+;|export (?:type )?[*{]|(?:const|let|var) .* = require \(|require ""|__all__ |""(?: ;)?$)`)
	inertLine  = lazy.Compile(`^(?:(?:export |declare |pub (?:\( \w+ \) )?)*(?:type [\w(]|interface \w|struct \w|enum \w|declare \w)|# |@ |where\b|if (?:\w+ \. )?TYPE_CHECKING|` +
		`(?:\w+ \. )*(?i:_?log|_?logger|logging|slog|klog|logrus|console|warnings) (?:\( \) )?\. \w+ \(|(?:\w+ :: )?(?:trace|debug|info|warn|error|eprintln|dbg|debug_assert\w*) ! |debug \()`)
	failingLine  = lazy.Compile(`^(?:raise|throw|assert|panic \(|(?:return )?Err \(|\w*(?:panic|bail|unreachable) !|return .*\b(?:Errorf|errors \. \w+) \()(?: |$)`)
	testItemLine = lazy.Compile(`^# \[ (?:cfg \( (?:all \( )?test\b|(?:\w+ :: )*test [\](])`)
)

// source lexes a version of a file once.
func (c *Change) source(file, text string) *source {
	key := [2]string{file, text}
	if c.lexed[key] == nil {
		var spans []token
		if path.Ext(file) == ".go" {
			spans = goSpans(text)
		} else if !slices.Contains(c.unread, file) {
			spans = chromaSpans(file, text)
		}
		c.lexed[key] = newSource(file, text, spans)
	}
	return c.lexed[key]
}

// goSpans cuts a text into comments, strings, and symbols, which stand for all else.
func goSpans(text string) []token {
	var s scanner.Scanner
	file := gotoken.NewFileSet().AddFile("", -1, len(text))
	s.Init(file, []byte(text), nil, scanner.ScanComments)
	var spans []token
	for position, found, _ := s.Scan(); found != gotoken.EOF; position, found, _ = s.Scan() {
		span := token{at: file.Offset(position)}
		switch found {
		case gotoken.COMMENT:
			span.kind = comment
		case gotoken.STRING, gotoken.CHAR:
			span.kind = quoted
		}
		spans = extend(spans, span)
	}
	return fill(spans, text)
}

// chromaSpans is goSpans for any other language.
func chromaSpans(file, text string) []token {
	extension := path.Ext(file)
	name := map[string]string{".py": "python", ".rs": "rust", ".js": "javascript", ".mjs": "javascript", ".cjs": "javascript", ".ts": "typescript", ".mts": "typescript", ".cts": "typescript"}[extension]
	lexer := lexers.Get(cmp.Or(name, strings.TrimPrefix(extension, ".")))
	if lexer == nil {
		return nil
	}
	next, err := lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, text)
	if err != nil {
		return nil
	}
	var spans []token
	at := 0
	for t := next(); t != chroma.EOF && at < len(text); t = next() {
		span := token{at: at}
		switch {
		case t.Value == "":
			continue
		case t.Type.InSubCategory(chroma.CommentPreproc):
		case t.Type.InCategory(chroma.Comment) || t.Type == chroma.LiteralStringDoc:
			span.kind = comment
		case t.Type.InSubCategory(chroma.LiteralString):
			span.kind = quoted
		}
		// A byte that is not UTF-8 comes back as a longer rune.
		if spans = extend(spans, span); strings.HasPrefix(text[at:], t.Value) {
			at += len(t.Value)
		} else {
			at += len(strings.ReplaceAll(t.Value, "\uFFFD", "?"))
		}
	}
	return fill(spans, text)
}

func extend(spans []token, span token) []token {
	if len(spans) > 0 && spans[len(spans)-1].kind == span.kind {
		return spans
	}
	return append(spans, span)
}

// fill gives each span its text, which reaches to the next.
func fill(spans []token, text string) []token {
	for i, end := len(spans)-1, len(text); i >= 0; i-- {
		spans[i].text, end = strings.TrimRight(text[spans[i].at:end], " \t\r\n"), spans[i].at
	}
	return spans
}

func newSource(file, text string, spans []token) *source {
	s, at := &source{path: file, text: text}, 0
	for text := range strings.Lines(text) {
		s.lines, at = append(s.lines, &line{number: len(s.lines) + 1, at: at, text: text}), at+len(text)
	}
	n := 0
	lineAt := func(at int) *line {
		for n+1 < len(s.lines) && s.lines[n+1].at <= at {
			n++
		}
		return s.lines[n]
	}
	for _, span := range spans {
		switch span.kind {
		case comment:
			for text := range strings.Lines(span.text) {
				lineAt(span.at).comment += strings.TrimSpace(text)
				span.at += len(text)
			}
		case quoted:
			l := lineAt(span.at)
			l.tokens = append(l.tokens, span)
		default:
			// Lexers disagree on where an operator ends.
			for _, found := range piece.FindAllStringIndex(span.text, -1) {
				t := token{text: span.text[found[0]:found[1]], at: span.at + found[0]}
				if first := t.text[0]; '0' <= first && first <= '9' {
					t.kind = number
				} else if first == '_' || first == '$' || first > '~' || 'a' <= first|' ' && first|' ' <= 'z' {
					t.kind = word
				}
				l := lineAt(t.at)
				l.tokens = append(l.tokens, t)
			}
		}
	}
	s.link()
	s.markUses()
	return s
}

// link finds how the lines nest.
func (s *source) link() {
	brackets := []string{""}
	var previous *line
	for _, l := range s.lines {
		l.open, l.depth = brackets[len(brackets)-1], len(brackets)-1
		shape := make([]string, len(l.tokens))
		for i, t := range l.tokens {
			switch shape[i] = t.text; {
			case t.kind == quoted:
				shape[i] = `""`
			case among(t.text, "( [ {"):
				brackets = append(brackets, t.text)
			case among(t.text, ") ] }") && len(brackets) > 1:
				brackets = brackets[:len(brackets)-1]
			}
		}
		if l.shape, l.closing = strings.Join(shape, " "), len(brackets)-1; l.shape == "" {
			continue
		}
		if l.previous = previous; previous != nil {
			previous.next = l
		}
		for l.parent = previous; l.parent != nil && l.parent.indent() >= l.indent(); {
			l.parent = l.parent.parent
		}
		// The line that ends a long signature stands for its start.
		if l.parent != nil && l.parent.shape[0] == ')' && l.parent.previous != nil && l.parent.previous.parent != nil {
			l.parent = l.parent.previous.parent
		}
		previous = l
	}
}

func (s *source) markUses() {
	for i := 0; i < len(s.lines); i++ {
		var found use
		first, last := s.lines[i], s.lines[i]
		switch {
		case testItemLine.MatchString(first.shape):
			for found = inlineTest; last.next != nil && last.shape[0] == '#' && strings.HasSuffix(last.shape, "]"); {
				last = last.next
			}
		case importLine.MatchString(first.shape) && first.open != "(" && first.open != "[":
			found = importing
		case inertLine.MatchString(first.shape):
			found = inert
		case failingLine.MatchString(first.shape):
			found = failing
		default:
			continue
		}
		for last.next != nil && (last.closing > first.depth || last.next.indent() > first.indent() || found == inlineTest && last.next.shape == "{") {
			last = last.next
		}
		for _, l := range s.lines[i:last.number] {
			l.use = found
		}
		i = last.number - 1
	}
}

// splitTests parts the inline tests at the top level of a file from the rest.
func (s *source) splitTests() (code, tests string) {
	var inside, outside strings.Builder
	top := false
	for _, l := range s.lines {
		text := strings.TrimSuffix(l.text, "\n") + "\n"
		if top = l.use == inlineTest && (top || l.depth == 0); top {
			inside.WriteString(text)
		} else {
			outside.WriteString(text)
		}
	}
	return outside.String(), inside.String()
}
