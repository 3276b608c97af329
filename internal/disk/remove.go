package disk

import (
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveTree is os.RemoveAll that also removes the read-only folders that build tools leave.
func RemoveTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // If that fails, so does the removal.
		}
		return nil
	})
	return os.RemoveAll(dir)
}
