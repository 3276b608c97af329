package e2e

import (
	"testing"
)

func TestWhatIsLeftForAPersonIsInThePlanTheResultAndTheReport(t *testing.T) {
	w := newWorld(t)
	w.Commit("Plan", files{change + "/tasks.md": "## 1. Scan\n\n- [ ] 1.1 Write it\n- [ ] 1.2 Try it on a phone\n"})
	w.agent(`implement:1) work; result '{"status": "done", "stepsNotDone": [{"id": 1.2, "reason": "no phone"}]}' ;;
		review:1) result '{"specCompliant": true, "qualityApproved": true, "cannotVerify": ["it compiles", "it is fast"]}' ;;
		final:) result "{\"criteria\": [$(each "$FELLOE_CRITERIA" '"met": true')],
			\"rulings\": [{\"id\": \"1/unverified-1\", \"accepted\": true, \"reason\": \"built it\"}]}" ;;`)
	var todo []string
	for _, entry := range w.run().result(0).GetTodo() {
		todo = append(todo, entry.GetTaskId()+", "+entry.GetText())
	}

	wantEqual(t, "todo", todo, []string{"1, not done: 1.2 Try it on a phone (no phone)", "1, not verified: it is fast"})
	wantText(t, w.last("review").saw("prompt"), "1.2 Try it on a phone: no phone")
	wantText(t, w.last("final").saw("prompt"), "`1/unverified-1`, not verified:\n```\nit compiles")
	wantText(t, w.Git("show", branch+":"+change+"/tasks.md"), "[x] 1.1", "[ ] 1.2")
	wantText(t, w.read(outDir+"/report.md"), "## Left for you\n\n- Task "+todo[0]+"\n- Task "+todo[1], "it compiles (ruling: built it)")
}

func TestAResumeWithoutItsFlagsDoesNotFallBackOnTheLaxerFile(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello", "Goodbye")
	w.agent(costly)
	w.Write(files{"felloe.yaml": "checks: []\nbudget: 100\n"})
	w.run("--budget", "1", "--check", "test ! -e task-2.txt").exit(4)
	w.run().exit(4)
	w.wantCalls("implement:1")

	w.Write(files{"felloe.yaml": "checks: []\nbudget: 50\n"})
	result := w.run("--max-fix-rounds", "0").result(1)
	wantText(t, result.GetError().GetMessage(), "task 2 is blocked", "test ! -e task-2.txt")
}
