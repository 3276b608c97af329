package hub_test

import (
	"strings"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
)

func TestTheFinalReviewerGetsTheChecksThatRanOnTheTipsFiles(t *testing.T) {
	t.Parallel()
	ran := func(name string) *pb.CheckRun {
		return &pb.CheckRun{Results: []*pb.CheckResult{{Name: name, Passed: true}}, Skipped: []string{"not " + name}}
	}
	for want, finish := range map[string]func(*world){
		"task 1": func(w *world) {
			second := w.job("implement r1-2")
			second.finish(reportOn(second.GetJob().GetBase(), "done"))
			w.check("check r1-2", ran("task 2"))
			w.do("review r1-2")
		},
		"the merge": func(w *world) {
			w.do("implement r1-2")
			w.check("check r1-2", ran("task 2"))
			w.do("review r1-2")
			w.check("check r1-2", ran("the merge"))
		},
	} {
		t.Run(want, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.begin(2, w.request("", ""))
				w.do("implement r1-1")
				w.check("check r1-1", ran("task 1"))
				w.do("review r1-1")
				finish(w)
				got := w.job("final r1").GetChecks()
				w.same("[not "+want+"]", got.GetSkipped())
				w.same(want, got.GetResults()[len(got.GetResults())-1].GetName())
			})
		})
	}
}

func TestAnImplementerIsToldThatAPersonStoppedIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(2, w.request("", "1"))
		tell := func(task, text string) {
			expect.Must(w.Tell(w.ctx, &pb.TellRequest{TaskId: task, Text: text}))
			w.settle()
		}
		w.same("false [Task 1, Task 1 Task 2, Task 2]", w.job("implement r1-1").GetInterrupted(), w.job("implement r1-1").GetTaskTitles())
		w.do("implement r1-1", "check r1-1")
		tell("r1-2", "Use Welsh.")
		tell("r1-1", "Use SQLite.")
		again := w.job("fix r1-1")
		w.same("true 1 map[F1:2]", again.GetInterrupted(), strings.Count(again.GetBrief(), "Use SQLite."), again.GetFindingDecisions())
		w.do("fix r1-1", "check r1-1", "review r1-1")
		w.same("false", w.job("implement r1-2").GetInterrupted())
	})
}
