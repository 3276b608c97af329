package web

import (
	"html/template"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/felloe-hq/felloe/internal/report"
)

// maxMarkdown is the longest text that is formatted. A longer one is shown as it was written.
const maxMarkdown = 64 << 10

// markdown formats a brief. Its parser knows no HTML, links or images, so those stay text.
func markdown(source string) (template.HTML, error) {
	source = strings.Trim(report.Plain(source), "\n")
	if len(source) > maxMarkdown {
		return template.HTML("<pre>" + template.HTMLEscapeString(source) + "</pre>"), nil
	}
	textOnly := parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(parser.NewListParser(), 1), util.Prioritized(parser.NewListItemParser(), 2),
			util.Prioritized(parser.NewCodeBlockParser(), 3), util.Prioritized(parser.NewATXHeadingParser(), 4),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 5), util.Prioritized(parser.NewBlockquoteParser(), 6),
			util.Prioritized(parser.NewParagraphParser(), 7),
		),
		parser.WithInlineParsers(util.Prioritized(parser.NewCodeSpanParser(), 1), util.Prioritized(boldOnly{parser.NewEmphasisParser()}, 2)),
	)
	// The content policy allows no style attribute, which is how tables would be aligned.
	tables := extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignNone))
	var out strings.Builder
	err := goldmark.New(goldmark.WithParser(textOnly), goldmark.WithExtensions(tables), goldmark.WithRendererOptions(html.WithHardWraps())).Convert([]byte(source), &out)
	return template.HTML(out.String()), err
}

// boldOnly reads no emphasis but **this**. Any other would eat parts of names such as __init__.py and src/**/*.go.
type boldOnly struct{ parser.InlineParser }

var boldMark = regexp.MustCompile(`^\*\*([^*/]|$)`)

func (b boldOnly) Parse(parent ast.Node, block text.Reader, context parser.Context) ast.Node {
	if line, _ := block.PeekLine(); !boldMark.Match(line) || strings.ContainsRune("*/", block.PrecendingCharacter()) {
		return nil
	}
	return b.InlineParser.Parse(parent, block, context)
}
