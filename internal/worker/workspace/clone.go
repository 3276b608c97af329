// Package workspace keeps a worker's own clone of a project, and one warm worktree for each slot.
//
// Worktrees share the clone's objects and nothing else. The branches, stashes,
// hooks and settings that an agent makes in one end with its job.
package workspace

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/felloe-hq/felloe/internal/git"
)

// Clone is a worker's copy of one project. It is safe for concurrent use.
type Clone struct {
	repo     *git.Repo
	slotsDir string
	// refused is set from when the signer or the commit-msg hook refuses a commit until they accept one.
	refused atomic.Bool

	mu    sync.Mutex
	slots map[int]*Worktree
}

const slotsFolder = "slots"

// byProducts are what running tests leaves in a project that has no .gitignore yet, and that nobody means to commit.
const byProducts = "/node_modules/\n/.venv/\n__pycache__/\n.pytest_cache/\n"

// Open opens the clone in dir, and creates an empty one if need be. Open a folder once in a process.
func Open(ctx context.Context, dir string) (*Clone, error) {
	repo, err := git.InitBare(ctx, filepath.Join(dir, "repo.git"))
	if err != nil {
		return nil, err
	}
	repo.DropUnfinishedPacks()
	if err := repo.IgnoreEverywhere(byProducts); err != nil {
		return nil, err
	}
	return &Clone{
		repo:     repo,
		slotsDir: filepath.Join(filepath.Dir(repo.CommonDir()), slotsFolder),
		slots:    map[int]*Worktree{},
	}, nil
}

// Repo returns the bare repository that holds the clone's commits.
func (c *Clone) Repo() *git.Repo { return c.repo }

// Slot returns a slot's worktree, which need not exist yet. It does no I/O.
func (c *Clone) Slot(n int) *Worktree {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.slots[n] == nil {
		name := strconv.Itoa(n)
		w := &Worktree{clone: c, home: filepath.Join(c.slotsDir, name), ref: "refs/slots/" + name}
		w.checkout = c.repo.Checkout(w.Dir(), w.home)
		c.slots[n] = w
	}
	return c.slots[n]
}

// RemoveWorktrees removes every worktree of the clone in dir, and keeps every commit. No job may be using one.
func RemoveWorktrees(ctx context.Context, dir string) error {
	return removeTree(ctx, filepath.Join(dir, slotsFolder))
}

// removeTree also removes the read-only folders that build tools leave.
func removeTree(ctx context.Context, dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	if err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return ctx.Err()
	}); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}
