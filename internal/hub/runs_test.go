package hub_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/formats"
	"github.com/felloe-hq/felloe/internal/refuse"
)

func (w *world) block(name string) {
	w.t.Helper()
	attempt := w.job(name)
	attempt.finish(attempt.report("blocked", nil))
}

func TestARedBaseStopsTheRunBeforeAnyAgentAndANewCommitMendsIt(t *testing.T) {
	inWorld(t, func(w *world) {
		req := w.request("")
		req.Base = w.commit(tree{"broken": "x\n"}, w.base)
		w.begin(1, req)
		w.expect()
		w.ended("error red_base", "broken")
		req.Base = w.commit(tree{"mended": "x\n"}, req.GetBase())
		w.start(req)
		w.doAll()
		w.ended("success", "1 mended")
	})
}

func TestAfterABlockWorkInFlightFinishesAndNothingNewStarts(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(2, w.request("", "", ""))
		w.block("implement r1-1")
		w.do("implement r1-2", "check r1-2", "review r1-2")
		w.expect()
		w.ended("error blocked", "2 README")
	})
}

func TestAPartialRunGetsAVerdictAndNoFixAndResumesFromItsCommits(t *testing.T) {
	inWorld(t, func(w *world) {
		req := w.request("", "", "", "1", "2")
		req.Settings.AllowPartial = true
		w.begin(3, req)
		blocked := w.job("implement r1-1")
		w.prove("implement r1-2", nil)
		w.prove("implement r1-5", nil)
		w.do("implement r1-3", "check r1-3", "review r1-3", "check r1-3")
		blocked.finish(blocked.report("blocked", tree{"draft": "x\n"}))
		w.job("final r1").finish(w.job("final r1").verdict(flaw()))
		w.ended("partial blocked", "2 3 5 README")
		var layers []int32
		for _, event := range w.events(0) {
			if layer := event.GetLayerCompleted(); layer != nil {
				layers = append(layers, layer.GetLayer(), layer.GetMerged())
			}
		}
		w.same("[1 2 2 1]", layers)
		w.start(req)
		w.doAll()
		w.ended("success", "1 2 3 4 5 README draft")
	})
}

func TestAFailedFinalReviewEarnsOneFixAndOneMoreReview(t *testing.T) {
	t.Parallel()
	for name, fix := range map[string]func(*attempt) *pb.Outcome{
		"a change":  (*attempt).wellDone,
		"no change": func(a *attempt) *pb.Outcome { return reportOn(a.GetJob().GetBase(), "done") },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.begin(1, w.request(""))
				w.prove("implement r1-1", nil)
				w.job("final r1").finish(w.job("final r1").verdict(flaw()))
				w.job("fix r1.final-fix").finish(fix(w.job("fix r1.final-fix")))
				w.do("check r1.final-fix", "review r1.final-fix")
				w.job("final r1").finish(w.job("final r1").verdict(flaw()))
				w.same("error final_review_failed 1", w.run().GetState(), w.run().GetError().GetCode(), w.run().GetTotalTasks())
			})
		})
	}
}

func TestAReopenedFinalFixRunsAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(1, w.request(""))
		w.prove("implement r1-1", nil)
		w.job("final r1").finish(w.job("final r1").verdict(flaw()))
		w.doAll()
		w.ok(w.move("r1.final-fix", "set-state submitted"))
		w.expect("implement r1.final-fix")
	})
}

func TestBoxesAreTickedAndASuccessfulRunRunsAgainOnlyWhatChanged(t *testing.T) {
	inWorld(t, func(w *world) {
		req := w.request()
		req.Base = w.commit(tree{"tasks.md": "## 1. Store\n- [ ] 1.1 Save\n\n## 2. Shop\n- [ ] 2.1 Sell\n"})
		req.Plan = expect.Must(formats.Read(expect.Must(w.repo.Files(w.ctx, git.Commit(req.GetBase()), ".")), "tasks.md", plan.Options{}))
		w.begin(1, req)
		w.doAll()
		w.same("2", strings.Count(w.tree(w.run().GetTip())["tasks.md"], "[x]"))
		req.Plan.Tasks[0].Done = true
		again := w.start(req)
		w.same("success 0", again.GetRun().GetState(), len(w.events(again.GetAfterSeq())))
		req.Plan.Tasks[1].Title = "Something else"
		w.start(req)
		w.same("true", strings.Contains(w.job("implement r1-2").GetBrief(), "Something else"))
		w.do("implement r1-2", "check r1-2", "review r1-2", "final r1")
		w.ended("success", "1 2 tasks.md")
	})
}

func TestChangedChecksJudgeAllUnlandedWorkAfresh(t *testing.T) {
	inWorld(t, func(w *world) {
		req := w.request("", "")
		w.begin(3, req)
		w.do("implement r1-2", "check r1-2")
		tasks := req.GetPlan().GetTasks()
		req.Plan.Tasks, req.Settings.Checks = tasks[:1], gate("stricter")
		w.start(req)
		req.Plan.Tasks = tasks
		w.start(req)
		w.expect("check r1", "check r1-2", "implement r1-1")
	})
}

func TestABranchBelongsToOneOwnerAndOnePlan(t *testing.T) {
	inWorld(t, func(w *world) {
		req := w.request("")
		w.start(req)
		_, err := w.StartRun(w.as("bob", "owner.operator"), req)
		w.refused(err, refuse.Taken, "--branch")
		req.Plan.Source = "other.md"
		_, err = w.StartRun(w.ctx, req)
		w.refused(err, refuse.Taken, "--branch")
		req.Fresh, req.TakenBranches = true, []string{"felloe/plan-2"}
		w.same("felloe/plan-3", w.start(req).GetRun().GetBranch())
	})
}

func TestPausingKeepsTheWorkThatArrivesAfterIt(t *testing.T) {
	inWorld(t, func(w *world) {
		worker := w.begin(1, w.request(""))
		expect.Must(w.PauseRun(w.ctx, &pb.PauseRunRequest{RunId: "r1"}))
		w.sleep(lease)
		w.expect()
		stopped := failure(pb.FailureKind_FAILURE_KIND_RELEASED)
		stopped.Commit = worker.cancelled[0].work(tree{"draft": "x\n"})
		worker.cancelled[0].finish(stopped)
		expect.Must(w.ResumeRun(w.ctx, &pb.ResumeRunRequest{RunId: "r1"}))
		w.settle()
		w.doAll()
		w.ended("success", "1 README draft")
	})
}

func TestACancelledRunKeepsLateWorkAndLandsNoneOfIt(t *testing.T) {
	inWorld(t, func(w *world) {
		worker := w.begin(1, w.request(""))
		expect.Must(w.CancelRun(w.ctx, &pb.CancelRunRequest{RunId: "r1"}))
		w.settle()
		late := worker.cancelled[0].wellDone()
		w.same("false", worker.cancelled[0].finish(late) == "")
		w.ended("error cancelled", "README")
		w.start(w.request(""))
		w.same(late.GetCommit(), w.job("implement r1-1").GetJob().GetCommit())
	})
}

func TestGivingUpATaskStartsNoCancelledRunAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		req := w.request("", "", "")
		req.Settings.AllowPartial = true
		w.begin(1, req)
		expect.Must(w.CancelRun(w.ctx, &pb.CancelRunRequest{RunId: "r1"}))
		expect.Must(w.TransitionTask(w.ctx, &pb.TransitionTaskRequest{TaskId: "r1-2", Operation: "fail", Reason: "not wanted"}))
		w.settle()
		w.ended("error cancelled", "README")
	})
}

func TestTheTimeoutOutlivesARestart(t *testing.T) {
	inWorld(t, func(w *world) {
		req := w.request("")
		req.Settings.Timeout = durationpb.New(5 * time.Minute)
		worker := w.begin(1, req)
		w.sleep(4 * time.Minute)
		w.stop()
		w.boot()
		worker.connect()
		w.sleep(time.Minute - time.Second)
		w.expect("implement r1-1")
		w.sleep(time.Second)
		w.expect()
		w.ended("error timeout", "README")
	})
}
