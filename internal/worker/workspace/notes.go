package workspace

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/felloe-hq/felloe/internal/git"
)

// notes say what lies in a worktree and is not an agent's work. They are on
// disk, since the worker that commits the work may be a later process.
type notes struct {
	// Copied are the local files that were put there, and Absent those that are listed and that this machine lacks.
	Copied, Absent []string
	// Secrets are the blobs of the copies, by which one is known under another name.
	Secrets []string
	// Setup are the files that differed from the commit before the agent began, and that git does not ignore.
	Setup []setupFile
	// Fingerprints are those that local files, and changed files in submodules, had then.
	Fingerprints map[string]string
	// Ignored has the time at which each ignored file had last been written.
	Ignored map[string]int64
}

type setupFile struct {
	git.Stray
	Fingerprint string
	// Written is when setup left it.
	Written int64
}

// isInstruction reports a tracked file that holds a person's uncommitted instructions.
func (f setupFile) isInstruction() bool { return f.Blob != "" && instructsAgents(f.Path) }

func (w *Worktree) written(name string) int64 {
	if info, err := os.Lstat(filepath.Join(w.dir, name)); err == nil {
		return info.ModTime().UnixNano()
	}
	return 0
}

func (w *Worktree) notesPath() string { return filepath.Join(w.home, "notes") }

func (w *Worktree) readNotes() (n notes, err error) {
	encoded, err := os.ReadFile(w.notesPath())
	if errors.Is(err, fs.ErrNotExist) {
		return n, nil
	}
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(encoded)).Decode(&n)
	}
	return n, err
}

// writeNotes uses gob, which unlike JSON keeps a name that is not UTF-8.
func (w *Worktree) writeNotes(n notes) error {
	if len(n.Copied)+len(n.Absent)+len(n.Setup)+len(n.Fingerprints)+len(n.Ignored) == 0 {
		return os.RemoveAll(w.notesPath())
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(n); err != nil {
		return err
	}
	return renameio.WriteFile(w.notesPath(), encoded.Bytes(), 0o600, renameio.WithTempDir(w.home))
}

// noteStart records what is in the worktree before an agent begins, so that none of it is taken for its work.
// changed says that setup or an uncommitted file may have changed what git does not ignore.
func (w *Worktree) noteStart(ctx context.Context, changed bool) error {
	n, err := w.readNotes()
	if err != nil {
		return err
	}
	var strays []git.Stray
	var edits []git.SubmoduleEdit
	if changed {
		var failure error
		strays, err = w.checkout.Strays(ctx)
		edits, failure = w.checkout.SubmoduleEdits(ctx)
		err = errors.Join(err, failure)
	}
	ignored, failure := w.checkout.Ignored(ctx)
	if err := errors.Join(err, failure); err != nil {
		return fmt.Errorf("list what is in %s: %w", w.dir, err)
	}
	n.Setup, n.Fingerprints, n.Ignored = nil, map[string]string{}, map[string]int64{}
	for _, stray := range strays {
		if !slices.Contains(n.Copied, stray.Path) {
			n.Setup = append(n.Setup, setupFile{stray, w.fingerprint(stray.Path), w.written(stray.Path)})
		}
	}
	for _, name := range n.Copied {
		n.Fingerprints[name] = w.fingerprint(name)
	}
	for _, edit := range edits {
		n.Fingerprints[edit.Path] = w.fingerprint(edit.Path)
	}
	for _, file := range w.ignoredFiles(ignored) {
		n.Ignored[file.name] = file.written
	}
	return w.writeNotes(n)
}

// fingerprint sums up a file's kind and contents. It is empty for one that is absent or unreadable.
func (w *Worktree) fingerprint(name string) string {
	name = filepath.Join(w.dir, name)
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

// notesAfter reads the notes once an agent has been at work. A tracked file that it has generated anew is its own,
// even if setup made the same, provided that it staged the file or is mending an earlier round.
func (w *Worktree) notesAfter(ctx context.Context, work Work) (notes, error) {
	n, err := w.readNotes()
	staged := sync.OnceValue(func() map[string]string {
		blobs, _ := w.checkout.Tracked(ctx) // A wrecked index has nothing staged.
		return blobs
	})
	n.Setup = slices.DeleteFunc(n.Setup, func(file setupFile) bool {
		regenerated := file.Blob != "" && !file.isInstruction() && w.written(file.Path) != file.Written
		return regenerated && (work.Start != work.Base || cmp.Or(staged()[file.Path], file.Blob) != file.Blob)
	})
	return n, err
}

// private returns the local files, and those of setup's files that are still as it left them.
func (w *Worktree) private(n notes) git.Private {
	private := git.Private{Blobs: n.Secrets}
	for _, file := range n.Setup {
		if file.isInstruction() || w.fingerprint(file.Path) == file.Fingerprint {
			private.Strays = append(private.Strays, file.Stray)
		}
	}
	for _, file := range slices.Concat(n.Copied, n.Absent) {
		private.Strays = append(private.Strays, git.Stray{Path: file})
	}
	return private
}
