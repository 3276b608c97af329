package rpc

import (
	"fmt"
	"slices"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/hub"
	"github.com/felloe-hq/felloe/internal/hub/access"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/workflow"
)

type roles = []workflow.Role

// rule says who may make a call.
type rule struct {
	// The caller needs one of the roles in oneOf or, when that is empty, any role that is not in anyBut.
	oneOf, anyBut roles
	// holder also lets in a worker that holds a job of the run or project named.
	holder bool
	span   span
}

// span says what a call allows a token that is limited to projects.
// Whatever a request names, as project, run_id, task_id or question_id, must always be within them.
type span int

const (
	// named calls must name something.
	named span = iota
	// sifted calls may name nothing. The lists in their responses lose the records of other projects.
	sifted
	// wholeHub calls are refused.
	wholeHub
)

// ruleFor returns the rule of a call. One that has none is refused.
func ruleFor(method string) (_ rule, ruled bool) {
	lookers, movers := roles{workflow.Worker}, roles{workflow.Worker, workflow.Reader}
	switch method {
	case pb.TokenService_GetIdentity_FullMethodName:
		return rule{span: sifted}, true

	case pb.TaskService_GetTask_FullMethodName, pb.TaskService_ExplainTask_FullMethodName,
		pb.RunService_GetRun_FullMethodName, pb.RunService_GetResult_FullMethodName, pb.RunService_ReadLog_FullMethodName,
		pb.RunService_GetReport_FullMethodName, pb.GitService_Diff_FullMethodName:
		return rule{anyBut: lookers}, true

	case pb.TaskService_ListTasks_FullMethodName, pb.TaskService_ListQuestions_FullMethodName,
		pb.RunService_ListRuns_FullMethodName, pb.RunService_WatchEvents_FullMethodName,
		pb.WorkerService_ListWorkers_FullMethodName, pb.AuditService_ListAudit_FullMethodName,
		pb.WorkflowService_GetWorkflow_FullMethodName, pb.WorkflowService_ListPipelines_FullMethodName:
		return rule{anyBut: lookers, span: sifted}, true

	case pb.RunService_GetPlan_FullMethodName, pb.GitService_FindCommits_FullMethodName, pb.GitService_Fetch_FullMethodName:
		return rule{anyBut: lookers, holder: true}, true

	case readMetrics:
		return rule{anyBut: lookers, span: wholeHub}, true

	// The task's workflow then rules on the move.
	case pb.TaskService_TransitionTask_FullMethodName, pb.TaskService_AnswerQuestion_FullMethodName, pb.TaskService_EscalateQuestion_FullMethodName:
		return rule{anyBut: movers}, true

	case pb.TaskService_CreateTask_FullMethodName:
		return rule{oneOf: roles{workflow.Operator, workflow.PM, workflow.MainAgent}}, true

	case pb.RunService_StartRun_FullMethodName, pb.RunService_Solve_FullMethodName, pb.RunService_PauseRun_FullMethodName,
		pb.RunService_ResumeRun_FullMethodName, pb.RunService_CancelRun_FullMethodName, pb.TaskService_HandBackTask_FullMethodName, pb.RunService_TakeFeedback_FullMethodName,
		pb.RunService_DismissRun_FullMethodName, pb.RunService_Tell_FullMethodName, pb.RunService_Revise_FullMethodName, pb.TaskService_RevertTask_FullMethodName, pb.TaskService_TakeTask_FullMethodName:
		return rule{oneOf: roles{workflow.Operator}}, true

	// The hub then holds a worker to its own attempt.
	case pb.GitService_Push_FullMethodName:
		return rule{oneOf: roles{workflow.Operator, workflow.Worker}}, true

	case pb.WorkerService_Work_FullMethodName:
		return rule{oneOf: roles{workflow.Worker}, span: sifted}, true

	case pb.TokenService_CreateToken_FullMethodName, pb.TokenService_ListTokens_FullMethodName, pb.TokenService_RevokeToken_FullMethodName,
		pb.WorkflowService_PutPipeline_FullMethodName, pb.WorkflowService_DeletePipeline_FullMethodName,
		pb.WebhookService_CreateWebhook_FullMethodName, pb.WebhookService_ListWebhooks_FullMethodName,
		pb.WebhookService_DeleteWebhook_FullMethodName, pb.WebhookService_TestWebhook_FullMethodName,
		pb.AdminService_Backup_FullMethodName, pb.AdminService_Prune_FullMethodName:
		return rule{oneOf: roles{workflow.Superuser}, span: wholeHub}, true
	}
	return rule{}, false
}

// admits reports whether who's roles alone are enough.
func (r rule) admits(who *pb.Identity) bool {
	if len(r.oneOf) > 0 {
		return workflow.Holds(who, r.oneOf...)
	}
	return slices.ContainsFunc(who.GetRoles(), func(role string) bool { return !slices.Contains(r.anyBut, workflow.Role(role)) })
}

func (r rule) lacksRole(who *pb.Identity) error {
	var wanted string
	switch {
	case len(r.oneOf) > 0:
		wanted = fmt.Sprintf(`ask for one from "hub token create --name NAME --role %s"`, r.oneOf[0])
	case workflow.Holds(who, workflow.Reader):
		wanted = "it is read-only"
	default:
		wanted = fmt.Sprintf("it is a worker's, and only takes jobs; ask for one with %s to look, or %s to start runs", workflow.Reader, workflow.Operator)
	}
	return refuse.Denied.Errorf("the token %q lacks a role for this: %s", who.GetName(), wanted)
}

// authorize applies a rule to a request about a subject.
func (r rule) authorize(h *hub.Hub, who *pb.Identity, subject access.Subject) error {
	if !r.admits(who) {
		if !r.holder {
			return r.lacksRole(who)
		}
		if err := h.ConfineToJobs(who, subject); err != nil {
			return err
		}
	}
	switch {
	case !limited(who):
		return nil
	case r.span == wholeHub:
		return refuse.Denied.Errorf("the token %q is limited to projects, and this concerns the whole hub: use a token with no such limit", who.GetName())
	case r.span == named && subject == access.Subject{}:
		return refuse.Denied.Errorf(`the token %q is limited to projects, so the request must name one: "hub whoami" lists them`, who.GetName())
	}
	return h.Confine(who, subject)
}

func limited(who *pb.Identity) bool { return len(who.GetProjects()) > 0 }
