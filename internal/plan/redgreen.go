package plan

import (
	"slices"
	"strings"
	"unicode"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/lazy"
)

var (
	testWork = lazy.Compile(`(?i)(?:\b|_)(?:tests?|specs?)(?:\b|_)|\btesting\b|(?-i:[a-z]Tests?\b)|测试`)
	redTitle = lazy.Compile(`(?i)tests?[ -]first|must fail|^(?:task: )?\W*(?:(?:write|add|create) (?:an? |the )?)?failing (?:\w+ ){0,3}(?:tests?|specs?)\b|` +
		`\btests?\b.*\btdd\b|\btdd\b.*\btests?\b|\btests?\b.*\bred(?: phase)?\W*$|^\W*red(?: phase| tests?)?\s*(?:[:：–—(]|-\s|$|for\b)|[(\[]red(?: phase)?[)\]]|[:–—-] failing tests?\b|` +
		`测试先行|测试优先|先写测试|失败的?测试|红灯`)
	notOnlyRed = lazy.Compile(`(?i)^\W*(?:user story|用户故事|(?:fix|repair|mend|skip|remove|investigate)\b)|(?:^|[:&+–,-]|\b(?:and|then|core))\s*implement|\bgreen\b|\b(?:them|it|tests?) pass\b|修复|并实现`)
	redNotice  = lazy.Compile(`(?im)tests?[ -]first|must (?:initially )?fail|expected to fail|test that fails|` +
		`(?:should|will|to) (?:all )?fail(?: (?:initially|first|until|before|for now|because|since|at this)\b|\s*(?:[.()–—]|$))|\b(?:it|they|tests?) (?:should|will) (?:all )?fail\b|` +
		`expect(?:ed)?\W{1,6}(?:all )?(?:fail|red\b)|(?:ensure|confirm|verify|watch|see) (?:that )?(?:they|them|it|(?:the |all )?(?:new )?tests?) (?:fails?|are red|is red)|` +
		`(?:write|add|create) (?:an? |the )?failing (?:\w+ ){0,2}tests?|red phase|(?:必须|应该?|预期|确认|此时)\S{0,12}(?:失败|不通过)|先写测试`)
	// greening matches a line that writes the code or expects its tests to pass.
	greening = lazy.Compile(`(?im)^[^\pL\n]*(?:\[[^\]\n]*\]\s*|(?:step |步骤 ?|t)[\d.]+[^\pL\n]*)*(?:implement\b|(?:write|add) (?:the )?(?:minimal |minimum )?(?:implementation|code)|green\b|实现|编写\S{0,4}实现)|` +
		`^[^\n]{0,20}\bmake\b[^\n]*\bpass\b|expect(?:ed)?\W{1,6}(?:all )?pass|预期\S{0,3}通过`)
	writesTests = lazy.Compile(`(?i)^(?:task: )?(?:write|add|create) (?:\w+ )?tests? for `)
	implements  = lazy.Compile(`(?i)^(?:task: )?implement `)
)

// meantToFail reports whether a task only writes tests, and leaves making them pass to a later one. next may be nil.
func meantToFail(u, next *Unit) bool {
	t := u.Task
	if notOnlyRed.MatchString(t.Title) {
		return false
	}
	aboutTests := func(step *pb.Step) bool { return testWork.MatchString(step.Text) }
	switch {
	case redTitle.MatchString(t.Title):
		return !slices.ContainsFunc(t.Steps, func(step *pb.Step) bool { return greening.MatchString(step.Text) && !aboutTests(step) })
	case next != nil && writesTests.MatchString(t.Title) && implements.MatchString(next.Task.Title) && shared(t.Title, next.Task.Title) > 0:
		return true
	}
	onlyTestFiles := len(u.Paths) > 0 && !slices.ContainsFunc(u.Paths, func(path Mention) bool { return !testWork.MatchString(path.Text) })
	onlyTestSteps := len(t.Steps) > 0 && !slices.ContainsFunc(t.Steps, func(step *pb.Step) bool { return !aboutTests(step) })
	if !onlyTestFiles && !onlyTestSteps && !testWork.MatchString(t.Title) {
		return false
	}
	text := t.Description
	for _, step := range t.Steps {
		text += "\n" + step.Text
	}
	for _, criterion := range u.Accepts {
		text += "\n" + criterion.Text
	}
	return redNotice.MatchString(text) && !greening.MatchString(text)
}

// shared counts the words that two titles have in common, other than those that any title has.
func shared(a, b string) (n int) {
	words := func(title string) []string {
		return Distinct(strings.FieldsFunc(strings.ToLower(title[:min(len(title), 200)]), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }))
	}
	others := words(b)
	for _, word := range words(a) {
		if len(word) > 2 && slices.Contains(others, word) && !slices.Contains([]string{"the", "for", "and", "add", "with", "task", "test", "tests", "write"}, word) {
			n++
		}
	}
	return n
}

// redGreen holds the positions of a task whose tests are meant to fail, and of the one that makes them pass.
type redGreen struct{ red, green int }

// maxRedRun is how many such tasks in a row are told apart.
const maxRedRun = 20

// redGreenPairs gives each such task the first that depends on it or, among as many tasks as it had red neighbours, the one with the likest title.
func redGreenPairs(units []*Unit, w *Warnings) (pairs []redGreen) {
	red := make([]bool, len(units))
	for i, u := range units {
		var next *Unit
		if i+1 < len(units) {
			next = units[i+1]
		}
		red[i] = u.Task.SkipReason == "" && meantToFail(u, next)
	}
	ids, dependant := indexUnits(units), map[int]int{}
	for i, u := range slices.Backward(units) {
		for _, d := range u.Dependencies {
			if found := ids.find(d.ID); len(found) == 1 && found[0] < i && !red[i] && u.Listed {
				dependant[found[0]] = i
			}
		}
	}
	for from := 0; from < len(units); {
		to := from
		for to < len(units) && red[to] {
			to++
		}
		for i := from; i < to; i++ {
			green, named := dependant[i]
			if !named {
				green = to
				for k := to; k < min(len(units), to+min(to-from, maxRedRun)); k++ {
					if shared(units[i].Task.Title, units[k].Task.Title) > shared(units[i].Task.Title, units[green].Task.Title) {
						green = k
					}
				}
			}
			if green < len(units) {
				pairs = append(pairs, redGreen{i, green})
			} else if !units[i].Task.Done {
				w.Add(units[i].At, "the tests of task %s are meant to fail, but no task follows to make them pass", units[i].Task.Id)
			}
		}
		from = max(to, from+1)
	}
	return pairs
}
