package hub_test

import (
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/report"
)

func TestAWorkersWarningIsToldOnceAndStaysInTheResult(t *testing.T) {
	inWorld(t, func(w *world) {
		const warning = "jobs on worker a are not guarded"
		req := w.request("")
		w.join("a", 1)
		w.start(req)
		for len(w.attempts()) > 0 {
			a := w.attempts()[0]
			outcome := a.wellDone()
			if checks := outcome.GetChecks(); checks != nil {
				checks.Warnings = []string{warning}
			}
			a.finish(outcome)
		}
		told := 0
		for _, event := range w.events(0) {
			if report.Narrate(event) == "warning: "+warning {
				told++
			}
		}
		result := expect.Must(w.GetResult(w.ctx, &pb.GetResultRequest{RunId: "r1"})).GetResult()
		w.same("success 1 ["+warning+"]", result.GetStatus(), told, result.GetWarnings())
		w.mentions(w.closing(req), "## Warnings\n\n- "+warning)
		w.mentions(report.Summary(w.run(), []*pb.Task{w.task("r1-1")}), "- Warnings: 1\n  - "+warning)
	})
}
