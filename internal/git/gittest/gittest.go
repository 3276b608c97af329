// Package gittest makes real git repositories for tests.
package gittest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/git"
)

// Isolate hides the machine's git configuration and identity from this process
// and its children. Call it from TestMain.
func Isolate() {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "GIT_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	_ = os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
}

// Env returns an environment in which git has a test identity and no configuration.
func Env() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "GIT_") })
	return append(env, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_EDITOR=true", "GIT_OPTIONAL_LOCKS=0",
		"GIT_AUTHOR_NAME=Tess", "GIT_AUTHOR_EMAIL=tess@example.com",
		"GIT_COMMITTER_NAME=Tess", "GIT_COMMITTER_EMAIL=tess@example.com")
}

// Files maps slash-separated paths to contents.
type Files map[string]string

// Repo is a folder in which a test runs git. Any failure ends the test.
type Repo struct {
	Dir string
	t   testing.TB
}

// New makes a temporary repository on the branch main, with no commits.
func New(t testing.TB) *Repo {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	r := At(t, dir)
	r.Git("init", "--quiet", "--template=", "--initial-branch=main")
	return r
}

// At wraps a folder that exists.
func At(t testing.TB, dir string) *Repo { return &Repo{Dir: dir, t: t} }

// Git runs git and returns its output without the final line break.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	return r.run("git", args...)
}

// Sh runs a script that stops at its first failure, and returns its output without the final line break.
func (r *Repo) Sh(script string) string {
	r.t.Helper()
	return r.run("sh", "-ec", script)
}

func (r *Repo) run(program string, args ...string) string {
	r.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = r.Dir, Env(), &stderr
	out, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("%s %q: %v\n%s%s", program, args, err, out, &stderr)
	}
	return strings.TrimSuffix(string(out), "\n")
}

// Write writes files, making their folders.
func (r *Repo) Write(files Files) {
	r.t.Helper()
	for name, content := range files {
		file := filepath.Join(r.Dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			r.t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
			r.t.Fatal(err)
		}
	}
}

// Commit writes files and commits everything in the checkout.
func (r *Repo) Commit(message string, files Files) git.Commit {
	r.t.Helper()
	r.Write(files)
	r.Git("add", "--all")
	r.Git("-c", "maintenance.auto=false", "commit", "--quiet", "--allow-empty", "--message", message)
	return r.Resolve("HEAD")
}

// SignCommits makes the repository's own configuration ask for signatures by a new SSH key, and trust them.
func (r *Repo) SignCommits() {
	r.t.Helper()
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		r.t.Skip("ssh-keygen is not installed")
	}
	r.Sh(`ssh-keygen -q -t ed25519 -N '' -f .git/key
		echo "* $(cat .git/key.pub)" >.git/signers
		git config user.name Sig; git config user.email sig@example.com
		git config commit.gpgSign yes; git config gpg.format ssh; git config user.signingKey "$PWD/.git/key"
		git config gpg.ssh.program "$(command -v ssh-keygen)"; git config gpg.ssh.allowedSignersFile "$PWD/.git/signers"`)
}

// Hook installs a shell script as one of the repository's hooks.
func (r *Repo) Hook(hook git.Hook, script string) {
	r.t.Helper()
	file := ".git/hooks/" + string(hook)
	r.Write(Files{file: "#!/bin/sh\n" + script + "\n"})
	r.Sh("chmod +x " + file)
}

// Resolve returns the commit that a revision names.
func (r *Repo) Resolve(revision string) git.Commit {
	r.t.Helper()
	return git.Commit(r.Git("rev-parse", "--verify", revision+"^{commit}"))
}

// Open opens the repository as the product does.
func (r *Repo) Open() *git.Repo {
	r.t.Helper()
	repo, err := git.Discover(r.t.Context(), r.Dir)
	if err != nil {
		r.t.Fatal(err)
	}
	return repo
}

// CopyTo puts commits and their history into another repository.
func (r *Repo) CopyTo(to *git.Repo, commits ...git.Commit) {
	r.t.Helper()
	from := r.Open()
	cuts, err := from.Cuts()
	if err != nil {
		r.t.Fatal(err)
	}
	var pack bytes.Buffer
	if err := from.Pack(r.t.Context(), &pack, commits, nil); err != nil {
		r.t.Fatal(err)
	}
	if err := to.Receive(r.t.Context(), &pack, commits, cuts); err != nil {
		r.t.Fatal(err)
	}
}
