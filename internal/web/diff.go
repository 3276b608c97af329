package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/report"
)

// A page shows this much of one diff, and links to the whole.
const (
	maxDiffLines = 3000
	maxDiffFiles = 200
	// A line counts once more for each lineBytes that it holds.
	lineBytes = 170
	// maxDiffBytes is how much is read to choose those lines from.
	maxDiffBytes = 8 << 20
)

type diff struct {
	files []*diffFile
	cut   bool
}

// note says why a page shows no diff, or not all of it.
func (d *diff) note() string {
	switch {
	case d.cut:
		return "the diff is too long to show it all here"
	case len(d.files) == 0:
		return "it changes nothing"
	}
	return ""
}

type diffFile struct {
	// OldPath differs from Path only after a rename.
	Path, OldPath string
	// Note is such as "added" or "renamed from x".
	Note           string
	Added, Removed int
	Lines          []diffLine
	// Cut says that Lines is only the start.
	Cut    bool
	weight int
}

func (f *diffFile) add(line diffLine) {
	if f.weight += line.weight(); len(f.Lines) <= maxDiffLines {
		f.Lines = append(f.Lines, line)
	}
}

// lineKind is also the line's class on the page.
type lineKind string

const (
	hunkLine    lineKind = "hunk"
	keptLine    lineKind = "kept"
	addedLine   lineKind = "added"
	removedLine lineKind = "removed"
	// unendedLine says that the line before it has no line break.
	unendedLine lineKind = "unended"
)

type diffLine struct {
	Kind lineKind
	// Old and New are zero on the side that lacks the line.
	Old, New int
	Text     string
	Pieces   []piece
}

func (l diffLine) weight() int { return 1 + len(l.Text)/lineBytes }

type diffKey struct{ session, project, base, head string }

type keptDiff struct {
	sync.Mutex
	*diff
}

// diffOf reads and highlights a diff once, since commits never change.
func (v *visit) diffOf(ctx context.Context, req *pb.DiffRequest) (*diff, error) {
	kept := v.diffs.at(diffKey{v.id, req.GetProject(), req.GetBase(), req.GetHead()})
	kept.Lock()
	defer kept.Unlock()
	if kept.diff != nil {
		return kept.diff, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var text limitedText
	err := v.hub.CopyDiff(ctx, &text, req)
	if err != nil && !errors.Is(err, errLongDiff) {
		return nil, err
	}
	kept.diff = parseDiff(text.text.String())
	kept.cut = kept.cut || err != nil
	for _, file := range kept.files {
		highlight(file)
	}
	return kept.diff, nil
}

var errLongDiff = errors.New("the diff is too long to show")

type limitedText struct{ text strings.Builder }

func (t *limitedText) Write(data []byte) (int, error) {
	n, _ := t.text.Write(data[:min(len(data), maxDiffBytes-t.text.Len())])
	if n < len(data) {
		return n, errLongDiff
	}
	return n, nil
}

// shorten takes lines from the longest files, so that a lockfile cannot crowd out the code that follows it.
func (d *diff) shorten() {
	room := maxDiffLines
	shortestFirst := slices.SortedFunc(slices.Values(d.files), func(a, b *diffFile) int { return cmp.Compare(a.weight, b.weight) })
	for i, file := range shortestFirst {
		least := room - room/(len(d.files)-i)
		for n, line := range file.Lines {
			if room-line.weight() < least {
				// A hunk's header alone shows nothing.
				if n > 0 && file.Lines[n-1].Kind == hunkLine {
					n--
				}
				file.Lines, file.Cut, d.cut = slices.Clone(file.Lines[:n]), true, true
				break
			}
			room -= line.weight()
		}
	}
}

// visible spells out the characters that would make code look other than it is. Dropping them would hide them from its reviewer.
func visible(line string) string {
	var out strings.Builder
	for _, r := range strings.TrimSuffix(line, "\r") {
		if report.Unprintable(r) {
			fmt.Fprintf(&out, "‹U+%04X›", r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// named finds the file that a reviewer means, who may give its whole path on the worker, or an end that only one file has.
func (d *diff) named(name string) (best *diffFile) {
	whole := path.IsAbs(name)
	name = path.Clean("/" + name)
	var ending []*diffFile
	for _, file := range d.files {
		switch own := "/" + file.Path; {
		case own == name:
			return file
		case strings.HasSuffix(own, name):
			ending = append(ending, file)
		case whole && strings.HasSuffix(name, own) && (best == nil || len(file.Path) > len(best.Path)):
			best = file
		}
	}
	if len(ending) == 1 {
		return ending[0]
	}
	return best
}
