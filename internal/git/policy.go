package git

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

const (
	// policyLife is how long a policy is used before the configuration is read again.
	policyLife = time.Minute
	// signerPatience leaves a person time to touch a key or to answer a dialog.
	signerPatience = 30 * time.Second
)

// Hook is the name of one of git's hooks.
type Hook string

// The hooks that can refuse a commit.
const (
	PreCommit Hook = "pre-commit"
	CommitMsg Hook = "commit-msg"
)

// Policy is what the user's git configuration asks of a commit. The zero value asks nothing.
type Policy struct {
	// Author is nil when no identity is configured.
	Author *pb.Author
	Signs  bool
	// Hooks holds the absolute path of each hook that is installed.
	Hooks map[Hook]string

	// git runs where the configuration applies.
	git runner
	// submodules are the addresses that the user has set submodules up from.
	submodules []string
}

// Strict reports whether a commit can be refused.
func (p Policy) Strict() bool { return p.Signs || len(p.Hooks) > 0 }

type policyMemo struct {
	mu     sync.Mutex
	from   string
	read   time.Time
	policy Policy
}

// Policy returns this machine's policy, and when from is a checkout, that repository's on top of it.
// It starts no process while the last answer is less than a minute old.
func (r *Repo) Policy(ctx context.Context, from string) (Policy, error) {
	memo := &r.policies
	memo.mu.Lock()
	defer memo.mu.Unlock()
	if memo.from != from || time.Since(memo.read) >= policyLife {
		policy, err := r.readPolicy(ctx, from)
		if err != nil {
			return Policy{}, fmt.Errorf("read the git configuration: %w", err)
		}
		memo.from, memo.read, memo.policy = from, time.Now(), policy
	}
	return memo.policy, nil
}

// ForgetPolicy makes the next call of Policy read the configuration, which the user may have mended.
func (r *Repo) ForgetPolicy() {
	r.policies.mu.Lock()
	defer r.policies.mu.Unlock()
	r.policies.read = time.Time{}
}

func (r *Repo) readPolicy(ctx context.Context, from string) (Policy, error) {
	source := r
	if _, err := os.Stat(filepath.Join(from, ".git")); from != "" && err == nil {
		if source, err = Discover(ctx, from); err != nil {
			return Policy{}, err
		}
	}
	p := Policy{Author: source.Author(ctx), Hooks: map[Hook]string{}, git: source.git.configured()}
	out, err := p.git.run(ctx, "config", "-z", "--type=bool-or-str", "--get-regexp", `^(commit\.gpgsign|felloe\.skiphook|submodule\..*\.url)$`)
	if err != nil && !answeredNo(err) {
		return Policy{}, err
	}
	var skipped []Hook
	for _, record := range records(out) {
		switch key, value, _ := strings.Cut(record, "\n"); key {
		case "commit.gpgsign":
			p.Signs = value != "false"
		case "felloe.skiphook":
			skipped = append(skipped, Hook(value))
		default:
			p.submodules = append(p.submodules, withoutCredentials(value))
		}
	}
	asking := p.git
	asking.seesHooks = true
	folder, err := asking.run(ctx, "rev-parse", "--git-path", "hooks")
	if folder = strings.TrimSuffix(folder, "\n"); !filepath.IsAbs(folder) {
		folder = filepath.Join(p.git.dir, folder)
	}
	for _, hook := range []Hook{PreCommit, CommitMsg} {
		file := filepath.Join(folder, string(hook))
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 && !slices.Contains(skipped, hook) {
			p.Hooks[hook] = file
		}
	}
	return p, err
}

// Recommit makes a commit of another's files, signed if the policy says so.
func (r *Repo) Recommit(ctx context.Context, p Policy, files Commit, message string, author *pb.Author, parents ...Commit) (Commit, error) {
	if err := validate(append([]Commit{files}, parents...)...); err != nil {
		return "", err
	}
	return r.commitBy(ctx, p, treeID(files+"^{tree}"), message, author, parents)
}

// commit makes a commit that may land, signed if the configuration says so.
func (r *Repo) commit(ctx context.Context, tree treeID, message string, author *pb.Author, parents ...Commit) (Commit, error) {
	p, err := r.Policy(ctx, r.ConfigFrom)
	if err != nil {
		return "", err
	}
	return r.commitBy(ctx, p, tree, message, author, parents)
}

func (r *Repo) commitBy(ctx context.Context, p Policy, tree treeID, message string, author *pb.Author, parents []Commit) (Commit, error) {
	if !p.Signs {
		return r.git.commitTree(ctx, tree, message, author, parents...)
	}
	g := p.git.writingTo(r.objectDir()).as(cmp.Or(author, p.Author))
	if p.Author != nil {
		// A signature is checked against the committer, and the key is this machine's.
		g = g.with("GIT_COMMITTER_NAME="+p.Author.GetName(), "GIT_COMMITTER_EMAIL="+p.Author.GetEmail())
	}
	g.patience = signerPatience
	commit, err := g.writeCommit(ctx, "--gpg-sign", tree, message, parents)
	if err != nil {
		r.ForgetPolicy()
		return "", fmt.Errorf("commit.gpgSign is set, and signing failed: %w; unlock or correct the key until `git commit -S` works with no terminal, and run again", err)
	}
	return commit, nil
}
