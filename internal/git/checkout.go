package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// Checkout is a working tree over one of Felloe's repositories, for a program that is not trusted with it.
//
// That program sees a small repository of its own in .git, which borrows the
// objects and shares nothing else, and which Switch replaces. Felloe works
// from another index, so nothing in .git can mislead it.
// One Checkout serves one caller at a time.
type Checkout struct {
	repo  *Repo
	dir   string
	state string
	git   runner
	// at is the commit of the last Switch, and folders are its folders and submodules.
	at      Commit
	folders []listed
	// modules are the submodules' checkouts, by the folders of their notes.
	modules map[string]*Checkout
}

// Checkout describes a working tree in dir, with Felloe's notes on it in the
// folder state, which lies outside. Both paths are absolute. It does no I/O.
func (r *Repo) Checkout(dir, state string) *Checkout {
	c := &Checkout{repo: r, dir: dir, state: state, modules: map[string]*Checkout{}}
	// The user's ignore rules and filters apply, but nothing that would hide a change.
	c.git = runner{dir: dir, userConfig: true, options: []string{
		"-c", "core.checkStat=default",
		"-c", "core.ignoreStat=false",
		"-c", "core.sparseCheckout=false",
		"-c", "core.splitIndex=false",
		"-c", "core.trustctime=true",
		"-c", "core.untrackedCache=false",
	}}.with("GIT_DIR="+r.commonDir, "GIT_WORK_TREE="+dir, "GIT_INDEX_FILE="+c.index(),
		// Large files stay pointers, since there is no server to ask for them.
		"GIT_LFS_SKIP_SMUDGE=1")
	return c
}

func (c *Checkout) index() string   { return filepath.Join(c.state, "index") }
func (c *Checkout) scratch() string { return filepath.Join(c.state, "scratch") }

func (c *Checkout) dotGit(name string) string { return filepath.Join(c.dir, ".git", name) }

// Exists reports whether Switch has made the working tree, and it is still there.
func (c *Checkout) Exists() bool {
	_, err := os.Stat(c.index())
	return err == nil && isFolder(c.dir)
}

// Switch makes every tracked file what it is in a commit, and detaches a new .git at that commit.
// Untracked files and the contents of submodules stay. It reports whether the
// working tree was that commit already, with nothing for Clean to remove.
func (c *Checkout) Switch(ctx context.Context, commit Commit) (pristine bool, err error) {
	if err := validate(commit); err != nil {
		return false, err
	}
	again := c.at == commit && c.Exists()
	if c.at = ""; !again {
		if c.folders, err = c.repo.git.listTree(ctx, commit, "-d"); err != nil {
			return false, err
		}
	}
	if err := errors.Join(
		os.MkdirAll(c.dir, 0o777), os.MkdirAll(c.state, 0o777),
		os.RemoveAll(c.dotGit("")), os.RemoveAll(c.scratch()), os.RemoveAll(c.index()+".lock"),
	); err != nil {
		return false, err
	}
	// Parents come first, so no path below leads through a symbolic link.
	for _, folder := range c.folders {
		if err := c.clearFolder(folder.entry); err != nil {
			return false, err
		}
	}
	if again {
		differences, err := c.git.run(ctx, "ls-files", "--modified", "--others", "--directory", "--exclude-standard")
		pristine = err == nil && differences == ""
	}
	if !pristine {
		if _, err := c.git.run(ctx, "read-tree", "--reset", "-u", string(commit)); err != nil {
			return false, err
		}
	}
	c.at = commit
	return pristine, c.writeDotGit(commit)
}

// clearFolder removes what git overlooks at a tracked folder: a link in its place, or a repository inside it.
func (c *Checkout) clearFolder(folder entry) error {
	if !filepath.IsLocal(folder.path) {
		return fmt.Errorf("the path %q leaves the working tree", folder.path)
	}
	dir := filepath.Join(c.dir, folder.path)
	switch {
	case !isFolder(dir):
		return os.RemoveAll(dir)
	case folder.mode != modeGitlink:
		return os.RemoveAll(filepath.Join(dir, ".git"))
	}
	return nil
}

// writeDotGit lays out a repository as gitrepository-layout(5) describes, which costs no process.
func (c *Checkout) writeDotGit(head Commit) error {
	// The copy carries what git init found out about the file system.
	config, err := os.ReadFile(filepath.Join(c.repo.commonDir, "config"))
	if err != nil {
		return err
	}
	for _, dir := range []string{"objects/info", "refs"} {
		if err := os.MkdirAll(c.dotGit(dir), 0o777); err != nil {
			return err
		}
	}
	return errors.Join(
		os.WriteFile(c.dotGit("config"), append(config, "[core]\n\tbare = false\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"...), 0o666),
		os.WriteFile(c.dotGit("objects/info/alternates"), []byte(quote(c.repo.objectDir())+"\n"), 0o666),
		os.WriteFile(c.dotGit("HEAD"), []byte(head+"\n"), 0o666),
		copyIndex(c.index(), c.dotGit("index")),
	)
}

// own runs git on the index of the checkout's own repository. Use it only before anyone else has had that.
func (c *Checkout) own() runner { return c.git.with("GIT_INDEX_FILE=" + c.dotGit("index")) }

// configure adds a section to the settings of the checkout's own repository. Pairs are keys and values in turn.
func (c *Checkout) configure(section string, pairs ...string) error {
	text := "[" + section + "]\n"
	for pair := range slices.Chunk(pairs, 2) {
		text += "\t" + pair[0] + " = " + quote(pair[1]) + "\n"
	}
	file, err := os.OpenFile(c.dotGit("config"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// Identify makes an identity that of the commits made in the checkout's own repository.
func (c *Checkout) Identify(author *pb.Author) error {
	return c.configure("user", "name", author.GetName(), "email", author.GetEmail())
}

// Stage moves the HEAD of the checkout's own repository and leaves its index, so that the difference is staged.
func (c *Checkout) Stage(head Commit) error {
	return os.WriteFile(c.dotGit("HEAD"), []byte(head+"\n"), 0o666)
}

// Clean removes untracked files and repositories, but no ignored file and none of those to spare.
func (c *Checkout) Clean(ctx context.Context, spare []Stray) error {
	g := c.git
	if len(spare) > 0 {
		// Git spares what is in the index, and a list there has no limit.
		index := c.index() + ".spare"
		if err := errors.Join(copyIndex(c.index(), index), os.RemoveAll(index+".lock")); err != nil {
			return err
		}
		g = g.with("GIT_INDEX_FILE=" + index)
		if err := g.put(ctx, placeholders(spare)); err != nil {
			return err
		}
	}
	for {
		removed, err := g.run(ctx, "clean", "-ffd")
		// What an untracked .gitignore hid shows only once that is gone.
		if err != nil || !strings.Contains(removed, ".gitignore") {
			return err
		}
	}
}

// StartMerge begins to merge a commit into the one that Switch checked out,
// and leaves it uncommitted. It returns the paths in conflict.
func (c *Checkout) StartMerge(ctx context.Context, other Commit) (conflicts []string, err error) {
	if err := validate(other); err != nil {
		return nil, err
	}
	g := c.own().with("GIT_DIR=" + c.dotGit("")).writingTo(c.repo.objectDir()).as(nil)
	_, mergeErr := g.run(ctx, "merge", "--quiet", "--no-commit", "--ff", "--strategy=ort",
		"--no-autostash", "--no-verify-signatures", "--no-stat", string(other))
	if !answeredNo(mergeErr) {
		return nil, mergeErr
	}
	// Status 1 means a conflict only when the merge is under way.
	if readLine(c.dotGit("MERGE_HEAD")) == "" {
		return nil, mergeErr
	}
	out, err := g.run(ctx, "diff-index", "--cached", "--name-only", "-z", "--diff-filter=U", "HEAD", "--")
	return printableAll(records(out)), err
}

// copyIndex keeps the file's time, by which git knows which entries are too recent to trust.
func copyIndex(from, to string) error {
	// Should the file be replaced in between, an earlier time only makes git more careful.
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return &fs.PathError{Op: "copy", Path: from, Err: fs.ErrInvalid}
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.WriteFile(to, content, 0o666); err != nil {
		return err
	}
	return os.Chtimes(to, info.ModTime(), info.ModTime())
}

func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

func hasEntries(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return len(entries) > 0
}
