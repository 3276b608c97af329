package mcp

import (
	"context"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// pageSize keeps a list well within what clients let a tool return.
const pageSize = 100

type newTask struct {
	Title       string `json:"title"`
	Description string `json:"description,omitempty" jsonschema:"what is to be done"`
	Role        string `json:"role,omitempty" jsonschema:"the role that may claim it; by default that of the pipeline's first stage"`
	Pipeline    string `json:"pipeline,omitempty" jsonschema:"a named pipeline, such as sdlc; by default the project's"`
	Project     string `json:"project,omitempty" jsonschema:"by default this repository's"`
}

type taskFilter struct {
	RunID     string `json:"run_id,omitempty" jsonschema:"only this run's"`
	State     string `json:"state,omitempty" jsonschema:"only those in this state, such as submitted or review"`
	PageToken string `json:"page_token,omitempty" jsonschema:"nextPageToken of the page before"`
}

func (s *server) addTasks() {
	add(s, "create_task", proceeds, "Make a task that belongs to no run. No worker takes it: it is moved with these tools.",
		func(ctx context.Context, in newTask) (proto.Message, error) {
			return s.Create(ctx, &pb.CreateTaskRequest{Title: in.Title, Description: in.Description, Role: in.Role, Pipeline: in.Pipeline, Project: in.Project})
		})
	add(s, "list_tasks", reads, "List tasks in brief.", s.listTasks)
	add(s, "get_task", reads, "Read a task, with its findings, alarms, questions and answers.", func(ctx context.Context, in taskID) (proto.Message, error) {
		return s.Hub.GetTask(ctx, &pb.GetTaskRequest{TaskId: in.TaskID})
	})
	add(s, "explain_task", reads, "Say what a task waits for, and what moves it.", s.explainTask)
}

// explainTask adds, for a question that the model may not answer, what to pass on to the person who may.
func (s *server) explainTask(ctx context.Context, in taskID) (proto.Message, error) {
	res, err := s.Hub.ExplainTask(ctx, &pb.ExplainTaskRequest{TaskId: in.TaskID})
	if err != nil || !res.GetExplanation().GetForOthers() {
		return res, err
	}
	got, err := s.Hub.GetTask(ctx, &pb.GetTaskRequest{TaskId: in.TaskID})
	if question := workflow.OpenQuestion(got.GetTask()); question != nil {
		res.Explanation.Reason += "\nA person with that role answers with: " + workflow.AnswerCommand(question)
	}
	return res, err
}

func (s *server) listTasks(ctx context.Context, in taskFilter) (proto.Message, error) {
	// The hub filters each page, and a model would take an empty one for the end.
	for list := (&pb.ListTasksResponse{NextPageToken: in.PageToken}); ; {
		page, err := s.Hub.ListTasks(ctx, &pb.ListTasksRequest{RunId: in.RunID, State: in.State, PageSize: pageSize, PageToken: list.GetNextPageToken()})
		for _, t := range page.GetTasks() {
			list.Tasks = append(list.Tasks, briefTask(t))
		}
		if list.NextPageToken = page.GetNextPageToken(); err != nil || list.GetNextPageToken() == "" || len(list.GetTasks()) >= pageSize {
			return list, err
		}
	}
}

// briefTask keeps the plan's id, which a person uses, and which is not the end of the hub's once the plan is renumbered.
func briefTask(t *pb.Task) *pb.Task {
	if t == nil {
		return nil
	}
	brief := &pb.Task{Id: t.GetId(), Title: t.GetTitle(), State: t.GetState(), Role: t.GetRole(), Stage: t.GetStage(), Holder: t.GetHolder(), RunId: t.GetRunId()}
	if placement := t.GetPlacement(); placement != nil && placement.GetPosition() >= 0 {
		brief.Placement = &pb.Placement{PlanId: placement.GetPlanId(), Excluded: placement.GetExcluded()}
	}
	return brief
}

type questionFilter struct {
	RunID string `json:"run_id,omitempty" jsonschema:"only this run's"`
}

type questionID struct {
	QuestionID string `json:"question_id" jsonschema:"the question's id, such as q1, or that of the task that asks it"`
}

type answer struct {
	questionID
	Answer   string `json:"answer,omitempty"`
	Decision string `json:"decision,omitempty" jsonschema:"approve or reject; a gate needs one"`
}

type escalation struct {
	questionID
	Reason string `json:"reason,omitempty" jsonschema:"what the person should know"`
}

func (s *server) addQuestions() {
	add(s, "list_questions", reads, "List the open questions and gates, with whom each is put to.", func(ctx context.Context, in questionFilter) (proto.Message, error) {
		return s.Hub.ListQuestions(ctx, &pb.ListQuestionsRequest{RunId: in.RunID})
	})
	add(s, "answer_question", overrides, "Answer a question, which queues its task again, or rule on a gate.", func(ctx context.Context, in answer) (proto.Message, error) {
		return s.Hub.AnswerQuestion(ctx, &pb.AnswerQuestionRequest{QuestionId: in.QuestionID, Answer: in.Answer, Decision: in.Decision})
	})
	add(s, "escalate_question", proceeds, "Pass a question that you cannot answer up to a person.", func(ctx context.Context, in escalation) (proto.Message, error) {
		return s.Hub.EscalateQuestion(ctx, &pb.EscalateQuestionRequest{QuestionId: in.QuestionID, Reason: in.Reason})
	})
}
