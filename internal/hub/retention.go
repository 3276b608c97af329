package hub

import (
	"context"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// Prune is not built yet.
func (h *Hub) Prune(context.Context, *pb.PruneRequest) (*pb.PruneResponse, error) {
	return nil, refuse(Illegal, "not built yet")
}

// Retention says how long the hub keeps what has ended.
type Retention struct{}

// retain prunes at intervals until ctx ends.
func (h *Hub) retain(ctx context.Context) {}
