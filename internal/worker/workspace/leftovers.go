package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Leftovers are the ignored files that agents left in a worktree, set aside. They are
// kept, since most are caches, but in no commit, so a check must not pass on them.
type Leftovers struct {
	// Names are from the worktree's root. A folder's ends in a slash.
	Names []string
	tree  *Worktree
}

// vouchedPath lists the untracked files that were there before any agent had run. While it is absent, none has.
func (w *Worktree) vouchedPath() string { return filepath.Join(w.home, "vouched") }

func (l *Leftovers) aside(i int) string { return filepath.Join(l.tree.home, "aside", strconv.Itoa(i)) }

func (l *Leftovers) inPlace(i int) string { return filepath.Join(l.tree.Dir(), l.Names[i]) }

// SetAside takes agents' leftovers out of the worktree. Call it right after Prepare, and PutBack before the job ends.
// If the worker is killed in between they are lost, as any cache may be.
func (w *Worktree) SetAside(ctx context.Context) (*Leftovers, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	l := &Leftovers{tree: w}
	listed, err := os.ReadFile(w.vouchedPath())
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	}
	untracked, unlisted := w.checkout.Untracked(ctx)
	folder := filepath.Dir(l.aside(0))
	if err := errors.Join(err, unlisted, removeTree(ctx, folder), os.MkdirAll(folder, 0o700)); err != nil {
		return nil, fmt.Errorf("set aside what agents left in %s: %w", w.Dir(), err)
	}
	l.Names = unvouched(untracked, strings.Split(string(listed), "\x00"))
	for i := range l.Names {
		if err := os.Rename(l.inPlace(i), l.aside(i)); err != nil {
			return nil, err
		}
	}
	return l, os.Remove(w.vouchedPath())
}

// unvouched spares what lies in or around a vouched folder, since git names only the topmost that is untracked, and that varies with the commit.
func unvouched(untracked, vouched []string) []string {
	exact, around := map[string]bool{}, map[string]bool{}
	for _, name := range vouched {
		exact[path.Clean(name)] = true
		for dir := path.Dir(path.Clean(name)); dir != "."; dir = path.Dir(dir) {
			around[dir] = true
		}
	}
	return slices.DeleteFunc(untracked, func(name string) bool {
		for place := path.Clean(name); place != "."; place = path.Dir(place) {
			if exact[place] {
				return true
			}
		}
		return around[path.Clean(name)]
	})
}

// PutBack returns the leftovers, less those that setup or a check has made anew. agentNext says that an agent is about to add to them.
func (l *Leftovers) PutBack(ctx context.Context, agentNext bool) error {
	w := l.tree
	w.mu.Lock()
	defer w.mu.Unlock()
	if !agentNext && len(l.Names) == 0 {
		return nil
	}
	vouched, err := w.checkout.Untracked(ctx)
	if err == nil {
		err = os.WriteFile(w.vouchedPath(), []byte(strings.Join(vouched, "\x00")), 0o600)
	}
	if err != nil {
		return fmt.Errorf("list what is untracked in %s: %w", w.Dir(), err)
	}
	for i := range l.Names {
		if _, err := os.Lstat(l.inPlace(i)); errors.Is(err, fs.ErrNotExist) {
			_ = os.Rename(l.aside(i), l.inPlace(i)) // Its folder may be gone, and a cache can be made again.
		}
	}
	return nil
}
