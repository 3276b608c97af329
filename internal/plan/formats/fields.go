package formats

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
	"github.com/felloe-hq/felloe/internal/vocab"
)

var (
	yes         = lazy.Compile(`(?i)^[^\pL]*(?:yes|true|是|可)`)
	no          = lazy.Compile(`(?i)^[^\pL]*(?:no\b|false|否|不)`)
	firstNumber = lazy.Compile(`\d{1,6}`)
)

// readFields fills u from the labelled values in its text. A value inside one of parts speaks for
// that part alone, so files and dependencies are whole only if the task or every part gives them.
func (m *markdownFile) readFields(u *plan.Unit, s markdown.Span, parts []markdown.Span) {
	owners := map[markdown.FieldKind][]int{}
	var paths []plan.Mention
	for _, f := range m.Fields(s) {
		owner := -1
		if before := markdown.Within(parts, markdown.Span{From: s.From, To: f.From + 1}); len(before) > 0 && before[len(before)-1].Holds(f.From) {
			owner = len(before) - 1
		}
		entries := m.Entries(f)
		switch f.Kind {
		case markdown.FilesField:
			paths = append(paths, m.declaredPaths(entries)...)
		case markdown.DependsField:
			if !m.readDependencies(u, entries, owner >= 0) {
				continue
			}
		case markdown.AcceptanceField:
			for _, e := range entries {
				u.Accepts = append(u.Accepts, plan.Mention{Text: e.Text, At: m.at(e.At)})
			}
		case markdown.RequirementsField:
			if b := markdown.Within(m.Boxes, markdown.Span{From: s.From, To: f.From}); len(b) == 0 || !b[len(b)-1].Optional {
				u.Requirements = append(u.Requirements, plan.Mention{Text: f.Value, At: m.at(f.From)})
			}
		default:
			if owner < 0 {
				readSetting(u, f)
			}
		}
		owners[f.Kind] = append(owners[f.Kind], owner)
	}
	whole := func(kind markdown.FieldKind) bool {
		return slices.Contains(owners[kind], -1) || len(parts) > 0 && len(plan.Distinct(owners[kind])) == len(parts)
	}
	u.Listed = whole(markdown.DependsField)
	if whole(markdown.FilesField) {
		u.Paths = paths
	}
}

func readSetting(u *plan.Unit, f markdown.Field) {
	switch tier := vocab.Tier(strings.ToLower(strings.Trim(markdown.WithoutRemarks(f.Value), "`*_. "))); {
	case f.Kind == markdown.TierField && tier.Known():
		u.Task.Tier = string(tier)
	case f.Kind == markdown.ParallelField && yes.MatchString(f.Value):
		u.Peers = "parallel"
	case f.Kind == markdown.ParallelField && no.MatchString(f.Value):
		u.Barrier = true
	case f.Kind == markdown.WaveField:
		u.Wave = waveNumber(f.Value)
	}
}

var (
	nothing    = lazy.Compile(`(?i)^[^\pL\d]*(?:$|(?:none|nothing|n/?a|nil|no)\b|无|没有|なし)`)
	everything = lazy.Compile(`(?i)^[^\pL\d]*(?:all(?:\s+(?:the|of|previous|prior|preceding|earlier|other|above|tasks))*|(?:全部|所有)\p{Han}*)[^\pL\d]*$`)
	taskRef    = lazy.Compile(`(?i)(?:\b(tasks?|iterations?)[-_ ]?#?|(任务)\s*|\b(t-?))?(` + markdown.NumberPattern + `)`)
	listGap    = lazy.Compile("(?i)^(?:[\\s,，、;；/&+#*`\\[\\]\"]|and|和|与|及)*$")
	rangeGap   = lazy.Compile("(?i)^[\\s*`]*(?:[-–—~～]|\\.\\.+|to|through|至|到)[\\s*`]*$")
	listEnd    = lazy.Compile("(?i)^[\\s*`_]*(?:$|-(?:[\\s\\d]|t-?\\d|task)|\\.(?:\\W|$)|[–—~～,，、;；/&+\\]\"。]|and\\b|to\\b|through\\b|[和与及至到])")
	// alongside starts the part of a value that names tasks which are not waited for.
	alongside = lazy.Compile(`(?i)(?:can|may) (?:be )?(?:run|done)|parallel|independent|\bblocks\b|可与|可并行|后置任务|并行任务|\|\s*\*\*`)
	stageRef  = lazy.Compile(`(?i)(?:phase|wave|阶段|波次)\s*\d|\ball\b`)
)

// maxGap is the longest run of separators between two ids of a list.
const maxGap = 40

// readDependencies adds what a dependency field lists, and reports whether all of it was understood.
func (m *markdownFile) readDependencies(u *plan.Unit, entries []markdown.Entry, ofStep bool) bool {
	understood := len(entries) > 0
	for _, e := range entries {
		if err := m.numbers.Add(countNumbers(e.Text), m.at(e.At)); err != nil {
			m.refusal = cmp.Or(m.refusal, err)
			return false
		}
		found, ok := parseDependencies(m.inTaskWords(e.Text), m.at(e.At))
		for _, d := range found {
			d.OfStep = ofStep
			u.Dependencies = append(u.Dependencies, d)
		}
		if !ok {
			understood = false
			m.warn(e.At, "the dependency %q is not a list of task ids, so task %s keeps its place in the file", e.Text, u.Task.Id)
		}
	}
	return understood
}

var stageBeforeNumber = lazy.Compile(`([A-Za-z]+?|阶段|步骤)s?\s*(\d)`)

// inTaskWords turns "Phase 2" into "task 2" where the tasks are phases.
func (m *markdownFile) inTaskWords(text string) string {
	if len(m.stage) < 2 || m.stage == taskWord {
		return text
	}
	return stageBeforeNumber.ReplaceAllStringFunc(text, func(found string) string {
		if match := stageBeforeNumber.FindStringSubmatch(found); strings.EqualFold(match[1], m.stage) {
			return " task " + match[2]
		}
		return found
	})
}

// countNumbers is a quick bound on the ids in text.
func countNumbers(text string) (n int) {
	for range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '.' && (r < '0' || r > '9') }) {
		n++
	}
	return n
}

func parseDependencies(value string, at plan.Place) (found []plan.Dependency, understood bool) {
	value = markdown.WithoutRemarks(value)
	if cut := alongside.FindStringIndex(value); cut != nil {
		value = value[:cut[0]]
	}
	switch {
	case nothing.MatchString(value):
		return nil, true
	case everything.MatchString(value):
		return []plan.Dependency{{Everything: true, At: at}}, true
	}
	end, prefix := 0, ""
	for _, match := range taskRef.FindAllStringSubmatchIndex(value, -1) {
		gap, id := value[end:match[0]], value[match[8]:match[9]]
		isRange := len(found) > 0 && len(gap) <= maxGap && rangeGap.MatchString(gap)
		switch {
		case match[6] >= 0:
			prefix = value[match[6]:match[7]]
		case match[0] < match[8]:
			prefix = ""
		case len(gap) > maxGap || !isRange && !listGap.MatchString(gap) || !listEnd.MatchString(value[match[1]:]):
			// A bare number in a sentence, such as the one in "Node 18".
			continue
		}
		if prefix != "" {
			id = prefix + id
		} else if match[2] >= 0 && value[match[8]-1] == '-' {
			id = value[match[0]:match[1]]
		}
		if isRange {
			found[len(found)-1].Through = id
		} else {
			found = append(found, plan.Dependency{ID: id, At: at})
		}
		end = match[1]
	}
	return found, len(found) > 0 && !stageRef.MatchString(value)
}

// waveNumber counts from 1, so that 0 can mean no wave.
func waveNumber(value string) int {
	n, err := strconv.Atoi(firstNumber.FindString(value))
	if err != nil {
		return 0
	}
	return n + 1
}
