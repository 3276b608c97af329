package planedit

import (
	"path"
	"slices"
	"strings"
	"sync"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/lazy"
)

// toolState matches the files in which planning tools record progress, and Task Master's copies of its tasks.
var toolState = lazy.Compile(`^(?:\.openspec\.yaml|spec\.json|tasks\.meta\.json|\.?state\.json|progress\.md|task_\d+[^/]*\.(?:txt|md))$`)

// Documents returns the paths of the documents that were changed, added or removed. The files that list
// the tasks count only for what they say beside them, and go by the name of the first.
func Documents(last, now *pb.Plan) (changed []string) {
	both := sync.OnceValues(func() (was, is *version) { return versions(last, now) })
	sameProse := func(a, b string) bool {
		if a == b {
			return true
		}
		was, is := both()
		return same(was, wordingOf(linesOf(a)), is, wordingOf(linesOf(b)))
	}
	before, after := documentsOf(last), documentsOf(now)
	for name := range before {
		if _, still := after[name]; !still {
			changed = append(changed, name)
		}
	}
	for name, content := range after {
		earlier, known := before[name]
		prose := slices.Contains([]string{".md", ".markdown", ".txt"}, strings.ToLower(path.Ext(name)))
		if !known || prose && !sameProse(earlier, content) || !prose && plain(earlier) != plain(content) {
			changed = append(changed, name)
		}
	}
	// A changed document explains a change in the criteria.
	if !sameProse(beforeSpecs(last.GetPreamble()), beforeSpecs(now.GetPreamble())) || len(changed) == 0 && criteriaChanged(last, now, both) {
		changed = append(changed, path.Base(now.GetSource()))
	}
	slices.Sort(changed)
	return slices.Compact(changed)
}

func plain(text string) string { return strings.TrimRight(strings.Join(splitLines(text), "\n"), "\n") }

// beforeSpecs leaves out the specification, which moves into the preamble once a plan has many tasks.
func beforeSpecs(preamble string) string {
	own, _, _ := strings.Cut("\n\n"+preamble, "\n\nFrom `specs/")
	return own
}

// documentsOf returns what travels with a plan, without its task files and the tools' own.
func documentsOf(plan *pb.Plan) map[string]string {
	files := map[string]bool{plan.GetSource(): true}
	for _, file := range plan.GetOwnPaths() {
		files[file] = true
	}
	for _, task := range plan.GetTasks() {
		files[task.GetFile()] = true
	}
	// A document's path starts at the plan's folder, and a task file's further up.
	listsTasks := map[string]bool{}
	for file := range files {
		for more := true; more; _, file, more = strings.Cut(file, "/") {
			listsTasks[file] = true
		}
	}
	all := map[string]string{}
	for _, document := range plan.GetDocuments() {
		if name := document.GetPath(); !listsTasks[name] && !toolState.MatchString(name) {
			all[name] = document.GetContent()
		}
	}
	return all
}

// criteriaChanged reports whether a criterion was reworded, or came or went other than with a task that has it.
func criteriaChanged(last, now *pb.Plan, both func() (was, is *version)) bool {
	if slices.EqualFunc(last.GetCriteria(), now.GetCriteria(), func(a, b *pb.Criterion) bool { return a.GetText() == b.GetText() }) {
		return false
	}
	was, is := both()
	missing := func(from *pb.Plan, v *version, in *pb.Plan, other *version) (some, ofPlan bool) {
		there, ofTask := map[string]bool{}, map[string]bool{}
		for _, c := range in.GetCriteria() {
			w := wordingOf(linesOf(c.GetText()))
			there[w.literal()], there[other.resolved(w)] = true, true
		}
		for _, task := range from.GetTasks() {
			for _, c := range task.GetCriteria() {
				ofTask[c.GetText()] = true
			}
		}
		for _, c := range from.GetCriteria() {
			if w := wordingOf(linesOf(c.GetText())); !there[w.literal()] && !there[v.resolved(w)] {
				some, ofPlan = true, ofPlan || !ofTask[c.GetText()]
			}
		}
		return some, ofPlan
	}
	gone, goneOfPlan := missing(last, was, now, is)
	came, cameOfPlan := missing(now, is, last, was)
	return gone && came || goneOfPlan || cameOfPlan
}
