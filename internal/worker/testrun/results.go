package testrun

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/felloe-hq/felloe/internal/lazy"
)

const (
	maxMessage = 2 << 10
	maxLine    = 64 << 10
)

// missing matches the first line of an error that says that the code under test is not there yet.
var missing = lazy.Compile(`^(\w+\.)*(ImportError|ModuleNotFoundError|NotImplementedError|NoSuchMethodError|NoClassDefFoundError|NoMethodError)\b` +
	`|^AttributeError: .*(has no attribute|does not have the attribute)` +
	`|^TypeError\b.*(\(\) (takes|missing|got) .*argument|is not a (function|constructor))` +
	`|does not provide an export named|Cannot find (module|package) |Named export .* not found` +
	`|(?i:\b(not (yet )?implemented|unimplemented)\b)`)

// thrown is the status of a test that ended in an error other than an assertion's.
func thrown(message string) Status {
	first, _, _ := strings.Cut(message, "\n")
	// A None where an object was due is a wrong value, not a missing name.
	if missing.MatchString(first) && !strings.Contains(first, "'NoneType' object") {
		return Broken
	}
	return Crashed
}

// clip makes a message plain and short.
func clip(message string) string {
	message = strings.TrimSpace(ansi.Strip(message))
	if len(message) > maxMessage {
		message = message[:maxMessage] + "…"
	}
	return strings.Clone(strings.ToValidUTF8(message, ""))
}

// extend adds to a message until it is too long to be shown whole.
func extend(message, more string) string {
	return message + more[:min(len(more), max(0, maxMessage+64-len(message)))]
}

// fromRoot makes a path the same in every worktree.
func fromRoot(root, path string) string {
	if rel, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	if target, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(path) && target != path {
		return fromRoot(root, target)
	}
	return path
}

// lines yields the lines of r, and one that is too long in pieces.
func lines(r io.Reader) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		buffered := bufio.NewReaderSize(r, maxLine)
		for {
			if line, _, err := buffered.ReadLine(); err != nil || !yield(line) {
				return
			}
		}
	}
}

type testKey struct{ suite, name string }

// numberRepeats tells apart the tests of one run that share a name, by their order.
func numberRepeats(tests []Test) []Test {
	seen := map[testKey]int{}
	for i := range tests {
		test := &tests[i]
		first := testKey{test.Suite, test.Name}
		for test.Name != "" && seen[testKey{test.Suite, test.Name}] > 0 {
			seen[first]++
			test.Name = first.name + " #" + strconv.Itoa(seen[first])
		}
		seen[testKey{test.Suite, test.Name}] = 1
	}
	return tests
}

// merge gives each test its last result, where a skip counts only if it never ran.
func merge(runs [][]Test) []Test {
	last := map[testKey]Test{}
	for _, run := range runs {
		for _, test := range run {
			key := testKey{test.Suite, test.Name}
			if _, ran := last[key]; !ran || test.Status != Skipped {
				last[key] = test
			}
		}
	}
	return slices.SortedFunc(maps.Values(last), func(a, b Test) int {
		return cmp.Or(cmp.Compare(a.Suite, b.Suite), cmp.Compare(a.Name, b.Name))
	})
}

// record is a line that the hooks for JavaScript and Python write.
type record struct {
	// ID, if any, lets a later record replace this one, which so can say what holds if the process dies.
	ID                  string
	File, Name, Message string
	// Outcome is passed, skipped, failed, threw or broken. Anything else withdraws the record.
	Outcome string
}

func readRecords(r io.Reader, root string) []Test {
	var records []record
	index := map[string]int{}
	for line := range lines(r) {
		var rec record
		if json.Unmarshal(line, &rec) != nil {
			continue // A kill cut it short.
		}
		rec.Message = clip(rec.Message)
		if i, found := index[rec.ID]; found && rec.ID != "" {
			records[i] = rec
			continue
		}
		index[rec.ID] = len(records)
		records = append(records, rec)
	}
	statuses := map[string]Status{"passed": Passed, "skipped": Skipped, "failed": Failed, "threw": Crashed, "broken": Broken}
	var tests []Test
	for _, rec := range records {
		status, found := statuses[rec.Outcome]
		if status == Crashed {
			status = thrown(rec.Message)
		}
		if found {
			tests = append(tests, Test{fromRoot(root, rec.File), strings.ReplaceAll(rec.Name, root, "."), status, rec.Message})
		}
	}
	return numberRepeats(tests)
}
