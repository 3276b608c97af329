package web

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	m.Run()
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// diffBetween returns what real git prints for a change.
func diffBetween(t *testing.T, before, after gittest.Files, script string) string {
	t.Helper()
	repo := gittest.New(t)
	base := repo.Commit("Before", before)
	repo.Sh(script)
	var text strings.Builder
	if err := repo.Open().Diff(t.Context(), &text, base, repo.Commit("After", after)); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func outline(d *diff) (lines []string) {
	for _, file := range d.files {
		lines = append(lines, fmt.Sprintf("%s (%s) +%d -%d", file.Path, file.Note, file.Added, file.Removed))
		for _, line := range file.Lines {
			if line.Kind != hunkLine {
				lines = append(lines, fmt.Sprintf("  %s %d %d %s", line.Kind, line.Old, line.New, line.Text))
			}
		}
	}
	return lines
}

func raisedNow(findings ...*pb.Finding) (all []raising) {
	for _, finding := range findings {
		all = append(all, raising{Finding: finding})
	}
	return all
}

func TestDiffsOfEveryKindAreRead(t *testing.T) {
	text := diffBetween(t,
		gittest.Files{"a b/c.txt": "keep\n-- a/old\nend", "gone": "x\n", "old name": "same\n", "tool": "run\n"},
		gittest.Files{"a b/c.txt": "keep\n++ b/new\ndiff --git a/x b/x\nend", "image": "\x00\x01", "说明\".md": "dos\r\nif admin\u202e {\x1b[2J\n"},
		"rm gone; mv 'old name' 'a much longer name'; chmod +x tool")
	wantEqual(t, "the diff", outline(parseDiff(text)), []string{
		"a b/c.txt () +2 -1", "  kept 1 1 keep", "  removed 2 0 -- a/old", "  added 0 2 ++ b/new", "  added 0 3 diff --git a/x b/x", "  kept 3 4 end",
		`  unended 0 0 \ No newline at end of file`,
		"a much longer name (renamed from old name) +0 -0",
		"gone (deleted) +0 -1", "  removed 1 0 x",
		"image (added, binary) +0 -0",
		"tool (new mode 100755) +0 -0",
		"说明\".md (added) +2 -0", "  added 0 1 dos", "  added 0 2 if admin‹U+202E› {‹U+001B›[2J",
	})
	// The limit on bytes can fall anywhere.
	for end := range len(text) {
		parseDiff(text[:end])
	}
}

func TestAFileThatCannotBeReadWholeIsNamedAndHidesNoOther(t *testing.T) {
	text := diffBetween(t, gittest.Files{"x": ""}, gittest.Files{`a\`: "odd\n", "b": "seen\n", "c": "one\ntwo\nthree\n"}, "true")
	d := parseDiff(strings.TrimSuffix(text, "o\n+three\n"))
	wantEqual(t, "the diff", outline(d), []string{`diff --git "a/a\\" "b/a\\" () +0 -0`, "b (added) +1 -0", "  added 0 1 seen", "c (added) +0 -0"})
	wantEqual(t, "what is said to be cut", []bool{d.cut, d.files[0].Cut, d.files[1].Cut, d.files[2].Cut}, []bool{true, true, false, true})
}

func TestALongDiffIsCutAndSaysSo(t *testing.T) {
	d := parseDiff(diffBetween(t, gittest.Files{"a": ""}, gittest.Files{"a": strings.Repeat("x", 5000) + strings.Repeat("\nline", 2*maxDiffLines)}, "true"))
	wantEqual(t, "lines", len(d.files[0].Lines), maxDiffLines-5000/lineBytes)
	wantEqual(t, "the long line", d.files[0].Lines[1].Text, strings.Repeat("x", 5000))
	var r round
	r.lay(d)
	wantEqual(t, "the note", r.Note, "the diff is too long to show it all here")
}

func TestALockfileLeavesRoomForTheCodeAfterIt(t *testing.T) {
	const lockLines, codeLines = 20000, 400
	text := diffBetween(t, gittest.Files{"x": ""}, gittest.Files{
		"package-lock.json": strings.Repeat(`      "resolved": "https://registry.example/a/-/a-1.0.0.tgz",`+"\n", lockLines),
		"src/app.js":        strings.Repeat("work();\n", codeLines),
	}, "true")
	var read limitedText
	_, _ = read.Write([]byte(text))
	r := round{Findings: raisedNow(&pb.Finding{File: "src/app.js", Line: codeLines})}
	r.lay(parseDiff(read.text.String()))
	var got []string
	for _, file := range r.Files {
		got = append(got, fmt.Sprintf("%s +%d: %d lines, %d with findings", file.Path, file.Added, len(file.Lines), len(file.ByLine)))
	}
	wantEqual(t, "the files", got, []string{"package-lock.json +20000: 2599 lines, 0 with findings", "src/app.js +400: 401 lines, 1 with findings"})
}

func TestHighlightingFollowsAStringAcrossLines(t *testing.T) {
	file := parseDiff(diffBetween(t, gittest.Files{"a.go": ""}, gittest.Files{"a.go": "var s = `one\nfunc <b>` // why\n"}, "true")).files[0]
	highlight(file)
	wantEqual(t, "the second line", file.Lines[2].Pieces, []piece{{"string", "func <b>`"}, {"", " "}, {"comment", "// why"}})
}

func TestEachFindingGoesAsCloseToItsLineAsItCan(t *testing.T) {
	d := parseDiff(diffBetween(t, gittest.Files{"x": ""}, gittest.Files{"main.go": "1\n2\n", "pkg/main.go": "1\n2\n", "a/doc.go": "1\n", "b/doc.go": "1\n", "b/one.go": "1\n"}, "true"))
	r := round{Findings: raisedNow([]*pb.Finding{
		{Id: "exact", File: "main.go", Line: 2}, {Id: "absolute", File: "/slot/1/pkg/main.go", Line: 1}, {Id: "far", File: "./pkg/main.go", Line: 90},
		{Id: "no line", File: "main.go"}, {Id: "elsewhere", File: "domain.go", Line: 1}, {Id: "no file"},
		{Id: "namesake", File: "cmd/main.go", Line: 1}, {Id: "either", File: "doc.go", Line: 1}, {Id: "end", File: "one.go", Line: 1},
	}...)}
	r.lay(d)
	places := map[string]string{}
	note := func(place string, findings []raising) {
		for _, finding := range findings {
			places[finding.GetId()] += place
		}
	}
	note("round", r.Findings)
	for _, file := range r.Files {
		note(file.Path, file.Findings)
		for line, findings := range file.ByLine {
			note(fmt.Sprint(file.Path, ":", line), findings)
		}
	}
	wantEqual(t, "the places", places, map[string]string{
		"exact": "main.go:2", "absolute": "pkg/main.go:1", "far": "pkg/main.go", "no line": "main.go", "elsewhere": "round", "no file": "round",
		"namesake": "round", "either": "round", "end": "b/one.go:1",
	})
}

func TestAFileOfOneHugeLineIsSaidToBeNotShown(t *testing.T) {
	d := parseDiff(diffBetween(t, gittest.Files{"x": ""}, gittest.Files{"app.min.js": strings.Repeat("x", 1<<20) + "\n"}, "true"))
	wantEqual(t, "whether it is cut", []bool{d.cut, d.files[0].Cut}, []bool{true, true})
	wantEqual(t, "its lines", len(d.files[0].Lines), 0)
}
