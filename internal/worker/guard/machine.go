package guard

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/felloe-hq/felloe/internal/worker/guard/starter"
)

// Machine says where the things that need guarding are. Paths that are empty or do not exist are passed over.
type Machine struct {
	Registry Registry
	// State is Felloe's state folder, and Data the worker's. Private are further folders of Felloe's, and files that may hold a key.
	State, Data string
	Private     []string
	// Settings holds the saved login and the worker's file, and Trees the worktrees. People keep their own files there too.
	Settings string
	Trees    []string
	// Checkouts are those that projects take their local files from.
	Checkouts []string
	// Shared are the home and the temporary folder, which stay open wherever they lie.
	Shared []string
}

// Job is what one program works with.
type Job struct {
	// Worktree and Dir are written to.
	Worktree, Dir string
	// Clone and Checkout, with its git folder, are read.
	Clone, Checkout, GitDir string
	// Checks is set where a link or an install that leads into the checkout must find the commit's files.
	Checks bool
}

var (
	settingsFile = regexp.MustCompile(`(?i)token|\.(ya?ml|env)\b`)
	treesEntry   = regexp.MustCompile(`^work$`)
	privateEntry = regexp.MustCompile(`^\.(felloe|env(\..*)?)$`)
	dataEntry    = regexp.MustCompile(`^(admin\.token|ca\.key|hub\.db|git|logs|workers|projects|attempts|work)$`)
)

// MakeFolders makes Felloe's own where it can. One that is not there cannot be covered, and a job could then make it, with settings of its own.
func (m Machine) MakeFolders() {
	_, _ = os.MkdirAll(m.State, 0o700), os.MkdirAll(m.Settings, 0o700)
}

// Rules looks at the machine as it is now, and returns what a job may see of it.
func (m Machine) Rules(job Job) Rules {
	rules := Rules{}
	for _, checkout := range withWorktrees(append(m.Registry.holding(Checkout, ".git", "HEAD"), job.GitDir)) {
		// Jobs may need a tool or a library from another checkout, and never its runs' output or its keys.
		if rules = rules.With(ReadOnly, checkout); resolve(checkout) != resolve(job.Checkout) {
			private, _ := entries(checkout, privateEntry)
			rules = rules.With(Hidden, private...)
		}
	}
	if user := os.Geteuid(); user != 0 && m.State != "" {
		rules = rules.withSSHSettings(filepath.Join(m.State, "ssh"), user, "/etc/ssh/ssh_config", filepath.Join(os.Getenv("HOME"), ".ssh/config"))
	}
	rules = rules.With(Hidden, slices.Concat([]string{m.State, m.Data}, m.Private, m.Checkouts, m.Registry.holding(DataFolder, "hub.db", "projects", "lock"))...)
	rules = rules.apart(m.Settings, settingsFile, ReadOnly)
	for _, trees := range m.Trees {
		if trees = resolve(trees); trees != filepath.Dir(resolve(job.Worktree)) {
			rules = rules.apart(trees, worktree, Open)
			continue
		}
		if data := filepath.Dir(trees); data == resolve(m.Data) {
			_, rest := entries(data, treesEntry)
			rules = rules.With(Open, data).With(Hidden, rest...)
		}
		rules = rules.beside(resolve(job.Worktree))
	}
	rules = rules.With(ReadOnly, job.Checkout, job.GitDir, job.Clone)
	if job.Checks {
		rules = rules.With(Shadowed, job.Checkout)
	}
	// Builds cannot do without these, even where one is a checkout of dotfiles or was given as a data folder.
	for _, shared := range m.Shared {
		if slices.Contains(rules, Rule{Path: resolve(shared), Access: Hidden}) {
			own, _ := entries(shared, dataEntry)
			rules = rules.With(Hidden, own...)
		}
	}
	return rules.With(Open, m.Shared...).With(Open, job.Worktree, job.Dir)
}

// withWorktrees adds, to checkouts and git folders, every working tree of the latter.
func withWorktrees(folders []string) []string {
	all := slices.DeleteFunc(slices.Clone(folders), func(folder string) bool { return resolve(folder) == "" })
	for _, folder := range all {
		if folder = resolve(folder); filepath.Base(folder) == ".git" {
			all = append(all, filepath.Dir(folder))
		}
		linked, _ := os.ReadDir(filepath.Join(folder, "worktrees")) // Most have none.
		for _, tree := range linked {
			notes := filepath.Join(folder, "worktrees", tree.Name())
			if dotGit, err := os.ReadFile(filepath.Join(notes, "gitdir")); err == nil && filepath.IsAbs(string(dotGit)) {
				all = append(all, filepath.Dir(string(dotGit)))
			} else if err == nil {
				all = append(all, filepath.Join(notes, filepath.Dir(string(dotGit))))
			}
		}
	}
	return all
}

// apart hides a folder, with whatever Felloe puts there later, and shows again what is not Felloe's.
func (r Rules) apart(folder string, felloes *regexp.Regexp, access starter.Access) Rules {
	if r.names(folder) {
		return r
	}
	own, others := entries(folder, felloes)
	// One of its own may be a link to another place.
	r = r.With(Hidden, folder).With(Hidden, own...)
	for _, other := range others {
		// A link would be gone with the folder, so what it leads to takes its place.
		if !r.names(other) {
			r = append(r, Rule{Path: other, Access: access})
		}
	}
	return r
}

func (r Rules) names(path string) bool {
	resolved := resolve(path)
	return slices.ContainsFunc(r, func(rule Rule) bool { return rule.Path == resolved })
}

// entries returns the paths in a folder whose names match, and the others.
func entries(folder string, name *regexp.Regexp) (matching, others []string) {
	folder = resolve(folder)
	found, _ := os.ReadDir(folder) // What cannot be listed stays hidden.
	for _, entry := range found {
		if path := filepath.Join(folder, entry.Name()); name.MatchString(entry.Name()) {
			matching = append(matching, path)
		} else {
			others = append(others, path)
		}
	}
	return matching, others
}
