package hub

import (
	"context"
	"io"
)

// WriteBackup writes an archive of the store, the git repositories and the hub's identity.
func (h *Hub) WriteBackup(ctx context.Context, archive io.Writer) error {
	return refuse(Illegal, "not built yet")
}
