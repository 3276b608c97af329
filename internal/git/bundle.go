package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// bundleSignature opens a bundle. A line for each ref follows, then a blank line and a pack: see gitformat-bundle(5).
const bundleSignature = "# v2 git bundle\n"

// WriteBundle writes one of Felloe's repositories, which may be in use, as a bundle. Unlike
// "git bundle", it takes every commit, so a ref that is replaced meanwhile costs none.
func (r *Repo) WriteBundle(ctx context.Context, w io.Writer) error {
	// A list of objects would miss those whose packs are being joined.
	r.tidying.Lock()
	defer r.tidying.Unlock()
	refs, err := r.git.run(ctx, "for-each-ref", "--format=%(objectname) %(refname)")
	if err != nil {
		return err
	}
	objects, err := r.git.run(ctx, "cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objecttype) %(objectname)")
	if err != nil {
		return err
	}
	var commits []Commit
	for line := range strings.Lines(objects) {
		if id, isCommit := strings.CutPrefix(strings.TrimSpace(line), "commit "); isCommit {
			commits = append(commits, Commit(id))
		}
	}
	if _, err := io.WriteString(w, bundleSignature+refs+"\n"); err != nil {
		return err
	}
	return r.git.pack(ctx, w, commits, nil)
}

// ReadBundle checks what WriteBundle wrote, and adds its objects and refs to the repository.
func (r *Repo) ReadBundle(ctx context.Context, bundle io.Reader) error {
	buffered := bufio.NewReader(bundle)
	if line, _ := buffered.ReadString('\n'); line != bundleSignature {
		return fmt.Errorf("%w: it is no bundle", ErrBadPack)
	}
	var (
		edits []refEdit
		wants []Commit
	)
	for {
		line, err := buffered.ReadString('\n')
		if line == "\n" {
			break
		}
		id, ref, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if err := errors.Join(err, validate(Commit(id)), checkRef(ref)); err != nil {
			return fmt.Errorf("%w: %w", ErrBadPack, err)
		}
		edits, wants = append(edits, refEdit{ref, Commit(id)}), append(wants, Commit(id))
	}
	if err := r.Unpack(ctx, buffered, distinct(wants)...); err != nil {
		return err
	}
	return r.editRefs(ctx, edits)
}
