package workspace

import (
	"context"
	"maps"
	"slices"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/git"
)

// setAside lists the files that an agent changed only in a stash or on another branch.
func (w *Worktree) setAside(ctx context.Context, work Work, collected git.Commit) (left []*pb.LeftOut) {
	aside := w.checkout.SetAside(ctx, work.Start)
	if len(aside) == 0 {
		return nil
	}
	changes, _ := w.clone.repo.Changes(ctx, work.Start, collected) // If git cannot tell, all are named.
	for _, change := range changes {
		delete(aside, change.GetPath())
	}
	for _, name := range slices.Sorted(maps.Keys(aside)) {
		if !slices.Contains(work.TaskFiles, name) {
			left = append(left, leftOut(pb.LeftOutKind_LEFT_OUT_KIND_LOST, name, "it was changed only in "+aside[name]+", and not in the worktree's files"))
		}
	}
	return left
}
