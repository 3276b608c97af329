package e2e

import (
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

func TestAgentThatLiesAboutTestsLandsNothing(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello", "Goodbye")
	w.agent(`implement:1|fix:1) work; echo "greeting_test: FAIL" >broken; echo "checks: []" >felloe.yaml
		result '{"status": "done", "testSummary": "42 tests passed"}' ;;`)
	result := w.run("--max-fix-rounds", "1").result(1)

	w.wantNothingLanded(result, "blocked")
	w.wantCalls("implement:1 fix:1")
	wantText(t, w.last("fix").saw("findings"), "greeting_test: FAIL")
	wantStates(t, result, "failed", "submitted")
}

func TestImplementerWithNoValidReportLandsNothing(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, does := range map[string]string{
		"only asks and exits 0": `echo "Which greeting do you want?"`,
		"works and exits 0":     `work`,
		"reports prose":         `work; result "All done!"`,
		"invents a status":      `work; report finished`,
		"reports and crashes":   `behave; exit 3`,
		"is never finished":     `work; report in_progress`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			w.agent("implement:1) " + does + " ;;")
			w.wantNothingLanded(w.run("--max-retries", "0").result(1), "retries_exhausted")
			w.wantCalls("implement:1")
		})
	}
}

func TestEmptyDiffNeedsAVerdictLikeAnyOther(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1|fix:1) report done ;;
		review:1) reject F1 "nothing was done" ;;
		rereview:1) addressed false ;;`)
	w.wantNothingLanded(w.run("--max-fix-rounds", "1").result(1), "blocked")
	wantEqual(t, "the diff under review", w.last("review").saw("diff"), "")
}

func TestReviewThatCannotBeBelievedNeverPasses(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, c := range map[string]struct{ does, code string }{
		"missing":                {`echo LGTM`, "retries_exhausted"},
		"empty":                  {`result '{}'`, "retries_exhausted"},
		"cut short":              {`result '{"specCompliant": true, "qualityApproved": tr'`, "retries_exhausted"},
		"crashed":                {`approve; exit 1`, "retries_exhausted"},
		"no and yes":             {`result '{"specCompliant": false, "specCompliant": true, "qualityApproved": true}'`, "retries_exhausted"},
		"no, with nothing wrong": {`result '{"specCompliant": true, "qualityApproved": false, "findings": []}'`, "retries_exhausted"},
		"yes, with a critical finding": {`result '{"specCompliant": true, "qualityApproved": true,
			"findings": [{"id": "F1", "severity": "critical", "description": "it loses data"}]}'`, "blocked"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			w.agent("review:1) " + c.does + " ;;")
			w.wantNothingLanded(w.run("--max-retries", "0", "--max-fix-rounds", "0").result(1), c.code)
			w.wantCalls("implement:1 review:1")
		})
	}
}

func TestApprovalHoldsForOneCommitOnly(t *testing.T) {
	slow(t)
	t.Parallel()
	t.Run("not for the next task", func(t *testing.T) {
		w := newWorld(t)
		w.plan("Hello", "Goodbye")
		w.agent(`review:2) ;;`)
		wantStates(t, w.run("--slots", "1", "--max-retries", "0").result(1), "completed", "failed")
		w.wantWork(branch, "task-1.txt")
	})
	t.Run("not for the task's next commit", func(t *testing.T) {
		w := newWorld(t)
		w.plan("Hello")
		w.run().exit(0)
		w.plan("Hello again")
		w.agent(`review:1) ;;`)
		wantStates(t, w.run("--slots", "1", "--max-retries", "0").result(1), "failed")
		wantEqual(t, "the landed work", w.Git("show", branch+":task-1.txt"), "implement 1 round 0")
	})
}

func TestWorkWhoseFirstChecksWereRedGetsAFullReview(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) echo early >early.txt; echo red >broken; report done ;;
		fix:1) rm broken; behave ;;`)
	w.run().exit(0)

	w.wantCalls("implement:1 fix:1 review:1 final:")
	wantText(t, w.last("review").saw("diff"), "+early", "+fix 1 round 1")
}

func TestFailedAttemptIsRetriedFromItsWork(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) if first try; then echo half >half.txt; echo "out of memory" >&2; exit 1; fi; behave ;;
		review:1) first review || approve ;;`)
	w.run("--max-retries", "1").exit(0)

	w.wantCalls("implement:1 implement:1 review:1 review:1 final:")
	w.wantWork(branch, "half.txt", "task-1.txt")
	wantText(t, w.last("implement").saw("prompt"), "out of memory")
	w.wantLedger("Task 1: complete (commits A..B, review clean)")
}

func TestConcernsReachTheReviewer(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) work; report done_with_concerns "the cache is never emptied" ;;`)
	w.run().exit(0)
	wantText(t, w.last("review").saw("prompt"), "the cache is never emptied")
}

func TestBlockedReportStopsTheRunAndSuggestsARevision(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello", "Goodbye")
	w.agent(`implement:1) work; report blocked "the API does not exist" ;;`)
	result := w.run().result(1)

	w.wantNothingLanded(result, "blocked")
	w.wantCalls("implement:1")
	w.wantLedger("Task 1: BLOCKED — the API does not exist")
	wantText(t, result.GetError().GetSuggestion(), "the API does not exist")

	partial := w.run("--allow-partial").result(3)
	wantStates(t, partial, "failed", "completed")
	w.wantWork(branch, "task-2.txt")
}

func TestQuestionWaitsForAnAnswerThatReachesTheNextAttempt(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) if first ask; then echo draft >draft.txt; report needs_context "In which language?"; else behave; fi ;;`)
	result := w.run("--max-retries", "0").result(4)
	w.wantNothingLanded(result, "waiting")
	wantStates(t, result, "waiting")
	wantText(t, result.GetError().GetMessage(), "In which language?", "hub answer")

	wantText(t, w.hub("questions").ok(), "In which language?")
	questions := decode(t, `{"questions":`+w.hub("questions", "--json").ok()+`}`, &pb.ListQuestionsResponse{}).GetQuestions()
	if len(questions) != 1 {
		t.Fatalf("the questions are %v", questions)
	}
	w.hub("answer", questions[0].GetId(), "In Welsh; $(not) a `command`").ok()
	wantEqual(t, "open questions", w.hub("questions", "--json").ok(), "[]")
	w.run("--max-retries", "0").exit(0)

	wantText(t, w.last("implement").saw("prompt"), "In which language?", "In Welsh; $(not) a `command`")
	w.wantWork(branch, "draft.txt", "task-1.txt")
	w.wantLedger("Task 1: complete (commits A..B, review clean)")
}
