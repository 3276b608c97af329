package markdown

import (
	"strings"
	"unicode"

	"github.com/felloe-hq/felloe/internal/lazy"
)

// FieldKind is what a label means.
type FieldKind uint8

// The kinds of field.
const (
	noField FieldKind = iota
	FilesField
	DependsField
	AcceptanceField
	RequirementsField
	statusField
	ParallelField
	WaveField
	TierField
	DesignField
)

// FieldNamed knows the labels that plans use, in the languages seen.
func FieldNamed(name string) FieldKind {
	name, _, _ = strings.Cut(name, " — ")
	name = strings.TrimFunc(WithoutRemarks(name), func(r rune) bool { return !unicode.IsLetter(r) })
	switch strings.ToLower(name) {
	case "file", "files", "files to modify", "files to create", "files to change", "files to create/modify", "files changed",
		"affected files", "target files", "deliverable", "deliverables", "write scope",
		"文件", "涉及文件", "受影响文件", "影响文件", "文件范围", "修改文件", "対象ファイル":
		return FilesField
	case "depends", "depends on", "depends_on", "depends-on", "dependency", "dependencies", "blocked by",
		"依赖", "前置依赖", "依赖任务", "前置任务", "依赖关系", "依存":
		return DependsField
	case "ac", "acceptance", "acceptance criteria", "completion criteria", "success criteria", "done when",
		"definition of done", "independent test", "verification", "automated verification",
		"验证", "验收", "验收标准", "验收条件", "完成标准", "验证命令":
		return AcceptanceField
	case "requirement", "requirements", "validates", "需求", "关联需求", "要件":
		return RequirementsField
	case "status", "状态", "执行状态":
		return statusField
	case "parallel", "parallelizable", "可并行":
		return ParallelField
	case "wave", "波次", "执行波次":
		return WaveField
	case "tier", "model tier":
		return TierField
	case "spec", "design", "design doc", "design document", "design reference", "设计文档":
		return DesignField
	}
	return noField
}

// Field is a labelled value. It spans its label's line and the list or table below it.
type Field struct {
	Span
	Kind  FieldKind
	Value string
}

// label reads "**Key**: v", "**Key:** v", "- Key：v", "_Key: v_", "| Key | v |" and "#### Key".
func label(l Line) (FieldKind, string) {
	body := l.Body()
	if l.Kind == ExampleLine || l.Kind == BoxLine || body == "" {
		return noField, ""
	}
	if body[0] == '|' {
		if row := Cells(body); len(row) == 2 {
			return FieldNamed(row[0]), row[1]
		}
		return noField, ""
	}
	name, value, found := strings.Cut(body, ":")
	if wide, _, ok := strings.Cut(name, "："); ok {
		name, value, found = wide, body[len(wide)+len("："):], true
	}
	alone := l.Kind == HeadingLine || strings.HasPrefix(body, "**") && strings.HasSuffix(body, "**")
	if len(name) > 80 || !found && !alone || strings.Contains(name, "`") {
		return noField, ""
	}
	value = strings.TrimSpace(value)
	// Emphasis that opens before the label closes after the colon, or at the end of the line.
	for _, emphasis := range []string{"**", "_"} {
		if strings.Count(name, emphasis) == 1 {
			var closed bool
			if value, closed = strings.CutPrefix(value, emphasis); !closed {
				value = strings.TrimSuffix(value, emphasis)
			}
		}
	}
	return FieldNamed(name), strings.TrimSpace(value)
}

// Cells splits a table row.
func Cells(row string) []string {
	all := strings.Split(strings.Trim(strings.ReplaceAll(row, `\|`, "¦"), "|"), "|")
	for i, cell := range all {
		all[i] = strings.TrimSpace(cell)
	}
	return all
}

// IsTableRow reports whether the line is in a table.
func IsTableRow(l Line) bool { return l.Kind == ProseLine && strings.HasPrefix(l.Body(), "|") }

func isTableRule(l Line) bool { return IsTableRow(l) && strings.Trim(l.Text, "|:- ") == "" }

// IsTableHead reports whether line at names the columns of a table.
func (d *Document) IsTableHead(at int) bool { return at+1 < len(d.Lines) && isTableRule(d.Lines[at+1]) }

// Fields returns the labelled values in s.
func (d *Document) Fields(s Span) []Field {
	var found []Field
	for at := s.From; at < s.To; at++ {
		kind, value := label(d.Lines[at])
		if kind == noField || d.IsTableHead(at) {
			continue
		}
		f := Field{Span: Span{at, at + 1}, Kind: kind, Value: value}
		if !IsTableRow(d.Lines[at]) {
			d.extend(&f, s.To)
		}
		found = append(found, f)
		at = f.To - 1
	}
	return found
}

// extend takes into f the lines below its label that belong to it, up to the line end.
func (d *Document) extend(f *Field, end int) {
	head := d.Lines[f.From]
	ownsListBelow := f.Value == "" && !head.IsListItem()
	for at := f.From + 1; at < end; at++ {
		l := d.Lines[at]
		var belongs bool
		switch kind, _ := label(l); {
		case l.Text == "":
			continue
		case kind != noField && l.Indent <= head.Indent && !IsTableRow(l), l.Kind == HeadingLine:
		case l.Kind == BoxLine && f.Kind != AcceptanceField:
		case l.Kind == ExampleLine:
			belongs = f.Kind == AcceptanceField && f.Value == "" && (f.To == f.From+1 || d.Lines[at-1].Kind == ExampleLine)
		case head.Kind == HeadingLine:
			belongs = !IsRule(l)
		default:
			belongs = l.Indent > head.Indent || ownsListBelow && (l.IsListItem() || IsTableRow(l))
		}
		if !belongs {
			return
		}
		f.To = at + 1
	}
}

// Entry is a field's value, or one item or row below it.
type Entry struct {
	Text string
	At   int
}

// Entries returns a field's value, and the items or rows below it.
func (d *Document) Entries(f Field) []Entry {
	var found []Entry
	if f.Value != "" {
		found = append(found, Entry{d.Wrapped(f.Value, f.From), f.From})
	}
	for at := f.From + 1; at < f.To; at++ {
		switch l := d.Lines[at]; {
		case l.Kind == ExampleLine:
			return append(found, Entry{d.Render(Span{at, f.To}), at})
		case l.Text == "" || isTableRule(l) || d.IsTableHead(at):
		case l.Kind == BoxLine:
			b := Within(d.Boxes, Span{at, at + 1})[0]
			found = append(found, Entry{strings.TrimSpace(b.ID + " " + b.Text), at})
		case l.IsListItem() || l.Indent == 0 || len(found) == 0:
			found = append(found, Entry{d.Wrapped(ListMarker.ReplaceAllString(l.Body(), ""), at), at})
		}
	}
	return found
}

// WithoutRemarks drops what is in parentheses, other than inside backticks or a path.
func WithoutRemarks(text string) string {
	if !strings.ContainsAny(text, "(（") {
		return text
	}
	var out strings.Builder
	depth, quoted, previous := 0, false, ' '
	for _, r := range text {
		switch {
		case !quoted && (r == '(' && previous != '/' || r == '（'):
			depth++
		case !quoted && depth > 0 && (r == ')' || r == '）'):
			depth--
		case depth == 0:
			quoted = quoted != (r == '`')
			out.WriteRune(r)
		}
		previous = r
	}
	return strings.TrimSpace(out.String())
}

const (
	doneSymbols = "✅✓✔☑√"
	openSymbols = "⏳🚧🔄⬜🔲"
	doneWords   = `done|completed?|finished|已完成|完成|完了`
	openWords   = `in[ _-]?progress|wip|pending|to ?do|not[ _-]?started|进行中|待开始|未开始|待执行|待办|未完成`
	statusWords = doneWords + `|` + openWords
	symbol      = `[` + doneSymbols + openSymbols + `]\x{fe0f}?`
	date        = `(?:[\s,:-]*\d{4}-\d\d-\d\d)?`
)

var (
	// mark matches what people and agents add to a heading or an item to show its progress.
	mark = lazy.Compile(`(?i)\s*\**\[(?:` + statusWords + `)\]\**` +
		`|^\s*(?:\[[ x]\]|` + symbol + `)\s` +
		`|(?:\s+[-–—])?\s*(?:` + symbol + `\s*\**(?:` + statusWords + `)?` + date + `\**` +
		`|\**[(（](?:` + symbol + `)?\s*(?:` + statusWords + `)` + date + `[)）]\**` +
		`|\*\*(?-i:DONE|COMPLETED?)\*\*|\s[-–—]\s(?-i:DONE|COMPLETED?)|\s\[[ x]\])(?:\s*` + symbol + `)?\s*$`)
	markHint   = lazy.Compile(`(?i)^(?:` + statusWords + `|x\]| \])`)
	doneMark   = lazy.Compile(`(?i)^[^\pL]*(?:` + doneWords + `|x\])|^[^\pL]*[` + doneSymbols + `][^\pL]*$`)
	statusText = lazy.Compile(`(?i)^[^\pL\d]*(?:(?:` + statusWords + `)(?:[^\pL].{0,80})?|` + symbol + `)$`)
)

// WithoutMarks removes the status marks from a title, and reports whether one of them said done.
func WithoutMarks(title string) (rest string, done bool) {
	if mayHoldMark(title) {
		title = mark.ReplaceAllStringFunc(title, func(found string) string {
			done = done || doneMark.MatchString(found)
			return ""
		})
	}
	return strings.TrimSpace(title), done
}

// mayHoldMark spares nearly every line the cost of searching it for mark.
func mayHoldMark(title string) bool {
	if strings.ContainsAny(title, doneSymbols+openSymbols) || strings.Contains(title, "DONE") || strings.Contains(title, "COMPLETE") {
		return true
	}
	for at, r := range title {
		if (r == '[' || r == '(' || r == '（') && markHint.MatchString(title[at+len(string(r)):]) {
			return true
		}
	}
	return false
}

// isStatusLine reports whether the line only records progress, as "**Status**: Done" does.
func isStatusLine(l Line) bool {
	kind, value := label(l)
	return kind == statusField && statusText.MatchString(value)
}

// Status returns the value of a section's status field.
// Under a subheading a status belongs to that part alone, unless the subheading itself is "Status".
func (d *Document) Status(h Heading) string {
	own := h.Span
	if below := Within(d.Headings, h.Body()); len(below) > 0 {
		own.To = below[0].From
	}
	for _, f := range d.Fields(h.Span) {
		if f.Kind != statusField || f.From > own.To && d.Lines[f.From].Kind != HeadingLine || d.Lines[f.From].Indent > 1 {
			continue
		}
		if values := d.Entries(f); len(values) > 0 {
			return values[0].Text
		}
	}
	return ""
}

// MarkedDone reports whether a heading's mark or its status says done.
func (d *Document) MarkedDone(h Heading) bool {
	status := d.Status(h)
	return h.Done || statusText.MatchString(status) && doneMark.MatchString(status)
}
