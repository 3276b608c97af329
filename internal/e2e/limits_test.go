package e2e

import (
	"fmt"
	"strings"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

func (w *world) agentsOf(kind string) (agents []string) {
	w.t.Helper()
	for _, event := range w.events() {
		if job := event.GetJobStarted(); job.GetKind() == kind {
			agents = append(agents, job.GetAgent())
		}
	}
	return agents
}

// twoAgents returns a worker's file with the agents "ann" and "bob", both scripted, which tell the script their names in $WORKER.
func (w *world) twoAgents() string {
	w.t.Helper()
	return w.workerFile(fmt.Sprintf(`env: E2E
agents:
  - {name: ann, driver: command, command: '%s', env: {WORKER: ann}}
  - {name: bob, driver: command, command: '%[1]s', env: {WORKER: bob}}`, agentCmd))
}

func TestRateLimitedReviewSpendsNoRoundOrRetry(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`review:1) if first a || first b; then result '{"retryAfterSeconds": 0.2}'; exit 75; fi; behave ;;`)
	w.run("--max-retries", "0", "--max-fix-rounds", "0").exit(0)

	w.wantCalls("implement:1 review:1 review:1 review:1 final:")
	w.wantLedger("Task 1: complete (commits A..B, review clean)")
	var limited *pb.Event
	for _, event := range w.events() {
		if limited != nil && event.GetJobStarted() != nil {
			if rested := event.GetTime().AsTime().Sub(limited.GetTime().AsTime()); rested < limited.GetJobFinished().GetOutcome().GetFailure().GetRetryAfter().AsDuration() {
				t.Errorf("the agent was asked again after %s, before its reset", rested)
			}
			limited = nil
		}
		if event.GetJobFinished().GetOutcome().GetFailure() != nil {
			limited = event
		}
	}
}

func TestOutputThatSpeaksOfLimitsPausesNothing(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`review:1) echo "429 rate limit exceeded: you have hit your usage limit" >&2; reject F1 "rate_limit is not handled: 429 Too Many Requests" ;;`)
	w.run("--max-retries", "0").exit(0)
	w.wantCalls("implement:1 review:1 fix:1 rereview:1 final:")
}

// limitedOnce works a little on task 1, and then meets a limit that lasts an hour.
const limitedOnce = `implement:1) if first limit; then echo begun >begun.txt; hold limit; result '{"retryAfterSeconds": 3600}'; exit 75; fi; behave ;;`

func TestAnotherWorkerCarriesOnFromARateLimitedOnesCheckpoint(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(limitedOnce)
	w.serve()
	w.worker("ann")
	run := w.run("--max-retries", "0")
	held := w.held("limit", run)
	w.worker("bob")
	held.release()
	run.exit(0)

	var workers []string
	for _, c := range w.calls("") {
		workers = append(workers, c.worker)
	}
	wantEqual(t, "who got the agent jobs", strings.Join(workers, " "), "ann bob bob bob")
	wantText(t, w.last("implement").saw("files"), "begun.txt")
	w.wantWork(branch, "begun.txt", "task-1.txt")
	wantText(t, w.hub("workers").ok(), "cmd until")
}

func TestAnotherAgentCarriesOnFromARateLimitedOnesCheckpoint(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(limitedOnce)
	run := w.hub("run", change, "--config", w.twoAgents(), "--max-retries", "0")
	w.held("limit", run).release()
	run.exit(0)
	wantEqual(t, "the implementers", w.agentsOf("implement"), []string{"ann", "bob"})
	w.wantWork(branch, "begun.txt", "task-1.txt")
}

func TestReviewsGoToAnotherAgentAndFixesToTheSame(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`review:1) reject F1 "it is rude" ;;`)
	w.hub("run", change, "--config", w.twoAgents()).exit(0)
	for kind, want := range map[string]string{"implement": "ann", "review": "bob", "fix": "ann", "rereview": "bob"} {
		wantEqual(t, "the agent of "+kind, w.agentsOf(kind), []string{want})
	}
}

func TestCrossedBudgetWaitsWithTheWorkKeptUntilItIsRaised(t *testing.T) {
	slow(t)
	t.Parallel()
	for flag, spent := range map[string]string{"--budget": "the run's budget is spent ($3.00 of $2.00)", "--task-budget": "the budget of task 1 is spent ($3.00 of $2.00)"} {
		t.Run(flag, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello", "Goodbye")
			w.agent(costly)
			// Each command starts the hub anew, so the totals outlive a restart.
			for range 2 {
				result := w.run(flag, "2").result(4)
				wantEqual(t, "the error's code", result.GetError().GetCode(), "waiting")
				wantText(t, result.GetError().GetMessage(), spent, flag)
				wantEqual(t, "the cost", result.GetUsage().GetCostUsd(), 3)
				w.wantCalls("implement:1")
			}
			result := w.run(flag, "7").result(0)
			w.wantCalls("implement:1 review:1 implement:2 review:2 final:")
			wantEqual(t, "the cost", result.GetUsage().GetCostUsd(), 6)
			wantEqual(t, "the cost of task 2", w.task("r1-2").GetUsage().GetCostUsd(), 3)
		})
	}
}

func TestTokensLimitAnAgentThatGivesNoCost(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) work; result '{"status": "done", "usage": {"inputTokens": 900, "outputTokens": 200}}' ;;`)
	result := w.run("--budget", "1k tokens").result(4)
	wantText(t, result.GetError().GetMessage(), "1100 of 1000 tokens")
	if result.GetUsage().CostUsd != nil {
		t.Errorf("the cost is %v, and should be unknown", result.GetUsage().GetCostUsd())
	}
	wantText(t, w.read(outDir+"/report.md"), "Cost: unknown")
}
