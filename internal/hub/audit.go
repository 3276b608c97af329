package hub

import (
	"context"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// ListAudit is not built yet.
func (h *Hub) ListAudit(context.Context, *pb.ListAuditRequest) (*pb.ListAuditResponse, error) {
	return nil, refuse(Illegal, "not built yet")
}
