package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/git"
)

// Work describes the job whose changes are to be collected.
type Work struct {
	// Start is the commit that Prepare got, and Base the one that MergeIn got. They are often equal.
	Start, Base git.Commit
	// Exclude lists the files and folders that stay as they are in Base.
	Exclude []string
	Message string
	// Author is used when this machine has no git identity.
	Author *pb.Author
	// ConfigFrom is a checkout whose identity, signing and commit hooks apply, on top of this machine's. It may be empty.
	ConfigFrom string
	// RunHook runs a shell command in the worktree, and returns an error unless it succeeds.
	RunHook func(ctx context.Context, command string) error
}

// unfinished returns the work with the message of a checkpoint.
func (work Work) unfinished() Work {
	work.Message += " (unfinished)\n\n" + git.CheckpointTrailer
	return work
}

// Commit collects whatever the agent left: the commits behind its HEAD, and
// one more for the rest. The result descends from Start and from Base, is
// Start when nothing changed, and is kept from garbage collection.
//
// Where commits are signed, pass through hooks or would show a private file, the result is
// instead one commit, which replaces the agent's own and the checkpoints that Start ends in.
// When a hook or the signer refuses it, or ctx ends first, a checkpoint comes with the error.
//
// To judge the result itself, Prepare it.
func (w *Worktree) Commit(ctx context.Context, work Work) (git.Commit, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	lasting := context.WithoutCancel(ctx)
	policy, unreadable := w.clone.repo.Policy(lasting, work.ConfigFrom)
	work.Author = cmp.Or(policy.Author, work.Author)
	if unreadable == nil && !policy.Strict() {
		return w.save(lasting, work, false)
	}
	checkpoint, err := w.save(lasting, work.unfinished(), true)
	if err := errors.Join(err, unreadable); err != nil {
		return checkpoint, err
	}
	commit, err := w.seal(ctx, work, policy, checkpoint)
	if err != nil {
		return checkpoint, err
	}
	return commit, w.clone.repo.SetRef(lasting, w.ref, commit)
}

// Snapshot collects the same files as Commit into a checkpoint, which is not signed and passes no hook.
// It touches neither the index, HEAD nor files, so the agent may still be running.
func (w *Worktree) Snapshot(ctx context.Context, work Work) (git.Commit, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Work is kept whatever the configuration.
	policy, _ := w.clone.repo.Policy(ctx, work.ConfigFrom)
	work.Author = cmp.Or(policy.Author, work.Author)
	return w.save(ctx, work.unfinished(), policy.Strict())
}

// save makes an unsigned commit. With fold, it replaces the agent's own.
func (w *Worktree) save(ctx context.Context, work Work, fold bool) (git.Commit, error) {
	var err error
	// The second try is for files or a HEAD that moved under the first.
	// The third saves the files from a repository that the agent has wrecked.
	for _, useDotGit := range []bool{true, true, false} {
		var commit git.Commit
		if commit, err = w.collect(ctx, work, useDotGit, fold); err == nil {
			return commit, w.clone.repo.SetRef(ctx, w.ref, commit)
		}
	}
	return "", fmt.Errorf("commit the work in %s: %w", w.Dir(), err)
}

func (w *Worktree) collect(ctx context.Context, work Work, useDotGit, fold bool) (git.Commit, error) {
	position := w.checkout.Position(ctx)
	draft, err := w.checkout.NewDraft(ctx, useDotGit)
	if err != nil {
		return "", err
	}
	defer draft.Close()
	if err := draft.AddAll(ctx, work.Base); err != nil {
		return "", err
	}
	if w.checkout.Position(ctx) != position {
		return "", errors.New("HEAD moved while the files were being read")
	}
	if !useDotGit {
		position.Head = work.Start
	}

	private, err := w.private()
	if err != nil {
		return "", err
	}
	if err := draft.Withhold(ctx, work.Base, private); err != nil {
		return "", err
	}
	parents, err := joinHistory(ctx, draft, position, work)
	if err == nil && !fold {
		fold, err = draft.Leaks(ctx, private, cmp.Or(position.Head, work.Start), work.Start, work.Base)
	}
	if err == nil && fold {
		parents, err = w.clone.repo.Foundations(ctx, work.Start, work.Base)
	}
	if err != nil {
		return "", err
	}
	return finish(ctx, draft, work, parents)
}

// finish commits a draft, less the excluded files, and brings the commit into the clone.
func finish(ctx context.Context, draft *git.Draft, work Work, parents []git.Commit) (git.Commit, error) {
	if err := draft.Restore(ctx, work.Base, work.Exclude); err != nil {
		return "", err
	}
	commit, err := draft.Commit(ctx, work.Message, work.Author, parents...)
	if err != nil {
		return "", err
	}
	return commit, draft.Publish(ctx, commit, work.Start, work.Base)
}

// joinHistory returns parents for the draft that hold the agent's commits, Start and Base.
func joinHistory(ctx context.Context, draft *git.Draft, position git.Position, work Work) ([]git.Commit, error) {
	head := cmp.Or(position.Head, work.Start)
	toStart, err := draft.Compare(ctx, head, work.Start)
	if err != nil {
		return nil, err
	}
	if toStart == git.Unrelated {
		// The agent began a new history. Its files count, and its commits do not.
		head, toStart = work.Start, git.Contains
	}
	toBase := toStart
	if work.Base != work.Start {
		if toBase, err = draft.Compare(ctx, head, work.Base); err != nil {
			return nil, err
		}
	}

	parents := []git.Commit{head}
	if toBase != git.Contains {
		if position.Merging != work.Base {
			if parents[0], err = mergeBaseAgain(ctx, draft, head, work); err != nil {
				return nil, err
			}
		}
		parents = append(parents, work.Base)
	}
	if toStart == git.Contains {
		return parents, nil
	}
	// The agent rewrote the task's earlier commits. Its files replace theirs, which stay in the history.
	joined := []git.Commit{work.Start}
	for _, parent := range parents {
		kin, err := draft.Compare(ctx, work.Start, parent)
		if err != nil {
			return nil, err
		}
		if kin != git.Contains {
			joined = append(joined, parent)
		}
	}
	return joined, nil
}

// mergeBaseAgain brings Base into a draft whose files may lack it, as after an
// aborted merge or a reset. It returns a commit of the files as the agent left them.
func mergeBaseAgain(ctx context.Context, draft *git.Draft, head git.Commit, work Work) (git.Commit, error) {
	left, err := draft.Commit(ctx, work.Message, work.Author, head)
	if err != nil {
		return "", err
	}
	conflicts, err := draft.LoadMerge(ctx, work.Base, left)
	if err != nil {
		return "", err
	}
	startToBase, err := draft.Compare(ctx, work.Start, work.Base)
	if err != nil || startToBase != git.Contains {
		// Conflicts that the agent walked away from keep their markers.
		return left, err
	}
	// The agent had Base's files from the start, so these are only its edits to a commit that it amended.
	return left, draft.Restore(ctx, left, conflicts)
}
