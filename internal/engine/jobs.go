package engine

import (
	"cmp"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/mergeq"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// In this file a nil task stands for the run itself, whose own jobs are kept in the same way.

func jobSlot(run *pb.Run, task *pb.Task) (id *string, count *int32) {
	if task == nil {
		return &run.JobId, &run.Jobs
	}
	return &task.JobId, &task.Jobs
}

// syncJob gives a task the job that its state calls for, and no other.
func (s *step) syncJob(run *pb.Run, task *pb.Task) {
	standing := &run.Standings[task.GetPlacement().GetPosition()]
	switch mayGoOn := live(run) && schedule.Admitted(*standing); {
	case workflow.StateOf(task) == workflow.Running && task.GetJobId() == "":
		// A person holds it.
	case mayGoOn && s.holdAtGate(run, task):
		*standing = pb.Standing_STANDING_WAITING
		s.withdraw(run, task, "a gate holds the task")
	case mayGoOn:
		s.ensureJob(run, task, needOf(task, mergeq.Find(run.GetQueue(), task.GetId()), run.GetSettings()))
	default:
		reason := &pb.Failure{Message: "the run is " + run.GetState()}
		if live(run) {
			reason.Message = "the run goes on without the task for now"
		}
		s.withdraw(run, task, reason.GetMessage())
		s.carryOut(run, task, afterSetback(task, reason, job.Setback{}))
	}
}

func (s *step) ensureJob(run *pb.Run, task *pb.Task, need Need) {
	id, count := jobSlot(run, task)
	if *id != "" && need.MetBy(s.records.Job(*id), task) {
		return
	}
	s.withdraw(run, task, "it is no longer needed")
	if need.Kind == "" {
		return
	}
	j := &pb.Job{
		Id: s.records.NewID(vocab.JobIDs), RunId: run.GetId(), TaskId: task.GetId(), StepIndex: *count, Stage: task.GetStage(),
		Kind: string(need.Kind), Subject: string(subjectOf(need.Kind, task)), Round: need.Round, Commit: need.Commit, Base: need.Base,
		Tier: string(tierOf(task, need, run.GetSettings())), Rank: rank(task, need.Kind),
		PreviousWorkerId: task.GetCycle().GetWriterWorkerId(), PreviousAgent: task.GetCycle().GetWriterAgent(),
	}
	if need.Kind.Writes() {
		j.Follows = task.GetCycle().GetWriter()
	}
	if need.Kind == job.Probe {
		j.PreviousWorkerId = task.GetCycle().GetCheckWorkerId()
	}
	*id = j.GetId()
	*count++
	s.putJob(j)
}

// subjectOf says what a job of a task's judges, if it is a check.
func subjectOf(kind job.Kind, task *pb.Task) job.Subject {
	switch {
	case kind != job.Check:
		return ""
	case task == nil:
		return job.OfBase
	case workflow.StateOf(task) == workflow.Approved:
		return job.OfMerge
	}
	return job.OfTask
}

const (
	// NewWork is the least rank of a task that has not started.
	NewWork = 1 << 31
	// ProbeRank follows all other work in flight.
	ProbeRank = NewWork - 1
)

// rank puts work in flight, such as reviews and merge checks, ahead of probes and those ahead of new work, and then the longest chain first.
func rank(task *pb.Task, kind job.Kind) uint32 {
	if kind == job.Probe {
		return ProbeRank
	}
	byChain := uint32(ProbeRank - 1 - task.GetPlacement().GetChain())
	if task != nil && (!started(task) || IsAhead(task) && kind == job.Implement) {
		return NewWork + byChain
	}
	return byChain
}

// withdraw closes the open job, if any, and tells its worker to stop. It leaves the task's state to the caller.
func (s *step) withdraw(run *pb.Run, task *pb.Task, reason string) {
	id, _ := jobSlot(run, task)
	if *id == "" {
		return
	}
	if j := s.records.Job(*id); j.GetWorkerId() != "" {
		s.endAttempt(run, task, j, job.Fail(&pb.Outcome{}, pb.FailureKind_FAILURE_KIND_RELEASED, reason))
		s.records.MarkUnbilled(j, true, s.now.AsTime())
		s.effect(Cancel{j, reason})
	}
	s.closeJob(run, task)
}

func (s *step) closeJob(run *pb.Run, task *pb.Task) {
	id, _ := jobSlot(run, task)
	s.records.DeleteJob(*id)
	s.effect(Timer{Due: Due{run.GetId(), *id}})
	*id = ""
}

// endAttempt records an outcome and ends its lease.
func (s *step) endAttempt(run *pb.Run, task *pb.Task, j *pb.Job, outcome *pb.Outcome) {
	s.emit(run, task, &pb.Event{Kind: &pb.Event_JobFinished{JobFinished: &pb.JobFinished{Job: j, Outcome: outcome}}})
	// A task that no agent has worked on has no usage, which differs from a usage that is unknown.
	if job.KindOf(j).NeedsAgent() || outcome.GetUsage() != nil {
		s.bill(run, task, outcome.GetUsage())
	}
	s.effect(EndLease{Job: j, Project: run.GetProject(), Worked: outcome.GetFailure() == nil})
}

func (s *step) bill(run *pb.Run, task *pb.Task, usage *pb.Usage) {
	run.Usage = job.AddUsage(run.GetUsage(), usage)
	if job.Uncounted(run.GetSettings(), run.GetUsage()) {
		s.warnOnce(run, `an agent reports no cost, so a budget in dollars does not count it: give one in tokens, such as --budget "2m tokens"`)
	}
	if task != nil {
		task.Usage = job.AddUsage(task.GetUsage(), usage)
	}
}

// putJob stores a job, and asks for what follows from its record: a lease while it is held, and a timer.
func (s *step) putJob(j *pb.Job) {
	s.records.PutJob(j)
	if j.GetWorkerId() != "" {
		s.effect(Lease{j})
	}
	s.effect(Timer{Due{j.GetRunId(), j.GetId()}, cmp.Or(j.GetDeadline(), j.GetNotBefore())})
}
