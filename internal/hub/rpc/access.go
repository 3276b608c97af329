package rpc

import (
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/hub"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// rolesFor returns the roles that may make a call; with none, any token may. A call that has no rule is refused.
func rolesFor(method string) (roles []workflow.Role, ruled bool) {
	switch method {
	case pb.TaskService_GetTask_FullMethodName, pb.TaskService_ListTasks_FullMethodName, pb.TaskService_ListQuestions_FullMethodName,
		pb.RunService_GetRun_FullMethodName, pb.RunService_ListRuns_FullMethodName, pb.RunService_GetPlan_FullMethodName,
		pb.RunService_GetResult_FullMethodName, pb.RunService_WatchEvents_FullMethodName, pb.RunService_ReadLog_FullMethodName,
		pb.WorkerService_ListWorkers_FullMethodName, pb.GitService_Diff_FullMethodName:
		return nil, true
	case pb.TaskService_TransitionTask_FullMethodName, pb.TaskService_AnswerQuestion_FullMethodName:
		// The workflow rules on each move.
		return nil, true
	case pb.TaskService_CreateTask_FullMethodName:
		return []workflow.Role{workflow.Operator, workflow.PM, workflow.MainAgent}, true
	case pb.RunService_StartRun_FullMethodName, pb.RunService_Solve_FullMethodName, pb.RunService_PauseRun_FullMethodName,
		pb.RunService_ResumeRun_FullMethodName, pb.RunService_CancelRun_FullMethodName:
		return []workflow.Role{workflow.Operator}, true
	case pb.GitService_FindCommits_FullMethodName, pb.GitService_Push_FullMethodName, pb.GitService_Fetch_FullMethodName:
		return []workflow.Role{workflow.Operator, workflow.Worker}, true
	case pb.WorkerService_Work_FullMethodName:
		return []workflow.Role{workflow.Worker}, true
	case pb.TokenService_GetIdentity_FullMethodName, pb.TaskService_ExplainTask_FullMethodName, pb.TaskService_EscalateQuestion_FullMethodName,
		pb.WorkflowService_GetWorkflow_FullMethodName, pb.WorkflowService_ListPipelines_FullMethodName, pb.AuditService_ListAudit_FullMethodName:
		return nil, true
	case pb.TaskService_HandBackTask_FullMethodName:
		return []workflow.Role{workflow.Operator}, true
	case pb.TokenService_CreateToken_FullMethodName, pb.WorkflowService_PutPipeline_FullMethodName, pb.WorkflowService_DeletePipeline_FullMethodName,
		pb.WebhookService_CreateWebhook_FullMethodName, pb.WebhookService_ListWebhooks_FullMethodName, pb.WebhookService_DeleteWebhook_FullMethodName,
		pb.WebhookService_TestWebhook_FullMethodName, pb.AdminService_Backup_FullMethodName, pb.AdminService_Prune_FullMethodName:
		return []workflow.Role{workflow.Superuser}, true
	}
	return nil, false
}

// admit returns the context in which a call may go ahead.
func admit(ctx context.Context, h *hub.Hub, method string) (context.Context, error) {
	// Probes have no token, and the schema is no secret.
	if strings.HasPrefix(method, "/grpc.health.") || strings.HasPrefix(method, "/grpc.reflection.") {
		return ctx, nil
	}
	scheme, line, _ := strings.Cut(strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ","), " ")
	if !strings.EqualFold(scheme, "bearer") {
		return nil, status.Error(codes.Unauthenticated, `this call needs the header "authorization: Bearer <token>"`)
	}
	token, err := auth.ParseToken(line)
	if err != nil {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	}
	who, err := h.Identify(token.Secret)
	if err != nil {
		return nil, err
	}
	roles, ruled := rolesFor(method)
	if !ruled {
		return nil, status.Errorf(codes.PermissionDenied, "%s has no access rule", method)
	}
	if len(roles) > 0 && !workflow.Holds(who, roles...) {
		return nil, status.Errorf(codes.PermissionDenied, `the token %q lacks a role for this: ask for one from "hub token create --name NAME --role %s"`, who.GetName(), roles[0])
	}
	return hub.WithCaller(ctx, who), nil
}
