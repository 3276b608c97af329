package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// lockPatience is how long git waits for a ref's lock. In Felloe's own
// repositories, a lock older than this was left by a crash.
const lockPatience = 5 * time.Second

// refEdit sets a ref, or deletes it when to is empty.
type refEdit struct {
	ref string
	to  Commit
}

// SetRef points a ref at a commit. Its reflog keeps the earlier values from garbage collection.
func (r *Repo) SetRef(ctx context.Context, ref string, c Commit) error {
	if err := errors.Join(checkRef(ref), validate(c)); err != nil {
		return err
	}
	if err := r.editRefs(ctx, []refEdit{{ref, c}}, "--create-reflog"); err != nil {
		return err
	}
	r.remember(c)
	return nil
}

// Keep gives each commit a ref named after it, refs/keep/NAMESPACE/ID, and returns once those are on disk.
func (r *Repo) Keep(ctx context.Context, namespace string, commits ...Commit) error {
	prefix, err := keepPrefix(namespace, commits...)
	if err != nil || len(commits) == 0 {
		return err
	}
	var edits []refEdit
	for _, c := range distinct(commits) {
		edits = append(edits, refEdit{prefix + string(c), c})
	}
	if err := r.editRefs(ctx, edits); err != nil {
		return err
	}
	// There is no folder when the refs existed already and have been packed.
	if err := syncPaths(filepath.Join(r.commonDir, prefix)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Release replaces those of a namespace's refs that tip contains with one for tip.
func (r *Repo) Release(ctx context.Context, namespace string, tip Commit) error {
	prefix, err := keepPrefix(namespace, tip)
	if err != nil {
		return err
	}
	contained, err := r.refsUnder(ctx, prefix, "--merged="+string(tip))
	if err != nil {
		return err
	}
	// Git makes a transaction's updates before its deletions.
	edits := []refEdit{{prefix + string(tip), tip}}
	for name, c := range contained {
		// A longer name belongs to a namespace within this one.
		if name == string(c) && c != tip {
			edits = append(edits, refEdit{ref: prefix + name})
		}
	}
	return r.editRefs(ctx, edits)
}

// Forget deletes a namespace's refs. No object goes with them.
func (r *Repo) Forget(ctx context.Context, namespace string) error {
	return r.dropKept(ctx, namespace, func(kept []Commit) ([]Commit, error) { return kept, nil })
}

// Thin deletes those of a namespace's refs that another of them contains.
func (r *Repo) Thin(ctx context.Context, namespace string) error {
	return r.dropKept(ctx, namespace, func(kept []Commit) ([]Commit, error) {
		if len(kept) == 1 {
			return nil, nil
		}
		// "^@" stands for a commit's parents.
		ancestors, err := r.git.feed(ctx, strings.ReplaceAll(lines("", kept), "\n", "^@\n"), "rev-list", "--stdin")
		return parseIDs(ancestors), err
	})
}

// dropKept deletes the refs that a namespace has for the commits that choose returns.
func (r *Repo) dropKept(ctx context.Context, namespace string, choose func(kept []Commit) ([]Commit, error)) error {
	prefix, err := keepPrefix(namespace)
	if err != nil {
		return err
	}
	refs, err := r.refsUnder(ctx, prefix)
	if err != nil || len(refs) == 0 {
		return err
	}
	chosen, err := choose(slices.Collect(maps.Values(refs)))
	var edits []refEdit
	for _, c := range chosen {
		if refs[string(c)] == c {
			edits = append(edits, refEdit{ref: prefix + string(c)})
		}
	}
	if err != nil || len(edits) == 0 {
		return err
	}
	return r.editRefs(ctx, edits)
}

func keepPrefix(namespace string, commits ...Commit) (string, error) {
	if !fs.ValidPath(namespace) {
		return "", fmt.Errorf("%.80q is not a valid namespace for refs", namespace)
	}
	prefix := "refs/keep/" + namespace + "/"
	return prefix, errors.Join(checkRef(prefix), validate(commits...))
}

// refsUnder lists the refs that start with a prefix, by the rest of their names.
func (r *Repo) refsUnder(ctx context.Context, prefix string, filters ...string) (map[string]Commit, error) {
	out, err := r.git.run(ctx, append([]string{"for-each-ref", "--format=%(objectname) %(refname)", prefix}, filters...)...)
	if err != nil {
		return nil, err
	}
	refs := map[string]Commit{}
	for line := range strings.Lines(out) {
		id, ref, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		refs[strings.TrimPrefix(ref, prefix)] = Commit(id)
	}
	return refs, nil
}

// editRefs applies edits in one transaction.
func (r *Repo) editRefs(ctx context.Context, edits []refEdit, options ...string) error {
	var script strings.Builder
	for _, edit := range edits {
		if edit.to == "" {
			fmt.Fprintf(&script, "delete %s\n", edit.ref)
		} else {
			fmt.Fprintf(&script, "update %s %s^{commit}\n", edit.ref, edit.to)
		}
	}
	args := append([]string{"update-ref", "--no-deref", "--stdin"}, options...)
	r.breakStaleLocks(edits)
	_, err := r.git.feed(ctx, script.String(), args...)
	// A lock that was young a moment ago may have outlasted git's wait.
	if err != nil && r.breakStaleLocks(edits) {
		_, err = r.git.feed(ctx, script.String(), args...)
	}
	return err
}

// breakStaleLocks reports whether it removed a lock that would have stopped the edits.
func (r *Repo) breakStaleLocks(edits []refEdit) (broke bool) {
	if !r.owned {
		return false
	}
	for _, edit := range append([]refEdit{{ref: "packed-refs"}}, edits...) {
		lock := filepath.Join(r.commonDir, edit.ref+".lock")
		if info, err := os.Stat(lock); err == nil && time.Since(info.ModTime()) >= lockPatience {
			broke = os.Remove(lock) == nil || broke
		}
	}
	return broke
}
