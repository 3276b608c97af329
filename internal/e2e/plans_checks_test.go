package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
)

func TestPlanShowsEachCheckWithItsSource(t *testing.T) {
	w := newWorld(t)
	w.Write(files{
		"plan.md": "## Validation Commands\n- `go test ./...`\n- `cd web && sh lint.sh`\n\n### Task 1: Wave\n",
		"go.mod":  "module m\n", "main.go": "package main\n", "felloe.yaml": "",
	})
	shown := w.hub("plan", "plan.md").ok()
	wantText(t, shown, "\n    `sh lint.sh` in web [from plan.md:3; kept only if it passes on the base]")
	wantEqual(t, "lines with a check that is detected too", strings.Count(shown, "`go test ./...`"), 1)
	wantNoText(t, shown, "plan.md:2")

	shown = w.hub("run", "plan.md", "--dry-run", "--check", "make").ok()
	wantText(t, shown, "`make` [from --check]")
	wantNoText(t, shown, "lint.sh")

	w.Write(files{"felloe.yaml": "checks: {name: api, run: make, dir: backend, paths: [backend, proto]}"})
	wantText(t, w.hub("plan", "plan.md").ok(), "api: `make` in backend [from felloe.yaml; only for changes to backend, proto]")
	var plan struct {
		Checks       []string
		CheckDetails []map[string]any
	}
	expect.OK(t, json.Unmarshal([]byte(w.hub("plan", "plan.md", "--json").ok()), &plan))
	wantEqual(t, "the JSON", fmt.Sprint(plan), "{[make] [map[command:make dir:backend name:api (in backend) optional:false paths:[backend proto] source:felloe.yaml]]}")
}

func TestPlanSaysWhatFollowsFromNoCheck(t *testing.T) {
	w := newWorld(t)
	w = w.in(w.folder("new"))
	w.plan("Greet")
	wantText(t, w.hub("plan").ok(), "The first task with code must bring a check")
	w.Write(files{"greet.c": ""})
	wantText(t, w.hub("plan").ok(), "greet.c", "the run would stop", "--check", "--no-checks")
	wantText(t, w.hub("plan", "--no-checks").ok(), "no checks, as asked")
}

func TestRunFromAPackageUsesItsSettingsAndItsPlan(t *testing.T) {
	w := newWorld(t)
	const pay = "apps/a/b/it's pay/"
	w.Commit("Add a package", files{
		"felloe.yaml": "project: shop\nchecks: sh check.sh\nmax_fix_rounds: 0\n", "openspec/changes/other/tasks.md": tasksFile("Other"),
		pay + "felloe.yaml":        "project: pay\nout: notes\nsetup: test -e src/own\nchecks: [test -e src/own, test ! -e broken]\n",
		pay + change + "/tasks.md": tasksFile("Tax"), pay + "src/own": "",
	})
	below := w.in(filepath.Join(w.Dir, pay, "src"))
	plan := below.hub("plan")
	wantText(t, plan.ok(), "Task 1: Tax", "`test -e src/own` in apps/a/b/it's pay [from "+pay+"felloe.yaml]")
	plan.says("using the settings in "+pay+"felloe.yaml", "project is not read here")
	wantText(t, w.hub("plan").ok(), "Task 1: Other", "`sh check.sh` [from felloe.yaml]")

	w.agent(`implement:1) behave; echo "the tax is wrong" >"` + pay + `broken" ;;`)
	run := below.hub("run", "--agent-cmd", agentCmd, "--json")
	run.wait()
	run.says(pay + "felloe.yaml")
	w.wantCalls("implement:1")
	wantText(t, w.read(pay+"notes/report.md"), "test ! -e broken")
	for _, from := range []*world{w, below} {
		wantText(t, from.hub("status").ok(), "r1")
	}

	w.Write(files{pay + "felloe.yaml": "join: [[1, 9]]"})
	below.hub("plan").exit(2).refused(pay + `felloe.yaml: join names "9"`)
}

func TestEditsToAPlansOtherDocumentsLand(t *testing.T) {
	w := newWorld(t)
	w.Commit("Plan", files{change + "/tasks.md": tasksFile("Greet"), change + "/design.md": "old\n"})
	w.agent(`implement:1) behave; echo new >` + change + `/design.md; echo gone >` + change + `/tasks.md ;;`)
	w.run().exit(0)

	wantEqual(t, "the design", w.shown(branch, change+"/design.md"), "new\n")
	wantText(t, w.shown(branch, change+"/tasks.md"), "- [x] 1.1 Do it")
}

func TestPlanMayDeclareFilesByAnySpellingOfTheCheckout(t *testing.T) {
	w := newWorld(t)
	link := filepath.Join(w.folder("home"), "my shop")
	expect.OK(t, os.Symlink(w.Dir, link))
	w.Write(files{"plan.md": fmt.Sprintf("### Task 1: Wave\n\n**Files:** `%s/a.go`, `%s/src/b.go`, `~/my shop/c.go`\n", w.Dir, link)})
	wantText(t, w.hub("plan", "plan.md").ok(), "files: a.go, src/b.go, c.go")

	w.runPlan("plan.md").exit(0)
	wantText(t, w.hub("status", "--json").ok(), `"checkoutPaths"`, `"`+w.Dir+`"`, `"`+link+`"`, `"~/my shop"`)
}
