package git

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/felloe-hq/felloe/internal/usertext"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// byProducts are what installing and testing leave in a project whose .gitignore does not cover them yet.
const byProducts = "node_modules\n.venv\n__pycache__/\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n"

// maxKeyFiles bounds one entry of a person's git folder that is copied for their filters.
const maxKeyFiles = 1 << 20

// profile is what a working tree shares with a person's repository, as one made by "git worktree add" would.
// It is a copy, so nothing that is done in the working tree can change that repository's refs or settings.
type profile struct {
	config settings
	// excludes joins the person's own file and info/exclude. Attributes rank differently in their two files.
	excludes, attributes, globalAttributes string
	// refs has a line "ID NAME" for each. symbolicRefs gives the target of those such as origin/HEAD.
	refs         string
	symbolicRefs map[string]string
	// borrowed is the git folder that has the objects of the refs. Empty means that Felloe's repository has.
	borrowed string
	// hooks holds the absolute path of each hook that is installed as a file.
	hooks map[Hook]string
	// hooksInTree is core.hooksPath where that is a folder of the working tree.
	hooksInTree string
	// movesHooks is set when core.hooksPath is, perhaps for the whole machine.
	movesHooks bool
	// filters are the names of those that are set up, and keyFiles what they may need from the git folder.
	filters  []string
	keyFiles map[string]keyFile
}

type keyFile struct {
	content []byte
	mode    fs.FileMode
}

// readProfile describes the repository. all is its whole configuration, and own what does not hold on the rest of the machine.
func (r *Repo) readProfile(ctx context.Context, all, own settings) (p profile, err error) {
	if p = r.profileWithoutRefs(all, own); !r.owned {
		p.refs, p.symbolicRefs, err = r.listRefs(ctx)
	}
	return p, err
}

func (r *Repo) profileWithoutRefs(all, own settings) (p profile) {
	p.filters = all.filters()
	hooksPath := all.last("core.hookspath")
	if p.movesHooks = hooksPath != ""; filepath.IsLocal(hooksPath) && !strings.HasPrefix(hooksPath, "~") {
		p.hooksInTree = hooksPath
	}
	p.hooks = installedHooks(r.configuredPath(hooksPath, filepath.Join(r.commonDir, "hooks")), all.all("felloe.skiphook"))
	if r.owned {
		return p
	}
	p.config = slices.DeleteFunc(own.shareable(r.root), func(s setting) bool { return s.key == "core.hookspath" })
	// With this, large files that an agent adds are there when the person checks the branch out.
	p.config = append(p.config, setting{"lfs.storage", absolute(r.commonDir, cmp.Or(all.last("lfs.storage"), "lfs"))})

	personal := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config")), "git")
	p.excludes = readPatterns(r.configuredPath(all.last("core.excludesfile"), filepath.Join(personal, "ignore"))) + readPatterns(filepath.Join(r.commonDir, "info/exclude"))
	p.globalAttributes = readPatterns(r.configuredPath(all.last("core.attributesfile"), filepath.Join(personal, "attributes")))
	p.attributes = readPatterns(filepath.Join(r.commonDir, "info/attributes"))
	if slices.ContainsFunc(p.filters, func(name string) bool { return name != lfs }) {
		p.keyFiles = readKeyFiles(r.commonDir)
	}
	p.borrowed = r.commonDir
	return p
}

// configuredPath reads a setting that names a file, or returns standard when it is not set.
func (r *Repo) configuredPath(value, standard string) string {
	if rest, ok := strings.CutPrefix(value, "~/"); ok {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	return absolute(cmp.Or(r.root, r.commonDir), cmp.Or(value, standard))
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// readPatterns returns a file of patterns in a form that can follow another. One that is absent has none.
func readPatterns(file string) string {
	content, _ := os.ReadFile(file)
	if len(content) == 0 {
		return ""
	}
	return string(usertext.Bytes(content)) + "\n"
}

var sharedRefs = []string{branchPrefix, "refs/remotes/", "refs/tags/"}

func (r *Repo) listRefs(ctx context.Context) (refs string, symbolic map[string]string, err error) {
	out, err := r.git.run(ctx, append([]string{"for-each-ref", "--format=%(objectname) %(refname) %(symref)"}, sharedRefs...)...)
	var plain strings.Builder
	symbolic = map[string]string{}
	for line := range strings.Lines(out) {
		if fields := strings.Split(strings.TrimSuffix(line, "\n"), " "); fields[2] != "" {
			symbolic[fields[1]] = fields[2]
		} else {
			plain.WriteString(fields[0] + " " + fields[1] + "\n")
		}
	}
	return plain.String(), symbolic, err
}

// gitsOwn matches what git, and Felloe in a working tree, keep at the top of a git folder.
var gitsOwn = regexp.MustCompile(`^([A-Z_]+|BISECT.*|config.*|index.*|sharedindex.*|packed-refs.*|gc\..*|fsmonitor.*|rebase-.*|.*\.lock|` +
	`objects|refs|reftable|logs|hooks|info|branches|remotes|worktrees|modules|common|sequencer|rr-cache|shallow|description|commondir|gitdir|lfs|felloe)$`)

// readKeyFiles reads what other programs keep in a git folder, as git-crypt and transcrypt do their keys and scripts.
func readKeyFiles(gitDir string) map[string]keyFile {
	all := map[string]keyFile{}
	entries, _ := os.ReadDir(gitDir) // A filter that lacks its key says so itself.
	for _, top := range entries {
		if gitsOwn.MatchString(top.Name()) {
			continue
		}
		size := int64(0)
		_ = fs.WalkDir(os.DirFS(gitDir), top.Name(), func(name string, _ fs.DirEntry, _ error) error {
			info, err := os.Stat(filepath.Join(gitDir, name))
			if err != nil || !info.Mode().IsRegular() {
				return nil
			}
			if size += max(info.Size(), 4<<10); size > maxKeyFiles {
				return fs.SkipAll
			}
			if content, err := os.ReadFile(filepath.Join(gitDir, name)); err == nil {
				all[name] = keyFile{content, info.Mode().Perm()}
			}
			return nil
		})
	}
	return all
}

// gitFolder is a repository being laid out as gitrepository-layout(5) describes, which costs no process.
type gitFolder struct {
	dir string
	err error
}

func (f *gitFolder) write(name, content string, mode fs.FileMode) {
	if f.err == nil && content != "" {
		file := filepath.Join(f.dir, name)
		f.err = errors.Join(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, []byte(content), mode))
	}
}

// layOut makes a repository in dir that borrows repo's objects, and reads and writes files as the profile's does.
func (p *profile) layOut(dir string, repo *Repo, head Commit, more ...setting) *gitFolder {
	// The copy carries what git init found out about the file system.
	config, err := os.ReadFile(filepath.Join(repo.commonDir, "config"))
	f := &gitFolder{dir, errors.Join(err, os.MkdirAll(filepath.Join(dir, "refs"), 0o777))}
	own := settings{{"core.bare", "false"}, {"gc.auto", "0"}, {"maintenance.auto", "false"}}
	if p.globalAttributes != "" {
		f.write("info/global-attributes", p.globalAttributes, 0o666)
		own = append(own, setting{"core.attributesfile", filepath.Join(dir, "info/global-attributes")})
	}
	f.write("config", string(config)+slices.Concat(p.config, own, more).file(), 0o600)
	f.write("HEAD", string(head)+"\n", 0o666)
	f.write("objects/info/alternates", alternate(repo.objectDir()), 0o666)
	f.write("shallow", readShallow(repo.commonDir), 0o666)
	f.write("info/exclude", byProducts+p.excludes, 0o666)
	f.write("info/attributes", p.attributes, 0o666)
	for name, file := range p.keyFiles {
		f.write(name, string(file.content), file.mode)
	}
	return f
}

// noPush is an address that git cannot push to, and that says why in git's error.
const noPush = "pushing-is-off-in-felloe://"

// layOutForJobs adds what only the programs in a working tree use: refs, remotes and hooks.
func (p *profile) layOutForJobs(dir string, repo *Repo, head Commit) error {
	// An agent's own commits are replaced, so they need no key.
	more := settings{{"url." + noPush + ".pushinsteadof", ""}, {"commit.gpgsign", "false"}}
	// Git LFS finds the person's files beside the objects that are borrowed.
	more = append(more, setting{"lfs.storage", filepath.Join(dir, lfs)})
	for _, remote := range p.config.matching(remoteURL) {
		more = append(more, setting{strings.TrimSuffix(remote.key, "url") + "pushurl", noPush})
	}
	if p.config.last("core.hookspath") == "" && p.movesHooks {
		more = append(more, setting{"core.hookspath", filepath.Join(dir, "hooks")})
	}
	f := p.layOut(dir, repo, head, more...)
	f.write("packed-refs", p.refs, 0o666)
	for name, target := range p.symbolicRefs {
		f.write(name, "ref: "+target+"\n", 0o666)
	}
	// A script, since a hook finds its neighbours by its own path, and a tool that installs hooks must not overwrite the person's.
	for hook, file := range p.hooks {
		script := "exec " + vocab.ShellQuote(file) + ` "$@"`
		if own := vocab.ShellQuote("./" + filepath.Join(p.hooksInTree, string(hook))); p.hooksInTree != "" {
			// The working tree's own copy comes first, since a hook often finds the project by its own path.
			script = "test ! -x " + own + " || exec " + own + ` "$@"` + "\n" + script
		}
		f.write("hooks/"+string(hook), "#!/bin/sh\n"+script+"\n", 0o777)
	}
	if p.borrowed != "" && f.err == nil {
		f.err = os.RemoveAll(filepath.Join(dir, "shallow"))
		f.write("shallow", readShallow(p.borrowed), 0o666)
		f.write("objects/info/alternates", alternate(repo.objectDir())+alternate(filepath.Join(p.borrowed, "objects")), 0o666)
	}
	return f.err
}

// alternate quotes a line of the alternates file only where it must, since a local "git clone" does not read quotes.
func alternate(dir string) string {
	if strings.Contains(dir, "\n") {
		dir = quote(dir)
	}
	return dir + "\n"
}

var remoteURL = regexp.MustCompile(`^remote\..+\.url$`)

func readShallow(gitDir string) string {
	content, _ := os.ReadFile(filepath.Join(gitDir, "shallow")) // A whole history has no such file.
	return string(content)
}
