package git

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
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
			// Tests keep their own files there.
			name += "tmp"
		}
		err = errors.Join(err, disk.RemoveTree(filepath.Join(c.dir, name)))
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
