package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/felloe-hq/felloe/internal/git"
)

// setupFile is a file that setup made, changed or removed, and that git does not ignore.
type setupFile struct {
	git.Stray
	// Fingerprint is how setup left it.
	Fingerprint string
}

// NoteSetup records the files that setup has left, so that they stay out of the agent's commit and
// in the worktree for the next job. Call it once setup has run or been skipped, before anything else runs.
func (w *Worktree) NoteSetup(ctx context.Context, ran bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	n, err := w.readNotes()
	if err != nil || !ran && len(n.Setup) == 0 {
		return err
	}
	strays, err := w.checkout.Strays(ctx)
	if err == nil {
		n.Setup = nil
		for _, stray := range strays {
			if !slices.Contains(n.Copied, stray.Path) {
				n.Setup = append(n.Setup, setupFile{stray, w.fingerprint(stray.Path)})
			}
		}
		err = w.writeNotes(n)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("list what setup made in %s: %w", w.Dir(), err), os.RemoveAll(w.StampPath()))
	}
	return nil
}

// fingerprint sums up a file's kind and contents. It is empty for one that is absent or unreadable.
func (w *Worktree) fingerprint(name string) string {
	name = filepath.Join(w.Dir(), name)
	info, err := os.Lstat(name)
	if err != nil {
		return ""
	}
	if !info.Mode().IsRegular() {
		target, _ := os.Readlink(name) // Only a link has one.
		return info.Mode().Type().String() + target
	}
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return fmt.Sprintf("%s%x", info.Mode(), sum.Sum(nil))
}

// untouched returns those of setup's files that are as it left them.
func (w *Worktree) untouched(files []setupFile) []git.Stray {
	var strays []git.Stray
	for _, file := range files {
		if w.fingerprint(file.Path) == file.Fingerprint {
			strays = append(strays, file.Stray)
		}
	}
	return strays
}

// keepSetup returns the files of setup's that a cleaning should spare. If some
// of its work is undone, or is about to be, it spares none, and setup will run again.
func (w *Worktree) keepSetup(ctx context.Context, n notes) (spare []git.Stray, err error) {
	stamp, err := os.Stat(w.StampPath())
	if spare = w.untouched(n.Setup); err != nil || len(spare) < len(n.Setup) {
		return nil, w.forgetSetup(n)
	}
	strays, err := w.checkout.Strays(ctx)
	if err != nil {
		return nil, err
	}
	spared := make(map[string]bool, len(spare))
	for _, stray := range spare {
		spared[stray.Path] = true
	}
	// A stray no newer than the stamp is setup's too: this commit does not ignore what an earlier one did.
	if slices.ContainsFunc(strays, func(stray git.Stray) bool {
		info, err := os.Lstat(filepath.Join(w.Dir(), stray.Path))
		return !spared[stray.Path] && err == nil && !info.ModTime().After(stamp.ModTime())
	}) {
		return nil, w.forgetSetup(n)
	}
	return spare, nil
}

func (w *Worktree) forgetSetup(n notes) error {
	n.Setup = nil
	return errors.Join(os.RemoveAll(w.StampPath()), w.writeNotes(n))
}

// clearSetupFor removes setup's untracked files before a real merge, since git will not merge over one.
func (w *Worktree) clearSetupFor(ctx context.Context, base git.Commit) error {
	n, err := w.readNotes()
	if err != nil || len(n.Setup) == 0 {
		return err
	}
	if merged, err := w.clone.repo.IsAncestor(ctx, base, w.checkout.Position(ctx).Head); err != nil || merged {
		return err
	}
	return errors.Join(w.forgetSetup(n), w.checkout.Clean(ctx, nil))
}
