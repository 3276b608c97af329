package web

import (
	"strings"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
)

// maxColouredBytes keeps minified code, which takes a lexer long, in one colour.
const maxColouredBytes = 1000

// piece is a run of code in one colour. It stays text until the template escapes it.
type piece struct{ Class, Text string }

// highlight gives a file's lines their Pieces, if its language is known. Each side of a hunk is read whole, for the sake of long comments and strings.
func highlight(file *diffFile) {
	lexer := lexers.Match(file.Path)
	if lexer == nil {
		return
	}
	var old, now []*diffLine
	flush := func() {
		colour(lexer, old)
		colour(lexer, now)
		old, now = nil, nil
	}
	for i := range file.Lines {
		line := &file.Lines[i]
		if line.Kind == hunkLine {
			flush()
		}
		if line.Old > 0 {
			old = append(old, line)
		}
		if line.New > 0 {
			now = append(now, line)
		}
	}
	flush()
}

func colour(lexer chroma.Lexer, lines []*diffLine) {
	var source strings.Builder
	for _, line := range lines {
		if len(line.Text) <= maxColouredBytes {
			source.WriteString(line.Text)
		}
		source.WriteString("\n")
	}
	tokens, err := chroma.Tokenise(lexer, nil, source.String())
	if err != nil {
		return
	}
	byLine := chroma.SplitTokensIntoLines(tokens)
	for i, line := range lines[:min(len(lines), len(byLine))] {
		var pieces []piece
		var whole strings.Builder
		for _, token := range byLine[i] {
			text, class := strings.TrimSuffix(token.Value, "\n"), classOf(token.Type)
			whole.WriteString(text)
			if last := len(pieces) - 1; last >= 0 && pieces[last].Class == class {
				pieces[last].Text += text
			} else if text != "" {
				pieces = append(pieces, piece{class, text})
			}
		}
		// No lexer may change what a reviewer reads.
		if whole.String() == line.Text {
			line.Pieces = pieces
		}
	}
}

func classOf(kind chroma.TokenType) string {
	switch {
	case kind.InCategory(chroma.Comment):
		return "comment"
	case kind.InCategory(chroma.Keyword), kind == chroma.NameTag:
		return "keyword"
	case kind.InSubCategory(chroma.LiteralString):
		return "string"
	case kind.InSubCategory(chroma.LiteralNumber), kind == chroma.NameBuiltin, kind == chroma.NameAttribute:
		return "number"
	case kind == chroma.NameFunction, kind == chroma.NameClass, kind == chroma.GenericHeading, kind == chroma.GenericSubheading:
		return "name"
	}
	return ""
}
