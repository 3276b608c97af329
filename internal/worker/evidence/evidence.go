// Package evidence finds what a change did to the tests themselves, which green checks cannot show:
// deleted tests, added skips, and edits to what the checks run. It matches patterns, and starts no process.
package evidence

import (
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

const (
	// maxListed is how many entries one list of the evidence has.
	maxListed = 50
	// maxEntry is how many characters of a test's name or of a line are shown.
	maxEntry = 200
	// maxTracked bounds the tests and marks held in memory, on each side of a change.
	maxTracked = 100_000
)

// Survey examines one change.
type Survey struct {
	changes   []*pb.FileChange
	languages []language
	gate      gate
}

// NewSurvey starts from the changed files, the check commands, and the files as the change leaves them.
func NewSurvey(changes []*pb.FileChange, commands []string, root fs.FS) *Survey {
	return &Survey{changes: changes, gate: newGate(commands, root)}
}

// Files returns those whose diff Read needs. Often there are none.
func (s *Survey) Files() []string {
	var files []string
	for _, change := range s.changes {
		if file := change.GetPath(); isTest(file) || holdsInlineTests(file) || s.gate.partOf(file) != nil {
			files = append(files, file)
		}
	}
	return files
}

// Read takes a unified diff of Files that shows every line of each, with no renames. Beside the
// evidence it returns the files to lay over the base for the RED proof, if there is one to make.
func (s *Survey) Read(diff io.Reader) (found *pb.TestEvidence, proof []string, err error) {
	var before, after inventory
	gateEdits := map[string]bool{}
	err = readDiff(diff, func(file string) (was, now lineReader) {
		if part := s.gate.partOf(file); part != nil {
			return compare(part, func() { gateEdits[file] = true })
		}
		if s.languages == nil {
			s.languages = languages()
		}
		language := languageOf(s.languages, file)
		return before.scan(file, language), after.scan(file, language)
	})
	if err != nil {
		return nil, nil, err
	}
	found = &pb.TestEvidence{Deleted: Abridge(s.deleted(&before, &after)), Skips: Abridge(addedMarks(before.marks, after.marks))}
	var writesTests bool
	for _, change := range s.changes {
		file := change.GetPath()
		if gateEdits[file] || s.gate.isAllOf(file) {
			found.GateEdits = append(found.GateEdits, file)
		}
		if isTest(file) {
			// Deletions go along, or a moved test would be there twice.
			proof, writesTests = append(proof, file), writesTests || change.GetStatus() != "deleted"
		}
	}
	found.GateEdits = Abridge(found.GetGateEdits())
	switch {
	case !writesTests && !writesInlineTests(before.cases, after.cases):
		found.RedProof = pb.RedProof_RED_PROOF_NO_TESTS
	case writesTests && len(proof) < len(s.changes):
		return found, proof, nil
	}
	return found, nil, nil
}

// deleted names a deleted file when none of it lives on, and otherwise each test that is gone.
func (s *Survey) deleted(before, after *inventory) []string {
	if before.overflowed || after.overflowed {
		return []string{fmt.Sprintf("(not compared: the changed files hold more than %d tests or marks)", maxTracked)}
	}
	had, lost := map[string]int{}, map[string][]string{}
	for _, c := range before.cases {
		had[c.file]++
	}
	for _, c := range unmatched(before.cases, after.cases) {
		lost[c.file] = append(lost[c.file], c.file+": "+c.name)
	}
	// A file with no tests that can be told apart has moved if its name or its contents turn up again.
	arrived := map[string]bool{}
	for _, change := range s.changes {
		if file := change.GetPath(); change.GetStatus() == "added" && isTest(file) {
			arrived[path.Base(file)], arrived[after.contents[file]] = true, true
		}
	}
	var deleted []string
	for _, change := range s.changes {
		file := change.GetPath()
		moved := had[file] == 0 && (arrived[path.Base(file)] || arrived[before.contents[file]])
		if change.GetStatus() == "deleted" && isTest(file) && !moved && len(lost[file]) == had[file] {
			deleted = append(deleted, file)
		} else {
			deleted = append(deleted, lost[file]...)
		}
	}
	return deleted
}

// unmatched returns the tests of was that now has neither under the same name nor with the same body.
func unmatched(was, now []testCase) []testCase {
	for _, key := range []func(testCase) testCase{
		func(c testCase) testCase { return c },
		func(c testCase) testCase { return testCase{file: c.file, name: c.name} },
		func(c testCase) testCase { return testCase{name: c.name, body: c.body} },
		func(c testCase) testCase { return testCase{body: c.body} },
		func(c testCase) testCase { return testCase{name: c.name} },
	} {
		was, now = without(was, now, key), without(now, was, key)
	}
	return was
}

// without drops one item for each of others that has the same key.
func without[T any, K comparable](items, others []T, key func(T) K) []T {
	count := make(map[K]int, len(others))
	for _, other := range others {
		count[key(other)]++
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		count[key(item)]--
		return count[key(item)] >= 0
	})
}

// addedMarks leaves out a mark that has moved along with its test.
func addedMarks(was, now []mark) []string {
	itself := func(m mark) mark { return m }
	was, now = without(was, now, itself), without(now, was, itself)
	var added []string
	for _, m := range without(now, was, func(m mark) mark { return mark{test: m.test, line: m.line} }) {
		added = append(added, m.file+": "+m.line)
	}
	return added
}

// writesInlineTests reports whether tests that share a file with the code are new or altered.
func writesInlineTests(was, now []testCase) bool {
	return len(without(now, was, func(c testCase) uint64 { return c.body })) > 0
}

// Abridge keeps a list short enough for a prompt, and says how much it leaves out.
func Abridge(list []string) []string {
	if len(list) <= maxListed {
		return list
	}
	return append(list[:maxListed:maxListed], fmt.Sprintf("(and %d more)", len(list)-maxListed))
}
