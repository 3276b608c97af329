package hub_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/hub/access"
	"github.com/felloe-hq/felloe/internal/refuse"
)

func (w *world) outlook() *pb.Outlook {
	return expect.Must(w.GetRun(w.ctx, &pb.GetRunRequest{RunId: "r1"})).GetOutlook()
}

func TestASilentWorkerIsLostAndOffersNoSlot(t *testing.T) {
	inWorld(t, func(w *world) {
		worker := w.begin(1, w.request("", ""))
		w.sleep(time.Second)
		w.same("false", w.outlook().GetStalled())

		worker.silent = true
		w.sleep(lease * 3 / 4)
		w.same("true", w.outlook().GetStalled())
		w.why("r1-1", "lost true worker run")
		w.why("r1-2", "worker true worker run")
		listed := expect.Must(w.ListWorkers(w.ctx, &pb.ListWorkersRequest{}))
		w.same("0 1 r1-1", len(listed.GetWorkers()), len(listed.GetLostJobs()), listed.GetLostJobs()[0].GetTaskId())
		stranger := access.WithCaller(w.ctx, &pb.Identity{Name: "olga", Roles: []string{"owner.reader"}, Projects: []string{"another"}})
		w.same("0", len(expect.Must(w.ListWorkers(stranger, &pb.ListWorkersRequest{})).GetLostJobs()))

		worker.silent = false
		w.sleep(time.Second)
		w.same("false", w.outlook().GetStalled())
		w.why("r1-2", "slot false hub workers")
	})
}

func TestWhateverTakesUpARunTakesUpTheTasksThatItsEndStopped(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		steer func(*world)
		files string
	}{
		"a revision": {func(w *world) { expect.Must(w.Revise(w.ctx, &pb.ReviseRequest{TaskId: "r1-1", Text: "Louder."})) }, "1 2 README revise"},
		"a revert":   {func(w *world) { expect.Must(w.RevertTask(w.ctx, &pb.RevertTaskRequest{TaskId: "r1-1"})) }, "2 README"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				req := w.request("", "")
				req.Settings.Timeout = durationpb.New(5 * time.Minute)
				w.begin(2, req)
				w.do("implement r1-1", "check r1-1", "review r1-1")
				w.sleep(6 * time.Minute)
				w.ended("error timeout", "1 README")

				c.steer(w)
				w.sleep(lease)
				w.doAll()
				w.ended("success", c.files)
			})
		})
	}
}

func TestTheReportOfAnUnfinishedRunIsWholeAndTheSameForEveryReader(t *testing.T) {
	inWorld(t, func(w *world) {
		reader := access.WithCaller(w.ctx, &pb.Identity{Name: "olga", Roles: []string{"owner.reader"}})
		w.begin(1, w.request("", "1", "2"))
		w.prove("implement r1-1", nil)
		expect.Must(w.PauseRun(w.ctx, &pb.PauseRunRequest{RunId: "r1"}))
		w.mentions(w.report(), "- Run r1 is paused.\n")
		w.same(strings.TrimSpace(w.report()), expect.Must(w.GetReport(reader, &pb.GetReportRequest{RunId: "r1"})).GetMarkdown())

		expect.Must(w.CancelRun(w.ctx, &pb.CancelRunRequest{RunId: "r1"}))
		w.mentions(w.report(), "- Not done (cancelled): task 2\n- Not done (not started): task 3\n- Final review: not done\n")
	})
}

func TestATaskThatAPersonClosesIsLeftForThemEvenWithNoWork(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(1, w.request("", "1"))
		w.ok(w.move("r1-2", "set-state completed"))
		w.doAll()
		w.ended("success", "1 README")
		w.mentions(strings.Join(w.todo(), "\n"), "2 Task 2 counts as completed, but a person closed it without landing it")

		// The review that passed the branch says nothing of a task that is taken up again.
		w.ok(w.move("r1-2", "set-state submitted"))
		w.mentions(w.report(), "Final review: not done.")
	})
}

func TestARevertThatAPersonClosesLeavesTheCodeAndSaysSo(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(1, w.request(""))
		w.doAll()
		revert := expect.Must(w.RevertTask(w.ctx, &pb.RevertTaskRequest{TaskId: "r1-1"})).GetRevert()
		w.ok(w.move(revert.GetId(), "set-state completed"))
		w.mentions(expect.Must(w.ExplainTask(w.ctx, &pb.ExplainTaskRequest{TaskId: "r1-1"})).GetExplanation().GetReason(), "its code is still on")
	})
}

func TestABlockedFinalFixIsNotSoughtInThePlan(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(1, w.request(""))
		w.prove("implement r1-1", nil)
		w.job("final r1").finish(w.job("final r1").verdict(flaw()))
		w.job("fix r1.final-fix").finish(w.job("fix r1.final-fix").report("blocked", nil))
		w.mentions(w.run().GetError().GetSuggestion(), "hub task retry r1.final-fix")
		w.ok(w.move("r1.final-fix", "retry"))
		w.doAll()
		w.same("success", w.run().GetState())
	})
}

func TestOnlyAnEndedRunIsDismissedAndThatDoesNotRenewIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(1, w.request(""))
		_, err := w.DismissRun(w.ctx, &pb.DismissRunRequest{RunId: "r1"})
		w.refused(err, refuse.Illegal, "has not ended")
		w.doAll()
		ended := w.run().GetUpdatedAt().AsTime()
		w.sleep(time.Minute)
		expect.Must(w.DismissRun(w.ctx, &pb.DismissRunRequest{RunId: "r1"}))
		w.same("true true", w.run().GetDismissed(), w.run().GetUpdatedAt().AsTime().Equal(ended))
	})
}

func TestALiveRunIsListedWhateverItsAge(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, branch := range []string{"a", "b", "c", "d"} {
			req := w.request("")
			req.Branch = branch
			w.start(req)
		}
		expect.Must(w.CancelRun(w.ctx, &pb.CancelRunRequest{RunId: "r2"}))
		var ids []string
		for _, run := range expect.Must(w.ListRuns(w.ctx, &pb.ListRunsRequest{PageSize: 1, WithLive: true})).GetRuns() {
			ids = append(ids, run.GetId())
		}
		w.same("[r4 r3 r1]", ids)
	})
}
