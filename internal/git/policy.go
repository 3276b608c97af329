package git

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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

// Source says whose git configuration applies, on top of this machine's.
type Source struct {
	// Checkout is a person's checkout on this machine, and Snapshot what [Repo.Snapshot] made of one. Either may be empty.
	Checkout string
	Snapshot Commit
}

// Policy is what a person's git configuration asks of a working tree and of a commit. It is never changed.
type Policy struct {
	// Author is nil when no identity is configured.
	Author *pb.Author
	Signs  bool
	// GitDir is the git folder whose configuration it is.
	GitDir string
	// Branch is the one that a working tree is on, since hooks and builds ask for it. With none, HEAD is detached.
	Branch string
	// Confine, if set, is applied to git wherever it may start a filter or a merge driver, which can be a script that an agent has edited.
	Confine Confinement

	// git runs where the configuration applies.
	git     runner
	config  settings
	profile *profile
}

// Confinement alters a command before it starts. Once that has ended, failure says why it never ran, if it did not.
// The command must be able to write to the folders in writes.
type Confinement func(cmd *exec.Cmd, writes ...string) (failure func() error, err error)

var mergeDriver = regexp.MustCompile(`^merge\..+\.driver$`)

// startsScripts reports whether git may run a project's own programs on a working tree's files.
func (p Policy) startsScripts() bool {
	return len(p.config.matching(mergeDriver)) > 0 || slices.ContainsFunc(p.config.filters(), func(name string) bool { return name != lfs })
}

// vouches reports whether a person has set a submodule up from an address.
func (p Policy) vouches(url string) bool {
	return slices.ContainsFunc(p.config, func(s setting) bool {
		section, _, name := s.parts()
		return section == "submodule" && name == "url" && withoutCredentials(s.value) == url
	})
}

type policyMemo struct {
	mu     sync.Mutex
	source Source
	read   time.Time
	policy Policy
}

// Policy returns the policy of a source. It starts no process while the last answer is less than a minute old.
func (r *Repo) Policy(ctx context.Context, source Source) (Policy, error) {
	memo := &r.policies
	memo.mu.Lock()
	defer memo.mu.Unlock()
	if memo.source != source || time.Since(memo.read) >= policyLife {
		policy, err := r.readPolicy(ctx, source)
		if err != nil {
			return Policy{}, fmt.Errorf("read the git configuration: %w", err)
		}
		memo.source, memo.read, memo.policy = source, time.Now(), policy
	}
	return memo.policy, nil
}

// ForgetPolicy makes the next call of Policy read the configuration, which the user may have mended.
func (r *Repo) ForgetPolicy() {
	r.policies.mu.Lock()
	defer r.policies.mu.Unlock()
	r.policies.read = time.Time{}
}

func (r *Repo) readPolicy(ctx context.Context, source Source) (Policy, error) {
	from := r
	if _, err := os.Stat(filepath.Join(source.Checkout, ".git")); source.Checkout != "" && err == nil {
		if from, err = Discover(ctx, source.Checkout); err != nil {
			return Policy{}, err
		}
	}
	p := Policy{Author: from.Author(ctx), GitDir: from.commonDir, git: from.git.configured()}
	all, origins, err := from.git.listConfig(ctx)
	if err != nil {
		return Policy{}, err
	}
	p.config, p.Signs = all, !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(all.last("commit.gpgsign")))
	// A file that is included for some folders only counts as the repository's own.
	_, everywhere, err := runner{dir: "/"}.listConfig(ctx)
	if err != nil {
		return Policy{}, err
	}
	var own settings
	for i, s := range all {
		if !slices.Contains(everywhere, origins[i]) {
			own = append(own, s)
		}
	}
	profile, err := from.readProfile(ctx, all, own)
	if err == nil && source.Snapshot != "" {
		err = r.adopt(ctx, &profile, source.Snapshot)
	}
	p.profile = &profile
	return p, err
}

// Recommit makes a commit of another's files, signed if the policy says so.
func (r *Repo) Recommit(ctx context.Context, p Policy, files Commit, message string, author *pb.Author, parents ...Commit) (Commit, error) {
	if err := validate(append([]Commit{files}, parents...)...); err != nil {
		return "", err
	}
	tree := treeID(files + "^{tree}")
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
