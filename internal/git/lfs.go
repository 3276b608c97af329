package git

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// keepLargeFiles copies what a job's own "git add" gave to Git LFS into the person's store, which jobs may only read.
func (c *Checkout) keepLargeFiles() error {
	store := c.profile.config.last("lfs.storage")
	if store == "" {
		return nil
	}
	own, err := os.OpenRoot(c.dotGit(lfs))
	if err != nil {
		return nil //nolint:nilerr // the job stored none
	}
	defer own.Close()
	names, err := fs.Glob(own.FS(), "objects/??/??/*")
	for _, name := range names {
		if _, absent := os.Stat(filepath.Join(store, name)); absent != nil {
			err = errors.Join(err, copyLargeFile(own.FS(), name, filepath.Join(store, name)))
		}
	}
	return err
}

// copyLargeFile passes over a file that is not what its name says.
func copyLargeFile(files fs.FS, name, to string) error {
	if info, err := fs.Stat(files, name); err != nil || !info.Mode().IsRegular() {
		return err
	}
	from, err := files.Open(name)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	copied, err := renameio.NewPendingFile(to, renameio.WithPermissions(0o666))
	if err != nil {
		return err
	}
	defer func() { _ = copied.Cleanup() }()
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(copied, sum), from); err != nil || fmt.Sprintf("%x", sum.Sum(nil)) != path.Base(name) {
		return err
	}
	return copied.CloseAtomicallyReplace()
}
