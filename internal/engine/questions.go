package engine

import (
	"cmp"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// ask opens a question of a task or, with a nil task, of a run.
func (s *step) ask(run *pb.Run, task *pb.Task, question *pb.Question) {
	question.Id, question.AskedAt = s.records.NewID(vocab.QuestionIDs), s.now
	question.TaskId, question.RunId, question.TaskTitle = task.GetId(), run.GetId(), task.GetTitle()
	if task != nil {
		task.Questions = append(task.Questions, question)
	} else {
		run.Questions = append(run.Questions, question)
	}
	s.records.MarkQuestion(question, true)
	s.emit(run, task, &pb.Event{Kind: &pb.Event_QuestionAsked{QuestionAsked: question}})
}

func (s *step) recordAnswer(run *pb.Run, task *pb.Task, question *pb.Question, answer string, decision workflow.Decision) {
	question.Answer, question.Decision, question.AnsweredBy = answer, string(decision), s.by.Name
	s.records.MarkQuestion(question, false)
	// A bare yes or no at a gate tells an agent nothing.
	if bare, _ := workflow.Decide("", answer); bare == "" || question.GetGate() == "" {
		if decision != "" && bare == "" && !blank(answer) {
			answer = string(decision) + ": " + answer
		}
		s.decide(run, task, &pb.Decision{Kind: string(vocab.Answer), Question: question.GetText(), Text: answer})
	}
	s.emit(run, task, &pb.Event{Kind: &pb.Event_QuestionAnswered{QuestionAnswered: question}})
}

// dropQuestion forgets the open one of some questions, which events have overtaken.
func (s *step) dropQuestion(questions *[]*pb.Question) {
	if last := len(*questions) - 1; last >= 0 && (*questions)[last].GetAnsweredBy() == "" {
		s.records.MarkQuestion((*questions)[last], false)
		*questions = (*questions)[:last]
	}
}

// holdAtGate reports whether a gate holds a task's next step, and makes sure that its question has been asked.
func (s *step) holdAtGate(run *pb.Run, task *pb.Task) bool {
	gate := s.machine(task.GetWorkflow()).GateAhead(task)
	if gate != nil && workflow.OpenQuestion(task) == nil {
		s.ask(run, task, gate)
	}
	return gate != nil
}

// holdAtFinish is holdAtGate for a run. One that has done nothing has nothing to approve.
func (s *step) holdAtFinish(run *pb.Run, phase Phase) bool {
	var gate *pb.Question
	if (phase == Succeed || phase == EndPartly) && run.GetJobs() > 0 {
		gate = s.machine(run.GetWorkflow()).GateAtFinish(run)
	}
	if open := workflow.OpenQuestion(run); open.GetSubject() != gate.GetSubject() {
		if s.dropQuestion(&run.Questions); gate != nil {
			s.ask(run, nil, gate)
		}
	}
	return gate != nil
}

// Asker takes the id of an open question, or that of the run or the task that asks one. It returns the one that asks.
func Asker(records Reader, id string) (*pb.Run, *pb.Task) {
	id = cmp.Or(records.Asker(id), id)
	return records.Run(id), records.Task(id)
}

// asked is an open question with what asks it. Either of run and task may be nil.
type asked struct {
	*pb.Question
	run  *pb.Run
	task *pb.Task
}

func (s *step) asked(id string) (asked, error) {
	asker := cmp.Or(s.records.Asker(id), id)
	q := asked{task: s.task(asker)}
	q.run = s.run(cmp.Or(q.task.GetRunId(), asker))
	s.takeUp(q.run)
	if q.Question = workflow.OpenQuestion(q.task); q.task == nil {
		q.Question = workflow.OpenQuestion(q.run)
	}
	if q.Question == nil {
		return q, refuse.NoQuestion(id)
	}
	s.Task, s.Question = q.task, q.Question
	return q, nil
}

// Answer revives the task that asked, or opens or shuts a gate.
type Answer struct{ *pb.AnswerQuestionRequest }

func (in Answer) apply(s *step) error {
	answer, who := in.GetAnswer(), s.by.Who
	decision, err := workflow.Decide(workflow.Decision(in.GetDecision()), answer)
	switch {
	case err != nil:
		return refuse.Invalid.Wrap(err)
	case blank(answer) && decision == "":
		return refuse.Invalid.Errorf("the answer is empty")
	case len(answer) > refuse.MaxText:
		return refuse.Invalid.Errorf("an answer may be 1 MiB at most")
	}
	switch q, err := s.asked(in.GetQuestionId()); {
	case err != nil:
		return err
	case q.GetGate() == "":
		// A plain yes to a plain question is no approval of anything.
		if in.GetDecision() == "" && !workflow.QuestionType(q.GetType()).ForAPerson() {
			decision = ""
		}
		s.moveByHand(q.task, workflow.Move{Op: workflow.Revive, Reason: cmp.Or(answer, string(decision)), Decides: decision}, who)
	case !workflow.Holds(who, workflow.Superuser):
		s.declineIn(q.run, q.task, "answer", refuse.Denied.Errorf("%s may not answer question %s: a gate is for %s", who.GetName(), q.GetId(), workflow.Superuser))
	case decision == "":
		return refuse.Invalid.Errorf("question %s is a gate, which needs a decision: add --approve or --reject", q.GetId())
	default:
		s.decideGate(q, answer, decision)
	}
	return nil
}

func (s *step) decideGate(q asked, answer string, decision workflow.Decision) {
	s.act(func() {
		s.recordAnswer(q.run, q.task, q.Question, answer, decision)
		s.carryOut(q.run, q.task, afterAnswer(q.task, q.Question))
	})
	switch {
	case q.task == nil && decision == workflow.No:
		s.settle(q.run, s.addFinishFix(q.run, answer))
	case q.task == nil:
		s.settle(q.run)
	case decision == workflow.No:
		s.carryOut(q.run, q.task, afterRefusal(q.task, q.Question))
		fallthrough
	default:
		s.followUp(q.run, q.task)
	}
}

// Escalate passes a question up to the superuser. Whoever could answer it may.
type Escalate struct{ QuestionID, Reason string }

func (in Escalate) apply(s *step) error {
	if err := refuse.LongReason(in.Reason); err != nil {
		return err
	}
	q, err := s.asked(in.QuestionID)
	if err != nil {
		return err
	}
	if workflow.Role(q.GetAddressee()) == workflow.Superuser {
		return refuse.Illegal.Errorf("question %s is already put to %s", q.GetId(), workflow.Superuser)
	}
	if _, err := s.machine(q.task.GetWorkflow()).Authorize(q.task, workflow.Revive, s.by.Who); err != nil {
		s.decline(q.task, "escalate", refuse.Denied.Errorf("only someone who could answer a question may pass it up, and %v", err))
		return nil
	}
	q.Addressee, q.Escalation = string(workflow.Superuser), in.Reason
	s.act(func() {
		s.emit(q.run, q.task, &pb.Event{Kind: &pb.Event_QuestionEscalated{QuestionEscalated: q.Question}})
	})
	return nil
}
