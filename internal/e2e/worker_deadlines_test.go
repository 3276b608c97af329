package e2e

import (
	"path/filepath"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
)

// blockingOnce returns the same world with a git whose first such command never ends.
func (w *world) blockingOnce(command string) *world {
	w.lifeline()
	git := w.shim("blocking")
	git.arm("hold-" + command)
	return w.through(git)
}

func TestBlockedCommitFailsItsAttemptAndTheNextGoesOnFromItsFiles(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) if first try; then echo half >half.txt; fi; behave ;;`)
	w.serve()
	w.blockingOnce("add").worker("ann")
	w.run("--job-timeout", "5s").exit(0).says(`the step "commit the agent's work" timed out`, "git add")
	w.wantWork(branch, "half.txt", "task-1.txt")
}

func TestWorkThatGitCanNeverReadIsSetAsideAndBlocksNoLaterJob(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) if first try; then mkdir d; echo half >d/half.txt; mkfifo d/.gitignore; fi; behave ;;`)
	w.run("--job-timeout", "5s").exit(0)
	w.wantWork(branch, "task-1.txt")
	wantEqual(t, "copies of the work", len(expect.Must(filepath.Glob(w.scratch+"/home/felloe/*.unsaved-*/d/half.txt"))), 1)
}

func TestWorkerStopsThoughGitIsBlockedAndCommitsAtItsNextStart(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) if first try; then echo half >half.txt; fi; behave ;;`)
	w.serve()
	worker, run := w.blockingOnce("add").worker("ann"), w.run()
	w.held("add", run)
	worker.interrupt()
	worker.exit(0)
	w.worker("ann")
	run.exit(0)
	w.wantWork(branch, "half.txt", "task-1.txt")
}

func TestStalledTransferIsGivenUpAndTriedAgain(t *testing.T) {
	t.Parallel()
	for step, stalls := range map[string]func(proto.Message) bool{
		"fetch":  func(m proto.Message) bool { _, is := m.(*pb.FetchResponse); return is },
		"upload": func(m proto.Message) bool { _, is := m.(*pb.PushRequest); return is },
	} {
		t.Run(step, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			stall, _ := firstOf(stalls, func() fate { <-t.Context().Done(); return dropped })
			worker := w.worker("ann", "--hub", w.link(w.serve(), stall).address())
			w.run("--job-timeout", "5s").exit(0)
			worker.await(worker.stderr, step+`\W+timed out with nothing sent`)
			w.wantCalls("implement:1 review:1 final:")
		})
	}
}

func TestWorkerBacksOffFromAHubThatEndsEachStream(t *testing.T) {
	w := newWorld(t)
	var streams atomic.Int32
	hangUp := meddling{message: func(m proto.Message) fate {
		if up, _ := m.(*pb.WorkRequest); up.GetHeartbeat() != nil {
			streams.Add(1)
			return severed
		}
		return passed
	}}
	worker := w.worker("ann", "--hub", w.link(w.serve("--lease", "1s"), hangUp).address())
	worker.await(worker.stderr, `trying again.*pause=2s`)
	wantEqual(t, "it has paused after each stream", streams.Load() >= 4, true)
}
