package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestNoFinishedJobRunsAgainAfterAStopAtAnyStage(t *testing.T) {
	slow(t)
	t.Parallel()
	jobs := strings.Fields("implement:1 review:1 fix:1 rereview:1 implement:2 review:2 final:")
	for _, c := range []struct{ stop, stage string }{
		{"kill", "implement:1"}, {"kill", "check"}, {"kill", "review:1"}, {"kill", "fix:1"}, {"kill", "rereview:1"}, {"kill", "implement:2"}, {"kill", "final:"},
		{"interrupt", "check"}, {"interrupt", "fix:1"}, {"interrupt", "review:2"},
	} {
		t.Run(c.stop+" in "+strings.ReplaceAll(c.stage, ":", " "), func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello", "Goodbye")
			w.agent(fmt.Sprintf(`*) [ "$FELLOE_JOB:$FELLOE_TASK" != %s ] || hold stage
				case $FELLOE_JOB:$FELLOE_TASK in
				implement:1) work; result '{"status": "done", "notes": "greetings live in task-1.txt"}' ;;
				review:1) reject F1 "it is rude" ;;
				*) behave ;;
				esac ;;`, c.stage))
			gate := script(fmt.Sprintf(`if [ %s = check ] && [ -e task-1.txt ]; then hold stage; fi; echo ran >>"$E2E/checks"`, c.stage))
			// With no retry allowed, a stop that was charged to the agent would end the run.
			flags := []string{"--check", gate, "--max-retries", "0"}
			run := w.run(flags...)
			job := w.held("stage", run)
			if c.stop == "kill" {
				run.kill()
			} else {
				run.interrupt()
				job.wantStopped()
			}
			wantEqual(t, "the resumed run", w.run(flags...).result(0).GetRun(), "r1")

			job.wantStopped()
			want := slices.Clone(jobs)
			if at := slices.Index(jobs, c.stage); at >= 0 {
				want = slices.Insert(want, at, c.stage)
			}
			w.wantCalls(strings.Join(want, " "))
			wantEqual(t, "checks of the base and three commits", w.read(w.scratch+"/checks"), strings.Repeat("ran\n", 4))
			wantText(t, w.last("implement:2").saw("brief"), "greetings live in task-1.txt")
			w.wantWork(branch, "task-1.txt", "task-2.txt")
			w.wantLedger(
				"Task 1: fix round 1/5 (1 addressed, 0 open — none; commits A..B)",
				"Task 1: complete (commits A..B, review clean)",
				"Task 2: complete (commits A..B, review clean)",
			)
		})
	}
}

func TestUnfinishedWorkOutlivesAStop(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, stop := range map[string]func(*process){"interrupt": (*process).interrupt, "kill": (*process).kill} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			w.agent(`implement:1) if first try; then echo half >half.txt; hold work; fi; behave ;;`)
			run := w.run()
			w.held("work", run)
			stop(run)
			if run.cmd.ProcessState.Success() {
				t.Error("a stopped run ended with status 0")
			}
			w.run().exit(0)
			w.wantWork(branch, "half.txt", "task-1.txt")
		})
	}
}

func TestSuccessfulRunIsReprintedAndFreshStartsAnother(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	first := w.run().ok()
	ledger := w.read(outDir + "/progress.md")
	w.Write(files{change + "/tasks.md": strings.ReplaceAll(tasksFile("Hello"), "[ ]", "[x]")})
	again := w.run().result(0)
	wantText(t, first, again.GetCommit())
	wantEqual(t, "the ledger", w.read(outDir+"/progress.md"), ledger)
	w.wantCalls("implement:1 review:1 final:")

	w.plan("Hello")
	wantEqual(t, "the fresh branch", w.run("--fresh").result(0).GetBranch(), branch+"-2")
	w.wantCalls("implement:1 review:1 final: implement:1 review:1 final:")
	wantEqual(t, "the first branch", w.Git("rev-parse", branch), again.GetCommit())
}

func TestBlockedTaskGoesOnFromItsCommitsWithFreshBudgets(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello", "Goodbye")
	w.agent(`review:2) reject F1 "it is rude" ;; rereview:2) addressed false ;;`)
	wantStates(t, w.run("--max-fix-rounds", "1").result(1), "completed", "failed")
	w.Commit("Move on", files{"later.txt": "later\n"})
	w.agent("")
	w.run("--max-fix-rounds", "1").exit(0).says("HEAD", "--update")

	w.wantCalls("implement:1 review:1 implement:2 review:2 fix:2 rereview:2 fix:2 rereview:2 final:")
	w.wantWork(branch, "task-1.txt", "task-2.txt")
	wantEqual(t, "the work", w.Git("show", branch+":task-2.txt"), "implement 2 round 0\nfix 2 round 1\nfix 2 round 1")
}

func TestPlansWithTheSameTaskNumbersShareNothing(t *testing.T) {
	slow(t)
	w := newWorld(t)
	w.plan("Hello")
	w.Write(files{"openspec/changes/wave/tasks.md": tasksFile("Hello"), "other/openspec/changes/greet/tasks.md": tasksFile("Hello")})
	w.run().exit(0)

	// Even the first plan's ledger, in the folder that the second writes to, completes nothing.
	w.runPlan("openspec/changes/wave", "--out", outDir).exit(0)
	w.wantCalls("implement:1 review:1 final: implement:1 review:1 final:")
	w.wantWork("felloe/wave", "task-1.txt")

	w.runPlan("other/openspec/changes/greet").refused("another plan", "--branch")
	w.runPlan("other/openspec/changes/greet", "--branch", "other").exit(0)
	wantEqual(t, "implementations", len(w.calls("implement:1")), 3)
}

func TestEditedPlanRunsOnlyItsChangedTasks(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello", "Goodbye")
	w.run().exit(0)
	w.plan("Hello", "Farewell", "Wave")
	wantStates(t, w.run().result(0), "completed", "completed", "completed")

	w.wantCalls("implement:1 review:1 implement:2 review:2 final: implement:2 review:2 implement:3 review:3 final:")
	wantText(t, w.last("implement:2").saw("brief"), "# Task 2: Farewell")
}
