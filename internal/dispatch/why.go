package dispatch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// Cause is what keeps a queued job from starting.
type Cause int

// The causes of a wait. Only the first two pass by themselves.
const (
	// ForSlot means that a worker could take the job, and will when it has a free slot.
	ForSlot Cause = iota
	// ForRest means that every agent that could take it is resting, and some not for good.
	ForRest
	// ForWorker means that no connected worker serves it.
	ForWorker
	// ForRepair means that every agent that could take it is out of service.
	ForRepair
	ForBudget
)

// Wait says why a queued job has not started. Every view, and the run's own state, takes its reason from here.
type Wait struct {
	Cause Cause
	// Reason is a clause, for any cause but ForSlot.
	Reason string
	// OverBudgetTask is the plan's id for the task whose own budget is spent.
	OverBudgetTask string
	// Until is when the first rate limit ends, for ForRest.
	Until time.Time
}

// Why says what a queued job waits for. task is nil for a run's own.
func (f Fleet) Why(run *pb.Run, task *pb.Task, j *pb.Job) Wait {
	if wait, over := overBudget(run, task, job.KindOf(j)); over {
		return wait
	}
	wait := Wait{Cause: ForRepair}
	var rests []string
	for t := range f.takers(f.Workers, run, job.KindOf(j)) {
		who := cmp.Or(t.agent, "checking") + " on worker " + t.worker.Self.GetName()
		reason := strings.Join(strings.Fields(t.rest.ReasonFor(run.GetProject())), " ")
		switch t.rest.Kind {
		case OutOfService:
			if rests = append(rests, who+" is out of service: "+reason); f.Now.Before(t.worker.patientUntil(t.rest)) {
				wait.Cause = ForRest
			}
		case RateLimited:
			wait.Cause, rests = ForRest, append(rests, who+" rests: "+reason)
			if wait.Until.IsZero() || t.rest.Until.Before(wait.Until) {
				wait.Until = t.rest.Until
			}
		default:
			return Wait{}
		}
	}
	if len(rests) == 0 {
		return Wait{Cause: ForWorker, Reason: f.Unserved(run)}
	}
	const most = 5
	slices.Sort(rests)
	wait.Reason = strings.Join(rests[:min(most, len(rests))], "\n  ")
	return wait
}

// overBudget reports whether a job may not start. Only agents cost anything.
func overBudget(run *pb.Run, task *pb.Task, kind job.Kind) (_ Wait, over bool) {
	if !kind.NeedsAgent() {
		return Wait{}, false
	}
	if spent := job.Spent(run.GetSettings().GetRunBudget(), run.GetUsage()); spent != "" {
		return Wait{Cause: ForBudget, Reason: fmt.Sprintf("the run's budget is spent (%s), and its work is kept: raise it with --budget", spent)}, true
	}
	spent, id := job.Spent(run.GetSettings().GetTaskBudget(), task.GetUsage()), task.GetPlacement().GetPlanId()
	if spent == "" {
		return Wait{}, false
	}
	return Wait{Cause: ForBudget, OverBudgetTask: id, Reason: fmt.Sprintf("the budget of task %s is spent (%s), and its work is kept: raise it with --task-budget", id, spent)}, true
}

// hold returns the reason for which a run waits when all its jobs wait like this, or nil if that is none.
func (w Wait) hold() *pb.RunError {
	switch w.Cause {
	case ForBudget:
		failure := engine.Stopped(vocab.CodeWaiting, w.Reason)
		failure.TaskId = w.OverBudgetTask
		return failure
	case ForRepair:
		return engine.Stopped(vocab.CodeWaiting, "no agent can go on, and the work is kept:\n  "+w.Reason)
	}
	return nil
}

// Unserved says what no connected worker offers that a run needs, or nothing.
func (f Fleet) Unserved(run *pb.Run) string {
	settings := run.GetSettings()
	serves := func(kind job.Kind) bool {
		agentsOf := agentsFor(run, kind)
		return slices.ContainsFunc(f.Workers, func(w Worker) bool { return len(agentsOf(w.Self)) > 0 })
	}
	switch {
	case len(f.Workers) == 0:
		return "no worker is connected"
	case !serves(job.Check) && len(settings.GetLabels()) == 0:
		return "no connected worker serves this run's project, " + run.GetProject()
	case !serves(job.Check):
		return "no connected worker has the labels " + strings.Join(settings.GetLabels(), ", ")
	case !serves(job.Implement):
		return strings.TrimSpace("no connected worker has the agent " + settings.GetAgent())
	case !serves(job.Review):
		return strings.TrimSpace("no connected worker has the reviewer " + settings.GetReviewer())
	}
	return ""
}
