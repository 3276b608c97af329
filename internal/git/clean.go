package git

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/felloe-hq/felloe/internal/disk"
)

// Clean removes untracked files and repositories. Ignored ones stay, unless the checkout is exact.
func (c *Checkout) Clean(ctx context.Context) error {
	if c.exact {
		return c.cleanExactly(ctx)
	}
	for {
		removed, err := c.git.run(ctx, "clean", "-ffd")
		// What an untracked .gitignore hid shows only once that is gone.
		if err != nil || !strings.Contains(removed, ".gitignore") {
			return err
		}
	}
}

// cleanExactly spares only Cargo's build cache, which has no place outside the project.
func (c *Checkout) cleanExactly(ctx context.Context) error {
	out, err := c.git.run(ctx, "ls-files", "-z", "--others", "--directory")
	for _, name := range records(out) {
		if c.isCargoTarget(name) {
			err = errors.Join(err, keepCargoCache(filepath.Join(c.dir, name), 0))
		} else {
			err = errors.Join(err, disk.RemoveTree(filepath.Join(c.dir, name)))
		}
	}
	return err
}

func (c *Checkout) isCargoTarget(name string) bool {
	beside := func(file string) bool {
		_, err := os.Stat(filepath.Join(c.dir, name, "..", file))
		return err == nil
	}
	// Maven builds into a folder of the same name, and reuses stale classes.
	return strings.HasSuffix(name, "/") && path.Base(name) == "target" && beside("Cargo.toml") && !beside("pom.xml")
}

// keepCargoCache leaves what Cargo checks for freshness. It links the programs anew from there, and would leave one that is no longer built.
func keepCargoCache(dir string, depth int) error {
	// A profile's folder may lie under that of a platform, or of a tool.
	const deepest = 3
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		switch name := filepath.Join(dir, entry.Name()); {
		case slices.Contains([]string{"deps", "build", ".fingerprint", "incremental", ".rustc_info.json", "CACHEDIR.TAG"}, entry.Name()):
		case entry.IsDir() && depth < deepest && entry.Name() != "tmp":
			err = errors.Join(err, keepCargoCache(name, depth+1))
			_ = os.Remove(name) // It stays if it holds a cache.
		default:
			err = errors.Join(err, disk.RemoveTree(name))
		}
	}
	return err
}
