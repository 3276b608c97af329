package formats

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
)

// maxFrontMatter is far more than any plan has, and bounds what the YAML library keeps.
const maxFrontMatter = 2 << 20

// oddSpaces keeps the library's lines and columns those of the file, and lets pasted indentation count.
var oddSpaces = strings.NewReplacer("\u0085", " ", "\u2028", " ", "\u2029", " ", "\u00a0", " ")

// frontMatter returns the lines of a file's front matter, after an empty one in place of its "---".
func frontMatter(doc *markdown.Document, text string) []string {
	lines := []string{""}
	for at := 1; at < doc.Start-1; at++ {
		lines = append(lines, oddSpaces.Replace(strings.TrimRight(text[doc.Offsets[at]:doc.Offsets[at+1]], "\r\n")))
	}
	return lines
}

// parseFrontMatter returns the front matter, or nil if there is none.
func parseFrontMatter(src source, doc *markdown.Document) (*node, error) {
	if doc.Start < 3 {
		return nil, nil
	}
	if doc.Offsets[doc.Start] > maxFrontMatter {
		return nil, src.at(0).Errorf("the front matter is larger than the limit of %d MiB; split the plan", maxFrontMatter>>20)
	}
	lines := frontMatter(doc, src.text)
	var root yaml.Node
	if yaml.Unmarshal([]byte(strings.Join(lines, "\n")), &root) != nil {
		quoteValues(lines)
		if err := yaml.Unmarshal([]byte(strings.Join(lines, "\n")), &root); err != nil {
			return nil, src.at(0).Errorf("the front matter is not valid: %v; mend it there", err)
		}
	}
	if len(root.Content) == 0 {
		return nil, nil
	}
	return (&yamlReader{source: src, offsets: doc.Offsets}).value(root.Content[0]), nil
}

var (
	yamlEntry = lazy.Compile(`^( *(?:- +)?)([\w-]+: +)(\S.*)`)
	yamlItem  = lazy.Compile("^( *)(- +)([@`].*)")
)

// quoteValues quotes the values that tools write bare though YAML forbids it, such as "content: Fix: a". No line moves.
func quoteValues(lines []string) {
	for at := 0; at < len(lines); at++ {
		match := yamlEntry.FindStringSubmatch(lines[at])
		if match == nil {
			match = yamlItem.FindStringSubmatch(lines[at])
		}
		if match == nil || match[3][0] == '#' {
			continue
		}
		end := at + 1
		for end < len(lines) && strings.TrimSpace(lines[end][:min(len(lines[end]), len(match[1])+1)]) == "" {
			end++
		}
		value := strings.Join(append([]string{match[3]}, lines[at+1:end]...), "\n")
		if yaml.Unmarshal([]byte(match[2]+value), new(yaml.Node)) != nil {
			clear(lines[at:end])
			lines[at] = match[1] + match[2] + strconv.Quote(markdown.OneLine(value))
		}
		at = end - 1
	}
}

// yamlReader turns YAML into nodes. It moves only forward, so that a long line is passed once.
type yamlReader struct {
	source
	offsets              []int32
	line, column, offset int
}

func (r *yamlReader) offsetOf(y *yaml.Node) int {
	if y.Line != r.line {
		r.line, r.column, r.offset = y.Line, 1, int(r.offsets[min(y.Line, len(r.offsets))-1])
	}
	for ; r.column < y.Column; r.column++ {
		_, size := utf8.DecodeRuneInString(r.text[r.offset:])
		r.offset += size
	}
	return r.offset
}

// value gives a scalar an extent only if it is written as it reads, as a status is. Otherwise to is -1.
func (r *yamlReader) value(y *yaml.Node) *node {
	n := &node{at: r.at(y.Line - 1), from: r.offsetOf(y), to: -1}
	switch y.Kind {
	case yaml.ScalarNode:
		if y.Tag != "!!null" {
			n.kind, n.text = jsonScalar, withoutNUL(y.Value)
		}
		if y.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 && y.Value != "" {
			n.from++
		}
		switch at := min(n.from, len(r.text)); {
		case y.Value != "" && strings.HasPrefix(r.text[at:], y.Value):
			n.to = at + len(y.Value)
		case y.Value == "" && (strings.HasPrefix(r.text[at:], `""`) || strings.HasPrefix(r.text[at:], "''")):
			n.to = at + len(`""`)
		case y.Value == "" && y.Style == 0 && y.Anchor == "" && strings.HasSuffix(strings.TrimRight(r.text[:at], " "), ":"):
			n.to = at
		}
	case yaml.SequenceNode:
		n.kind = jsonArray
		for _, item := range y.Content {
			n.items = append(n.items, r.value(item))
		}
	case yaml.MappingNode:
		n.kind, n.gap = jsonObject, ", "
		if y.Style&yaml.FlowStyle != 0 {
			n.from++
		} else if n.gap = "\n" + strings.Repeat(" ", y.Column-1); strings.HasPrefix(r.text, "---\r\n") {
			n.gap = "\r" + n.gap
		}
		if y.Anchor != "" || y.Style&yaml.TaggedStyle != 0 {
			// Its members do not start where it does.
			n.gap = ""
		}
		for i := 0; i+1 < len(y.Content); i += 2 {
			key, value := y.Content[i], y.Content[i+1]
			item := r.value(value)
			// In a sentence, "#12" is meant as text.
			if item.key = key.Value; value.Style == 0 && value.LineComment != "" && (item.key == "content" || item.key == "title") {
				item.text += " " + value.LineComment
			}
			n.items = append(n.items, item)
		}
	default:
		// An alias is not followed, since aliases can multiply without end.
	}
	return n
}

// yamlStatus returns the mark of a mapping's status, or none if it is written in a way that cannot be edited in place.
func yamlStatus(n *node, done, open string) []*plan.Mark {
	if edit := n.set("status", done); n.gap != "" && edit.To >= edit.From {
		return []*plan.Mark{{Edit: edit, Open: open}}
	}
	return nil
}

// frontMatterText is a quick look at the front matter, which spares other files a parse.
func frontMatterText(text string) string {
	if !strings.HasPrefix(text, "---") {
		return ""
	}
	front, _, _ := strings.Cut(text, "\n---")
	return front
}
