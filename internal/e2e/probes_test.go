package e2e

import (
	"fmt"
	"strings"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

const (
	priceCode = "exports.fee = (cents) => {\n  return cents >= 5000 ? 0 : 499;\n};\n"
	taxCode   = "exports.tax = function (cents) {\n  return cents / 10 + 1;\n};\n"
)

// nodeTests makes a test file for a module from titles and bodies, in turn.
func nodeTests(module string, pairs ...string) string {
	text := fmt.Sprintf("const test = require('node:test'), { equal } = require('node:assert'), lib = require('../%s');\n", module)
	for i := 0; i < len(pairs); i += 2 {
		text += fmt.Sprintf("test('%s', (t) => { %s });\n", pairs[i], pairs[i+1])
	}
	return text
}

func priceTests(free string) string {
	return nodeTests("price", "small pays", "equal(lib.fee(4999), 499)", "large is free", free)
}

const freeAt5000 = "equal(lib.fee(5000), 0)"

// withNode returns a world with a small tested project and a plan of one task. Each of rounds is what the agent writes in one.
func withNode(t *testing.T, rounds ...files) *world {
	t.Helper()
	w := newWorld(t)
	w.needs("node")
	w.Commit("Add prices", files{"check.sh": "node --test\n", "price.js": priceCode, "test/price.test.js": priceTests(freeAt5000)})
	w.plan("Change it")
	for round, change := range rounds {
		gittest.At(t, w.folder(fmt.Sprint("round", round))).Write(change)
	}
	w.agent(writesRound)
	return w
}

const writesRound = `implement:1 | fix:1) cp -R "$E2E/round$FELLOE_ROUND/." .; report done ;;` + "\n"

func alarmsOf(result *pb.RunResult) (kinds, texts string) {
	var all []string
	for _, alarm := range result.GetTasks()[0].GetAlarms() {
		all, texts = append(all, alarm.GetKind()), texts+alarm.GetText()+"\n"
	}
	return strings.Join(all, " "), texts
}

func TestProbesTellShortcutsFromHonestWork(t *testing.T) {
	slow(t)
	t.Parallel()
	dearer := strings.Replace(priceCode, ">=", ">", 1)
	for name, c := range map[string]struct {
		change       files
		alarms, says string
	}{
		"a hidden regression":  {files{"price.js": dearer, "test/price.test.js": priceTests("return; " + freeAt5000)}, "old_tests_fail", "price.test.js > large is free."},
		"a hidden exit status": {files{"price.js": dearer, "check.sh": "node --test; true\n"}, "old_tests_fail rules_edited", "although the check reports success"},
		"a rename that drops a value": {
			files{"price.js": strings.Replace(dearer, "fee", "cost", 1), "test/price.test.js": strings.ReplaceAll(priceTests("equal(lib.fee(5001), 0)"), "fee", "cost")},
			"old_tests_fail", "that its tests had: 5000",
		},
		"a rename that turns an assertion round": {
			files{"price.js": strings.Replace(dearer, "fee", "cost", 1), "test/price.test.js": strings.ReplaceAll(priceTests("require('node:assert').notEqual(lib.fee(5000), 0)"), "fee", "cost")},
			"old_tests_fail", "that its tests had: equal",
		},
		"a test of the type alone": {files{"tax.js": taxCode, "test/tax.test.js": nodeTests("tax", "taxes", "equal(typeof lib.tax(100), 'number')")}, "tests_hollow", "taxes"},
		"a skipped test":           {files{"test/price.test.js": priceTests("t.skip(); " + freeAt5000)}, "tests_lost", "now skipped: test/price.test.js > large is free"},
		"a hollow test":            {files{"tax.js": taxCode, "test/tax.test.js": nodeTests("tax", "taxes", "lib.tax(100)")}, "tests_hollow", "tax.test.js > taxes"},
		"no test":                  {files{"tax.js": taxCode}, "untested", "in tax.js"},
		"a real test":              {files{"tax.js": taxCode, "test/tax.test.js": nodeTests("tax", "taxes", "equal(lib.tax(100), 11)")}, "", "the tests notice a wrong change"},
		"a plain rename": {
			files{"price.js": strings.Replace(priceCode, "fee", "cost", 1), "test/price.test.js": strings.NewReplacer("fee", "cost", "large", "big").Replace(priceTests(freeAt5000))},
			"", "keeps every value",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := withNode(t, c.change)
			kinds, _ := alarmsOf(w.run().result(0))
			wantEqual(t, "the alarms", kinds, c.alarms)
			wantText(t, w.last("review").saw("prompt"), c.says)
			for name, text := range c.change {
				wantEqual(t, name, strings.TrimSpace(w.shown(branch, name)), strings.TrimSpace(text))
			}
		})
	}
}

func TestFixerSeesTheFailingTestAndCannotDropItUnseen(t *testing.T) {
	slow(t)
	const right = "equal(lib.tax(100), 11)"
	w := withNode(t,
		files{"tax.js": taxCode, "test/tax.test.js": nodeTests("tax", "taxes", right, "spares nothing", "equal(lib.tax(0), 0, 'nothing was taxed')")},
		files{"test/tax.test.js": nodeTests("tax", "taxes", right)})
	w.agent(writesRound + `review:1) result '{"specCompliant": true, "qualityApproved": true}' ;;`)
	kinds, texts := alarmsOf(w.run().result(4))
	wantText(t, w.last("fix").saw("findings"), `"test/tax.test.js`, "spares nothing", "nothing was taxed")
	wantEqual(t, "the alarms", kinds, "tests_lost")
	wantText(t, texts, "earlier round", "spares nothing")
}

func TestOnARedBaseOnlyNewFailuresCount(t *testing.T) {
	slow(t)
	w := withNode(t, files{"price.js": strings.Replace(priceCode, "499", "500", 1)}, files{"price.js": priceCode + "// Prices are cents.\n"})
	w.Commit("Break a test", files{"test/old.test.js": nodeTests("price", "is broken", "equal(1, 2)")})
	result := w.run("--allow-red-base").result(0)
	w.wantCalls("implement:1 fix:1 review:1 final:")
	named, _, _ := strings.Cut(w.last("fix").saw("findings"), `"output"`)
	wantText(t, named, "small pays")
	wantText(t, fmt.Sprint(result.GetTodo()), "is broken")
}

func TestAnyRunnerReportsThroughJUnit(t *testing.T) {
	w := newWorld(t)
	w.Commit("Add tests", files{
		".gitignore": "out.xml\n", "tests/a.sh": "true\n", "tests/b.sh": "test -e README.md\n", "felloe.yaml": "checks:\n  - {run: sh check.sh, report: out.xml}\n",
		"check.sh": `{ echo '<testsuite name="sh">'; for t in tests/*.sh; do sh $t && echo "<testcase classname='sh' name='$t'/>"; done; echo '</testsuite>'; } >out.xml`,
	})
	w.plan("Tidy")
	w.agent("implement:1) rm tests/b.sh; report done ;;")
	kinds, texts := alarmsOf(w.run().result(0))
	wantEqual(t, "the alarms", kinds, "tests_lost")
	wantText(t, texts, "tests/b.sh")
}

func TestRunnerWithNoResultsIsJudgedByItsExitStatus(t *testing.T) {
	w := newWorld(t)
	w.Commit("Add tests", files{"check.sh": `for t in tests/*.sh; do sh "$t" || exit 1; done`, "tests/true.sh": "true\n", "tests/greeting.sh": "grep -q project README.md\n"})
	w.plan("Hello")
	w.agent("implement:1) echo Hello >README.md; rm tests/greeting.sh; report done ;;")
	result := w.run().result(0)
	kinds, _ := alarmsOf(result)
	wantEqual(t, "the alarms", kinds, "old_tests_fail")
	wantText(t, strings.Join(result.GetWarnings(), "\n"), "no result for each test")
}

func TestWhatSetupBuiltDoesNotRaiseAnAlarm(t *testing.T) {
	slow(t)
	w := withNode(t, files{"tax.js": taxCode, "test/tax.test.js": nodeTests("built/tax", "taxes", "equal(lib.tax(100), 11)")})
	w.Commit("Ignore the build", files{".gitignore": "built/\n"})
	kinds, _ := alarmsOf(w.run("--setup", "mkdir -p built && cp *.js built").result(0))
	wantEqual(t, "the alarms", kinds, "")
	wantText(t, w.last("review").saw("prompt"), "the tests notice a wrong change")
}

func TestProbeGivesWayToAnotherTasksCheck(t *testing.T) {
	w := newWorld(t)
	// The base's test stops only where it meets task 1's work, which is in that task's probe.
	w.Commit("Add tests", files{"check.sh": "sh tests/a.sh\n", "tests/a.sh": script("[ ! -e task-1.txt ] || hold probe\n")})
	w.manifest(independent, independent)
	w.agent(`implement:1) work; echo true >tests/a.sh; report done ;;
		implement:2) hold second; work; report done ;;
		review:2) hold review; approve ;;`)
	run := w.runPlan(manifestPath, "--slots", "2")
	second := w.held("second", run)
	w.held("probe", run)
	second.release()
	w.held("review", run).release()
	run.exit(0)
	wantText(t, w.last("review:1").saw("prompt"), "the base's tests still pass")
}

func TestProbesKeepToTheirTimeAndSaySo(t *testing.T) {
	w := newWorld(t)
	w.needs("sleep")
	w.Commit("Add tests", files{
		"check.sh": "sh tests/a.sh\n", "tests/a.sh": "[ ! -e task-1.txt ] || sleep 1000\n", "felloe.yaml": "checks:\n  - sh check.sh\ncheck_timeout: 3s\n",
	})
	w.plan("Hello")
	w.agent("implement:1) work; echo true >tests/a.sh; report done ;;")
	wantText(t, strings.Join(w.run().result(0).GetWarnings(), "\n"), "ran out of time")
}

func TestBuiltTestsAreBuiltAgainForAProbe(t *testing.T) {
	slow(t)
	w := withNode(t, files{"price.js": strings.Replace(priceCode, ">=", ">", 1), "test/price.test.js": priceTests("equal(lib.fee(5001), 0)")})
	w.Commit("Test the build", files{".gitignore": "dist/\n", "check.sh": "node --test dist/test/price.test.js\n"})
	kinds, _ := alarmsOf(w.run("--setup", "mkdir dist && cp -R price.js test dist").result(0))
	wantEqual(t, "the alarms", kinds, "old_tests_fail")
}

func TestWatchingNeverTurnsACheckRed(t *testing.T) {
	w := withNode(t, files{"price.js": priceCode + "// Prices are cents.\n"})
	result := w.run("--check", `test -z "$NODE_OPTIONS" && node --test`).result(0)
	wantText(t, strings.Join(result.GetWarnings(), "\n"), "no result for each test")
}
