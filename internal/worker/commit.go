package worker

import (
	"context"
	"errors"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/git"
)

// commitOnTip makes the one commit that puts the job's work on top of the result branch.
func (w *Worker) commitOnTip(ctx context.Context, b *bench) (*pb.Outcome, error) {
	commit, conflicts, err := b.mergeAndCommit(ctx)
	if err != nil {
		return nil, err
	}
	outcome := &pb.Outcome{Commit: string(commit), Result: &pb.Outcome_Committed{Committed: &pb.Committed{Conflicts: conflicts}}}
	if commit != "" {
		w.keep(b.attempt, outcome)
	}
	return outcome, nil
}

func (b *bench) mergeAndCommit(ctx context.Context) (commit git.Commit, conflicts []string, err error) {
	if err := b.prepare(ctx, b.base()); err != nil {
		return "", nil, err
	}
	merged, conflicts, err := b.tree.Merge(ctx, b.commit())
	if err != nil || len(conflicts) > 0 {
		return "", conflicts, err
	}
	work := b.work(nil)
	if b.GetCommitTerms().GetFinished() {
		commit, err = b.tree.Reparent(ctx, work, merged)
		return commit, nil, err
	}
	if b.GetJob().GetTaskId() == "" || work.BringsIn != "" {
		// These are Felloe's own commits, and no agent is there to word them.
		described, err := b.project.clone.Repo().Describe(ctx, b.base())
		if err != nil {
			return "", nil, err
		}
		work.Message.Title, work.Message.Earlier, work.Message.Example = b.GetCommitTerms().GetMessage(), "", described[b.base()].Message
	}
	commit, err = b.tree.Recommit(ctx, work, merged, func() error {
		// A hook that lacks what setup makes says so itself, and most need none of it.
		_, unfurnished := b.furnish(ctx)
		_, err := b.setUp(ctx)
		return errors.Join(unfurnished, err)
	})
	return commit, nil, err
}
