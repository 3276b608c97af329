package hub

import (
	"context"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/report"
)

// GetReport renders a run's closing report. It is no mere view, since only git knows whether the plan is on the branch.
func (h *Hub) GetReport(ctx context.Context, req *pb.GetReportRequest) (*pb.GetReportResponse, error) {
	account, plan, err := h.Account(ctx, req.GetRunId())
	if err != nil {
		return nil, err
	}
	if account.Run.GetDraft() {
		return h.draftedPlan(req.GetRunId())
	}
	readers := report.Readers{SeePlan: h.repos.HasPlan(ctx, account.Run, plan), PrivateFolders: req.GetPrivateFolders()}
	return &pb.GetReportResponse{Markdown: report.Closing(account, plan, readers)}, nil
}
