package hub_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/report"
)

func (w *world) checked(name string, result *pb.CheckResult, needsProbe bool) {
	w.t.Helper()
	result.Name = "test"
	w.job(name).finish(&pb.Outcome{Result: &pb.Outcome_Checks{Checks: &pb.CheckRun{Results: []*pb.CheckResult{result}, NeedsProbe: needsProbe}}})
}

// toProbe takes a task from its writer to its probe job.
func (w *world) toProbe(name string) *attempt {
	w.t.Helper()
	a := w.job(name)
	a.finish(a.report("done", tree{a.GetTaskPlanId(): a.GetJob().GetId()}))
	w.checked("check "+a.GetJob().GetTaskId(), &pb.CheckResult{Passed: true}, true)
	return w.job("probe " + a.GetJob().GetTaskId())
}

// raise ends a probe job with alarms.
func (a *attempt) raise(texts ...string) {
	found := &pb.Evidence{Shown: []string{"old tests pass"}, Skipped: []string{"no time"}, AddedTests: []string{"added in " + a.GetJob().GetId()}}
	for _, text := range texts {
		found.Alarms = append(found.Alarms, &pb.Alarm{Kind: "tests_lost", Text: text, Ruling: "accepted"})
	}
	a.finish(&pb.Outcome{Result: &pb.Outcome_Evidence{Evidence: found}})
}

// review approves of the code, and calls every open finding addressed.
func (w *world) review(name string, rulings ...*pb.Ruling) {
	w.t.Helper()
	a := w.job(name)
	outcome := a.verdict()
	if review := outcome.GetReview(); review != nil {
		review.Rulings = rulings
	} else {
		outcome.GetRereview().Rulings = rulings
	}
	a.finish(outcome)
}

func (w *world) alarms() (all []string) {
	for _, alarm := range w.account().GetTasks()[0].GetAlarms() {
		all = append(all, strings.TrimSpace(alarm.GetId()+" "+alarm.GetRuling()+" "+alarm.GetReason())+";")
	}
	return all
}

func (w *world) decide(decision, reason string) {
	w.t.Helper()
	expect.Must(w.AnswerQuestion(w.ctx, &pb.AnswerQuestionRequest{QuestionId: "r1-1", Decision: decision, Answer: reason}))
	w.settle()
}

func (w *world) reported(phrases ...string) {
	w.t.Helper()
	account := report.Account{Run: w.run(), Tasks: []*pb.Task{w.task("r1-1")}}
	for _, text := range []string{report.Summary(account), report.Closing(account, w.request("").GetPlan(), report.Readers{})} {
		for _, phrase := range phrases {
			if !strings.Contains(text, phrase) {
				w.t.Errorf("%q is missing from:\n%s", phrase, text)
			}
		}
	}
}

func TestARejectedAlarmHoldsUntilItIsMendedOrAccepted(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(1, w.request(""))
		w.do("implement r1-1")
		w.checked("check r1-1", &pb.CheckResult{FailedTests: []*pb.FailedTest{{Name: "a > b", Message: "got 1"}}}, false)
		w.same("got 1", w.job("fix r1-1").GetFindings()[0].GetFailedTests()[0].GetMessage())
		probe := w.toProbe("fix r1-1")
		w.same("[a > b] true", probe.GetEarlierFailedTests(), probe.GetJob().GetBase() == w.base)
		probe.raise("one", "two", "three")
		w.same("3 [no time]", len(w.job("review r1-1").GetAlarms()), w.job("review r1-1").GetEvidence().GetSkipped())
		w.review("review r1-1", ruled("A1", true, "asked for"), ruled("A2", false, "no"), ruled("A3", false, "no"))
		w.same("2", len(w.job("fix r1-1").GetFindings()))

		w.toProbe("fix r1-1").raise("one", "three")
		a := w.job("rereview r1-1")
		w.same("1 A3 1", len(a.GetAlarms()), a.GetAlarms()[0].GetId(), len(a.GetFindings()))
		w.review("rereview r1-1", ruled("A3", false, "still no"))
		probe = w.toProbe("fix r1-1")
		w.same("2 true", len(probe.GetEarlierAddedTests()), probe.GetJob().GetBase() == w.base)
		probe.raise("one", "three")
		w.review("rereview r1-1", ruled("A3", true, "convinced"))

		w.same("3", len(w.job("final r1").GetAlarms()))
		w.doAll()
		w.ended("success", "1 README")
		w.same("[A1 accepted asked for; A2 rejected no; mended: the probes no longer raise it; A3 accepted convinced;]", w.alarms())
		w.same("[probes: no time (skipped for task 1)]", w.account().GetWarnings())
		w.reported("three", "accepted by the reviewer: convinced", "mended", "no time")
	})
}

func TestAnAlarmThatIsLeftOutWaitsForAPerson(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(1, w.request(""))
		w.toProbe("implement r1-1").raise("one")
		w.review("review r1-1", ruled("A1", true, " "))
		w.ended("waiting", "README")
		_, err := w.AnswerQuestion(w.as("bot", "agent.main_agent"), &pb.AnswerQuestionRequest{QuestionId: "r1-1", Decision: "approve"})
		w.refused(err, refuse.Denied, "a gate is for")
		why := expect.Must(w.ExplainTask(w.ctx, &pb.ExplainTaskRequest{TaskId: "r1-1"})).GetExplanation().GetReason()
		w.same("true true", strings.Contains(why, "Alarm A1 (tests_lost): one"), strings.Contains(w.account().GetError().GetMessage(), "Alarm A1 (tests_lost): one"))

		w.decide("reject", "keep it")
		w.toProbe("fix r1-1").raise("one")
		w.review("rereview r1-1", ruled("A1", true, "an agent's word against a person's"))
		w.ended("waiting", "README")
		w.decide("approve", "very well")
		w.rule(ruled("A1", false, "and once more"))
		w.doAll()
		w.ended("success", "1 README")
		w.reported("accepted by admin: very well")
	})
}

func TestARejectedAlarmExplainsAnUnfavourableVerdict(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(1, w.request(""))
		w.toProbe("implement r1-1").raise("one")
		for _, step := range [][2]string{{"no such alarm", "review r1-1"}, {"A1", "fix r1-1"}} {
			outcome := w.job("review r1-1").verdict()
			outcome.GetReview().QualityApproved, outcome.GetReview().Rulings = new(false), []*pb.Ruling{ruled(step[0], false, "no")}
			w.job("review r1-1").finish(outcome)
			w.sleep(time.Second)
			w.expect(step[1])
		}
	})
}

func TestToCallAnAlarmAddressedIsNoRuling(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(1, w.request(""))
		w.toProbe("implement r1-1").raise("one", "two")
		w.review("review r1-1", ruled("A1", false, "no"))
		w.toProbe("fix r1-1").raise("one")
		w.review("rereview r1-1")
		w.ended("waiting", "README")
		w.same("[A1]", w.task("r1-1").GetQuestions()[0].GetAlarmIds())
	})
}

func TestAProbeThatFailsHoldsNothingUpAndMendsNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		req := w.request("")
		req.Settings.MaxRetries = proto.Int32(0)
		w.begin(1, req)
		w.toProbe("implement r1-1").raise("one")
		w.review("review r1-1", ruled("A1", false, "no"))
		w.toProbe("fix r1-1")
		for range 6 {
			w.job("probe r1-1").finish(failure(pb.FailureKind_FAILURE_KIND_WORKER))
			w.sleep(time.Minute)
		}
		w.same("1", len(w.job("rereview r1-1").GetAlarms()))
		w.review("rereview r1-1", ruled("A1", true, "fine"))
		w.doAll()
		w.ended("success", "1 README")
		w.reported("not probed: no worker could carry out its probe job")
	})
}

func TestTheAlarmsGateHoldsOnlyATaskThatHasOne(t *testing.T) {
	inWorld(t, func(w *world) {
		req := w.request("", "1")
		req.Settings.Workflow = &pb.Workflow{Gates: []*pb.Gate{{Before: "land", When: "alarms"}}}
		w.begin(1, req)
		w.toProbe("implement r1-1").raise("one")
		w.review("review r1-1", ruled("A1", true, "asked for"))
		w.ended("waiting", "README")
		w.reported("one", "asked for")
		w.decide("approve", "")
		w.toProbe("implement r1-2").raise()
		w.doAll()
		w.ended("success", "1 2 README")
	})
}

func TestTheFinalReviewMayOverturnAnAcceptance(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(1, w.request(""))
		w.toProbe("implement r1-1").raise("one")
		w.review("review r1-1", ruled("A1", true, "asked for"))
		w.rule(ruled("A1", false, "it was not"))
		w.toProbe("fix r1.final-fix").raise("two")
		w.review("review r1.final-fix", ruled("A2", true, "so be it"))
		w.mentions(w.report(), "**rejected by the final review: it was not**")
		w.rule(ruled("A1", true, "the test is back"))
		w.doAll()
		w.same("success task final-fix: alarm A2 (tests_lost): two (accepted by the reviewer: so be it)", w.run().GetState(), w.account().GetWarnings()[1])
		w.mentions(w.report(), "**accepted by the final review: the test is back**")
	})
}

func TestAnAlarmThatAFinalReviewRejectedStandsUntilOneAcceptsIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(1, w.request(""))
		w.toProbe("implement r1-1").raise("one")
		w.review("review r1-1", ruled("A1", true, "asked for"))
		w.rule(ruled("A1", false, "it was not"))
		w.doAllUnruled()
		w.same("error rejected", w.run().GetState(), w.account().GetTasks()[0].GetAlarms()[0].GetRuling())
		w.mentions(w.report(), "- Final review: failed, 1 of 1 criteria met; alarm A1: one (the final review rejected it: it was not)")
	})
}

func TestAProbeComesAfterReviewsAndBeforeNewTasks(t *testing.T) {
	inWorld(t, func(w *world) {
		first := w.begin(2, w.request("", "", ""))
		w.do("implement r1-1", "implement r1-2")
		// With one slot left, the jobs queue up.
		first.self.Slots = 1
		first.connect()
		w.checked("check r1-1", &pb.CheckResult{Passed: true}, true)
		w.do("check r1-2", "review r1-2")
		w.expect("probe r1-1")
	})
}

func TestTestsThatFailedBeforeAreExcusedAndNamed(t *testing.T) {
	inWorld(t, func(w *world) {
		req := w.request("", "")
		req.Settings.AllowRedBase = true
		w.join("a", 2)
		w.start(req)
		w.checked("check r1", &pb.CheckResult{FailedTests: []*pb.FailedTest{{Name: "x"}, {Name: "y"}}}, false)
		w.do("implement r1-1", "implement r1-2")
		w.checked("check r1-1", &pb.CheckResult{Passed: true, FailedBefore: []string{"y"}}, false)
		w.checked("check r1-2", &pb.CheckResult{Passed: true, FailedBefore: []string{"x", "y"}}, false)
		w.do("review r1-1", "review r1-2")
		// The first task has mended x, so the second's merge is compared with the tip.
		w.same("true false", w.job("check r1-2").GetJob().GetBase() == w.run().GetTip(), w.job("check r1-2").GetBaseIsGreen())
		w.checked("check r1-2", &pb.CheckResult{Passed: true, FailedBefore: []string{"y"}}, false)
		w.doAll()
		w.same("[ tests that failed before still fail in check `test`: y]", w.todo())
		w.reported("still fail in check")

		// New checks are judged in the same way, though the flag is left out.
		req.Settings.AllowRedBase, req.Settings.Checks = false, gate("test more")
		w.start(req)
		w.checked("check r1", &pb.CheckResult{FailedTests: []*pb.FailedTest{{Name: "y"}, {Name: "z"}}}, false)
		w.same(w.base, w.job("check r1").GetJob().GetBase())
		w.checked("check r1", &pb.CheckResult{Passed: true, FailedBefore: []string{"y", "z"}}, false)
		w.doAll()
		w.same("success [ tests that failed before still fail in check `test`: y, z]", w.run().GetState(), w.todo())
	})
}
