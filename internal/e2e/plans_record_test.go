package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestTickingIsOneClosingCommitThatChangesOnlyTheCompletedBoxes(t *testing.T) {
	w := newWorld(t)
	const text = "\ufeff## 1. Héllo  \r\n* [ ] 1.1 One\r\n\t- [-] 1.2 Two\r\n<!-- - [ ] no -->\r\n\r\n## 2. Stuck\r\n- [ ] 2.1 Three"
	w.Commit("Plan", files{change + "/tasks.md": text})
	w.agent(`implement:2) report blocked "cannot" ;;`)
	result := w.run("--allow-partial").result(3)

	wantEqual(t, "the branch's plan", w.shown(branch, change+"/tasks.md"), strings.NewReplacer("[ ] 1.1", "[x] 1.1", "[-]", "[x]").Replace(text))
	wantEqual(t, "commits that touch the plan", w.Git("rev-list", "HEAD.."+branch, "--", change), result.GetCommit())
	wantEqual(t, "the closing commit's files", w.Git("diff", "--name-only", branch+"~", branch), change+"/tasks.md")
	wantEqual(t, "deliverables", deliverablesOf(result), []string{"1 document task-1.txt"})

	w.agent("")
	w.run("--allow-partial").exit(0)
	wantText(t, w.shown(branch, change+"/tasks.md"), "[x] 1.1", "[x] 2.1")
}

func TestNothingIsTickedWhenTickingIsOffOrThePlanIsNotCommitted(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*world){
		"tick: false": func(w *world) { w.Commit("Plan", files{"felloe.yaml": "checks: sh check.sh\ntick: false\n"}) },
		"uncommitted": func(*world) {},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			prepare(w)
			wantNoText(t, w.run().exit(0).stderr.String(), "not ticked")

			wantEqual(t, "the branch's changes", w.Git("diff", "--name-only", "HEAD", branch), "task-1.txt")
			wantEqual(t, "the user's plan", w.read(change+"/tasks.md"), tasksFile("Hello"))
		})
	}
}

func TestTasksThatThePlanKeepsBackAreNeitherRunNorTickedNorCalledDone(t *testing.T) {
	w := newWorld(t)
	const file = ".taskmaster/tasks/tasks.json"
	const text = `{"tasks": [{"id": 1, "title": "Dropped", "status": "cancelled"}, {"id": 2, "title": "Later", "status": "deferred"},
		{"id": 3, "title": "After later", "status": "pending", "dependencies": [2]},
		{"id": 4, "title": "Wanted", "status": "in-progress", "dependencies": [1]}]}`
	w.Commit("Plan", files{file: text})
	shown := w.hub("plan").ok()
	result := w.runPlan(file, "--json", "--out", outDir).result(0)

	w.wantCalls("implement:4 review:4 final:")
	wantEqual(t, "the branch's plan", w.shown(result.GetBranch(), file), strings.Replace(text, "in-progress", "done", 1))
	for _, account := range []string{shown, fmt.Sprint(result.GetExecutionLog()), w.read(outDir + "/report.md")} {
		wantText(t, account, "cancelled", "deferred")
		wantNoText(t, account, "done, so skipped", "marks it done", "done, by the plan")
	}
}

func TestLedgerThatWasThereBeforeTheRun(t *testing.T) {
	slow(t)
	t.Parallel()
	const own = change + "/tasks.md"
	for name, c := range map[string]struct {
		plan, commit string
		honoured     bool
	}{
		"is honoured":                        {own, "HEAD", true},
		"is not when it is another plan's":   {"openspec/changes/other/tasks.md", "HEAD", false},
		"is not when HEAD lacks its commits": {own, "aside", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			base := w.Resolve("HEAD")
			w.Git("tag", "aside", w.Git("commit-tree", "-p", "HEAD", "-m", "Aside", "HEAD^{tree}"))
			w.Commit("By hand", files{"task-1.txt": "by hand\n"})
			w.plan("Hello", "Goodbye")
			ledger := fmt.Sprintf("# SDD ledger — plan: %s\nTask 1: complete (commits %.7s..%.7s, review clean)\nTask 2: BLOCKED — no key\n", c.plan, base, w.Resolve(c.commit))
			w.Write(files{outDir + "/progress.md": ledger})
			run := w.run()
			wantStates(t, run.result(0), "completed", "completed")

			if c.honoured {
				w.wantCalls("implement:2 review:2 final:")
				w.wantLedger("Task 1: complete (commits A..B, review clean)", "Task 2: BLOCKED — no key", "Task 2: complete (commits A..B, review clean)")
				wantText(t, w.read(outDir+"/report.md"), "done, by the ledger")
				return
			}
			run.says("warning", "ledger")
			w.wantCalls("implement:1 review:1 implement:2 review:2 final:")
			w.wantLedger("Task 1: complete (commits A..B, review clean)", "Task 2: complete (commits A..B, review clean)")
			kept, _ := filepath.Glob(filepath.Join(w.Dir, outDir, "progress-*.md"))
			if len(kept) != 1 || w.read(kept[0]) != ledger {
				t.Errorf("the old ledger was not kept: %v", kept)
			}
		})
	}
}

func TestClosingReportHasVerdictsCommitsRoundsCostsAndRulings(t *testing.T) {
	w := newWorld(t)
	w.Write(files{"greet/task-manifest.json": `{"tasks": [{"title": "Hello", "acceptanceCriteria": ["Says please"]}]}`})
	w.agent(`implement:1|fix:1) work; result '{"status": "done", "usage": {"costUsd": 0.25}}' ;;
		review:1) reject F1 "the name is vague" false ;; rereview:1) addressed false ;;`)
	wantText(t, w.runPlan("greet", "--max-fix-rounds", "1", "--out", w.folder("out")).ok(), "out/report.md")

	cycle := w.task("r1-1").GetCycle()
	wantText(t, w.read(w.folder("out")+"/report.md"), "**success**", "`"+branch+"`", "`sh check.sh`",
		"| 1.AC1 | Says please | met | seen |",
		fmt.Sprintf("| 1 | Hello | completed | %.7s..%.7s | 1 | $0.50 |", cycle.GetBase(), cycle.GetHead()),
		"## Parked findings\n\n- Task 1, important: the name is vague (ruling: "+cycle.GetParked()[0].GetRuling())
}
