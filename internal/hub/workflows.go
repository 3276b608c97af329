package hub

import (
	"context"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// GetWorkflow is not built yet.
func (h *Hub) GetWorkflow(context.Context, *pb.GetWorkflowRequest) (*pb.GetWorkflowResponse, error) {
	return nil, refuse(Illegal, "not built yet")
}

// ListPipelines is not built yet.
func (h *Hub) ListPipelines(context.Context, *pb.ListPipelinesRequest) (*pb.ListPipelinesResponse, error) {
	return nil, refuse(Illegal, "not built yet")
}

// PutPipeline is not built yet.
func (h *Hub) PutPipeline(context.Context, *pb.PutPipelineRequest) (*pb.PutPipelineResponse, error) {
	return nil, refuse(Illegal, "not built yet")
}

// DeletePipeline is not built yet.
func (h *Hub) DeletePipeline(context.Context, *pb.DeletePipelineRequest) (*pb.DeletePipelineResponse, error) {
	return nil, refuse(Illegal, "not built yet")
}

// EscalateQuestion is not built yet.
func (h *Hub) EscalateQuestion(context.Context, *pb.EscalateQuestionRequest) (*pb.EscalateQuestionResponse, error) {
	return nil, refuse(Illegal, "not built yet")
}

// ExplainTask is not built yet.
func (h *Hub) ExplainTask(context.Context, *pb.ExplainTaskRequest) (*pb.ExplainTaskResponse, error) {
	return nil, refuse(Illegal, "not built yet")
}

// HandBackTask is not built yet.
func (h *Hub) HandBackTask(context.Context, *pb.HandBackTaskRequest) (*pb.HandBackTaskResponse, error) {
	return nil, refuse(Illegal, "not built yet")
}
