package git

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// Head returns the commit that is checked out. It refuses a repository whose history cannot be copied.
func (r *Repo) Head(ctx context.Context) (Commit, error) {
	out, err := r.git.run(ctx, "rev-parse", "--is-shallow-repository", "--show-object-format", "--verify", "--quiet", "HEAD^{commit}")
	if err != nil && !answeredNo(err) {
		return "", err
	}
	facts := strings.Fields(out)
	switch {
	case len(facts) < 3:
		return "", fmt.Errorf("the current branch of %s has no commits: commit your files, or run `git commit --allow-empty -m start`", r.root)
	case facts[0] == "true":
		return "", fmt.Errorf("%s is a shallow clone, and the whole history is needed: run `git fetch --unshallow`", r.root)
	case facts[1] != "sha1":
		return "", fmt.Errorf("%s uses SHA-256 object ids, which are not supported: copy it with `git fast-export --all` and `git fast-import` into a repository made by `git init --object-format=sha1`", r.root)
	}
	return ParseCommit(facts[2])
}

// CheckSupported refuses a commit that workers could not check out as its author sees it.
func (r *Repo) CheckSupported(ctx context.Context, c Commit) error {
	if err := validate(c); err != nil {
		return err
	}
	out, err := r.git.with("GIT_LITERAL_PATHSPECS=0").run(ctx, "grep", "--no-color", "--files-with-matches", "-z", "--extended-regexp",
		"-e", `^[[:space:]]*[^#[:space:]].*[[:space:]]filter=lfs([[:space:]]|$)`, string(c), "--", ":(top,glob)**/.gitattributes")
	if answeredNo(err) {
		return nil
	}
	if err != nil {
		return err
	}
	file, _, _ := strings.Cut(strings.TrimPrefix(out, string(c)+":"), "\x00")
	return fmt.Errorf("%s uses Git LFS (filter=lfs in %s), which is not supported: workers would get pointers in place of the large files, "+
		"and any that an agent adds would be lost; run on a branch that keeps those files in git itself and has no filter=lfs line", r.root, printable(file))
}

// Origin returns the address of the remote "origin" with no credentials, or nothing when there is none.
func (r *Repo) Origin(ctx context.Context) string {
	// Not "git remote get-url", which would apply this machine's insteadOf rules and their tokens.
	out, _ := r.git.run(ctx, "config", "--get", "remote.origin.url")
	address := printable(strings.TrimSpace(out))
	if address != "" && isPath(address) && !filepath.IsAbs(address) {
		return filepath.Join(r.root, address)
	}
	return withoutCredentials(address)
}

// Uncommitted lists the changed and untracked files, leaving out those at or
// under the paths in except. All paths are relative to the root.
func (r *Repo) Uncommitted(ctx context.Context, except []string) ([]string, error) {
	out, err := r.git.run(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
	if err != nil {
		return nil, err
	}
	skip := newPathSet(except)
	var paths []string
	for _, record := range records(out) {
		if file := record[len("XY "):]; !skip.covers(file) {
			paths = append(paths, printable(file))
		}
	}
	return paths, nil
}

// Author returns the identity that git is configured to commit with, or nil when it has none.
func (r *Repo) Author(ctx context.Context) *pb.Author {
	out, err := r.git.configured().run(ctx, "var", "GIT_AUTHOR_IDENT")
	if err != nil {
		return nil
	}
	name, rest, _ := strings.Cut(printable(out), " <")
	email, _, _ := strings.Cut(rest, ">")
	return &pb.Author{Name: name, Email: email}
}

// configured returns a runner that reads the user's configuration.
func (g runner) configured() runner {
	g.userConfig = true
	return g
}

// as returns a runner that makes commits under an identity. Nil means Felloe's own.
func (g runner) as(author *pb.Author) runner {
	name, email := author.GetName(), author.GetEmail()
	// Git drops these characters from the ends of a name, and refuses what is then empty.
	if strings.Trim(name, " \t\r\n.,:;<>\"\\'") == "" {
		name, email = "Felloe", "felloe@localhost"
	}
	return g.with("GIT_AUTHOR_NAME="+name, "GIT_AUTHOR_EMAIL="+email, "GIT_COMMITTER_NAME="+name, "GIT_COMMITTER_EMAIL="+email)
}
