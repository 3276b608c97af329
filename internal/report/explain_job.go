package report

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/dispatch"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// UnderWay reports whether a worker is at a job.
func UnderWay(j *pb.Job) bool { return j.GetWorkerId() != "" && j.GetLostUntil() == nil }

// explainJob is for a task's job or, with a nil task, the run's own.
func (s Surroundings) explainJob(task *pb.Task, j *pb.Job) *pb.Explanation {
	name, logs := JobName(j), "hub logs --follow --run "+s.Run.GetId()
	if task != nil {
		logs = "hub logs --follow " + vocab.ShellWord(task.GetId())
	}
	switch holdup, _ := s.holdup(task, j); {
	case holdup != nil:
		holdup.Reason = fmt.Sprintf("The job %q cannot go on. %s", name, holdup.GetReason())
		return holdup
	case UnderWay(j):
		return byItself(vocab.ForJob, logs, "The job %q is under way on worker %s.", name, j.GetWorkerName())
	case j.GetNotBefore() != nil:
		return byItself(vocab.ForBackoff, logs, "%s", joined(": ", fmt.Sprintf("The job %q failed, and is tried again shortly", j.GetKind()), j.GetLastFailure()))
	}
	return byItself(vocab.ForSlot, "hub workers", "The job %q is ready, and waits for a free slot. More workers, or more --slots, start it sooner.", name)
}

// holdup says what stops a job, and whether that concerns its task alone. It is nil for a job that is under way or soon will be.
func (s Surroundings) holdup(task *pb.Task, j *pb.Job) (_ *pb.Explanation, alone bool) {
	if UnderWay(j) {
		return nil, false
	}
	wait := s.Fleet.Why(s.Run, task, j)
	switch waitsSince := s.Run.GetError().GetMessage(); {
	case wait.OverBudgetTask != "" && j.GetWorkerId() == "":
		return s.byOperator(vocab.ForBudget, s.runAgain()+" --task-budget MORE", "No agent may start, since %s.", wait.Reason), true
	case wait.Cause == dispatch.ForBudget && j.GetWorkerId() == "":
		return s.byOperator(vocab.ForBudget, s.runAgain()+" --budget MORE", "No agent may start, since %s.", wait.Reason), false
	case s.Unattended && waitsSince != "":
		return s.byOperator(vocab.ForWorker, s.runAgain(), "The run waits, since %s\nThen give the run's command again, %s.", waitsSince, sameFlags), false
	case s.Unattended:
		return s.byOperator(vocab.ForWorker, s.runAgain(), "Nothing is working on the run. Give its command again, %s.", sameFlags), false
	case j.GetLostUntil() != nil:
		return lost(s.Run, j, wait), true
	case wait.Cause == dispatch.ForWorker:
		return byPerson(vocab.ForWorker, workerCommand(s.Run), "%s", joined("\nBefore that, ", "The run waits, since "+wait.Reason+".", waitsSince)), false
	case wait.Cause == dispatch.ForRepair:
		return byPerson(vocab.ForRest, "worker doctor", "Every agent that could do the next job is out of service until it is mended on its machine:\n  %s", wait.Reason), false
	case wait.Cause == dispatch.ForRest:
		explanation := byItself(vocab.ForRest, "hub workers", "Every agent that could do the next job is resting:\n  %s", wait.Reason)
		if !wait.Until.IsZero() {
			explanation.Until = timestamppb.New(wait.Until)
		}
		return explanation, false
	}
	return nil, false
}

// lost is for a job whose worker is. next is what the job will wait for once it is offered again.
func lost(run *pb.Run, j *pb.Job, next dispatch.Wait) *pb.Explanation {
	explanation := byItself(vocab.ForLost, "hub workers", "Worker %s is lost with the job %q, and keeps it for now in case it comes back.", j.GetWorkerName(), JobName(j))
	if next.Cause == dispatch.ForWorker {
		explanation = byPerson(vocab.ForLost, workerCommand(run), "%s No other could take it, since %s.", explanation.GetReason(), next.Reason)
	}
	explanation.Until = j.GetLostUntil()
	return explanation
}

// RestScope says which of a worker's jobs a rest concerns.
func RestScope(rest *pb.AgentRest) string {
	return joined(" in run ", cmp.Or(rest.GetAgent(), "all work"), rest.GetRunId())
}
