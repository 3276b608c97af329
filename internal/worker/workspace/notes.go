package workspace

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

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
	Setup   []setupFile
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
	if len(n.Copied)+len(n.Absent)+len(n.Setup) == 0 {
		return os.RemoveAll(w.notesPath())
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(n); err != nil {
		return err
	}
	return renameio.WriteFile(w.notesPath(), encoded.Bytes(), 0o600, renameio.WithTempDir(w.home))
}

// private returns the local files, and those of setup's files that are still as it left them.
func (w *Worktree) private() (git.Private, error) {
	n, err := w.readNotes()
	private := git.Private{Strays: w.untouched(n.Setup), Blobs: n.Secrets}
	for _, file := range append(n.Copied, n.Absent...) {
		private.Strays = append(private.Strays, git.Stray{Path: file})
	}
	return private, err
}
