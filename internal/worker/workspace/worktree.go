package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/felloe-hq/felloe/internal/git"
)

// Worktree is the folder in which one slot's jobs run. Its methods take turns.
type Worktree struct {
	clone    *Clone
	checkout *git.Checkout
	// home holds the worktree and all that is known about it, so that they go together.
	home string
	// ref names the slot's latest result. Its reflog keeps the earlier ones.
	ref string

	mu sync.Mutex
}

// Dir returns the worktree's absolute path.
func (w *Worktree) Dir() string { return filepath.Join(w.home, "work") }

// StampPath returns a file outside the worktree for the setup command to write
// when it has succeeded. It is removed when something that setup made is undone.
func (w *Worktree) StampPath() string { return filepath.Join(w.home, "setup-stamp") }

// Prepare leaves exactly one commit checked out, on a detached HEAD. Of earlier
// jobs only ignored files and what setup made remain, and not even those if it has to start afresh.
// Submodules are left for Furnish.
func (w *Worktree) Prepare(ctx context.Context, commit git.Commit) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.prepare(ctx, commit); err != nil {
		return fmt.Errorf("check out %s in %s: %w", commit.Short(), w.Dir(), err)
	}
	return nil
}

func (w *Worktree) prepare(ctx context.Context, commit git.Commit) error {
	if w.checkout.Exists() && w.refresh(ctx, commit) == nil {
		return nil
	}
	// A missing commit or a cancelled job is no reason to lose a warm worktree.
	known, err := w.clone.repo.Known(ctx, []git.Commit{commit})
	if err != nil {
		return err
	}
	if len(known) == 0 {
		return fmt.Errorf("the clone does not have %s", commit)
	}
	if err := removeTree(ctx, w.home); err != nil {
		return err
	}
	_, err = w.checkout.Switch(ctx, commit)
	return err
}

func (w *Worktree) refresh(ctx context.Context, commit git.Commit) error {
	n, err := w.readNotes()
	if err != nil {
		return err
	}
	if err := w.removeLocalFiles(&n); err != nil {
		return err
	}
	pristine, err := w.checkout.Switch(ctx, commit)
	if err != nil || pristine && len(n.Setup) == 0 {
		return err
	}
	spare, err := w.keepSetup(ctx, n)
	if err != nil {
		return err
	}
	return w.checkout.Clean(ctx, spare)
}

// Furnishings are what a job needs in its worktree beyond the commit's files.
type Furnishings struct {
	// Origin is where relative submodule URLs start. Empty means Local.From.
	Origin string
	Local  LocalFiles
}

// Furnish checks out the submodules and copies the local files in. Call it after Prepare, or after MergeIn.
// It returns the submodules that are left empty.
func (w *Worktree) Furnish(ctx context.Context, f Furnishings) ([]git.MissingSubmodule, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	policy, err := w.clone.repo.Policy(ctx, f.Local.From)
	if err != nil {
		return nil, err
	}
	changed, missing, err := w.checkout.UpdateSubmodules(ctx, cmp.Or(f.Origin, f.Local.From), policy)
	if changed || err != nil {
		err = errors.Join(err, os.RemoveAll(w.StampPath()))
	}
	if err != nil {
		return nil, fmt.Errorf("check out the submodules in %s: %w", w.Dir(), err)
	}
	if len(missing) > 0 {
		w.clone.repo.ForgetPolicy()
	}
	if err := w.copyLocalFiles(ctx, f.Local); err != nil {
		return nil, fmt.Errorf("copy the local files from %s: %w", f.Local.From, err)
	}
	return missing, nil
}

// MergeIn does nothing when HEAD contains base. Otherwise it starts to merge
// base and leaves the rest, conflicts and all, to the agent. Call it right after Prepare.
func (w *Worktree) MergeIn(ctx context.Context, base git.Commit) (conflicts []string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, err := git.ParseCommit(string(base)); err != nil || w.checkout.Position(ctx).Head == base {
		return nil, err
	}
	if err := w.clearSetupFor(ctx, base); err != nil {
		return nil, err
	}
	if conflicts, err = w.checkout.StartMerge(ctx, base); err != nil {
		return nil, fmt.Errorf("merge %s in %s: %w", base.Short(), w.Dir(), err)
	}
	return conflicts, nil
}
