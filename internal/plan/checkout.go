package plan

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/lazy"
)

// Checkout says whether a path, which starts with "/", "~" or "$HOME", is the root of the user's checkout, and whether it exists at all.
// Links give one folder any number of spellings, so only the disk can tell. A nil Checkout knows none.
type Checkout func(path string) (isRoot, exists bool)

// pathStart matches up to the first slash of an absolute path, and not a slash inside a relative path or after a host's name.
var pathStart = lazy.Compile(`(?:^|[^\w.~$}/*-]|\*\*|file://|:-)(~|\$HOME|\$\{HOME\}|)/`)

// Spellings returns, sorted, the ways in which a plan and its documents write the checkout's root.
func (c Checkout) Spellings(p *pb.Plan) []string {
	texts := []string{p.GetPreamble()}
	for _, document := range p.GetDocuments() {
		texts = append(texts, document.GetContent())
	}
	// JSON escapes its text, and a blueprint's tasks are in no document.
	for _, task := range p.GetTasks() {
		texts = append(append(texts, task.GetTitle(), task.GetDescription()), task.GetSpecConstraints()...)
		for _, step := range task.GetSteps() {
			texts = append(texts, step.GetText())
		}
		for _, criterion := range task.GetCriteria() {
			texts = append(texts, criterion.GetText())
		}
	}
	var found []string
	for _, text := range texts {
		c.replace(text, func(root string) string {
			found = append(found, root)
			return root
		})
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// Relative writes root in place of each spelling of the checkout's root.
func (c Checkout) Relative(text, root string) string {
	return c.replace(text, func(string) string { return root })
}

func (c Checkout) replace(text string, with func(root string) string) string {
	if c == nil {
		return text
	}
	var out strings.Builder
	copied := 0
	for _, match := range pathStart.FindAllStringSubmatchIndex(text, -1) {
		if start := match[2]; start >= copied {
			if root := c.rootAt(text[start:]); root != "" {
				out.WriteString(text[copied:start] + with(root))
				copied = start + len(root)
			}
		}
	}
	return out.String() + text[copied:]
}

// rootAt returns the start of text that spells the root, if any does. A name may hold spaces, so it tries each place where one could end.
func (c Checkout) rootAt(text string) string {
	const longestName = 255
	for end, slash := 1, 0; end <= len(text) && end-slash <= longestName; end++ {
		rest := text[end:]
		if !endsName(rest) || text[end-1] == '/' {
			if strings.HasPrefix(rest, "/") || strings.HasPrefix(rest, " ") {
				return ""
			}
			continue
		}
		isRoot, exists := c(text[:end])
		switch {
		case isRoot:
			return text[:end]
		case rest == "" || strings.ContainsAny(rest[:1], "\r\n`") || rest[0] == '/' && !exists:
			return ""
		case rest[0] == '/':
			slash = end
		}
	}
	return ""
}

// endsName reports whether a file's name may end before rest. A dot ends it only at the end of a sentence.
func endsName(rest string) bool {
	if rest != "" && !utf8.RuneStart(rest[0]) {
		return false
	}
	r, _ := utf8.DecodeRuneInString(strings.TrimPrefix(rest, "."))
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) && !strings.ContainsRune("_-+@~", r)
}
