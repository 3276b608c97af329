package engine

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// HeldJob returns the job if the attempt is its current one and the worker holds it, else nil.
func HeldJob(records Reader, workerID string, fence *pb.Fence) *pb.Job {
	if j := records.Job(fence.GetJobId()); j.GetWorkerId() == workerID && j.GetAttempt() == fence.GetAttempt() {
		return j
	}
	return nil
}

// MayWrite reports whether an attempt is the last that set out to write a task's code. Its lease may be
// gone, but while no other attempt has begun, its unfinished work is still the best there is.
func MayWrite(task *pb.Task, fence *pb.Fence) bool {
	return fence != nil && proto.Equal(task.GetCycle().GetWriter(), fence)
}

// Result is a worker's report of an attempt that has ended.
type Result struct {
	WorkerID, TaskID string
	Fence            *pb.Fence
	Outcome          *pb.Outcome
	Evidence         Evidence
	// Elsewhere is dispatch's word that a worker on which the job has not failed could take it.
	Elsewhere bool
}

func (in Result) apply(s *step) error {
	task, j := s.task(in.TaskID), HeldJob(s.records, in.WorkerID, in.Fence)
	defer s.endUploads(task, in)
	if j != nil && j.GetTaskId() == in.TaskID && !s.run(j.GetRunId()).GetSetAside() {
		s.finish(j, in)
		return nil
	}
	s.Refusal = refuse.Stale.Errorf("attempt %d at job %.40s no longer holds its lease", in.Fence.GetAttempt(), in.Fence.GetJobId())
	// The result does not count, but the money is spent. There is no run for one that has been sent before.
	runID, withdrawn := s.records.TakeUnbilled(in.WorkerID, in.Fence)
	run := s.run(runID)
	if run != nil && (task == nil || task.GetRunId() == run.GetId()) {
		s.bill(run, task, job.Plausible(in.Outcome.GetUsage()))
	} else if task.GetCycle().GetWriterWorkerId() != in.WorkerID {
		// A worker leaves no mark on a task that it never had.
		task = nil
	}
	s.keepWork(task, in)
	// A result is nobody's fault if it crosses the hub's own call to stop, or is sent again for want of an acknowledgement.
	id := in.Fence.GetJobId()
	closed := s.records.Job(id) == nil && s.records.Issued(vocab.JobIDs, id)
	repeated := run == nil && (task != nil || closed)
	s.Task, s.Unexpected = task, in.Outcome.GetFailure() == nil && !repeated && !withdrawn
	return nil
}

// endUploads notes that a task's last writer has sent all that it will.
func (s *step) endUploads(task *pb.Task, in Result) {
	if c := task.GetCycle(); MayWrite(task, in.Fence) && c.GetWriterWorkerId() == in.WorkerID {
		if c.Writer = nil; c.GetTakenBy() != "" {
			s.emit(s.run(task.GetRunId()), task, &pb.Event{Kind: &pb.Event_Notice{Notice: &pb.Notice{Text: "its agent has stopped, and the work so far is kept"}}})
		}
	}
}

// Checkpoint is a worker's report of unfinished work. Its outcome has only a commit.
type Checkpoint Result

func (in Checkpoint) apply(s *step) error {
	s.keepWork(s.task(in.TaskID), Result(in))
	return nil
}

func (s *step) keepWork(task *pb.Task, in Result) {
	if MayWrite(task, in.Fence) && task.GetCycle().GetWriterWorkerId() == in.WorkerID {
		checkpoint(task, in.Outcome.GetCommit())
		s.carryOut(s.run(task.GetRunId()), task, noteLeftOut(task, in.Outcome))
	}
}

// maxUndelivered is how often an assignment may be lost on its way before that counts as a fault of the machine.
const maxUndelivered = 10

// Abandon gives up on an attempt of which no result will come.
type Abandon struct {
	// Attempt is the job as it was handed out.
	Attempt   *pb.Job
	Kind      pb.FailureKind
	Reason    string
	Elsewhere bool
}

func (in Abandon) apply(s *step) error {
	if s.run(in.Attempt.GetRunId()).GetSetAside() {
		return nil
	}
	if j := HeldJob(s.records, in.Attempt.GetWorkerId(), job.FenceOf(in.Attempt)); j != nil {
		s.records.MarkUnbilled(j, false, s.now.AsTime())
		if in.Kind == pb.FailureKind_FAILURE_KIND_RELEASED {
			if j.Undelivered++; j.GetUndelivered() > maxUndelivered {
				in.Kind = pb.FailureKind_FAILURE_KIND_MACHINE
			}
		}
		s.finish(j, Result{Outcome: job.Fail(&pb.Outcome{}, in.Kind, in.Reason), Elsewhere: in.Elsewhere})
	}
	return nil
}

// finish ends the current attempt at a job and draws the consequences.
func (s *step) finish(j *pb.Job, in Result) {
	outcome := in.Outcome
	run, task, kind := s.run(j.GetRunId()), s.task(j.GetTaskId()), job.KindOf(j)
	var criteria []*pb.Criterion
	if kind == job.Final {
		criteria = Criteria(run, s.planOf(run).plan)
	}
	dropStrayRulings(outcome, task.GetCycle())
	job.Validate(kind, outcome, criteria)
	// A base that may be red is no fault of anyone's.
	job.Doubt(j, outcome, in.Elsewhere && (task != nil || !run.GetSettings().GetAllowRedBase()))
	if final := outcome.GetFinal(); final != nil {
		tasks := s.records.TasksOf(run.GetId())
		sortOutVerdicts(final, criteria)
		weigh(final, run, s.planOf(run).plan, tasks)
		s.overturn(run, tasks, final)
	}
	if report := outcome.GetReport(); report != nil {
		nameSteps(report, s.planOf(run).plan, task)
	}
	if kind.Writes() {
		endWriting(task, outcome)
	} else if task == nil {
		s.pin(run, outcome.GetChecks().GetDetected())
	}
	s.endAttempt(run, task, j, outcome)
	if kind.Writes() {
		s.carryOut(run, task, noteLeftOut(task, outcome))
	}
	if job.FailureOf(outcome) != nil {
		if kind.Writes() {
			checkpoint(task, outcome.GetCommit())
		}
		s.setBack(run, task, j, in)
	} else {
		s.closeJob(run, task)
		s.judge(run, task, j, outcome, in.Evidence)
	}
	if task != nil {
		s.settle(run, task)
	} else if live(run) {
		s.settle(run)
	}
}

// setBack queues a failed job again, or gives it up when its budget is spent.
func (s *step) setBack(run *pb.Run, task *pb.Task, held *pb.Job, in Result) {
	j, failure := proto.CloneOf(held), job.FailureOf(in.Outcome)
	setback := job.Charge(j, in.Outcome, run.GetSettings(), in.Elsewhere)
	if setback.Exhausted != "" && job.KindOf(j) == job.Probe {
		s.carryOut(run, task, afterFailedProbe(task, setback.Exhausted))
	} else if task != nil {
		s.carryOut(run, task, afterSetback(task, failure, setback))
	}
	if setback.Exhausted != "" {
		s.closeJob(run, task)
		if task == nil && job.KindOf(j) == job.Commit {
			s.leaveUnticked(run, setback.Exhausted)
		} else if task == nil {
			s.end(run, vocab.RunError, Stopped(vocab.CodeRetriesExhausted, "the run stopped because "+setback.Exhausted))
		}
		return
	}
	if setback.Rest > 0 {
		s.effect(Rest{Job: held, Project: run.GetProject(), Reason: failure.GetMessage(), Setback: setback})
	}
	j.PreviousWorkerId, j.WorkerId, j.WorkerName, j.StartedAt, j.Deadline, j.Rank = held.GetWorkerId(), "", "", nil, nil, rank(task, job.KindOf(j))
	if job.KindOf(j).Writes() {
		j.Follows = job.FenceOf(j)
	}
	if setback.Backoff > 0 {
		j.NotBefore = s.in(setback.Backoff)
	}
	s.putJob(j)
}

// afterSetback decides what a failed attempt does to its task. Only a job that writes had changed its state.
func afterSetback(task *pb.Task, failure *pb.Failure, setback job.Setback) consequence {
	var d consequence
	switch {
	case setback.Exhausted != "":
		d.fail(workflow.Exhausted, setback.Exhausted)
	case workflow.StateOf(task) == workflow.Running:
		d.sendBack(failure.GetMessage())
	}
	return d
}
