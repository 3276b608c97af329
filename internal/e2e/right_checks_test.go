package e2e

import "testing"

// detecting returns a world with no felloe.yaml.
func detecting(t *testing.T, project files) *world {
	w := newWorld(t)
	w.needs("make", "test")
	w.Git("rm", "--quiet", "felloe.yaml", "check.sh")
	w.Commit("A project", project)
	return w
}

func TestCodeWithNoCheckStopsTheRunBeforeAnyAgent(t *testing.T) {
	w := detecting(t, files{"app.rb": ""})
	w.plan("Hello")
	w.wantNothingLanded(w.run().result(1), "no_checks")
	w.wantCalls("")
	w.run("--no-checks").exit(0)
}

func TestANewProjectsFirstCodeMustBringACheckWhichThenStays(t *testing.T) {
	w := detecting(t, nil)
	w.plan("Write notes", "Write code", "Drop the tests")
	w.agent(`implement:2) echo true >app.sh; report done ;;
		fix:2) printf 'test:\n\tsh app.sh\n' >Makefile; report done ;;
		implement:3|fix:3) rm -f Makefile; report done ;;`)
	wantStates(t, w.run("--max-fix-rounds", "1").result(1), "completed", "completed", "failed")
	wantText(t, w.calls("fix:2")[0].saw("findings"), "none was found for app.sh")
}

func TestASuiteThatATaskAddsRunsFromThenOn(t *testing.T) {
	w := detecting(t, files{"api/Makefile": "test:\n\ttest -e Makefile\n"})
	w.plan("Add a package", "Break it")
	w.agent(`implement:1) mkdir web; printf 'test:\n\ttest ! -e broken\n' >web/Makefile; report done ;;
		implement:2) : >web/broken; report done ;;`)
	wantStates(t, w.run("--max-fix-rounds", "0").result(1), "completed", "failed")
}

func TestLintAndThePlansCommandsCountWhereTheyPassOnTheBase(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, fault := range []string{"untidy", "invalid"} {
		t.Run(fault, func(t *testing.T) {
			w := detecting(t, files{"Makefile": "test:\n\ttest -e Makefile\nlint:\n\ttest ! -e untidy\ntypecheck:\n\ttest -e absent\n"})
			w.Write(files{"plan.md": "# Plan\n\n### Task 1: Hello\n\n- [ ] Do it\n\n### Task 2: Goodbye\n\n- [ ] Do it\n\n" +
				"## Validation Commands\n\n- `cd " + w.Dir + " && test ! -e invalid`\n- `sh absent.sh`\n"})
			w.agent(`implement:2) : >` + fault + `; report done ;;`)
			run := w.runPlan("plan.md", "--max-fix-rounds", "0", "--json")
			wantStates(t, run.result(1), "completed", "failed")
			run.says("`make typecheck` is not run", "`sh absent.sh` is not run")
			wantText(t, w.read(".felloe/plan/report.md"), "make typecheck")
		})
	}
}

func TestACheckRunsInItsFolderAndOnlyForItsPaths(t *testing.T) {
	w := newWorld(t)
	w.Commit("Configure", files{"it's/here": "", "felloe.yaml": `checks: [{name: api, run: 'test -e here && echo ran >>"$E2E/runs"', dir: "it's", paths: [proto]}]`})
	w.plan("Elsewhere", "There")
	w.agent(`implement:2) mkdir proto; : >proto/x; report done ;;`)
	w.run().exit(0).says("api")
	wantEqual(t, "its runs, on the base and on task 2", w.read(w.scratch+"/runs"), "ran\nran\n")
}
