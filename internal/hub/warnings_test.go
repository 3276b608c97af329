package hub_test

import (
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/report"
)

func TestAWorkersWarningIsToldOnceAndStaysInTheResult(t *testing.T) {
	inWorld(t, func(w *world) {
		const warning = "jobs on worker a are unguarded, and can reach all that its user can: it is a Mac"
		req := w.request("")
		mac := w.join("a", 1)
		mac.self.Unguarded = "it is a Mac"
		mac.connect()
		w.start(req)
		for len(w.attempts()) > 0 {
			a := w.attempts()[0]
			a.finish(a.wellDone())
		}
		told := 0
		for _, event := range w.events(0) {
			if report.Narrate(report.Entry{Event: event}) == "warning: "+warning {
				told++
			}
		}
		result := expect.Must(w.GetResult(w.ctx, &pb.GetResultRequest{RunId: "r1"})).GetResult()
		w.same("success 1 ["+warning+"]", result.GetStatus(), told, result.GetWarnings())
		w.mentions(w.report(), "## Warnings\n\n- "+warning)
		w.mentions(report.Summary(report.Account{Run: w.run(), Tasks: []*pb.Task{w.task("r1-1")}}), "- Warnings: 1\n  - "+warning)
	})
}

func TestADollarBudgetThatCannotCountAnAgentSaysSo(t *testing.T) {
	inWorld(t, func(w *world) {
		req := w.request("")
		req.Settings.RunBudget = &pb.Budget{CostUsd: 20}
		w.join("a", 1)
		w.start(req)
		for len(w.attempts()) > 0 {
			a := w.attempts()[0]
			outcome := a.wellDone()
			outcome.Usage = &pb.Usage{InputTokens: 1000}
			a.finish(outcome)
		}
		w.mentions(w.report(), "reports no cost")
	})
}
