package hub_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/report"
)

func found(commands ...string) (checks []*pb.Check) {
	for _, command := range commands {
		checks = append(checks, &pb.Check{Action: &pb.Check_Command{Command: command}, Source: "Makefile"})
	}
	return checks
}

func commandsOf(checks []*pb.Check) (commands []string) {
	for _, check := range checks {
		commands = append(commands, check.GetCommand())
	}
	return commands
}

// check finishes a check job with what the worker saw beside the tests' verdict.
func (w *world) check(name string, saw *pb.CheckRun) {
	outcome := w.job(name).wellDone()
	proto.Merge(outcome.GetChecks(), saw)
	w.job(name).finish(outcome)
}

func finding(commands ...string) *pb.CheckRun {
	return &pb.CheckRun{Detected: &pb.Detected{Checks: found(commands...)}}
}

// detecting starts a run whose checks are left to detection.
func detecting(w *world, needs ...string) *pb.StartRunRequest {
	req := w.request(needs...)
	req.Settings.Checks, req.Plan.Checks = nil, found("make docs")
	w.join("a", 1)
	w.start(req)
	return req
}

func TestASuiteThatLandsIsRunFromThenOn(t *testing.T) {
	inWorld(t, func(w *world) {
		req := detecting(w, "", "1")
		w.same("[make docs]", commandsOf(w.job("check r1").GetDetection().GetFromPlan()))
		base := finding("test")
		base.Detected.Dropped = []*pb.DroppedCheck{{Check: found("lint")[0], Reason: "exit status 2"}}
		w.check("check r1", base)

		a := w.job("implement r1-1")
		a.finish(a.report("done", tree{"broken": "x\n"}))
		w.same("1", len(w.job("check r1-1").GetDetection().GetDropped()))
		w.check("check r1-1", finding("taken back"))
		a = w.job("fix r1-1")
		w.same("[test taken back]", commandsOf(a.GetSettings().GetChecks()))
		a.finish(a.report("done", tree{"broken": ""}))
		w.same("[test]", commandsOf(w.job("check r1-1").GetSettings().GetChecks()))
		added := finding("web")
		added.Skipped = []string{"api: nothing in backend changed"}
		w.check("check r1-1", added)
		w.do("review r1-1", "implement r1-2")
		w.same("[test web]", commandsOf(w.job("check r1-2").GetSettings().GetChecks()))
		w.doAll()

		req.UpdateCommits = []string{w.commit(tree{"README": "hello\n", "theirs": "x\n"}, w.base)}
		w.start(req)
		w.check("check r1.update", finding("theirs"))
		w.same("[test web theirs]", commandsOf(w.run().GetDetected().GetChecks()))
		w.same("[warning: check `lint` is not run, since it fails on the base: exit status 2]", w.told("is not run"))
		for _, text := range []string{w.report(), report.Summary(report.Account{Run: w.run(), Tasks: []*pb.Task{w.task("r1-1")}})} {
			w.mentions(text, "lint fails on the base: exit status 2", "api: nothing in backend changed (skipped for task 1)")
		}
	})
}

func TestChecksThatAreGivenOrOfAnEarlierVersionGetNoDetection(t *testing.T) {
	inWorld(t, func(w *world) {
		req := detecting(w, "")
		w.check("check r1", &pb.CheckRun{Detected: &pb.Detected{Checks: gate("test")}})
		w.do("implement r1-1")
		w.same("true", w.job("check r1-1").GetDetection() == nil)
		w.do("check r1-1", "review r1-1")
		req.Settings.Checks = gate("given")
		w.start(req)
		w.sleep(lease / 12)
		w.same("true", w.job("check r1").GetDetection() == nil)
	})
}

func TestOtherCommandsInThePlanAreOtherChecks(t *testing.T) {
	inWorld(t, func(w *world) {
		req := detecting(w, "")
		w.check("check r1", finding("make docs"))
		w.start(req)
		w.same("true", w.run().GetBaseChecked())
		req.Plan.Checks = found("make site")
		w.start(req)
		w.same("false []", w.run().GetBaseChecked(), w.run().GetDetected().GetChecks())
	})
}

func TestCodeWithNoCheckStopsTheRunUnlessThePlanAddsOne(t *testing.T) {
	inWorld(t, func(w *world) {
		unchecked := &pb.CheckRun{Unchecked: true, Results: []*pb.CheckResult{{Name: "checks"}}}
		req := detecting(w, "")
		w.check("check r1", unchecked)
		w.ended("error no_checks", "README")
		w.mentions(w.run().GetError().GetMessage(), "--check", "checks:", "--no-checks", "--allow-red-base")
		req.Settings.AllowRedBase = true
		w.start(req)
		w.check("check r1", unchecked)
		w.do("implement r1-1")
		w.check("check r1-1", unchecked)
		w.expect("fix r1-1")
	})
}

func TestARedBaseSaysWhatDiffersAndPinsNothingForTheNextTry(t *testing.T) {
	inWorld(t, func(w *world) {
		req := detecting(w, "")
		red := finding("test", "lint")
		red.Results, red.Differences = []*pb.CheckResult{{Name: "test"}}, []string{"DB_URL is withheld", ".env\nis missing"}
		w.check("check r1", red)
		w.mentions(w.run().GetError().GetMessage(), "your own shell and checkout:\n  - DB_URL is withheld\n  - .env is missing\n")
		w.start(req)
		w.same("[]", w.job("check r1").GetSettings().GetChecks())
		w.job("check r1").finish(&pb.Outcome{Result: &pb.Outcome_Checks{Checks: &pb.CheckRun{}}})
		w.same("1", len(w.told("the first task with code must bring a check")))
	})
}

func leftOutOf(a *attempt) (entries []string) {
	for _, entry := range a.GetLeftOut() {
		entries = append(entries, entry.GetPath()+":"+strings.TrimPrefix(entry.GetKind().String(), "LEFT_OUT_KIND_"))
	}
	return entries
}

func (a *attempt) leave(outcome *pb.Outcome, kind pb.LeftOutKind, paths ...string) {
	for _, path := range paths {
		outcome.LeftOut = append(outcome.LeftOut, &pb.LeftOut{Path: path, Kind: kind, Reason: "of its kind"})
	}
	a.finish(outcome)
}

func TestNothingThatIsLeftOutVanishes(t *testing.T) {
	inWorld(t, func(w *world) {
		req := w.request("")
		w.begin(1, req)
		a := w.job("implement r1-1")
		w.ok(w.move("r1-1", "set-state submitted"))
		a.leave(a.report("in_progress", nil), pb.LeftOutKind_LEFT_OUT_KIND_BY_RULE, "link")
		w.sleep(lease / 12)
		a = w.job("implement r1-1")
		a.leave(a.report("needs_context", nil), pb.LeftOutKind_LEFT_OUT_KIND_BY_RULE, "link")
		w.ok(w.move("r1-1", "revive"))
		a = w.job("implement r1-1")
		w.same("[link:BY_RULE]", leftOutOf(a))
		a.leave(a.report("done", nil), pb.LeftOutKind_LEFT_OUT_KIND_IGNORED, "dist/")
		w.same("[dist/:IGNORED link:BY_RULE]", leftOutOf(w.job("check r1-1")))
		w.do("check r1-1")
		w.job("review r1-1").finish(w.job("review r1-1").verdict(flaw()))

		// The commit is the one that was green, and yet the checks must hear of the loss.
		a = w.job("fix r1-1")
		a.leave(reportOn(a.GetJob().GetCommit(), "done"), pb.LeftOutKind_LEFT_OUT_KIND_LOST, "lib/a.c")
		w.same("[lib/a.c:LOST]", leftOutOf(w.job("check r1-1")))
		w.check("check r1-1", &pb.CheckRun{Results: []*pb.CheckResult{{Name: "lost work"}}})
		w.same("[lib/a.c:LOST]", leftOutOf(w.job("fix r1-1")))
		w.do("fix r1-1")
		w.same("[]", leftOutOf(w.job("check r1-1")))
		w.do("check r1-1")
		a = w.job("rereview r1-1")
		w.same("[link:BY_RULE lib/a.c:BY_RULE]", leftOutOf(a))
		w.mentions(a.GetLeftOut()[1].GetReason(), "sent back")
		w.do("rereview r1-1")
		w.mentions(w.job("final r1").GetBrief(), "lib/a.c could not be committed")
		w.same("1 1 0", len(w.told("warning: link")), len(w.told("warning: lib/a.c")), len(w.told("dist/")))
		w.mentions(w.report(), "Task 1: `link` was left out", "Task 1: `lib/a.c` could not be committed")
	})
}

func TestWhatIsLeftOutIsBoundedAndClearedByAHandBack(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(1, w.request(""))
		a := w.job("implement r1-1")
		outcome := a.report("done", nil)
		for i := range 5000 {
			outcome.LeftOut = append(outcome.LeftOut, &pb.LeftOut{Path: fmt.Sprint(i), Kind: pb.LeftOutKind_LEFT_OUT_KIND_BY_RULE})
		}
		a.leave(outcome, pb.LeftOutKind_LEFT_OUT_KIND_LOST, "last")
		entries := leftOutOf(w.job("check r1-1"))
		w.same("52 [last:LOST …:BY_RULE]", len(entries), entries[50:])
		w.ok(w.move("r1-1", "fail"))
		w.sleep(lease / 12)
		w.ok(w.handBack("r1-1", w.commit(tree{"mine": "x\n"}, outcome.GetCommit())))
		w.same("[]", leftOutOf(w.job("check r1-1")))
	})
}
