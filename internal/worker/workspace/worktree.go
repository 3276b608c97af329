package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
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
// when it has succeeded. Prepare removes it along with anything that setup made.
func (w *Worktree) StampPath() string { return filepath.Join(w.home, "setup-stamp") }

// Prepare leaves exactly one commit checked out, on a detached HEAD. Of earlier
// jobs only ignored files remain, and not even those if it has to start afresh.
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
	if err := w.forgetSetupAmongStrays(ctx); err != nil {
		return err
	}
	emptiedSubmodule, err := w.checkout.Switch(ctx, commit)
	if err != nil {
		return err
	}
	if emptiedSubmodule {
		if err := os.RemoveAll(w.StampPath()); err != nil {
			return err
		}
	}
	// This commit may not ignore what the last one did.
	if err := w.forgetSetupAmongStrays(ctx); err != nil {
		return err
	}
	return w.checkout.Clean(ctx)
}

// forgetSetupAmongStrays removes the stamp when something that setup made is
// about to be undone. Setup starts in a clean worktree, so its files are the strays no newer than the stamp.
func (w *Worktree) forgetSetupAmongStrays(ctx context.Context) error {
	stamp, err := os.Stat(w.StampPath())
	if os.IsNotExist(err) {
		return nil
	}
	if err != nil {
		return err
	}
	strays, err := w.checkout.Strays(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(strays, func(file string) bool {
		info, err := os.Lstat(filepath.Join(w.Dir(), file))
		return err == nil && !info.ModTime().After(stamp.ModTime())
	}) {
		return os.Remove(w.StampPath())
	}
	return nil
}

// MergeIn does nothing when HEAD contains base. Otherwise it starts to merge
// base and leaves the rest, conflicts and all, to the agent. Call it right after Prepare.
func (w *Worktree) MergeIn(ctx context.Context, base git.Commit) (conflicts []string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, err := git.ParseCommit(string(base)); err != nil || w.checkout.Position(ctx).Head == base {
		return nil, err
	}
	if conflicts, err = w.checkout.StartMerge(ctx, base); err != nil {
		return nil, fmt.Errorf("merge %s in %s: %w", base.Short(), w.Dir(), err)
	}
	return conflicts, nil
}
