package git

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// bundleSignature opens a bundle. A line for each ref follows, then a blank line and a pack: see gitformat-bundle(5).
const bundleSignature = "# v2 git bundle\n"

// cutPrefix starts the names under which a bundle lists the cuts among its refs. The format has no other place for them.
const cutPrefix = "refs/shallow/"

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
	// Read after the commits, since a cut is listed before it arrives.
	cuts, err := r.Cuts()
	if err != nil {
		return err
	}
	header := bytes.NewBufferString(bundleSignature + refs)
	for _, cut := range cuts {
		fmt.Fprintf(header, "%s %s%[1]s\n", cut, cutPrefix)
	}
	if _, err := fmt.Fprintln(w, header); err != nil {
		return err
	}
	return r.Ship(ctx, w, Shipment{Wants: commits, Cuts: cuts})
}

// ReadBundle checks what WriteBundle wrote, and adds its objects and refs to the repository.
func (r *Repo) ReadBundle(ctx context.Context, bundle io.Reader) error {
	buffered := bufio.NewReader(bundle)
	if line, _ := buffered.ReadString('\n'); line != bundleSignature {
		return fmt.Errorf("%w: it is no bundle", ErrBadPack)
	}
	var (
		edits       []refEdit
		wants, cuts []Commit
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
		if strings.HasPrefix(ref, cutPrefix) {
			cuts = append(cuts, Commit(id))
		} else {
			edits, wants = append(edits, refEdit{ref, Commit(id)}), append(wants, Commit(id))
		}
	}
	if err := r.Receive(ctx, buffered, distinct(wants), cuts); err != nil {
		return err
	}
	return r.editRefs(ctx, edits)
}
