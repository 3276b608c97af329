package formats

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/usertext"
)

// The formats, as Plan.format names them.
const (
	openSpec    = "openspec"
	specKit     = "speckit"
	kiro        = "kiro"
	superpowers = "superpowers"
	ralphex     = "ralphex"
	task001     = "task001"
	taskMaster  = "taskmaster"
	manifest    = "manifest"
	cursor      = "cursor"
	ralph       = "ralph"
	gsd         = "gsd"
	beads       = "beads"
	backlog     = "backlog"
)

// parse gives a task file to each format in turn. One that returns no draft and no error leaves it to the next.
func parse(src source) (*plan.Draft, error) {
	d, err := parseStructured(src)
	if d == nil && err == nil {
		return readMarkdown(src)
	}
	return d, err
}

// parseStructured tries the formats whose tasks are records, and not prose.
func parseStructured(src source) (d *plan.Draft, err error) {
	src.text = withLineFeeds(src.text)
	readers := []func(source) (*plan.Draft, error){readCursor, readBacklog, readGSD}
	if src.isJSON() {
		if isBeads(src) {
			return readBeads(src)
		}
		src.json, err = parseJSON(src, 0)
		readers = []func(source) (*plan.Draft, error){readRalph, readTaskMaster, readManifest}
	}
	for _, read := range readers {
		if d == nil && err == nil {
			d, err = read(src)
		}
	}
	return d, err
}

// withLineFeeds ends with "\n" the lines that end with "\r" alone. No offset changes.
func withLineFeeds(text string) string {
	return strings.NewReplacer("\r\n", "\r\n", "\r", "\n").Replace(text)
}

// source is a decoded file.
type source struct {
	*reader
	// path is its name in the file system, and shown its name in messages.
	path, shown string
	text        string
	// json is the value of a JSON file, and nil for any other.
	json *node
	// ticking means that the file is read to be ticked, so every list in it counts and nothing beside it does.
	ticking bool
}

// at returns the place of a line counted from 0.
func (s source) at(index int) plan.Place { return plan.Place{File: s.shown, Line: index + 1} }

func (s source) warn(index int, format string, args ...any) {
	s.warnings.Add(s.at(index), format, args...)
}

var jsonStart = lazy.Compile(`^(?:\s|//.*|/\*(?s:.*?)\*/)*(?:\[\s*)?\{\s*["/]`)

// isJSON goes by the file's name, or else by its content.
func (s source) isJSON() bool {
	if ext := strings.ToLower(path.Ext(s.path)); ext == ".json" || ext == ".jsonl" {
		return true
	}
	if !jsonStart.MatchString(usertext.Unfenced(s.text)) {
		return false
	}
	if !isProse(s.path) {
		return true
	}
	// Prose may begin with an example.
	text, _ := usertext.JSON(s.text)
	return json.Valid([]byte(text)) || isBeads(s)
}

// ignore drops the warnings about a file that holds no task of the plan.
func ignore(int, string, ...any) {}

var (
	errTooLarge = errors.New("too large")
	errNotText  = errors.New("not text")
)

// readText reads a text file of at most limit bytes. It opens nothing that could block or is too large.
func readText(fsys fs.FS, name string, limit int) (raw []byte, text string, err error) {
	info, err := fs.Stat(fsys, name)
	switch {
	case err != nil:
		return nil, "", err
	case !info.Mode().IsRegular():
		return nil, "", errNotText
	case info.Size() > int64(limit):
		return nil, "", errTooLarge
	}
	if raw, err = fs.ReadFile(fsys, name); err != nil {
		return nil, "", err
	}
	text = usertext.Decode(raw)
	if strings.Contains(text, "\x00") {
		return nil, "", errNotText
	}
	return raw, text, nil
}
