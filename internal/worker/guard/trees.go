package guard

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// A job's worktree must stay on the mount of the home, or no file could be linked or renamed into it, and pnpm
// would move its store there. So the folder of worktrees cannot be covered whole, and each other one is covered by itself.
// Empty spares are covered too, and a new worktree is a spare renamed, which stays covered for the jobs that are running.
const spares = 32

var (
	spare    = regexp.MustCompile(`^\.spare-[0-9a-f]+$`)
	worktree = regexp.MustCompile(`^(agent|check)\d+-[0-9a-f]{8}|` + spare.String())
)

// beside hides all that is, or will be, in the same folder as a worktree.
func (r Rules) beside(tree string) Rules {
	folder := filepath.Dir(tree)
	ready, _ := entries(folder, spare)
	for range spares - len(ready) {
		_ = os.Mkdir(filepath.Join(folder, fmt.Sprintf(".spare-%x", time.Now().UnixNano())), 0o700) // With fewer, the next job tries again.
	}
	others, _ := entries(folder, worktree)
	for _, other := range others {
		r = append(slices.Clip(r), Rule{Path: other, Access: Hidden})
	}
	return r
}

// MakeTree makes the empty folder of a worktree, out of sight of the jobs that are running.
func MakeTree(dir string) error {
	ready, _ := entries(filepath.Dir(dir), spare)
	for _, oldest := range ready {
		if os.Rename(oldest, dir) == nil {
			return nil
		}
	}
	return os.MkdirAll(dir, 0o700)
}

// RemoveIfUnused removes a folder of worktrees that has none left, and nothing else.
func RemoveIfUnused(folder string) {
	ready, others := entries(folder, spare)
	if slices.ContainsFunc(others, func(other string) bool { return worktree.MatchString(filepath.Base(other)) }) {
		return
	}
	if info, err := os.Lstat(folder); err == nil && info.IsDir() {
		ready = append(ready, folder)
	}
	for _, dir := range ready {
		_ = os.Remove(dir) // What is not empty stays.
	}
}
