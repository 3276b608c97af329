package web

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// No line of a file's content can pass for one of these, since each starts with a sign or a space.
const (
	fileStart = "\ndiff --git "
	hunkStart = "\n@@ "
)

// parseDiff reads what git prints as a unified diff. It goes file by file, since the library gives up on all that follows a fault.
func parseDiff(text string) *diff {
	var d diff
	for text != "" && len(d.files) < maxDiffFiles {
		end := len(text)
		if next := strings.Index(text, fileStart); next >= 0 {
			end = next + 1
		}
		file := parseFile(text[:end])
		d.files, d.cut, text = append(d.files, file), d.cut || file.Cut, text[end:]
	}
	d.cut = d.cut || text != ""
	d.shorten()
	return &d
}

// parseFile keeps the whole hunks of a file that the limit on bytes has cut.
func parseFile(text string) *diffFile {
	if file := fileOf(text[:strings.LastIndex(text, "\n")+1]); file != nil {
		file.Cut = !strings.HasSuffix(text, "\n")
		return file
	}
	file := fileOf(text[:strings.LastIndex(text, hunkStart)+1])
	if file == nil {
		// The library cannot read every name, such as one that ends in a backslash. The reviewer must still learn of the file.
		header, _, _ := strings.Cut(text, "\n")
		file = &diffFile{Path: visible(header)}
	}
	file.Cut = true
	return file
}

// fileOf returns nil unless text is the diff of one file.
func fileOf(text string) *diffFile {
	parsed, _, err := gitdiff.Parse(strings.NewReader(text))
	if err != nil || len(parsed) != 1 {
		return nil
	}
	f := parsed[0]
	file := &diffFile{Path: visible(cmp.Or(f.NewName, f.OldName)), OldPath: visible(cmp.Or(f.OldName, f.NewName)), Note: noteOn(f)}
	for _, hunk := range f.TextFragments {
		file.addHunk(hunk)
	}
	return file
}

func noteOn(f *gitdiff.File) string {
	var notes []string
	switch {
	case f.IsNew:
		notes = append(notes, "added")
	case f.IsDelete:
		notes = append(notes, "deleted")
	case f.NewMode != 0:
		notes = append(notes, fmt.Sprintf("new mode %o", f.NewMode))
	}
	if f.IsRename {
		notes = append(notes, "renamed from "+visible(f.OldName))
	}
	if f.IsBinary {
		notes = append(notes, "binary")
	}
	return strings.Join(notes, ", ")
}

func (f *diffFile) addHunk(hunk *gitdiff.TextFragment) {
	f.Added, f.Removed = f.Added+int(hunk.LinesAdded), f.Removed+int(hunk.LinesDeleted)
	f.add(diffLine{Kind: hunkLine, Text: visible(strings.TrimSpace(hunk.Header()))})
	old, now := int(hunk.OldPosition), int(hunk.NewPosition)
	for _, line := range hunk.Lines {
		shown := diffLine{Kind: keptLine, Old: old, New: now, Text: visible(strings.TrimSuffix(line.Line, "\n"))}
		switch line.Op {
		case gitdiff.OpAdd:
			shown.Kind, shown.Old, now = addedLine, 0, now+1
		case gitdiff.OpDelete:
			shown.Kind, shown.New, old = removedLine, 0, old+1
		case gitdiff.OpContext:
			old, now = old+1, now+1
		}
		if f.add(shown); line.NoEOL() {
			f.add(diffLine{Kind: unendedLine, Text: `\ No newline at end of file`})
		}
	}
}
