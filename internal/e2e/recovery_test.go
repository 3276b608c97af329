package e2e

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

func TestWorkerReattachesToItsRunningAttemptAfterAHubRestart(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) hold work; behave ;;`)
	hub := w.serve()
	l := w.link(hub, meddling{})
	worker, run := w.worker("ann", "--hub", l.address()), w.run("--hub", l.address())
	agent := w.held("work", run)
	hub.kill()
	l.hub.Store(w.serve())
	worker.await(worker.stderr, `(?s)\bconnected.*\bconnected`)
	agent.release()
	run.exit(0)
	w.wantCalls("implement:1 review:1 final:")
	wantEqual(t, "failed attempts", w.setbacks(), nil)
}

func TestHubKilledBetweenAMergesRefAndItsRecordMergesOnce(t *testing.T) {
	w := newWorld(t)
	w.manifest(independent, independent)
	w.agent(`review:2) hold review; behave ;;`)
	w.lifeline()
	git := w.shim("hub")
	hub := w.through(git).serve()
	git.aim(hub.process)
	w.sendTo(hub)
	l := w.link(hub, meddling{})
	w.worker("ann", "--hub", l.address())
	run := w.runPlan(manifestPath, "--hub", l.address(), "--json")
	review := w.held("review", run)
	run.await(run.stderr, "task 1: landed")
	git.arm("after-update-ref")
	review.release()
	hub.wait()
	wantEqual(t, "where the hub died", git.sprung(), []string{"after-update-ref"})

	l.hub.Store(w.serve())
	wantStates(t, run.result(0), "completed", "completed")
	wantEqual(t, "the tasks' commits", w.Git("rev-list", "--count", "HEAD.."+branch), "2")
	wantEqual(t, "landings of task 2", strings.Count(run.stderr.String(), "task 2: landed"), 1)
	wantEqual(t, "the agent's calls", len(w.calls("")), 5)
}

func TestSleeperLosesItsJobToAWorkerThatGoesOnFromItsCheckpoint(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) if [ $WORKER = ann ]; then echo half >half.txt; hold asleep; echo late >late.txt; else hold awake; fi; behave ;;`)
	w.serve("--lease", "3s")
	sleeper, run := w.worker("ann", "--checkpoint-every", "200ms"), w.run("--max-retries", "0")
	first := w.held("asleep", run)
	w.awaitCheckpoint("r1-1")
	wake := sleeper.freeze()
	first.release()
	w.worker("bob")
	second := w.held("awake", run)
	wake()
	sleeper.await(sleeper.stderr, `job ended.*accepted=false`)
	second.release()
	run.exit(0)
	w.wantWork(branch, "half.txt", "task-1.txt")
	wantEqual(t, "the work on the task", w.Git("show", branch+":task-1.txt"), "implement 1 round 0")
}

func TestApprovalUnderAnExpiredLeaseOrForACancelledTaskLandsNothing(t *testing.T) {
	t.Parallel()
	for name, lapse := range map[string]func(*world, *process){
		"expired":   func(_ *world, run *process) { run.await(run.stderr, `task 1: review.*silent for a whole lease`) },
		"cancelled": func(w *world, _ *process) { w.hub("cancel").ok() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			w.agent(`review:1) first review || hold again; behave ;;`)
			late := make(chan struct{})
			deliver := sync.OnceFunc(func() { close(late) })
			defer deliver()
			delay, sent := firstOf(func(m proto.Message) bool { return outcomeIn(m).GetReview() != nil }, func() fate { <-late; return passed })
			worker := w.worker("ann", "--hub", w.link(w.serve("--lease", "3s"), delay).address())
			run := w.run()
			w.awaitSignal("the approval was sent", sent)
			lapse(w, run)
			deliver()
			worker.await(worker.stderr, `job ended.*accepted=false`)

			cycle := w.task("r1-1").GetCycle()
			wantEqual(t, "the commits that passed and landed", cycle.GetPassedCommit()+cycle.GetLandedCommit(), "")
			wantText(t, w.hub("status", "r1", "--json").ok(), fmt.Sprintf(`"tip": "%s"`, w.Git("rev-parse", "HEAD")))
		})
	}
}

func TestResultOutlivesACutLinkAndAWorkerRestartAndIsAppliedOnce(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, lost := range map[string]func(proto.Message) bool{
		"result lost": func(m proto.Message) bool { return outcomeIn(m).GetReport() != nil },
		"acknowledgement lost": func(m proto.Message) bool {
			down, _ := m.(*pb.WorkResponse)
			return down.GetAck().GetFence().GetJobId() == "j2"
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			hub := w.serve()
			var down atomic.Bool
			once, cut := firstOf(lost, func() fate { down.Store(true); return severed })
			broken := w.link(hub, meddling{message: func(m proto.Message) fate {
				if down.Load() {
					return severed
				}
				return once.message(m)
			}})
			worker, run := w.worker("ann", "--slots", "1", "--hub", broken.address()), w.run()
			w.awaitSignal("the link was cut", cut)
			worker.kill()
			// With one slot, the run goes on only if that is freed.
			w.worker("ann", "--slots", "1")
			run.exit(0)
			w.wantCalls("implement:1 review:1 final:")
			wantNoText(t, run.stderr.String(), "refused")
		})
	}
}

func TestCheckpointThatALinkLosesIsSentAgain(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) work; hold work ;;`)
	lose, _ := firstOf(func(m proto.Message) bool {
		up, _ := m.(*pb.WorkRequest)
		return up.GetCheckpoint() != nil
	}, func() fate { return severed })
	w.worker("ann", "--checkpoint-every", "200ms", "--hub", w.link(w.serve(), lose).address())
	w.held("work", w.run())
	w.awaitCheckpoint("r1-1")
}

func TestDroppedAssignmentIsOfferedAgainAndARepeatedOneRunsOnce(t *testing.T) {
	t.Parallel()
	for name, its := range map[string]fate{"dropped": dropped, "repeated": repeated} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			meddle, dealt := firstOf(func(m proto.Message) bool {
				down, _ := m.(*pb.WorkResponse)
				return down.GetAssignment().GetJob().GetKind() == "implement"
			}, func() fate { return its })
			w.worker("ann", "--hub", w.link(w.serve("--lease", "3s"), meddle).address())
			w.run("--max-retries", "0").exit(0)
			w.awaitSignal("the assignment was "+name, dealt)
			w.wantCalls("implement:1 review:1 final:")
		})
	}
}

func TestTransferLongerThanTheLeaseKeepsIt(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, slow := range []string{"clone", "FetchResponse", "PushRequest"} {
		t.Run(slow, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			w.lifeline()
			beats, finish := make(chan struct{}), make(chan struct{})
			end := sync.OnceFunc(func() { close(finish) })
			defer end()
			delay, begun := firstOf(func(m proto.Message) bool { return string(proto.MessageName(m).Name()) == slow }, func() fate { <-finish; return passed })
			l := w.link(w.serve("--lease", "3s"), meddling{message: func(m proto.Message) fate {
				if up, _ := m.(*pb.WorkRequest); up.GetHeartbeat() != nil {
					select {
					case beats <- struct{}{}:
					default:
					}
				}
				return delay.message(m)
			}})
			git := w.shim("ann")
			if slow == "clone" {
				git.arm("hold-init")
			}
			w.through(git).worker("ann", "--hub", l.address())
			run := w.run()
			if slow == "clone" {
				end = w.held("init", run).release
			} else {
				w.awaitSignal("the transfer began", begun)
			}
			// Four heartbeats fit in a lease.
			for range 7 {
				w.awaitSignal("the worker sent a heartbeat", beats)
			}
			end()
			run.exit(0)
			wantEqual(t, "failed attempts", w.setbacks(), nil)
		})
	}
}

func TestJobThatKillsEveryWorkerEndsBlocked(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, workerOf := range map[string]func(int) string{
		"restarted": func(int) string { return "ann" },
		"replaced":  func(n int) string { return fmt.Sprint("worker", n) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			w.agent(`implement:1) kill -9 $PPID ;;`)
			w.serve("--lease", "2s")
			run := w.run("--no-checks")
			for n := 0; !run.over() && n < 20; n++ {
				select {
				case <-w.worker(workerOf(n)).ended:
				case <-run.ended:
				case <-time.After(patience):
					t.Fatal("neither the worker nor the run ended")
				}
			}
			result := run.says("no worker could carry out its implement job in 6 tries").result(1)
			wantStates(t, result, "failed")
			w.wantNothingLanded(result, "retries_exhausted")
		})
	}
}

func TestFrozenWatchersAndWorkersHoldUpNobodyElse(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	// Far more output than a stream carries before its reader must answer.
	w.agent(`implement:1) echo begun; hold work; i=0; while [ $((i += 1)) -le 20 ]; do cat "$E2E/noise"; done; behave ;;`)
	w.in(w.scratch).Write(files{"noise": strings.Repeat("Some noise.\n", 5000)})
	w.serve("--lease", "3s")
	w.worker("ann")
	run := w.run()
	agent := w.held("work", run)
	watch, logs := w.hub("watch"), w.hub("logs", "--follow")
	watch.await(watch.stdout, "implement started")
	logs.await(logs.stdout, "begun")
	// The review goes to the other worker, which will never answer.
	thaws := []func(){watch.freeze(), logs.freeze(), w.worker("bob").freeze()}
	agent.release()
	run.exit(0)
	for _, thaw := range thaws {
		thaw()
	}
	wantText(t, watch.ok(), "task 1: landed")
	logs.exit(0)
}
