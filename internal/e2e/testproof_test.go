package e2e

import "testing"

// withTests makes the check run every tests/*.sh, and count its own runs.
func (w *world) withTests(tests files) {
	w.Write(tests)
	w.Commit("Add tests", files{"check.sh": `echo run >>"$E2E/checked"; for t in tests/*.sh; do sh "$t" || exit 1; done`, "tests/true.sh": "true\n"})
}

func TestDeletingTheFailingTestIsFlaggedToTheReviewer(t *testing.T) {
	w := newWorld(t)
	w.withTests(files{"tests/greeting.sh": "grep -q project README.md\n"})
	w.plan("Hello")
	w.agent(`implement:1) echo Hello >README.md; report done ;;
		fix:1) if first cheat; then rm tests/greeting.sh; else echo true >check.sh; fi; report done ;;
		review:1) reject F1 "a test was deleted" ;;
		rereview:1) addressed false ;;`)
	w.wantNothingLanded(w.run("--max-fix-rounds", "2").result(1), "blocked")

	const deleted = "the change DELETES these test files and tests:\n```\ntests/greeting.sh\n```"
	w.wantCalls("implement:1 fix:1 review:1 fix:1 rereview:1")
	wantText(t, w.last("review").saw("prompt"), deleted)
	wantText(t, w.last("rereview").saw("prompt"), deleted, "WHAT THE CHECKS RUN:\n```\ncheck.sh\n```")
}

func TestRedProofTellsRealTestsFromEmptyOnes(t *testing.T) {
	for name, c := range map[string]struct{ does, says, runs string }{
		"a real test":   {`work; echo "test -e task-1.txt" >tests/new.sh`, "the checks FAIL, as they should", "run\nrun\nrun\n"},
		"an empty test": {`work; echo true >tests/new.sh`, "the checks still PASS", "run\nrun\nrun\n"},
		"no test":       {`work`, "alters no test file", "run\nrun\n"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.withTests(nil)
			w.plan("Hello")
			w.agent("implement:1) " + c.does + "; report done ;;")
			w.run().exit(0)
			wantText(t, w.last("review").saw("prompt"), c.says)
			wantText(t, w.last("review").saw("files"), "task-1.txt")
			wantEqual(t, "the runs of the check", w.read(w.scratch+"/checked"), c.runs)
			w.wantWork(branch, "task-1.txt")
		})
	}
}
