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
	"strings"

	"github.com/felloe-hq/felloe/internal/git"
)

const (
	maxLocalFiles = 1000
	maxLocalBytes = 64 << 20
	// minSecret is the size below which two files may be alike by chance.
	minSecret = 8
)

// LocalFiles names files of this machine, such as .env, that jobs need and that no commit may hold.
type LocalFiles struct {
	// From is the checkout that has them.
	From string
	// Paths are relative to From, and may be globs. A folder stands for the files in it.
	Paths []string
}

// localFile is one file to copy.
type localFile struct {
	name    string
	info    fs.FileInfo
	content []byte
}

// find reads the listed files that are not tracked, and also returns the plain paths that name nothing.
func (l LocalFiles) find(tracked map[string]string) (files []localFile, absent []string, err error) {
	from, seen, size := os.DirFS(l.From), map[string]bool{}, int64(0)
	take := func(name string, _ fs.DirEntry, err error) error {
		if _, isTracked := tracked[name]; err != nil || isTracked || seen[name] {
			return err
		}
		seen[name] = true
		// This follows a link to a file, and a link that leads nowhere names nothing.
		info, err := fs.Stat(from, name)
		if err != nil || !info.Mode().IsRegular() {
			return nil
		}
		if size += info.Size(); size > maxLocalBytes || len(files) == maxLocalFiles {
			return fmt.Errorf("there are more than %d files or %d MiB: list fewer under copy and in .worktreeinclude, and let setup make the rest", maxLocalFiles, maxLocalBytes>>20)
		}
		content, err := fs.ReadFile(from, name)
		files = append(files, localFile{name, info, content})
		return err
	}
	for _, pattern := range l.Paths {
		pattern = path.Clean(pattern)
		matches, err := fs.Glob(from, pattern)
		if err != nil || !filepath.IsLocal(pattern) {
			return nil, nil, fmt.Errorf("%q is not a path or a glob inside the repository: correct it", pattern)
		}
		if len(matches) == 0 && !strings.ContainsAny(pattern, `*?[\`) && !tracksUnder(tracked, pattern) {
			absent = append(absent, pattern)
		}
		for _, match := range matches {
			if err := fs.WalkDir(from, match, withoutDotGit(take)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, nil, err
			}
		}
	}
	return files, absent, nil
}

// Contents returns the listed files by name. It is empty when they cannot be read, and then none is copied either.
func (l LocalFiles) Contents() map[string][]byte {
	files, _, _ := l.find(nil)
	contents := make(map[string][]byte, len(files))
	for _, file := range files {
		contents[file.name] = file.content
	}
	return contents
}

func withoutDotGit(visit fs.WalkDirFunc) fs.WalkDirFunc {
	return func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !slices.Contains(strings.Split(name, "/"), ".git"):
			return visit(name, entry, err)
		case entry.IsDir():
			return fs.SkipDir
		}
		return nil
	}
}

func tracksUnder(tracked map[string]string, name string) bool {
	for file := range tracked {
		if file == name || strings.HasPrefix(file, name+"/") {
			return true
		}
	}
	return false
}

func (w *Worktree) copyLocalFiles(ctx context.Context, local LocalFiles) error {
	if len(local.Paths) == 0 {
		return nil
	}
	tracked, err := w.checkout.Tracked(ctx)
	if err != nil {
		return err
	}
	n, err := w.readNotes()
	if err != nil {
		return err
	}
	files, absent, err := local.find(tracked)
	if err != nil {
		return err
	}
	public := make(map[string]bool, len(tracked))
	for _, blob := range tracked {
		public[blob] = true
	}
	// Where the commit has a file or a link in place of a folder, the copy would land under another name.
	files = slices.DeleteFunc(files, func(file localFile) bool { return !w.roomFor(file.name) })
	n.Copied, n.Absent, n.Secrets = nil, absent, nil
	for _, file := range files {
		n.Copied = append(n.Copied, file.name)
		if blob := git.BlobOf(file.content); len(file.content) >= minSecret && !public[blob] && !instructsAgents(file.name) {
			n.Secrets = append(n.Secrets, blob)
		}
	}
	// The notes come first, so that no crash leaves a copy that they do not know.
	if err := errors.Join(w.writeNotes(n), w.checkout.Ignore(slices.Concat(n.Copied, n.Absent))); err != nil {
		return err
	}
	for _, file := range files {
		to := filepath.Join(w.dir, file.name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o777), os.RemoveAll(to)); err != nil {
			return err
		}
		// With its own time, a copy makes no build cache stale.
		if err := errors.Join(os.WriteFile(to, file.content, file.info.Mode().Perm()), os.Chtimes(to, file.info.ModTime(), file.info.ModTime())); err != nil {
			return err
		}
	}
	return nil
}

// roomFor reports whether all that exists on the way to a file is real folders, and the file is not one.
func (w *Worktree) roomFor(name string) bool {
	for step := name; step != "."; step = path.Dir(step) {
		if info, err := os.Lstat(filepath.Join(w.dir, step)); err == nil && info.IsDir() == (step == name) {
			return false
		}
	}
	return true
}
