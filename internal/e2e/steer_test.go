package e2e

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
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
	t.Parallel()
	for flag, code := range map[string]string{"--timeout": "timeout", "--job-timeout": "retries_exhausted", "--idle-timeout": "retries_exhausted"} {
		t.Run(flag, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			w.agent(`implement:1) hold forever ;;`)
			result := w.run(flag, "300ms", "--max-retries", "0").result(1)
			w.wantNothingLanded(result, code)
			wantText(t, result.GetError().GetMessage(), strings.TrimPrefix(flag, "--"))
		})
	}
}

func TestSameCommandTwiceAtOnceDoesTheWorkOnce(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) hold work; behave ;;`)
	first := w.run()
	agent := w.held("work", first)
	second := w.run()
	second.await(second.stderr, "run r1")
	agent.release()

	wantEqual(t, "the second command's commit", second.result(0).GetCommit(), first.result(0).GetCommit())
	w.wantCalls("implement:1 review:1 final:")
	w.wantLedger("Task 1: complete (commits A..B, review clean)")
}

func TestDetachedRunGoesOnThroughAQuestionAndDelivers(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) if first ask; then hold work; report needs_context "In which language?"; else behave; fi ;;`)
	// With a pipe for its log, the end of the log is the end of the background process.
	out := w.folder("out")
	expect.OK(t, syscall.Mkfifo(out+"/background.log", 0o600))
	background := w.start("cat", out+"/background.log")
	run := w.runPlan(change, "--detach", "--out", out).exit(0)
	pid, err := strconv.Atoi(run.await(run.stderr, `Process (\d+)`)[1])
	expect.OK(t, err)
	left, err := os.FindProcess(pid)
	expect.OK(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			_ = left.Signal(syscall.SIGTERM)
		}
	})

	agent := w.held("work", background)
	wantText(t, w.hub("status").ok(), "running")
	agent.release()
	background.await(background.stdout, "In which language")
	w.hub("answer", "r1-1", "Welsh").ok()
	wantText(t, background.ok(), "Completed tasks: 1/1")
	w.wantCalls("implement:1 implement:1 review:1 final:")
	w.wantWork(branch, "task-1.txt")
}
