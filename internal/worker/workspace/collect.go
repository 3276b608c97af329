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
}

// Commit collects whatever the agent left: the commits behind its HEAD, and
// one more for the rest. The result descends from Start and from Base, is
// Start when nothing changed, and is kept from garbage collection.
//
// The worktree stays as the agent left it. To judge the result itself, Prepare it.
func (w *Worktree) Commit(ctx context.Context, work Work) (git.Commit, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	work.Author = cmp.Or(w.clone.identity, work.Author)
	var err error
	// The second try is for files or a HEAD that moved under the first.
	// The third saves the files from a repository that the agent has wrecked.
	for _, useDotGit := range []bool{true, true, false} {
		var commit git.Commit
		if commit, err = w.collect(ctx, work, useDotGit); err == nil {
			return commit, w.clone.repo.SetRef(ctx, w.ref, commit)
		}
	}
	return "", fmt.Errorf("commit the work in %s: %w", w.Dir(), err)
}

// Snapshot is Commit while the agent is still running. Neither touches its index, HEAD or files.
func (w *Worktree) Snapshot(ctx context.Context, work Work) (git.Commit, error) {
	return w.Commit(ctx, work)
}

func (w *Worktree) collect(ctx context.Context, work Work, useDotGit bool) (git.Commit, error) {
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

	parents, err := joinHistory(ctx, draft, position, work)
	if err != nil {
		return "", err
	}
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
