package workspace

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/felloe-hq/felloe/internal/git"
)

// Extras are the files of a person's checkout that worktrees get without being asked to in Felloe's settings.
type Extras struct {
	// Included are those that .worktreeinclude lists.
	Included []string
	// Instructions are for agents, and are not committed as they stand.
	Instructions []git.LocalChange
}

// FindExtras looks through a checkout. A folder that is no repository has none.
func FindExtras(ctx context.Context, from string) (extras Extras, err error) {
	if _, err := os.Stat(filepath.Join(from, ".git")); from == "" || err != nil {
		return extras, nil //nolint:nilerr // it is no repository
	}
	repo, err := git.Discover(ctx, from)
	if err != nil {
		return extras, err
	}
	if extras.Included, err = repo.Included(ctx); err != nil {
		return extras, err
	}
	changes, err := repo.LocalChanges(ctx)
	for _, change := range changes {
		if instructsAgents(change.Path) {
			extras.Instructions = append(extras.Instructions, change)
		} else if path.Base(change.Path) == ".claude" {
			// The folder is ignored whole, and also holds settings, which are not passed on.
			for _, name := range []string{"CLAUDE.md", "rules"} {
				if _, err := os.Stat(filepath.Join(from, change.Path, name)); err == nil {
					extras.Instructions = append(extras.Instructions, git.LocalChange{Path: change.Path + name})
				}
			}
		}
	}
	return extras, err
}

func instructsAgents(name string) bool {
	return slices.Contains([]string{"AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md"}, path.Base(name)) ||
		strings.Contains("/"+name, "/.claude/rules/")
}

// With returns the local files and the extras. Checks get no instructions, which a fresh clone lacks and a linter might read.
func (l LocalFiles) With(extras Extras, forAgent bool) LocalFiles {
	names := slices.Clone(extras.Included)
	for _, file := range extras.Instructions {
		if forAgent && file.Blob == "" {
			names = append(names, file.Path)
		}
	}
	l.Paths = slices.Clone(l.Paths)
	literal := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)
	for _, name := range names {
		l.Paths = append(l.Paths, literal.Replace(name))
	}
	return l
}

// Instruct gives an agent the person's uncommitted edits to tracked instructions, unless the run has changed those.
// It reports whether there were any. Call it before Begin, so that they are not taken for the agent's.
func (w *Worktree) Instruct(ctx context.Context, from string, extras Extras) (bool, error) {
	edited := slices.DeleteFunc(slices.Clone(extras.Instructions), func(file git.LocalChange) bool { return file.Blob == "" })
	if len(edited) == 0 {
		return false, nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	tracked, err := w.checkout.Tracked(ctx)
	for _, file := range edited {
		to := filepath.Join(w.dir, file.Path)
		content, gone := os.ReadFile(filepath.Join(from, file.Path))
		if info, absent := os.Lstat(to); err == nil && gone == nil && absent == nil && info.Mode().IsRegular() && tracked[file.Path] == file.Blob {
			err = os.WriteFile(to, content, 0o666)
		}
	}
	return true, err
}
