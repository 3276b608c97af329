package hub

import "context"

// Stall keeps the writer busy until release closes, so that the commands that come meanwhile share one commit.
func (h *Hub) Stall(ctx context.Context, release <-chan struct{}) error {
	return h.do(ctx, hubActor, func(*change) error { <-release; return nil })
}
