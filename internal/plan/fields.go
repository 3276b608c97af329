package plan

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/felloe-hq/felloe/internal/vocab"
)

type fieldKind uint8

const (
	noField fieldKind = iota
	filesField
	dependsField
	acceptanceField
	requirementsField
	statusField
	parallelField
	waveField
	tierField
	designField
)

// fieldNamed knows the labels that plans use, in the languages seen.
func fieldNamed(name string) fieldKind {
	name, _, _ = strings.Cut(name, " — ")
	name = strings.TrimFunc(withoutRemarks(name), func(r rune) bool { return !unicode.IsLetter(r) })
	switch strings.ToLower(name) {
	case "file", "files", "files to modify", "files to create", "files to change", "files to create/modify", "files changed",
		"affected files", "target files", "deliverable", "deliverables", "write scope",
		"文件", "涉及文件", "受影响文件", "影响文件", "文件范围", "修改文件", "対象ファイル":
		return filesField
	case "depends", "depends on", "depends_on", "depends-on", "dependency", "dependencies", "blocked by",
		"依赖", "前置依赖", "依赖任务", "前置任务", "依赖关系", "依存":
		return dependsField
	case "ac", "acceptance", "acceptance criteria", "completion criteria", "success criteria", "done when",
		"definition of done", "independent test", "验收", "验收标准", "验收条件", "完成标准", "验证命令":
		return acceptanceField
	case "requirement", "requirements", "validates", "需求", "关联需求", "要件":
		return requirementsField
	case "status", "状态", "执行状态":
		return statusField
	case "parallel", "parallelizable", "可并行":
		return parallelField
	case "wave", "波次", "执行波次":
		return waveField
	case "tier", "model tier":
		return tierField
	case "spec", "design", "design doc", "design document", "design reference", "设计文档":
		return designField
	}
	return noField
}

// field is a labelled value. It spans its label's line and the list or table below it.
type field struct {
	span
	kind  fieldKind
	value string
}

// label reads "**Key**: v", "**Key:** v", "- Key：v", "_Key: v_", "| Key | v |" and "#### Key".
func label(l line) (fieldKind, string) {
	body := l.body()
	if l.kind == example || l.kind == checkboxLine || body == "" {
		return noField, ""
	}
	if body[0] == '|' {
		if row := cells(body); len(row) == 2 {
			return fieldNamed(row[0]), row[1]
		}
		return noField, ""
	}
	name, value, found := strings.Cut(body, ":")
	if wide, _, ok := strings.Cut(name, "："); ok {
		name, value, found = wide, body[len(wide)+len("："):], true
	}
	alone := l.kind == headingLine || strings.HasPrefix(body, "**") && strings.HasSuffix(body, "**")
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
	return fieldNamed(name), strings.TrimSpace(value)
}

func cells(row string) []string {
	all := strings.Split(strings.Trim(strings.ReplaceAll(row, `\|`, "¦"), "|"), "|")
	for i, cell := range all {
		all[i] = strings.TrimSpace(cell)
	}
	return all
}

func isTableRow(l line) bool { return l.kind == prose && strings.HasPrefix(l.body(), "|") }

func isTableRule(l line) bool { return isTableRow(l) && strings.Trim(l.text, "|:- ") == "" }

func (m *markdown) isTableHead(at int) bool { return at+1 < len(m.lines) && isTableRule(m.lines[at+1]) }

// fields returns the labelled values in s.
func (m *markdown) fields(s span) []field {
	var found []field
	for at := s.from; at < s.to; at++ {
		kind, value := label(m.lines[at])
		if kind == noField || m.isTableHead(at) {
			continue
		}
		f := field{span: span{at, at + 1}, kind: kind, value: value}
		if !isTableRow(m.lines[at]) {
			m.extend(&f, s.to)
		}
		found = append(found, f)
		at = f.to - 1
	}
	return found
}

// extend takes into f the lines below its label that belong to it, up to the line end.
func (m *markdown) extend(f *field, end int) {
	head := m.lines[f.from]
	ownsListBelow := f.value == "" && !head.listItem()
	for at := f.from + 1; at < end; at++ {
		l := m.lines[at]
		var belongs bool
		switch kind, _ := label(l); {
		case l.text == "":
			continue
		case kind != noField && l.indent <= head.indent && !isTableRow(l), l.kind == headingLine:
		case l.kind == checkboxLine && f.kind != acceptanceField:
		case l.kind == example:
			belongs = f.kind == acceptanceField && f.value == "" && (f.to == f.from+1 || m.lines[at-1].kind == example)
		case head.kind == headingLine:
			belongs = !isRule(l)
		default:
			belongs = l.indent > head.indent || ownsListBelow && (l.listItem() || isTableRow(l))
		}
		if !belongs {
			return
		}
		f.to = at + 1
	}
}

// entry is a field's value, or one item or row below it.
type entry struct {
	text string
	at   int
}

func (m *markdown) entries(f field) []entry {
	var found []entry
	if f.value != "" {
		found = append(found, entry{m.wrapped(f.value, f.from), f.from})
	}
	for at := f.from + 1; at < f.to; at++ {
		switch l := m.lines[at]; {
		case l.kind == example:
			return append(found, entry{m.render(span{at, f.to}), at})
		case l.text == "" || isTableRule(l) || m.isTableHead(at):
		case l.kind == checkboxLine:
			b := within(m.boxes, span{at, at + 1})[0]
			found = append(found, entry{strings.TrimSpace(b.id + " " + b.text), at})
		case l.listItem() || l.indent == 0 || len(found) == 0:
			found = append(found, entry{m.wrapped(listMarker.ReplaceAllString(l.body(), ""), at), at})
		}
	}
	return found
}

// withoutRemarks drops what is in parentheses, other than inside backticks or a path.
func withoutRemarks(text string) string {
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

var (
	yes         = regexp.MustCompile(`(?i)^[^\pL]*(?:yes|true|是|可)`)
	no          = regexp.MustCompile(`(?i)^[^\pL]*(?:no\b|false|否|不)`)
	firstNumber = regexp.MustCompile(`\d{1,6}`)
)

// readFields fills u from the labelled values in its text. A value inside one of parts speaks for
// that part alone, so files and dependencies are whole only if the task or every part gives them.
func (m *markdown) readFields(u *unit, s span, parts []span) {
	owners := map[fieldKind][]int{}
	var paths []mention
	for _, f := range m.fields(s) {
		owner := -1
		if before := within(parts, span{s.from, f.from + 1}); len(before) > 0 && before[len(before)-1].holds(f.from) {
			owner = len(before) - 1
		}
		entries := m.entries(f)
		switch f.kind {
		case filesField:
			paths = append(paths, m.declaredPaths(entries)...)
		case dependsField:
			if !m.readDependencies(u, entries, owner >= 0) {
				continue
			}
		case acceptanceField:
			for _, e := range entries {
				u.accepts = append(u.accepts, mention{e.text, m.at(e.at)})
			}
		case requirementsField:
			if b := within(m.boxes, span{s.from, f.from}); len(b) == 0 || !b[len(b)-1].optional {
				u.requirements = append(u.requirements, mention{f.value, m.at(f.from)})
			}
		default:
			if owner < 0 {
				u.readSetting(f)
			}
		}
		owners[f.kind] = append(owners[f.kind], owner)
	}
	whole := func(kind fieldKind) bool {
		return slices.Contains(owners[kind], -1) || len(parts) > 0 && len(distinct(owners[kind])) == len(parts)
	}
	u.listed = whole(dependsField)
	if whole(filesField) {
		u.paths = paths
	}
}

func (u *unit) readSetting(f field) {
	switch tier := vocab.Tier(strings.ToLower(strings.Trim(withoutRemarks(f.value), "`*_. "))); {
	case f.kind == tierField && tier.Known():
		u.task.Tier = string(tier)
	case f.kind == parallelField && yes.MatchString(f.value):
		u.peers = "parallel"
	case f.kind == parallelField && no.MatchString(f.value):
		u.barrier = true
	case f.kind == waveField:
		u.wave = waveNumber(f.value)
	}
}
