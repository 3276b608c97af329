package git

import (
	"context"
	"fmt"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// Head returns the commit that is checked out. It refuses a repository whose commits cannot be copied.
func (r *Repo) Head(ctx context.Context) (Commit, error) {
	out, err := r.git.run(ctx, "rev-parse", "--show-object-format", "--verify", "--quiet", "HEAD^{commit}")
	if err != nil && !answeredNo(err) {
		return "", err
	}
	facts := strings.Fields(out)
	switch {
	case len(facts) < 2:
		return "", fmt.Errorf("the current branch of %s has no commits: commit your files, or run `git commit --allow-empty -m start`", r.root)
	case facts[0] != "sha1":
		return "", fmt.Errorf("%s uses SHA-256 object ids, which are not supported: copy it with `git fast-export --all` and `git fast-import` into a repository made by `git init --object-format=sha1`", r.root)
	}
	return ParseCommit(facts[1])
}

// Origin returns the address of the remote "origin" with no credentials, or nothing when there is none.
func (r *Repo) Origin(ctx context.Context) string {
	// Not "git remote get-url", which would apply this machine's insteadOf rules and their tokens.
	out, _ := r.git.run(ctx, "config", "--get", "remote.origin.url")
	return absoluteAddress(printable(strings.TrimSpace(out)), r.root)
}

// absoluteAddress returns a remote's address with no credentials, in a form that holds from any folder.
func absoluteAddress(address, root string) string {
	if address != "" && isPath(address) {
		return absolute(root, address)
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

// asConfigured returns a runner for a command that only asks about the configuration, hooks included.
func (g runner) asConfigured() runner {
	g.userConfig, g.seesHooks = true, true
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
