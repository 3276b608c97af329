package e2e

import (
	"strings"
	"testing"
)

func TestLocalRunCanBeInspectedWhileItRunsAndAfter(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello", "Goodbye")
	w.agent(`implement:2) echo "thinking about it"; hold work; echo "thought enough" >&2; behave ;;`)
	run := w.run()
	agent := w.held("work", run)

	wantText(t, w.hub("status").ok(), "r1", "Hello", "completed", "Goodbye", "running")
	logs, watch := w.hub("logs", "2", "-f"), w.hub("watch", "--json")
	logs.await(logs.stdout, "thinking about it")
	watch.await(watch.stdout, `"taskLanded"`)
	agent.release()
	run.exit(0)
	live := watch.ok()

	wantText(t, w.hub("status").ok(), "success")
	wantText(t, w.hub("status", "--all", "--json").ok(), `"r1"`)
	wantText(t, w.hub("logs", "r1-2").ok(), "thinking about it", "thought enough")
	wantEqual(t, "events seen live", strings.Count(live, "\n")+1, len(w.events()))
}

func TestEveryTransitionOfARunsTaskIsAudited(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`review:1) reject F1 "it is rude" ;;`)
	w.run().exit(0)

	var moves []string
	for _, event := range w.events() {
		if move := event.GetTransition(); move != nil {
			moves = append(moves, move.GetOperation()+" "+move.GetTo())
			if event.GetActor() == "" {
				t.Errorf("nobody made %v", event)
			}
		}
	}
	wantEqual(t, "the transitions", moves, []string{
		"create submitted", "claim running", "submit review", "reject submitted",
		"claim running", "submit review", "approve approved", "complete completed",
	})
}

func TestCancelStopsTheAgentAndKeepsItsWork(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello", "Goodbye")
	w.agent(`implement:2) if first try; then echo half >half.txt; hold work; fi; behave ;;`)
	run := w.run()
	agent := w.held("work", run)
	w.hub("cancel").ok()
	result := run.result(1)
	agent.wantStopped()

	wantEqual(t, "the error's code", result.GetError().GetCode(), "cancelled")
	wantStates(t, result, "completed", "failed")
	w.wantWork(branch, "task-1.txt")

	w.run().exit(0)
	w.wantWork(branch, "half.txt", "task-1.txt", "task-2.txt")
}

func TestTimeLimitsStopAnAgent(t *testing.T) {
	for flag, code := range map[string]string{"--timeout": "timeout", "--job-timeout": "retries_exhausted", "--idle-timeout": "retries_exhausted"} {
		t.Run(flag, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			w.agent(`implement:1) hold forever ;;`)
			w.wantNothingLanded(w.run(flag, "300ms", "--max-retries", "0").result(1), code)
		})
	}
}
