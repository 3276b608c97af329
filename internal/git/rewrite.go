package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

// DraftFile is a file, a link or a submodule as a draft has it.
type DraftFile struct{ now entry }

// Path returns its name from the repository's root.
func (f DraftFile) Path() string { return f.now.path }

// ReadChanged visits all that the draft adds or changes since a commit. The content is
// as git stores it: what a filter made of a file, a link's target, and nothing for a submodule.
func (d *Draft) ReadChanged(ctx context.Context, since Commit, visit func(file DraftFile, content io.Reader) error) error {
	changes, err := d.changesSince(ctx, since)
	if err != nil {
		return err
	}
	var blobs []entry
	var ids strings.Builder
	for _, c := range changes {
		switch c.now.mode {
		case modeAbsent:
		case modeGitlink:
			err = errors.Join(err, visit(DraftFile{c.now}, strings.NewReader("")))
		default:
			blobs = append(blobs, c.now)
			ids.WriteString(c.now.id + "\n")
		}
	}
	if err != nil || len(blobs) == 0 {
		return err
	}
	reader, writer := io.Pipe()
	var printing errgroup.Group
	printing.Go(func() error {
		return writer.CloseWithError(d.objects.stream(ctx, strings.NewReader(ids.String()), writer, "cat-file", "--buffer", "--batch=%(objectsize)"))
	})
	err = readBatch(bufio.NewReader(reader), blobs, visit)
	return errors.Join(err, reader.Close(), printing.Wait())
}

func readBatch(batch *bufio.Reader, blobs []entry, visit func(DraftFile, io.Reader) error) error {
	for _, blob := range blobs {
		header, err := batch.ReadString('\n')
		if err != nil {
			return err
		}
		size, err := strconv.ParseInt(strings.TrimSpace(header), 10, 64)
		if err != nil {
			return fmt.Errorf("read %s: git cat-file printed %q", printable(blob.path), header)
		}
		content := &io.LimitedReader{R: batch, N: size}
		if err := visit(DraftFile{blob}, content); err != nil {
			return err
		}
		if _, err := io.CopyN(io.Discard, batch, content.N+int64(len("\n"))); err != nil {
			return err
		}
	}
	return nil
}

// Rewrite gives a file of the draft another name and edits its content. The checkout's file stays as it is.
func (d *Draft) Rewrite(ctx context.Context, file DraftFile, name string, edit func(content string) string) error {
	next := entry{file.now.mode, file.now.id, name}
	if next.mode != modeGitlink {
		content, err := d.objects.run(ctx, "cat-file", "blob", next.id)
		if err != nil {
			return err
		}
		id, err := d.objects.feed(ctx, edit(content), "hash-object", "-w", "--no-filters", "--stdin")
		if err != nil {
			return err
		}
		next.id = strings.TrimSpace(id)
	}
	return d.put(ctx, []entry{{modeAbsent, noObject, file.now.path}, next})
}

// Lacks returns those of some texts, each within a line, that a commit has in no file and in no file's name.
func (r *Repo) Lacks(ctx context.Context, c Commit, texts []string) ([]string, error) {
	if err := validate(c); err != nil || len(texts) == 0 {
		return nil, err
	}
	g := r.git
	g.userConfig = false
	found, err := g.feed(ctx, strings.Join(texts, "\n")+"\n", "grep", "--text", "--fixed-strings", "--only-matching", "-h", "-f", "-", string(c), "--")
	if err != nil && !answeredNo(err) {
		return nil, err
	}
	names, err := g.run(ctx, "ls-tree", "-r", "-z", "--name-only", "--full-tree", string(c))
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return strings.Contains(found, text) || strings.Contains(names, text) }), err
}
