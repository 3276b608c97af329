package planedit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/lazy"
)

// ref is a number that may name a task, a step or a requirement. It is as good as another number only if both name the same.
type ref struct {
	id string
	// kind is the word before it, such as "task" or "fr", if there is one.
	kind string
}

// ofWork reports whether it can hardly mean anything but a task or a step, as "section 2" or "FR-2" can.
func (r ref) ofWork() bool {
	return slices.Contains([]string{"task", "subtask", "phase", "iteration", "t", "任务", "阶段", "タスク"}, r.kind)
}

const (
	placeholder = "\x00"
	taskID      = `(?:` + unitOfWork + `[-_ #]*` + ordinal + `|\bt-?` + number + `)`
	criterion   = `(?:(?:\b|_)(?:requirements?|validates|user stor(?:y|ies))|需求|要件|用户故事)[-_ #:：*]*` + number + `|\b(?-i:US|(?:[A-Z]{2,5}-){1,2}|AC|FR|SC)` + number
	gap         = `[` + "`" + `*\]]*(?: ?(?:[-–—~～,，、/&+和与及至到]|\.\.+|→|and|or|to|through)){1,2} ?[` + "`" + `*\[#]*`
	moreIDs     = `(?:` + gap + `(?:` + taskID + `|` + number + `))*`
	orderField  = `(?:(?:\b|_)(?:depends(?:[-_ ]on)?|dependenc(?:y|ies)|blocked by)|(?:^|[*_(]|\| )(?:after|blocks|wave)|(?:前置)?依赖(?:任务|关系|于)?|(?:前置|后置)任务|(?:执行)?波次|依存)`
)

var (
	refList = lazy.Compile(`(?i)(?:` + criterion + `|` + taskID + `|\b\d+(?:\.\d+)+[a-z]?)(?:` + gap + number + `)*`)
	oneRef  = lazy.Compile(number + `|\b[A-H]\d*\b|[一二三四五六七八九十]+`)
	// refKind splits a list into the word that says what it names, and the numbers.
	refKind = lazy.Compile(`(?i)^(?:(` + unitOfWork + `)|\D*)`)
	order   = lazy.Compile(`(?i)[*_(（]*(?:` + orderField + `[*_ ]*[:：|][*_ \[` + "`" + `#]*(?:(?:` + taskID + `|` + number + `)` + moreIDs + `|none(?:\b|_)|无)|` +
		`(?:` + orderField + `|\bafter) ?` + taskID + moreIDs + `)[*_)）\]` + "`" + `]*|\[P\]|\(P\)`)
	// mayOrder spares nearly every line the search for order.
	mayOrder      = []string{"depend", "block", "after", "wave", "依", "置任务", "波次", "[p]", "(p)"}
	counted       = lazy.Compile(`^ ?[a-z%]`)
	namesTask     = lazy.Compile(`(?i)` + taskID)
	opensWithTask = lazy.Compile(`(?i)^[^\pL\d]*(?:` + taskID + `|` + number + `$)`)
)

// withoutOrder drops what only says when a task runs. The schedule follows that, and no code does.
func withoutOrder(text string) string {
	if lower := strings.ToLower(text); !slices.ContainsFunc(mayOrder, func(word string) bool { return strings.Contains(lower, word) }) {
		return text
	}
	return replaceAll(order, text, func(found, after string) string {
		// As in "After: 30 requests".
		if counted.MatchString(after) && strings.Contains(found, ":") && !namesTask.MatchString(found) && unicode.IsDigit(rune(found[len(found)-1])) {
			return found
		}
		return " "
	})
}

func withoutRefs(text string) (says string, refs []ref) {
	if !strings.ContainsAny(text, "0123456789一二三四五六七八九十") && !strings.Contains(text, "ask ") {
		return text, nil
	}
	says = replaceAll(refList, text, func(list, after string) string {
		opening := refKind.FindStringSubmatch(list)
		kind := strings.ToLower(strings.Trim(opening[0], "-_ #:：*|"))
		switch {
		case opening[1] != "":
			kind = ""
		case strings.HasPrefix(kind, "user") || kind == "用户故事":
			kind = "us"
		case strings.HasPrefix(kind, "requirement") || kind == "validates" || kind == "需求" || kind == "要件":
			kind = "requirement"
		}
		numbers := list[len(opening[0]):]
		return opening[0] + replaceAll(oneRef, numbers, func(id, rest string) string {
			if rest == "" && (opening[0] == "" || id != strings.TrimLeft(numbers, "-_ #")) && measures.MatchString(after) {
				return id
			}
			refs = append(refs, ref{kind + canonical(id), cmp.Or(strings.TrimSuffix(strings.ToLower(opening[1]), "s"), kind)})
			return placeholder
		})
	})
	return says, refs
}

// replaceAll is ReplaceAllStringFunc with a view of what follows each match.
func replaceAll(pattern *lazy.Regexp, text string, with func(found, after string) string) string {
	var out strings.Builder
	copied := 0
	for _, at := range pattern.FindAllStringIndex(text, -1) {
		out.WriteString(text[copied:at[0]] + with(text[at[0]:at[1]], text[at[1]:]))
		copied = at[1]
	}
	return out.String() + text[copied:]
}

func isStep(word string) bool {
	return strings.HasPrefix(strings.ToLower(word), "step") || word == "步骤" || word == "第"
}

// canonical spells alike the ids that mean the same: "Task-001" and "1", "T005" and "t5", "FR-001" and "fr1".
func canonical(id string) string {
	id = strings.TrimPrefix(strings.ToLower(id), "task")
	digits := strings.IndexFunc(id, unicode.IsDigit)
	if digits < 0 {
		return id
	}
	return strings.Trim(id[:digits], "-_ ") + cmp.Or(strings.TrimLeft(id[digits:], "0"), "0")
}

// Gist returns what a text says, without its wrapping and any number that a renumbering might change.
func Gist(text string) string { return wordingOf(linesOf(text)).says }

// wording is a whole text, ready to be compared.
type wording struct {
	says string
	refs []ref
	// local holds what its own steps say, by their labels.
	local map[string]string
}

func wordingOf(lines []line) wording {
	w := wording{local: map[string]string{}}
	var says []string
	for _, l := range lines {
		if w.refs = append(w.refs, l.refs...); strings.Trim(l.says, "| .") != "" {
			says = append(says, l.says)
		}
		if _, known := w.local[l.label]; l.local && !known {
			w.local[l.label] = l.says
		}
	}
	w.says = tighten(strings.Join(says, " "))
	return w
}

// version is one version of a plan, with what each number names in it.
type version struct {
	tasks []written
	// names holds what each id names, and named is its inverse.
	names map[string]string
	named map[string]string
	// shifts are the amounts by which numbers have changed since the version before.
	shifts map[int]bool
}

// written is a task, ready to be compared.
type written struct {
	wording
	key, title string
}

func (v *version) name(id, says string) {
	if _, known := v.names[id]; !known && says != "" {
		v.names[id], v.named[says] = says, id
	}
}

// meaning returns what a ref in w names, or "" if it is only a number.
func (v *version) meaning(w wording, r ref) string {
	if isStep(r.kind) {
		return cmp.Or(w.local[r.id], v.names[r.id])
	}
	return v.names[r.id]
}

// literal is the text with the numbers that it has.
func (w wording) literal() string {
	parts := []string{w.says}
	for _, r := range w.refs {
		parts = append(parts, r.id)
	}
	return strings.Join(parts, placeholder)
}

// resolved is the text with what its numbers name.
func (v *version) resolved(w wording) string {
	parts := []string{w.says}
	for _, r := range w.refs {
		// The start tells names apart well enough, and a long one may be cited very often.
		meaning := cmp.Or(v.meaning(w, r), r.id)
		parts = append(parts, meaning[:min(len(meaning), 300)])
	}
	return strings.Join(parts, placeholder)
}

// same reports whether two texts differ at most in numbers that followed what they name.
func same(last *version, was wording, now *version, is wording) bool {
	if was.says != is.says || len(was.refs) != len(is.refs) {
		return false
	}
	for i, r := range was.refs {
		meant, means := last.meaning(was, r), now.meaning(is, is.refs[i])
		reworded := meant != "" && means != "" && !isStep(r.kind) && now.named[meant] == "" && last.named[means] == ""
		// A phase with no work is no task, and is renumbered with those that are.
		inStep := meant == "" && r.ofWork() && now.shifts[major(is.refs[i].id)-major(r.id)]
		if r.id != is.refs[i].id && (meant == "" || meant != means) && !reworded && !inStep {
			return false
		}
	}
	return true
}

// major returns the first number in an id.
func major(id string) (n int) {
	_, _ = fmt.Sscanf(strings.TrimPrefix(id, "t"), "%d", &n)
	return n
}

func versions(last, now *pb.Plan) (was, is *version) {
	was, is = versionOf(last), versionOf(now)
	is.shifts = map[int]bool{}
	for id, says := range is.names {
		if earlier := was.named[says]; earlier != "" && was.names[id] != says && major(id) != major(earlier) {
			is.shifts[major(id)-major(earlier)] = true
		}
	}
	return was, is
}

func versionOf(plan *pb.Plan) *version {
	v := &version{names: map[string]string{}, named: map[string]string{}}
	var labelled []line
	for _, task := range plan.GetTasks() {
		lines := linesOf(Text(plan, task))
		v.tasks = append(v.tasks, writtenOf(task, lines))
		ids := strings.Split(task.GetId(), "+")
		if len(lines) > 0 && len(ids) == 1 {
			v.name(canonical(ids[0]), cmp.Or(lines[0].says, wordingOf(lines).says))
		}
		for _, l := range lines {
			parent, _, dotted := strings.Cut(l.label, ".")
			// A number that is still in the text may be a version, unless it counts on from the task's.
			fact := dotted && strings.HasPrefix(strings.TrimLeft(l.says, "*"), placeholder) && !slices.Contains(ids, parent)
			if l.label != "" && !fact && (!l.local || len(ids) > 1 && slices.Contains(ids, l.label)) {
				labelled = append(labelled, l)
			}
		}
	}
	for _, l := range labelled {
		v.name(l.label, l.says)
	}
	for _, c := range plan.GetCriteria() {
		id, says := canonical(c.GetId()), Gist(c.GetText())
		if id != "" && unicode.IsDigit(rune(id[0])) {
			whole, _, _ := strings.Cut(id, ".")
			v.name("requirement"+whole, says)
			id = "requirement" + id
		}
		v.name(id, says)
	}
	return v
}
