package engine

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// Assign is dispatch's word to start an attempt at a ready job. The worker hears of it only once it is durable.
type Assign struct {
	Job      *pb.Job
	WorkerID string
	Worker   *pb.Worker
	Agent    string
}

func (in Assign) apply(s *step) error {
	j := in.Job
	run, task := s.run(j.GetRunId()), s.task(j.GetTaskId())
	s.setState(run, vocab.RunRunning, nil)
	if why := in.Worker.GetUnguarded(); why != "" {
		s.warnOnce(run, "jobs on worker "+in.Worker.GetName()+" are unguarded, and can reach all that its user can: "+why)
	}
	s.renumberIfRestored(run, task, j)
	j.Attempt++
	j.WorkerId, j.WorkerName, j.Agent, j.StartedAt = in.WorkerID, in.Worker.GetName(), in.Agent, s.now
	var interrupted bool
	if job.KindOf(j).Writes() {
		interrupted = toldSinceLastAttempt(task, s.records.Decisions(run.GetId()))
		if IsAhead(task) && task.GetCycle().GetWriterWorkerId() == "" {
			text := "runs ahead, on the green commit of task " + s.task(task.GetCycle().GetAhead().GetTaskId()).GetPlacement().GetPlanId()
			s.emit(run, task, &pb.Event{Kind: &pb.Event_Notice{Notice: &pb.Notice{Text: text}}})
		}
		j.Commit = claim(task, run.GetTip())
		j.Base = task.GetCycle().GetBase()
		beginWriting(task, j)
		s.move(run, task, workflow.Move{Op: workflow.Claim, Role: workflow.Role(task.GetRole()), Holder: s.by.Name})
		run.Standings[task.GetPlacement().GetPosition()] = pb.Standing_STANDING_ACTIVE
	}
	assignment := s.assignment(run, task, j)
	assignment.Interrupted, j.Deadline = interrupted, s.deadlineOf(assignment)
	s.effect(Send{assignment})
	s.putJob(j)
	s.emit(run, task, &pb.Event{Kind: &pb.Event_JobStarted{JobStarted: j}})
	return nil
}

// deadlineOf leaves the worker the time to end an attempt itself, and to say why.
func (s *step) deadlineOf(a *pb.Assignment) *timestamppb.Timestamp {
	if limit := job.Limit(a); limit > 0 {
		return s.in(limit + s.grace)
	}
	return nil
}

func (s *step) assignment(run *pb.Run, task *pb.Task, j *pb.Job) *pb.Assignment {
	o, progress, kind := s.planOf(run), task.GetCycle(), job.KindOf(j)
	a := &pb.Assignment{
		Job: j, Project: run.GetProject(), Branch: run.GetBranch(), Settings: Effective(run, task), PlanDigest: run.GetPlanDigest(),
		TaskPlanId: task.GetPlacement().GetPlanId(), TaskTitle: task.GetTitle(),
	}
	// The plan is kept from agents' edits, and not from a person's or from its ticks.
	if kind != job.Commit && BringsIn(task) == "" {
		a.PlanPaths = o.plan.GetOwnPaths()
	}
	switch kind {
	case job.Check:
		// What the task's work brings is found anew in each commit, so that it can still take back a suite of its own.
		a.Settings, a.Detection = Effective(run, nil), detectionOf(run, o.plan)
		a.BaseIsGreen = task != nil && !run.GetTipUnproven() && !run.GetSettings().GetAllowRedBase()
		if job.SubjectOf(j) == job.OfTask {
			a.LeftOut = progress.GetLeftOut()
		}
	case job.Probe:
		a.Settings, a.Detection, a.Checks = Effective(run, nil), detectionOf(run, o.plan), progress.GetChecks()
		a.EarlierFailedTests, a.EarlierAddedTests = progress.GetFailedTests(), progress.GetAddedTests()
	case job.Commit:
		a.CommitTerms = termsOf(run, task, kind)
	case job.Plan:
		a.Brief = o.plan.GetPreamble()
	case job.Final:
		tasks := s.records.TasksOf(run.GetId())
		a.Brief, a.Criteria = s.finalBriefOf(run, tasks), Criteria(run, o.plan)
		a.Findings, a.CannotVerify = leftOver(tasks)
		a.Doubts, a.Checks, a.Alarms = Doubts(run, tasks), tipChecks(run), s.alarmsForFinal(run, tasks)
	default:
		a.Brief, a.Findings, a.Answers = s.briefOf(run, task), progress.GetOpen(), task.GetQuestions()
		a.Background, a.FindingDecisions = o.background, decisionsBehind(task, decisionsOf(task, s.records.Decisions(run.GetId())))
		a.TaskTitles = taskTitles(o.plan, int(task.GetPlacement().GetPosition()))
		a.Report, a.Checks, a.Conflicts = progress.GetReport(), progress.GetChecks(), progress.GetConflicts()
		a.Stage = s.machine(task.GetWorkflow()).StageOf(task)
		if kind.Writes() {
			a.FromCheckpoint, a.Conversation = progress.GetCheckpoint() != "", progress.GetConversation()
			a.CommitTerms, a.LeftOut = termsOf(run, task, kind), leftOutSoFar(progress)
		} else {
			a.LeftOut, a.Alarms, a.Evidence = leftOutForReview(progress), workflow.Unaccepted(progress), progress.GetEvidence()
		}
	}
	// It is sent later, and from another goroutine.
	return proto.CloneOf(a)
}
