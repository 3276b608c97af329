package hub_test

import (
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
)

func TestWorkInFlightGoesFirstAndThenTheLongestChain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(1, w.request("", "", "2", "", "4", "5"))
		w.do("implement r1-4", "check r1-4", "review r1-4")
		w.expect("implement r1-2")
		w.join("b", 1)
		w.expect("implement r1-2", "implement r1-5")
		w.do("implement r1-2")
		w.expect("check r1-2", "implement r1-5")
	})
}

func TestRunsShareTheFleetFairly(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(2, w.request("", "1", "2", "", "", ""))
		second := w.request("", "", "")
		second.Branch = "other"
		w.start(second)
		w.join("b", 2)
		w.do("check r2")
		w.expect("implement r1-1", "implement r1-4", "implement r1-5", "implement r2-1")
		w.join("c", 2)
		w.expect("implement r1-1", "implement r1-4", "implement r1-5", "implement r2-1", "implement r2-2", "implement r2-3")
	})
}

func TestARunGoesOnlyToWorkersWithItsLabelsAndAgents(t *testing.T) {
	inWorld(t, func(w *world) {
		unserved := func() string { return expect.Must(w.GetRun(w.ctx, &pb.GetRunRequest{RunId: "r1"})).GetUnserved() }
		req := w.request("")
		req.Settings.Labels, req.Settings.Reviewer = []string{"gpu", "linux"}, "critic"
		w.start(req)
		w.same("no worker is connected", unserved())
		w.join("a", 1, "linux")
		w.expect()
		w.same("no connected worker has the labels gpu, linux", unserved())
		able := w.join("b", 1, "linux", "gpu", "fast")
		w.do("check r1", "implement r1-1", "check r1-1")
		w.expect()
		w.same("no connected worker has the reviewer critic", unserved())
		able.self = &pb.Worker{Id: "b", Name: "b", Slots: 1, Agents: []string{"fake", "critic"}, Labels: able.self.GetLabels()}
		able.connect()
		w.same("critic", w.job("review r1-1").GetJob().GetAgent(), unserved())
	})
}

func TestAFixPrefersItsOwnWorkerAndAReviewAnotherButNeitherWaits(t *testing.T) {
	inWorld(t, func(w *world) {
		writer := w.begin(1, w.request(""))
		w.join("b", 1)
		w.do("implement r1-1", "check r1-1")
		review := w.job("review r1-1")
		review.finish(review.verdict(flaw()))
		w.same("b a", review.GetJob().GetWorkerName(), w.job("fix r1-1").GetJob().GetWorkerName())
		writer.session.Receive(&pb.WorkRequest{Message: &pb.WorkRequest_Drain{}})
		w.do("fix r1-1")
		w.same("b", w.job("check r1-1").GetJob().GetWorkerName())
	})
}
