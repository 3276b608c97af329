package planedit

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
)

// line is a heading, a list item, a paragraph or a line of code, however it was wrapped.
type line struct {
	shown string
	// label is its own number, such as "2.1" or "t5". local means that it counts only within its task, as "Step 1" does.
	label string
	local bool
	// says is the rest, with no tick, nothing on the order of work, and a placeholder for each of refs.
	says string
	refs []ref
}

const (
	number  = `(?:\d{1,6}[a-z]?(?:\.\d{1,6}[a-z]?)*)`
	ordinal = `(?:(?-i:[A-Z]?)` + number + `|(?-i:[A-H])\b|[一二三四五六七八九十]{1,4})`
	// unitOfWork is a word that makes a number the id of a task or a step.
	unitOfWork = `(?:\b(?:(?:sub-?)?task|step|phase|iteration|stage|part|group|section|milestone|wave)s?|任务|步骤|阶段|波次|第|タスク)`
	// quantity follows a number that measures something.
	quantity = `^ ?(?:(?:[mµn]?s|secs?|seconds?|min|minutes?|h|hours?|days?|[kKMGT]i?B|px|r?em|x|times)\b|[%秒倍次])`
)

var (
	opener   = lazy.Compile(`^(?:(#{1,6}) |([-*+•]|\d{1,3}[.)]) )?(?:(\[(?:[ xX]|[^\pL\d\[\]]{0,2})\]) ?(\\?\*(?: |$))?)?(?:\[P\] )?`)
	ownLabel = lazy.Compile(`(?i)^([^\pL\d` + "`" + `<>=$~+-]{0,6}?)(?:(` + unitOfWork + `)[-_ #]*(` + ordinal + `(?:-\d+)?)|(t-?` + number + `)|(` + number + `))` +
		`(\\?[.)、．）] ?|\*\*|\\?\* |[:：]| |$|阶段|步|部分)`)
	measures = lazy.Compile(quantity)
	// bookkeeping is a line that tools and people keep up to date as the work goes on.
	bookkeeping = lazy.Compile(`(?i)^[^\pL]*(?:(?:^status|(?-i:Status|STATUS)|状态)[^\pL\d]*[:：|][^\pL\d]*` + statusWord + `(?:[^\pL]|\(.*\))*$|` +
		`(?:(?:last[-_ ]?)?(?:updated|modified|amended)|created|completed|date|(?:最后)?(?:创建|更新|完成)?(?:日期|时间)|最后更新)(?:[-_ ]?(?:at|on))?[^\pL\d]*\d{4}[-/.年][^\pL]*(?:[TZ月日][^\pL]*)*$)`)
	statusCell = lazy.Compile(`(?i)^[^\pL\d]*(?:(?:` + statusWord + `|x)[^\pL\d]*)?$`)
)

const statusWord = `(?:draft|proposed|approved|accepted|ready(?: for \w+)?|planned|pending|to ?do|not started|in[-_ ](?:progress|review)|implemented|completed?|done|草稿|[已未待进]\p{Han}{1,3})`

// linesOf reads Markdown or plain prose.
func linesOf(text string) (lines []line) {
	all, indents := splitLines(text), map[int]int{}
	if strings.Contains(text, "```") || strings.Contains(text, "~~~") {
		for _, fence := range markdown.Parse(text, func(int, string, ...any) {}).Fences {
			for at := fence.From; at < fence.To; at++ {
				indents[at] = len(all[fence.From]) - len(strings.TrimSpace(all[fence.From]))
			}
		}
	}
	var wrapped []string
	flush := func() {
		if len(wrapped) > 0 {
			lines = append(lines, proseLine(unwrap(wrapped), len(lines) == 0))
		}
		wrapped = nil
	}
	for at, written := range all {
		indent, inCode := indents[at]
		body := strings.TrimSpace(written)
		switch {
		case inCode && body != "":
			flush()
			// Space counts in code, but not that by which the whole block is set in.
			code := written[min(indent, strings.Index(written, body)):]
			says, refs := withoutRefs(code)
			lines = append(lines, line{shown: code, says: says + "\n", refs: refs})
		case strings.Trim(body, "-*_|: ") == "" || bookkeeping.MatchString(body):
			flush()
		default:
			alone := body[0] == '|' || body[0] == '#' && strings.HasPrefix(strings.TrimLeft(body, "#"), " ")
			if alone || markdown.ListMarker.MatchString(body) || strings.HasPrefix(body, "[ ]") {
				flush()
			}
			if wrapped = append(wrapped, strings.TrimLeft(body, "> ")); alone {
				flush()
			} else if body[0] == '>' && len(wrapped) == 1 {
				wrapped[0] = body
			}
		}
	}
	flush()
	return lines
}

// splitLines takes any line ending, and drops trailing blanks.
func splitLines(text string) []string {
	lines := strings.Split(strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"), "\n")
	for i := range lines {
		lines[i] = strings.TrimRightFunc(lines[i], unicode.IsSpace)
	}
	return lines
}

func unwrap(wrapped []string) string { return markdown.OneLine(strings.Join(wrapped, " ")) }

func proseLine(text string, first bool) line {
	l := line{shown: text}
	open := opener.FindStringSubmatch(text)
	heading, box, rest := open[1] != "", open[3] != "", text[len(open[0]):]
	if len(open[2]) > 1 && open[2] != "•" {
		l.label, l.local = canonical(strings.TrimRight(open[2], ".)")), true
	}
	if heading || box {
		rest, _ = markdown.WithoutMarks(rest)
	}
	if m := ownLabel.FindStringSubmatch(rest); m != nil && (m[5] == "" || !measures.MatchString(rest[len(m[0])-len(m[6]):])) {
		after, dotted := rest[len(m[0]):], strings.Contains(m[3]+m[5], ".")
		listed := strings.ContainsAny(m[6], ".)、．）") && (after == "" || !unicode.IsDigit(rune(after[0])))
		// Elsewhere a number that opens a line may well be a fact, as in "404: no such page".
		if own := (heading || box) && (m[5] == "" || dotted || listed || first); own || m[5] == "" && m[1] == "**" || m[5] != "" && dotted {
			l.label, l.local = canonical(m[3]+m[4]+m[5]), !dotted && m[4] == "" && (!heading || isStep(m[2]) || m[2] == "")
			if own {
				rest = strings.TrimSpace(m[1] + strings.Trim(m[6], `\.)、．）:： `) + " " + after)
			}
		}
	}
	if strings.HasPrefix(rest, "|") {
		rest = tableRow(markdown.Cells(rest))
	}
	l.says, l.refs = withoutRefs(withoutOrder(rest))
	if open[4] != "" {
		l.says = "optional " + l.says
	}
	l.says = tighten(markdown.OneLine(l.says))
	return l
}

// tighten drops the spaces beside Chinese and Japanese characters, where a line may be wrapped anywhere.
func tighten(text string) string {
	words := strings.Split(text, " ")
	var out strings.Builder
	for i, word := range words {
		if i > 0 {
			before, _ := utf8.DecodeLastRuneInString(words[i-1])
			if after, _ := utf8.DecodeRuneInString(word); !isWide(before) && !isWide(after) {
				out.WriteByte(' ')
			}
		}
		out.WriteString(word)
	}
	return out.String()
}

func isWide(r rune) bool { return r >= 0x3000 && r <= 0x9fff || r >= 0xff00 && r <= 0xffef }

// tableRow writes a row anew. In one about a task, a status is a tick and a number may be an id.
func tableRow(cells []string) string {
	if opensWithTask.MatchString(cells[0]) {
		for i, cell := range cells {
			if statusCell.MatchString(cell) {
				cells[i] = ""
			} else if strings.Trim(cell, "0123456789., ") == "" {
				cells[i] = "part " + cell
			}
		}
	}
	return "| " + strings.Join(cells, " | ") + " |"
}
