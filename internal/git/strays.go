package git

import (
	"context"
	"crypto/sha1"
	"fmt"
	"slices"
	"strings"
)

// Stray is a file that differs from the index, with what the index has for it.
type Stray struct {
	// Path ends in a slash for a repository inside the checkout.
	Path string
	// Mode and Blob are empty for an untracked file.
	Mode, Blob string
}

// Strays lists the changed files, and the untracked that are not ignored. What StartMerge did, and submodules, do not count.
func (c *Checkout) Strays(ctx context.Context) ([]Stray, error) {
	out, err := c.own().run(ctx, "ls-files", "-z", "-t", "--stage", "--modified", "--others", "--exclude-standard")
	var strays []Stray
	for _, record := range records(out) {
		switch tag, rest, _ := strings.Cut(record, " "); tag {
		case "?":
			strays = append(strays, Stray{Path: rest})
		case "C":
			if e, stage := parseStaged(rest); stage == "0" && e.mode != modeGitlink {
				strays = append(strays, Stray{e.path, string(e.mode), e.id})
			}
		}
	}
	return strays, err
}

// Ignored lists what git ignores and the checkout's own repository does not track. A folder that is ignored whole is named once, with a slash.
func (c *Checkout) Ignored(ctx context.Context) ([]string, error) {
	out, err := c.own().run(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	if err != nil {
		// An agent has wrecked its index.
		out, err = c.git.run(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	}
	return records(out), err
}

// parseStaged reads "MODE ID STAGE", a tab and a path.
func parseStaged(record string) (e entry, stage string) {
	meta, file, _ := strings.Cut(record, "\t")
	fields := strings.Fields(meta)
	return entry{fileMode(fields[0]), fields[1], file}, fields[2]
}

// staged lists the index of the checkout's own repository. Of a conflict it gives our side.
func (c *Checkout) staged(ctx context.Context) ([]entry, error) {
	out, err := c.own().run(ctx, "ls-files", "-z", "--stage")
	var entries []entry
	for _, record := range records(out) {
		if e, stage := parseStaged(record); stage == "0" || stage == "2" {
			entries = append(entries, e)
		}
	}
	return entries, err
}

// Tracked returns the blob of every tracked file, by its path.
func (c *Checkout) Tracked(ctx context.Context) (map[string]string, error) {
	entries, err := c.staged(ctx)
	blobs := make(map[string]string, len(entries))
	for _, e := range entries {
		blobs[e.path] = e.id
	}
	return blobs, err
}

// BlobOf returns the id that git gives a file's contents.
func BlobOf(content []byte) string { return objectID("blob", content) }

func objectID(kind string, content []byte) string {
	return fmt.Sprintf("%x", sha1.Sum(append(fmt.Appendf(nil, "%s %d\x00", kind, len(content)), content...)))
}

// Ignore makes the checkout's own repository overlook some files.
func (c *Checkout) Ignore(files []string) error {
	literal := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, ` `, `\ `, "\n", "?")
	var patterns strings.Builder
	for _, file := range files {
		patterns.WriteString("/" + literal.Replace(file) + "\n")
	}
	return appendTo(c.dotGit("info/exclude"), patterns.String())
}

// Private is what lies in a checkout and belongs in no commit.
type Private struct {
	Strays []Stray
	// Blobs are contents, under whatever name.
	Blobs []string
}

func (p Private) empty() bool { return len(p.Strays) == 0 && len(p.Blobs) == 0 }

// matcher returns a test of whether a change writes something private.
func (p Private) matcher() func(change) bool {
	paths := make([]string, len(p.Strays))
	for i, stray := range p.Strays {
		paths[i] = stray.Path
	}
	private := newPathSet(paths)
	return func(c change) bool {
		return c.now.mode != modeAbsent && (private.covers(c.now.path) || slices.Contains(p.Blobs, c.now.id))
	}
}

// Withhold takes what is private out of the draft. A file with private contents goes back to what it is in base.
func (d *Draft) Withhold(ctx context.Context, base Commit, p Private) error {
	if p.empty() {
		return nil
	}
	changes, err := d.changesSince(ctx, base)
	if err != nil {
		return err
	}
	var entries []entry
	isPrivate := p.matcher()
	for _, c := range changes {
		if isPrivate(c) {
			entries = append(entries, c.old)
		}
	}
	for _, stray := range p.Strays {
		if stray.Mode == "" {
			entries = append(entries, entry{modeAbsent, noObject, strings.TrimSuffix(stray.Path, "/")})
		} else {
			entries = append(entries, entry{fileMode(stray.Mode), stray.Blob, stray.Path})
		}
	}
	return d.put(ctx, entries)
}
