package git

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const modeLink fileMode = "120000"

// Edit is a path at which a draft differs from every commit that the work began from.
type Edit struct {
	Path           string
	Added, Deleted bool
	// Link is the target of a symbolic link, and is empty for anything else.
	Link string
}

// editsSince returns the changes since each of two commits, at the paths that differ from both.
func (d *Draft) editsSince(ctx context.Context, start, base Commit) (sinceStart, sinceBase []change, err error) {
	if sinceStart, err = d.changesSince(ctx, start); err != nil {
		return nil, nil, err
	}
	if sinceBase, err = d.changesSince(ctx, base); err != nil {
		return nil, nil, err
	}
	within := func(changes, others []change) []change {
		paths := pathSet{}
		for _, c := range others {
			paths[c.now.path] = true
		}
		return slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return !paths[c.now.path] })
	}
	return within(sinceStart, sinceBase), within(sinceBase, sinceStart), nil
}

// Edits lists what was done to the files since the work began from start, with base merged in.
func (d *Draft) Edits(ctx context.Context, start, base Commit) ([]Edit, error) {
	changes, _, err := d.editsSince(ctx, start, base)
	edits := make([]Edit, len(changes))
	for i, c := range changes {
		edits[i] = Edit{Path: c.now.path, Added: c.old.mode == modeAbsent, Deleted: c.now.mode == modeAbsent}
		if c.now.mode == modeLink {
			edits[i].Link, _ = os.Readlink(filepath.Join(d.checkout.dir, c.now.path)) // One that has just gone leads nowhere.
		}
	}
	return edits, err
}

// Tracks reports whether a commit has a file or folder.
func (d *Draft) Tracks(ctx context.Context, c Commit, name string) bool {
	entries, err := d.objects.run(ctx, "ls-tree", string(c), "--", name)
	return err == nil && entries != ""
}

// RestoreUntouched puts back the files that only look modified: they are as a checkout writes
// them, but line endings or a filter make git read them back as something else.
func (d *Draft) RestoreUntouched(ctx context.Context, start, base Commit) error {
	sinceStart, sinceBase, err := d.editsSince(ctx, start, base)
	// A change of attributes may be meant to convert files.
	if err != nil || slices.ContainsFunc(sinceStart, func(c change) bool { return path.Base(c.now.path) == ".gitattributes" }) {
		return err
	}
	if start == base {
		sinceBase = nil
	}
	for _, changes := range [][]change{sinceBase, sinceStart} {
		var originals []entry
		for _, c := range changes {
			if c.old.mode == c.now.mode && (c.now.mode == modeFile || c.now.mode == modeExecutable) && d.converted(c.now) {
				originals = append(originals, c.old)
			}
		}
		if len(originals) == 0 {
			continue
		}
		untouched, err := d.asCheckedOut(ctx, originals)
		if err := errors.Join(err, d.put(ctx, untouched)); err != nil {
			return err
		}
	}
	return nil
}

// converted reports whether git stored something other than a file's own bytes. A large file is taken to be so, unread.
func (d *Draft) converted(e entry) bool {
	file := filepath.Join(d.checkout.dir, e.path)
	if info, err := os.Lstat(file); err != nil || info.Size() > 1<<20 {
		return err == nil
	}
	content, err := os.ReadFile(file)
	return err == nil && BlobOf(content) != e.id
}

// asCheckedOut returns the entries whose files are just as a checkout would write them.
func (d *Draft) asCheckedOut(ctx context.Context, entries []entry) ([]entry, error) {
	copies, err := os.MkdirTemp(d.scratch, "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(copies)
	g := d.files.with("GIT_INDEX_FILE=" + copies + ".index")
	if err := g.put(ctx, entries); err != nil {
		return nil, err
	}
	// A file that cannot be written out is not found equal below.
	_, _ = g.run(ctx, "checkout-index", "--all", "--prefix="+copies+"/")
	return slices.DeleteFunc(entries, func(e entry) bool {
		return !sameContent(filepath.Join(copies, e.path), filepath.Join(d.checkout.dir, e.path))
	}), ctx.Err()
}

// SubmoduleEdit is a file inside a submodule that differs from the submodule's own HEAD.
type SubmoduleEdit struct {
	// Both paths start at the outermost checkout's root.
	Submodule, Path string
	// Diff is the start of the submodule's whole diff.
	Diff string
}

// SubmoduleEdits lists what no commit of the checkout can hold, at any depth. With no submodules it starts no process.
func (c *Checkout) SubmoduleEdits(ctx context.Context) (edits []SubmoduleEdit, err error) {
	if !c.mayHaveSubmodules() {
		return nil, nil
	}
	out, err := c.git.run(ctx, "ls-files", "-z", "--stage")
	for _, record := range records(out) {
		if link, _ := parseStaged(record); link.mode == modeGitlink && c.holdsFolder(link.path) {
			inside, failure := c.editsInside(ctx, link)
			for _, edit := range inside {
				edits = append(edits, SubmoduleEdit{path.Join(link.path, edit.Submodule), path.Join(link.path, edit.Path), edit.Diff})
			}
			err = errors.Join(err, failure)
		}
	}
	return edits, err
}

func (c *Checkout) editsInside(ctx context.Context, link entry) (edits []SubmoduleEdit, err error) {
	dir := readLine(filepath.Join(c.moduleState(link.path), moduleRepoFile))
	if dir == "" {
		// It was left empty, so whatever is there is new, unless it is a clone.
		entries, _ := os.ReadDir(filepath.Join(c.dir, link.path))
		for _, entry := range entries {
			if entry.Name() == ".git" {
				return nil, nil
			}
			edits = append(edits, SubmoduleEdit{Path: entry.Name()})
		}
		return edits, nil
	}
	if !hasEntries(filepath.Join(c.dir, link.path)) {
		return nil, nil
	}
	repo, err := InitBare(ctx, dir)
	if err != nil {
		return nil, err
	}
	module := c.module(link.path, repo)
	head := module.Position(ctx).Head
	if head == "" {
		head = Commit(link.id)
	}
	draft, err := module.NewDraft(ctx, true)
	if err != nil {
		return nil, err
	}
	defer draft.Close()
	if err := errors.Join(draft.AddAll(ctx, head), draft.RestoreUntouched(ctx, head, head)); err != nil {
		return nil, err
	}
	changes, err := draft.changesSince(ctx, head)
	var diff firstBytes
	if len(changes) > 0 {
		err = draft.objects.stream(ctx, nil, &diff, "diff-index", "--cached", "--patch", string(head), "--")
	}
	for _, changed := range changes {
		edits = append(edits, SubmoduleEdit{Path: changed.now.path, Diff: strings.ToValidUTF8(diff.kept.String(), "")})
	}
	deeper, failure := module.SubmoduleEdits(ctx)
	return append(edits, deeper...), errors.Join(err, failure)
}

// firstBytes keeps the start of what is written to it.
type firstBytes struct{ kept bytes.Buffer }

func (f *firstBytes) Write(p []byte) (int, error) {
	const most = 8 << 10
	f.kept.Write(p[:min(len(p), most-f.kept.Len())])
	return len(p), nil
}
