package formats

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
)

// Find returns the plans under the first of some folders of a repository that has any, as paths for Read. It leaves out
// those that were archived or moved to a "completed" folder, and looks only where the formats keep their plans.
func Find(fsys fs.FS, dirs ...string) ([]string, error) {
	for _, dir := range dirs {
		if _, err := fs.ReadDir(fsys, dir); err != nil {
			return nil, err
		}
	}
	return newReader(fsys, plan.Options{}).plansIn(dirs...), nil
}

// searchDepth lets a project sit three folders down in a larger repository.
const searchDepth = 6

func (r *reader) plansUnder(root string) []string {
	var plans []string
	_ = fs.WalkDir(r.fsys, root, func(name string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
			// A folder that cannot be read holds no plan that could be run.
		case e.IsDir():
			if name != root && (holdsNoPlans(name) || strings.Count(relative(root, name), "/") >= searchDepth || r.isRepository(name)) {
				return fs.SkipDir
			}
		default:
			if plan := r.planOf(root, name); plan != "" {
				plans = append(plans, plan)
			}
		}
		return nil
	})
	slices.Sort(plans)
	return slices.Compact(plans)
}

func holdsNoPlans(dir string) bool {
	name := path.Base(dir)
	if parent := path.Base(path.Dir(dir)); parent == "changes" || parent == "specs" {
		return name == "archive"
	}
	if strings.HasPrefix(name, ".") {
		return !slices.Contains([]string{".kiro", ".specify", ".specpow", ".taskmaster"}, name)
	}
	return slices.Contains([]string{
		"archive", "archived", "completed", "node_modules", "vendor", "target", "dist", "build", "venv", "testdata", "fixtures", "templates",
	}, name)
}

func (r *reader) isRepository(dir string) bool {
	_, err := fs.Lstat(r.fsys, path.Join(dir, ".git"))
	return err == nil
}

// planOf returns the path of the plan that file is the task file of, or "".
func (r *reader) planOf(root, file string) string {
	dir, name := path.Dir(file), strings.ToLower(path.Base(file))
	_, folder := homeOf(file)
	switch {
	case folder != "" && isGeneric(file):
		return folder
	case name == manifestFile,
		name == "tasks.json" && (dir == path.Join(root, "tasks") || strings.HasSuffix("/"+dir, "/.taskmaster/tasks")),
		name == tasksFile && dir == root && r.holdsTasks(file, true),
		path.Ext(name) == ".md" && (strings.HasSuffix("/"+dir, "/docs/plans") || strings.HasSuffix("/"+dir, "/superpowers/plans")) && r.holdsTasks(file, false):
		return file
	}
	return ""
}

const (
	tasksFile    = "tasks.md"
	manifestFile = "task-manifest.json"
)

var (
	changeFolder = lazy.Compile(`^(?:.*/)?(?:openspec|\.specpow)/changes/(?:archive/)?[^/]+`)
	kiroFolder   = lazy.Compile(`^(?:.*/)?\.kiro/specs/.+`)
	specsFolder  = lazy.Compile(`^(?:.*/)?specs/[^/]+$`)
	otherChange  = lazy.Compile(`^(?:.*/)?changes/[^/]+$`)
)

// homeOf returns the format that a file's folder suggests, and the change or spec folder that holds it, if any.
func homeOf(file string) (format, folder string) {
	dir := path.Dir(file)
	switch {
	case changeFolder.MatchString(dir):
		return openSpec, changeFolder.FindString(dir)
	case kiroFolder.MatchString(dir):
		return kiro, dir
	case !isGeneric(file):
		return "", ""
	case specsFolder.MatchString(dir):
		return specKit, dir
	case otherChange.MatchString(dir):
		return "", dir
	}
	return "", ""
}

// isGeneric reports whether a task file's name says nothing about its plan.
func isGeneric(file string) bool {
	return slices.Contains([]string{tasksFile, manifestFile, "tasks.json"}, strings.ToLower(path.Base(file)))
}

// location is where a plan's files are.
type location struct {
	// dir is the folder that documents are named from.
	dir string
	// dedicated means that dir is a change or spec folder, so that all of it is the plan.
	dedicated bool
	// alone means that the files beside the plan have nothing to do with it.
	alone bool
	files []string
	name  string
}

func locationOf(file string) location {
	_, folder := homeOf(file)
	at := location{dir: folder, dedicated: folder != "", alone: !isGeneric(file), files: []string{file}}
	stem := strings.TrimSuffix(path.Base(file), path.Ext(file))
	switch {
	case at.dedicated:
		at.name = path.Base(folder) + strings.TrimPrefix(path.Dir(file), folder)
	case isGeneric(file) && path.Dir(file) != ".":
		at.dir, at.name = path.Dir(file), path.Base(path.Dir(file))
	default:
		at.dir, at.name = path.Dir(file), stem
	}
	return at
}

func (r *reader) stat(name string) (fs.FileInfo, error) {
	if !fs.ValidPath(name) {
		return nil, plan.Place{File: strings.ToValidUTF8(name, "?")}.Errorf("this is not a path inside the repository; name the plan from its root")
	}
	info, err := fs.Stat(r.fsys, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, plan.Place{File: r.show(name)}.Errorf("there is no such plan; name a task file, or a change or spec folder")
	}
	return info, err
}

// locate finds the task files of the plan that name, a file or a folder, stands for.
func (r *reader) locate(name string) (location, error) {
	info, err := r.stat(name)
	if err != nil {
		return location{}, err
	}
	file := name
	if info.IsDir() {
		if at, found := r.backlogIn(name); found {
			return at, nil
		}
		if file, err = r.taskFileIn(name); err != nil {
			return location{}, err
		}
		if at, found := r.backlogIn(file); found {
			return at, nil
		}
	}
	at := locationOf(file)
	// An OpenSpec schema can spread a change's tasks over folders.
	if home, _ := homeOf(file); home == openSpec && path.Base(file) == tasksFile && (path.Dir(file) == at.dir || name == at.dir) {
		at.name, at.files = path.Base(at.dir), plan.Distinct(append(at.files, r.nestedTaskFiles(at.dir)...))
	}
	return at, nil
}

func (r *reader) nestedTaskFiles(dir string) []string {
	return slices.DeleteFunc(r.walk(dir), func(file string) bool { return path.Base(file) != tasksFile })
}

func (r *reader) taskFileIn(dir string) (string, error) {
	entries, err := fs.ReadDir(r.fsys, dir)
	if err != nil {
		return "", err
	}
	names := []string{tasksFile, manifestFile, "tasks.json"}
	if inSpecpow(dir) {
		names[0], names[1] = names[1], names[0]
	}
	for _, name := range names {
		if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), name) }); i >= 0 {
			return path.Join(dir, entries[i].Name()), nil
		}
	}
	home, folder := homeOf(path.Join(dir, tasksFile))
	if home == openSpec && folder == dir {
		if nested := r.nestedTaskFiles(dir); len(nested) > 0 {
			return nested[0], nil
		}
	}
	var candidates []string
	for _, e := range entries {
		file, name := path.Join(dir, e.Name()), strings.ToLower(e.Name())
		// Only a change folder's boxes are sure to be work; elsewhere they may be any checklist.
		if path.Ext(name) == ".md" && name != "readme.md" && (home == "" || !isSibling(name)) && r.holdsTasks(file, folder != "" && !isSibling(name)) {
			candidates = append(candidates, file)
		}
	}
	if len(candidates) == 0 {
		candidates = r.plansIn(dir)
	}
	if len(candidates) == 0 {
		candidates = slices.DeleteFunc(r.glob(dir, "*"), r.lacksRecords)
	}
	at := plan.Place{File: r.show(dir)}
	switch len(candidates) {
	case 0:
		return "", at.Errorf("this folder has no tasks; add a %s or a %s to it, or name the plan's file", tasksFile, manifestFile)
	case 1:
		if info, err := r.stat(candidates[0]); err == nil && info.IsDir() && !isBacklogFolder(candidates[0]) {
			return r.taskFileIn(candidates[0])
		}
		return candidates[0], nil
	}
	for i, candidate := range candidates {
		candidates[i] = r.show(candidate)
	}
	return "", at.Errorf("this folder holds %d plans; name one, such as %s", len(candidates), strings.Join(candidates[:min(len(candidates), 5)], " or "))
}

func inSpecpow(dir string) bool { return strings.Contains("/"+dir, "/.specpow/changes/") }

// holdsTasks reports whether a Markdown file has task headings or, if boxes count, any task at all.
func (r *reader) holdsTasks(file string, boxesCount bool) bool {
	_, text, err := readText(r.fsys, file, plan.MaxBytes)
	if err != nil {
		return false
	}
	if _, err := new(markdown.Size).Add(text); err != nil {
		return false
	}
	m := markdownFile{Document: markdown.Parse(text, ignore)}
	return len(m.taskHeadings()) > 0 || boxesCount && len(m.Boxes) > 0
}

// safeName makes a name that serves as part of a git branch's name and as one folder's.
func safeName(name string) string {
	var out strings.Builder
	separator := ""
	for _, r := range name {
		switch {
		case out.Len() > 100:
		case unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || r == '_':
			if out.Len() > 0 {
				out.WriteString(separator)
			}
			out.WriteRune(r)
			separator = ""
		case r == '.' && separator == "":
			separator = "."
		default:
			separator = "-"
		}
	}
	if stem, locked := strings.CutSuffix(out.String(), ".lock"); locked {
		return stem + "-lock"
	}
	if out.Len() == 0 {
		return "plan"
	}
	return out.String()
}
