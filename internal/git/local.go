package git

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// LocalChange is something in a person's checkout that is in no commit.
type LocalChange struct {
	// Path ends in a slash for a folder that is ignored whole.
	Path string
	// Blob is what HEAD has for a tracked file. It is empty for any other.
	Blob    string
	Ignored bool
}

// LocalChanges lists the changed, untracked and ignored files of a person's checkout.
func (r *Repo) LocalChanges(ctx context.Context) (changes []LocalChange, err error) {
	out, err := r.git.run(ctx, "status", "--porcelain=v2", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching", "--ignore-submodules")
	for _, record := range records(out) {
		switch kind, rest, _ := strings.Cut(record, " "); kind {
		case "?", "!":
			changes = append(changes, LocalChange{Path: rest, Ignored: kind == "!"})
		case "1":
			// The fields are XY, sub, three modes, the ids in HEAD and in the index, and the path.
			fields := strings.SplitN(rest, " ", 8)
			changes = append(changes, LocalChange{Path: fields[7], Blob: strings.TrimPrefix(fields[5], noObject)})
		}
	}
	return changes, err
}

// Included lists the untracked files that the checkout's .worktreeinclude names, in the syntax of .gitignore.
func (r *Repo) Included(ctx context.Context) ([]string, error) {
	list := filepath.Join(r.root, ".worktreeinclude")
	if info, err := os.Stat(list); err != nil || info.IsDir() {
		return nil, nil //nolint:nilerr // with no list there are no files
	}
	out, err := r.git.run(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-from="+list)
	return records(out), err
}
