package guard

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Registry is a folder of links to the folders that Felloe's commands have used on this machine, so that each worker guards those of the others.
type Registry string

// Kind is what a registered folder is.
type Kind string

// The kinds of folder.
const (
	DataFolder Kind = "data"
	Checkout   Kind = "checkouts"
)

// Add registers a folder, which need not exist yet, and forgets those that have gone.
func (r Registry) Add(kind Kind, folder string) error {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	for _, link := range r.links(kind) {
		if info, err := os.Lstat(link); err == nil && resolve(link) == "" && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(link) // Another command may have.
		}
	}
	dir := filepath.Join(string(r), string(kind))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := os.Symlink(folder, filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256([]byte(folder))))); !os.IsExist(err) {
		return err
	}
	return nil
}

func (r Registry) links(kind Kind) (links []string) {
	if r == "" {
		return nil
	}
	entries, _ := os.ReadDir(filepath.Join(string(r), string(kind))) // With no folder there are none.
	for _, entry := range entries {
		links = append(links, filepath.Join(string(r), string(kind), entry.Name()))
	}
	return links
}

// holding returns the registered folders that hold one of some files, since a path may have been put to another use.
func (r Registry) holding(kind Kind, names ...string) (folders []string) {
	for _, link := range r.links(kind) {
		for _, name := range names {
			if resolve(filepath.Join(link, name)) != "" {
				folders = append(folders, link)
				break
			}
		}
	}
	return folders
}
