package git

import (
	"context"
	"io/fs"
	"os"
	"strings"
)

// SetAside returns the files that are changed since start in a stash or on a branch that a job made, each with where it is.
// The person's own branches are packed, so with neither it starts no process.
func (c *Checkout) SetAside(ctx context.Context, start Commit) map[string]string {
	places := map[Commit]string{}
	dotGit := os.DirFS(c.dotGit(""))
	_ = fs.WalkDir(dotGit, "refs/heads", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && "ref: "+name != readLine(c.dotGit("HEAD")) {
			places[Commit(readLine(c.dotGit(name)))] = "the branch " + strings.TrimPrefix(name, branchPrefix)
		}
		return nil
	})
	if info, err := fs.Lstat(dotGit, "refs/stash"); err == nil && info.Mode().IsRegular() {
		places[Commit(readLine(c.dotGit("refs/stash")))] = "a stash"
	}
	files, g := map[string]string{}, c.repo.git.writingTo(c.repo.objectDir(), c.dotGit("objects"))
	for commit, place := range places {
		if commit == start || validate(commit) != nil {
			continue
		}
		if _, unrelated := g.run(ctx, "merge-base", "--is-ancestor", string(start), string(commit)); unrelated != nil {
			continue
		}
		names, _ := g.run(ctx, "diff-tree", "-r", "-z", "--name-only", string(start), string(commit), "--") // What git cannot read holds no work.
		if place == "a stash" {
			untracked, _ := g.run(ctx, "ls-tree", "-r", "-z", "--name-only", string(commit)+"^3") // Only some stashes have any.
			names += untracked
		}
		for _, name := range records(names) {
			files[name] = printable(place)
		}
	}
	return files
}
