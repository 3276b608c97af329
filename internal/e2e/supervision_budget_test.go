package e2e

import (
	"syscall"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
)

// costly is an agent whose every implementation costs three dollars.
const costly = `implement:*) work; result '{"status": "done", "usage": {"costUsd": 3}}' ;;`

func TestASpentDailyBudgetRestsAWorkerUntilItIsRaised(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello", "Goodbye")
	w.agent(costly)
	w.serve()
	stop := func(worker *process) {
		expect.OK(t, worker.cmd.Process.Signal(syscall.SIGTERM))
		worker.exit(0)
	}
	tight := w.workerFile("env: E2E\ndaily_budget: $2")
	worker := w.worker("ann", "--config", tight)
	// Checks cost nothing, so they go on.
	w.run("--max-retries", "0").exit(4).says("task 1: check: `sh check.sh` passed")
	wantText(t, w.hub("workers", "--json").ok(), "daily budget is spent ($3.00 of $2.00)", "raise daily_budget")
	wantNoText(t, worker.stderr.String(), "kind=review")

	// The hub offers the review as soon as it hears Hello, and the worker hands it back.
	stop(worker)
	worker = w.worker("ann", "--config", tight)
	worker.await(worker.stderr, `job ended`)
	wantText(t, w.hub("workers", "--json").ok(), "raise daily_budget")
	w.wantCalls("implement:1")

	stop(worker)
	w.worker("ann", "--config", w.workerFile("env: E2E\ndaily_budget: $10"))
	w.run("--max-retries", "0").exit(0)
	w.wantCalls("implement:1 review:1 implement:2 review:2 final:")
}

func TestTheLocalWorkersDailyBudgetOutlivesARun(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(costly)
	file := w.workerFile("env: E2E\ndaily_budget: 5 usd")
	w.run("--config", file).exit(0)
	w.plan("Hello", "Goodbye")
	w.run("--config", file).exit(4).says("daily budget is spent ($6.00 of $5.00)", "raise daily_budget")
	w.run("--config", file).exit(4)
	w.wantCalls("implement:1 review:1 final: implement:2")

	w.run("--config", w.workerFile("env: E2E\ndaily_budget: 7")).exit(0)
	w.wantCalls("implement:1 review:1 final: implement:2 review:2 final:")
}
