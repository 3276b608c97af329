package markdown

import (
	"bytes"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/felloe-hq/felloe/internal/lazy"
)

// blocks is a file's block structure, by line.
type blocks struct {
	headings []Heading
	fences   []Fence
	comments []Fence
}

// Fence is a code fence or an HTML comment: lines that hold examples, not work.
type Fence struct {
	Span
	Marker string
	Closed bool
	// reopened means that another fence opens inside this one, which suggests a missing closer.
	reopened bool
	// nests means that it is a Markdown example and was taken to quote other fences.
	nests bool
}

var bulletedFence = lazy.Compile("^(?:[-*+]|\\d+[.)])\\s+((?:```|~~~).*)")

// parseBlocks runs goldmark over lines[from:], ending any fence that is still open at a line in stops.
//
// Lines go in without their indentation and lists are not parsed. Plans indent as they please,
// and CommonMark would take a deep checkbox for code, or end a fence at its first outdented line.
func parseBlocks(lines []Line, from int, stops map[int]bool) blocks {
	var source []byte
	starts := make([]int, len(lines))
	for i, l := range lines {
		starts[i] = len(source)
		if body := l.Body(); i >= from {
			if m := bulletedFence.FindStringSubmatch(body); m != nil {
				body = m[1]
			}
			source = append(source, body...)
		}
		source = append(source, '\n')
	}
	lineAt := func(offset int) int {
		next, _ := slices.BinarySearch(starts, offset+1)
		return next - 1
	}

	fences := &fenceParser{BlockParser: parser.NewFencedCodeBlockParser(), lines: lines, stops: stops}
	root := parser.NewParser(parser.WithBlockParsers(
		util.Prioritized(parser.NewSetextHeadingParser(), 1),
		util.Prioritized(parser.NewThematicBreakParser(), 2),
		util.Prioritized(parser.NewATXHeadingParser(), 3),
		util.Prioritized(fences, 4),
		util.Prioritized(commentParser{parser.NewHTMLBlockParser()}, 5),
		util.Prioritized(parser.NewParagraphParser(), 6),
	)).Parse(text.NewReader(source))

	found := blocks{fences: fences.found}
	for node := root.FirstChild(); node != nil; node = node.NextSibling() {
		segments := node.Lines()
		if segments.Len() == 0 {
			continue
		}
		first, last := segments.At(0), segments.At(segments.Len()-1)
		at := lineAt(first.Start)
		switch node := node.(type) {
		case *ast.Heading:
			if segments.Len() == 1 && isHeading(lines, at) {
				found.headings = append(found.headings, Heading{Span: Span{From: at}, Level: node.Level, Title: string(first.Value(source))})
			}
		case *ast.HTMLBlock:
			if node.HasClosure() {
				last = node.ClosureLine
			}
			closed := bytes.Contains(last.Value(source), []byte("-->"))
			found.comments = append(found.comments, Fence{Span: Span{at, lineAt(last.Start) + 1}, Marker: "<!--", Closed: closed})
		}
	}
	return found
}

// isHeading weeds out what only looks like a heading once lists and indentation are gone:
// a deeply indented "#", and a list item or sentence with a "---" rule right below it.
func isHeading(lines []Line, at int) bool {
	body := lines[at].Body()
	if strings.HasPrefix(body, "#") {
		return lines[at].Indent < 4
	}
	return !strings.ContainsAny(body[:1], "-*+|>[") && lines[at].Indent == 0 && len(lines[at+1].Body()) > 3
}

// commentParser reads HTML comments and no other HTML, so that tasks inside <details> count.
type commentParser struct{ parser.BlockParser }

func (p commentParser) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	if line, _ := reader.PeekLine(); !bytes.HasPrefix(line, []byte("<!--")) {
		return nil, parser.NoChildren
	}
	return p.BlockParser.Open(parent, reader, pc)
}

// fenceParser is goldmark's, told about indentation and about fences quoted inside a Markdown example.
type fenceParser struct {
	parser.BlockParser
	lines []Line
	stops map[int]bool
	found []Fence

	// Of the open fence:
	indent   int
	markdown bool
	depth    int
}

func (p *fenceParser) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	opener, _ := reader.PeekLine()
	node, state := p.BlockParser.Open(parent, reader, pc)
	if node != nil {
		at, _ := reader.Position()
		info := bytes.TrimLeft(opener, string(opener[:1]))
		marker := string(opener[:len(opener)-len(info)])
		language := strings.ToLower(string(bytes.TrimSpace(info)))
		p.found = append(p.found, Fence{Span: Span{at, at + 1}, Marker: marker})
		p.indent, p.depth = strings.Index(p.lines[at].Text, marker), 0
		p.markdown = language == "markdown" || language == "md"
	}
	return node, state
}

func (p *fenceParser) Continue(node ast.Node, reader text.Reader, pc parser.Context) parser.State {
	at, _ := reader.Position()
	open, l := &p.found[len(p.found)-1], p.lines[at]
	leavesItem := p.indent >= 2 && l.Indent == 0 && (strings.HasPrefix(l.Text, "## ") || boxLine.MatchString(l.Text))
	if p.stops[at] || leavesItem {
		return parser.Close
	}
	open.To = at + 1
	if rest, ok := strings.CutPrefix(l.Body(), open.Marker); ok && len(l.Text)-len(strings.TrimLeft(l.Text, " \t")) < p.indent+4 {
		switch bare := strings.TrimLeft(rest, open.Marker[:1]) == ""; {
		case bare && p.depth == 0:
			open.Closed = true
			return p.BlockParser.Continue(node, reader, pc)
		case bare:
			p.depth--
		case p.markdown:
			p.depth, open.nests = p.depth+1, true
		default:
			open.reopened = true
		}
	}
	reader.AdvanceToEOL()
	return parser.Continue | parser.NoChildren
}

var (
	frontMatterKey = lazy.Compile(`^[\w-]+:`)
	// landmark matches a line that would start a numbered task or step in some format.
	landmark = lazy.Compile(`(?i)^(?:#{1,4}\s+\**((?:task|iteration|phase|任务|阶段|t)?[\s-]*` + NumberPattern + `)` +
		`|[-*+]\s+\[.?\]\*?\s+\**(t-?\d+|\d+\.[\d.]*))`)
)

func frontMatterEnd(lines []Line) int {
	if len(lines) < 3 || lines[0].Body() != "---" || !frontMatterKey.MatchString(lines[1].Text) {
		return 0
	}
	return slices.IndexFunc(lines[1:], func(l Line) bool { return l.Body() == "---" }) + 2
}

// landmarkOn returns the label of the task or step that a line would start, and its
// shape, which is the same for every line that differs only in its number.
func landmarkOn(l Line) (label, shape string) {
	body := l.Body()
	match := landmark.FindStringSubmatch(body)
	// "# 1. Install" is a shell comment far more often than a task.
	if match == nil || strings.HasPrefix(body, "# ") {
		return "", ""
	}
	label = strings.ToLower(match[1] + match[2])
	return label, body[:len(body)-len(strings.TrimLeft(body, "#"))] + label[:strings.IndexAny(label, "0123456789")] + "N"
}

// lostTasks returns the lines in doubtful fences that look like this plan's tasks, and whose ids appear nowhere outside.
func (d *Document) lostTasks(fences []Fence) map[int]bool {
	if len(fences) == 0 {
		return nil
	}
	labels, shapes := map[string]bool{}, map[string]bool{}
	for _, gap := range d.All().Without(Spans(fences)) {
		for _, l := range d.Lines[gap.From:gap.To] {
			if label, shape := landmarkOn(l); label != "" {
				labels[label], shapes[shape] = true, true
			}
		}
	}
	// One missing closer can turn every later fence of its kind inside out.
	last := fences[len(fences)-1]
	insideOut := map[string]bool{last.Marker: !last.Closed && d.Lines[last.From].Body() == last.Marker}
	lost := map[int]bool{}
	for _, f := range fences {
		doubtful := !f.Closed || f.reopened || f.nests || insideOut[f.Marker]
		insideOut[f.Marker] = insideOut[f.Marker] || f.reopened
		for at := f.From + 1; at < f.To; at++ {
			label, shape := landmarkOn(d.Lines[at])
			if label == "" || labels[label] {
				continue
			}
			body := d.Lines[at].Body()
			switch isTask := body[0] == '#' && taskHeading.MatchString(strings.TrimLeft(body, "# ")); {
			case doubtful && (isTask || shapes[shape] || len(shapes) == 0):
				lost[at] = true
			case isTask:
				d.warning(at, "%q is inside a code fence, so it is read as an example, not as a task", body)
			}
		}
	}
	return lost
}
