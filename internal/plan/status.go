package plan

import (
	"regexp"
	"strings"
)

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
	mark = regexp.MustCompile(`(?i)\s*\**\[(?:` + statusWords + `)\]\**` +
		`|^\s*(?:\[[ x]\]|` + symbol + `)\s` +
		`|(?:\s+[-–—])?\s*(?:` + symbol + `\s*\**(?:` + statusWords + `)?` + date + `\**` +
		`|\**[(（](?:` + symbol + `)?\s*(?:` + statusWords + `)` + date + `[)）]\**` +
		`|\*\*(?-i:DONE|COMPLETED?)\*\*|\s[-–—]\s(?-i:DONE|COMPLETED?)|\s\[[ x]\])(?:\s*` + symbol + `)?\s*$`)
	markHint   = regexp.MustCompile(`(?i)^(?:` + statusWords + `|x\]| \])`)
	doneMark   = regexp.MustCompile(`(?i)^[^\pL]*(?:` + doneWords + `|x\])|^[^\pL]*[` + doneSymbols + `][^\pL]*$`)
	statusText = regexp.MustCompile(`(?i)^[^\pL\d]*(?:(?:` + statusWords + `)(?:[^\pL].{0,80})?|` + symbol + `)$`)
)

// withoutMarks removes the status marks from a title, and reports whether one of them said done.
func withoutMarks(title string) (rest string, done bool) {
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
func isStatusLine(l line) bool {
	kind, value := label(l)
	return kind == statusField && statusText.MatchString(value)
}

// markedDone reports whether a heading's mark or a status field in its section says done.
// Under a subheading a status belongs to that part alone, unless the subheading itself is "Status".
func (m *markdown) markedDone(h heading) bool {
	own := h.span
	if below := within(m.headings, span{h.from + 1, h.to}); len(below) > 0 {
		own.to = below[0].from
	}
	for _, f := range m.fields(h.span) {
		if f.kind != statusField || f.from > own.to && m.lines[f.from].kind != headingLine || m.lines[f.from].indent > 1 {
			continue
		}
		if values := m.entries(f); len(values) > 0 && statusText.MatchString(values[0].text) {
			return h.done || doneMark.MatchString(values[0].text)
		}
	}
	return h.done
}
