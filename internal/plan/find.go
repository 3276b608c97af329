package plan

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Find returns the plans in a repository, as paths for Read. It leaves out those that were archived
// or moved to a "completed" folder, and looks only where the formats keep their plans.
func Find(fsys fs.FS) ([]string, error) { return FindUnder(fsys, ".") }

// FindUnder is Find for the project in one folder of a repository.
func FindUnder(fsys fs.FS, dir string) ([]string, error) {
	if _, err := fs.ReadDir(fsys, dir); err != nil {
		return nil, err
	}
	return newReader(fsys, Options{}).plansUnder(dir), nil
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
