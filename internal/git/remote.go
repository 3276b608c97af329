package git

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	askPatience  = 2 * time.Minute
	pushPatience = 30 * time.Minute
)

// ErrBehind means that a push was refused because the remote's branch has commits that it would drop.
var ErrBehind = errors.New("the remote's branch has other commits")

// userInfo matches the credentials of a URL, which git quotes when it cannot prompt.
var userInfo = regexp.MustCompile(`://[^/\s]*@`)

// Remote is one of the user's remotes, reached with their own credentials.
type Remote struct {
	Name string
	// Host and Path are where it pushes to. Host is empty for a folder.
	Host, Path string

	git runner
}

// Remote returns a remote by name.
func (r *Repo) Remote(ctx context.Context, name string) (*Remote, error) {
	out, err := r.git.run(ctx, "remote", "get-url", "--push", "--", name)
	if _, refused := errors.AsType[*Error](err); refused {
		return nil, fmt.Errorf("the repository has no remote named %.80q", name)
	}
	if err != nil {
		return nil, err
	}
	remote := &Remote{Name: name, git: r.git}
	remote.Host, remote.Path = splitAddress(strings.TrimSpace(out))
	// Editors and CI systems hand git its credentials this way.
	if helper := os.Getenv("GIT_ASKPASS"); helper != "" {
		remote.git = remote.git.with("GIT_ASKPASS=" + helper)
	}
	return remote, nil
}

// splitAddress reads a URL or user@host:path.
func splitAddress(address string) (host, path string) {
	if isPath(address) {
		return "", address
	}
	if !strings.Contains(address, "://") {
		address = "ssh://" + strings.Replace(address, ":", "/", 1)
	}
	parsed, err := url.Parse(withoutCredentials(address))
	if err != nil {
		return "", ""
	}
	return parsed.Hostname(), parsed.Path
}

func (r *Remote) run(ctx context.Context, patience time.Duration, args ...string) (string, error) {
	g := r.git
	g.patience = patience
	out, err := g.run(ctx, args...)
	if failure, ok := errors.AsType[*Error](err); ok {
		failure.Stderr = userInfo.ReplaceAllString(failure.Stderr, "://")
	}
	return out, err
}

// Branches returns the tip of each of the remote's branches, by its short name.
func (r *Remote) Branches(ctx context.Context) (map[string]Commit, error) {
	out, err := r.run(ctx, askPatience, "ls-remote", "--heads", "--", r.Name)
	branches := map[string]Commit{}
	for line := range strings.Lines(out) {
		if id, name, ok := strings.Cut(strings.TrimSuffix(line, "\n"), "\t"+branchPrefix); ok {
			branches[name] = Commit(id)
		}
	}
	return branches, err
}

// Push creates or fast-forwards one of the remote's branches, and sends nothing else. It never forces: see [ErrBehind].
func (r *Remote) Push(ctx context.Context, tip Commit, branch string) error {
	if r.sendsLargeFiles(ctx, tip) {
		// Git LFS does this in a pre-push hook, and Felloe runs none.
		if _, err := r.run(ctx, pushPatience, "lfs", "push", "--", r.Name, string(tip)); err != nil {
			return err
		}
	}
	return r.push(ctx, pushPatience, tip, branch)
}

func (r *Remote) sendsLargeFiles(ctx context.Context, tip Commit) bool {
	named, _ := r.git.filtersIn(ctx, tip) // The push fails too, and says why.
	return slices.Contains(named, lfs)
}

// CheckPush finds out, sending nothing, whether the user may push.
func (r *Remote) CheckPush(ctx context.Context, tip Commit, branch string) error {
	if err := r.push(ctx, askPatience, tip, branch, "--dry-run"); !errors.Is(err, ErrBehind) {
		return err
	}
	return nil
}

func (r *Remote) push(ctx context.Context, patience time.Duration, tip Commit, branch string, options ...string) error {
	if err := errors.Join(validate(tip), CheckBranchName(ctx, branch)); err != nil {
		return err
	}
	args := append([]string{"push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no"}, options...)
	out, err := r.run(ctx, patience, append(args, "--", r.Name, string(tip)+":"+branchPrefix+branch)...)
	for line := range strings.Lines(out) {
		if fields := strings.Split(strings.TrimSpace(line), "\t"); len(fields) == 3 && fields[0] == "!" && err != nil {
			if strings.HasPrefix(fields[2], "[rejected]") {
				return ErrBehind
			}
			return fmt.Errorf("%s %w", printable(fields[2]), err)
		}
	}
	return err
}

// CurrentBranch returns the branch that is checked out, or nothing.
func (r *Repo) CurrentBranch(ctx context.Context) string {
	out, _ := r.git.run(ctx, "branch", "--show-current")
	return strings.TrimSpace(out)
}
