package hub_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/refuse"
)

func (w *world) tell(taskID, text string) *pb.TellResponse {
	defer w.settle()
	return expect.Must(w.Tell(w.ctx, &pb.TellRequest{RunId: "r1", TaskId: taskID, Text: text}))
}

func (w *world) briefHas(name string, phrases ...string) {
	w.t.Helper()
	for _, phrase := range phrases {
		if brief := w.job(name).GetBrief(); !strings.Contains(brief, phrase) {
			w.t.Fatalf("the brief of %s lacks %q:\n%s", name, phrase, brief)
		}
	}
}

func TestATaskThatIsToldWaitsForItsAgentsWorkAndGoesOnFromIt(t *testing.T) {
	inWorld(t, func(w *world) {
		req := w.request("", "1")
		req.Settings.MaxRetries, req.Settings.MaxFixRounds = proto.Int32(0), proto.Int32(0)
		w.begin(1, req)
		w.join("b", 1)
		stopped := w.job("implement r1-1")
		w.same("true", w.tell("r1-1", "Use whole cents").GetInterrupted())
		w.expect()
		salvage := failure(pb.FailureKind_FAILURE_KIND_RELEASED)
		salvage.Commit = stopped.work(tree{"half": "x\n"})
		stopped.finish(salvage)
		w.briefHas("implement r1-1", "for this task", "Use whole cents")
		w.do("implement r1-1", "check r1-1")
		// Work that is finished goes back too, since no agent would otherwise act on it.
		w.tell("r1-1", "Round down")
		w.do("fix r1-1", "check r1-1", "review r1-1")
		w.briefHas("implement r1-2", "about task 1", "Use whole cents", "Round down")
		w.prove("implement r1-2", nil)
		judging := w.job("final r1")
		w.tell("", "No floats")
		w.same("true", w.job("final r1") != judging)
		w.briefHas("final r1", "Use whole cents", "No floats")
		w.doAll()
		w.ended("success", "1 2 README half")
		_, err := w.Tell(w.ctx, &pb.TellRequest{RunId: "r1", Text: "Too late"})
		w.refused(err, refuse.Illegal, "hub revise")
	})
}

func TestARevertTakesOutATaskWithItsRevisionsUntilItIsRetried(t *testing.T) {
	inWorld(t, func(w *world) {
		req := w.request("", "")
		w.begin(1, req)
		w.doAll()
		expect.Must(w.Revise(w.ctx, &pb.ReviseRequest{TaskId: "r1-1", Text: "Add a flag"}))
		w.settle()
		w.briefHas("implement r1.revise", "Add a flag", "It is about task 1")
		w.doAll()
		w.ended("success", "1 2 README revise")

		expect.Must(w.RevertTask(w.ctx, &pb.RevertTaskRequest{TaskId: "r1-1", Reason: "Not wanted"}))
		w.settle()
		w.do("check r1.revert", "check r1.revert-2")
		w.same("1 task-2", len(w.job("final r1").GetCriteria()), w.job("final r1").GetCriteria()[0].GetId())
		w.doAll()
		w.ended("success", "2 README")
		w.start(req)
		w.expect()
		w.same("failed reverted", w.task("r1-1").GetState(), w.task("r1-1").GetCause())
		w.ok(w.move("r1-1", "retry"))
		w.briefHas("implement r1-1", "was reverted", "Not wanted")
		w.doAll()
		w.ended("success", "1 2 README")
	})
}

func TestARevertThatBreaksTheChecksGoesToAnAgentAndAReview(t *testing.T) {
	inWorld(t, func(w *world) {
		w.base = w.commit(tree{"README": "hello\n", "left": "x\n"})
		w.begin(1, w.request("", "1"))
		w.prove("implement r1-1", tree{"left": ""})
		w.prove("implement r1-2", tree{"right": "x\n"})
		w.doAll()
		expect.Must(w.RevertTask(w.ctx, &pb.RevertTaskRequest{TaskId: "r1-1"}))
		w.settle()
		w.do("check r1.revert")
		w.same("false", w.task("r1-1").GetEarlierParts()[0].GetReverted())
		w.prove("fix r1.revert", tree{"1": "", "right": ""})
		w.doAll()
		w.same("success true", w.run().GetState(), w.task("r1-1").GetEarlierParts()[0].GetReverted())
	})
}

func TestARevisionMendsTheDeferredFindingsOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(1, w.request(""))
		w.do("implement r1-1", "check r1-1")
		review := w.job("review r1-1")
		review.finish(review.verdict(&pb.Finding{Severity: "minor", Description: "a name misleads"}))
		w.doAll()
		mend := &pb.ReviseRequest{RunId: "r1", Deferred: true}
		expect.Must(w.Revise(w.ctx, mend))
		_, err := w.Revise(w.ctx, mend)
		w.refused(err, refuse.Illegal, "no finding")
		w.settle()
		w.briefHas("implement r1.revise", "a name misleads")
		w.doAll()
		w.same("success 0", w.run().GetState(), len(w.task("r1-1").GetCycle().GetDeferred()))
	})
}

func TestRevertingARevisionBringsBackTheFindingsThatItMended(t *testing.T) {
	inWorld(t, func(w *world) {
		w.landInDoubt(w.request(""), "important")
		w.doAllUnruled()
		before, mend := w.todo(), &pb.ReviseRequest{RunId: "r1", Deferred: true}
		expect.Must(w.Revise(w.ctx, mend))
		w.settle()
		w.doAllUnruled()
		w.same("2 1", len(before), len(w.todo()))

		expect.Must(w.RevertTask(w.ctx, &pb.RevertTaskRequest{TaskId: "r1.revise"}))
		w.settle()
		w.doAllUnruled()
		w.same(fmt.Sprint(before), w.todo())
		expect.Must(w.Revise(w.ctx, mend))
	})
}

func TestADryRunSaysWhatAResumeThenDoes(t *testing.T) {
	inWorld(t, func(w *world) {
		named := func(titles ...string) *pb.StartRunRequest {
			req := w.request(make([]string, len(titles))...)
			for i, task := range req.GetPlan().GetTasks() {
				task.Title, task.Description, _ = strings.Cut(titles[i], ": ")
			}
			return req
		}
		w.begin(1, named("Users: with a name", "Orders: with a total", "Telemetry: send figures"))
		w.doAll()
		req, last := named("Users: with a name", "Payments: by card", "Orders: with a total and a date", "Refunds: in full"), w.run().GetLastEvent()
		req.Plan.Tasks[1], req.Plan.Tasks[3], req.DryRun = req.GetPlan().GetTasks()[3], req.GetPlan().GetTasks()[1], true
		req.Plan.Tasks[1].Id, req.Plan.Tasks[3].Id, req.Settings.Tasks = "2", "4", []string{"3"}
		var edits []string
		for _, edit := range w.start(req).GetEdits() {
			edits = append(edits, fmt.Sprint(edit.GetKind(), " ", edit.GetTitle(), " ", edit.GetRuns()))
		}
		w.same("[kept Users false new Refunds false changed Orders true new Payments false removed Telemetry false] true", edits, w.run().GetLastEvent() == last)

		req.DryRun = false
		w.start(req)
		w.briefHas("implement r1-2", "# Task 3: Orders", "is on the branch", "and a date")
		w.doAll()
		w.same("success 1 submitted", w.run().GetState(), len(w.task("r1-2").GetEarlierParts()), w.task("r1-2+2").GetState())
		req.Settings.Tasks = nil
		w.start(req)
		w.doAll()
		w.same("success completed", w.run().GetState(), w.task("r1-2+2").GetState())
	})
}

func TestTheTicksOfARunsOwnWorkHideNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		req := w.request("", "")
		req.Plan.Tasks[0].Title, req.Plan.Tasks[1].Title = "Users", "Orders"
		w.begin(1, req)
		w.do("implement r1-1", "check r1-1")
		review := w.job("review r1-1")
		review.finish(review.verdict(&pb.Finding{Severity: "minor", Description: "a name misleads"}))
		w.doAll()
		expect.Must(w.RevertTask(w.ctx, &pb.RevertTaskRequest{TaskId: "r1-2"}))
		w.settle()
		w.doAll()
		// The user has merged the result, and its ticks with it.
		req.Plan.Tasks[0].Done, req.Plan.Tasks[1].Done, req.Plan.Tasks[0].Description = true, true, "With an address"
		w.ok(w.move("r1-2", "retry"))
		w.start(req)
		w.briefHas("implement r1-2", "wanted again")
		w.prove("implement r1-2", nil)
		w.prove("implement r1-1", tree{"address": "x\n"})
		w.same("2 1", len(w.job("final r1").GetCriteria()), len(w.job("final r1").GetFindings()))
		w.doAll()
		w.ended("success", "1 2 README address")
	})
}

func TestARevisionOrARevertThatIsBlockedCanBeWithdrawn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(1, w.request(""))
		w.doAll()
		expect.Must(w.Revise(w.ctx, &pb.ReviseRequest{RunId: "r1", Text: "Do the impossible"}))
		w.settle()
		stuck := w.job("implement r1.revise")
		stuck.finish(stuck.report("blocked", nil))
		w.same("true", strings.Contains(w.run().GetError().GetSuggestion(), "hub revert r1.revise"))
		expect.Must(w.RevertTask(w.ctx, &pb.RevertTaskRequest{TaskId: "r1.revise"}))
		w.settle()
		w.doAll()
		w.ended("success", "1 README")

		expect.Must(w.RevertTask(w.ctx, &pb.RevertTaskRequest{TaskId: "r1-1"}))
		w.ok(w.move("r1.revert", "fail"))
		w.ok(w.move("r1-1", "retry"))
		w.doAll()
		w.ended("success", "1 README")
	})
}
