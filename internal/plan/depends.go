package plan

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// dependency is what a task says it needs: one id, a range of them, or everything before it.
type dependency struct {
	id, through string
	everything  bool
	at          place
	// ofStep means that one step of the task declares it.
	ofStep bool
}

var (
	nothing    = regexp.MustCompile(`(?i)^[^\pL\d]*(?:$|(?:none|nothing|n/?a|nil|no)\b|无|没有|なし)`)
	everything = regexp.MustCompile(`(?i)^[^\pL\d]*(?:all(?:\s+(?:the|of|previous|prior|preceding|earlier|other|above|tasks))*|(?:全部|所有)\p{Han}*)[^\pL\d]*$`)
	taskRef    = regexp.MustCompile(`(?i)(?:\b(tasks?|iterations?)[-_ ]?#?|(任务)\s*|\b(t-?))?(` + number + `)`)
	listGap    = regexp.MustCompile("(?i)^(?:[\\s,，、;；/&+#*`\\[\\]\"]|and|和|与|及)*$")
	rangeGap   = regexp.MustCompile("(?i)^[\\s*`]*(?:[-–—~～]|\\.\\.+|to|through|至|到)[\\s*`]*$")
	listEnd    = regexp.MustCompile("(?i)^[\\s*`_]*(?:$|-(?:[\\s\\d]|t-?\\d|task)|\\.(?:\\W|$)|[–—~～,，、;；/&+\\]\"。]|and\\b|to\\b|through\\b|[和与及至到])")
	// alongside starts the part of a value that names tasks which are not waited for.
	alongside = regexp.MustCompile(`(?i)(?:can|may) (?:be )?(?:run|done)|parallel|independent|\bblocks\b|可与|可并行|后置任务|并行任务|\|\s*\*\*`)
	stageRef  = regexp.MustCompile(`(?i)(?:phase|wave|阶段|波次)\s*\d|\ball\b`)
)

// maxGap is the longest run of separators between two ids of a list.
const maxGap = 40

// readDependencies adds what a dependency field lists, and reports whether all of it was understood.
func (m *markdown) readDependencies(u *unit, entries []entry, ofStep bool) bool {
	understood := len(entries) > 0
	for _, e := range entries {
		if m.numbers += countNumbers(e.text); m.numbers > maxEdges {
			m.refusal = cmp.Or(m.refusal, tooManyEdges(m.at(e.at)))
			return false
		}
		found, ok := parseDependencies(e.text, m.at(e.at))
		for _, d := range found {
			d.ofStep = ofStep
			u.dependencies = append(u.dependencies, d)
		}
		if !ok {
			understood = false
			m.warn(e.at, "the dependency %q is not a list of task ids, so task %s keeps its place in the file", e.text, u.task.Id)
		}
	}
	return understood
}

// countNumbers is a quick bound on the ids in text.
func countNumbers(text string) (n int) {
	for range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '.' && (r < '0' || r > '9') }) {
		n++
	}
	return n
}

func parseDependencies(value string, at place) (found []dependency, understood bool) {
	value = withoutRemarks(value)
	if cut := alongside.FindStringIndex(value); cut != nil {
		value = value[:cut[0]]
	}
	switch {
	case nothing.MatchString(value):
		return nil, true
	case everything.MatchString(value):
		return []dependency{{everything: true, at: at}}, true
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
			found[len(found)-1].through = id
		} else {
			found = append(found, dependency{id: id, at: at})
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

// canonical makes the spellings of one id equal: TASK-002, Task 2 and 002; T-007 and T007.
func canonical(id string) string {
	id = strings.ToLower(strings.TrimSpace(id))
	prefix := ""
	if rest, ok := strings.CutPrefix(id, "task"); ok {
		id = rest
	} else if rest, ok := strings.CutPrefix(id, "t"); ok {
		prefix, id = "t", rest
	}
	return prefix + strings.TrimLeft(strings.TrimLeft(id, "-_ "), "0")
}
