package git

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

const (
	lfs = "lfs"
	// attributeFiles is a pathspec.
	attributeFiles = ":(top,glob)**/.gitattributes"
)

var (
	filterCommand   = regexp.MustCompile(`^filter\..+\.(clean|process)$`)
	filterAttribute = regexp.MustCompile(`(?m)^[ \t]*[^#\s].*[ \t]filter=([^\s]+)`)
	// vitalFilter matches the names of filters without which a commit would leak a secret or lose a file.
	vitalFilter = regexp.MustCompile(`(?i)^(git-?)?(lfs|fat|annex|age|enc)$|crypt|secret|vault|sops|gpg|strongbox`)
)

// filters returns the names of those that can turn a file into what is committed.
func (s settings) filters() (names []string) {
	for _, command := range s.matching(filterCommand) {
		if _, name, _ := command.parts(); s.last(command.key) != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func filtersNamedIn(attributes string) (names []string) {
	for _, match := range filterAttribute.FindAllStringSubmatch(attributes, -1) {
		names = append(names, printable(match[1]))
	}
	return names
}

func (g runner) filtersIn(ctx context.Context, c Commit) ([]string, error) {
	if err := validate(c); err != nil {
		return nil, err
	}
	out, err := g.with("GIT_LITERAL_PATHSPECS=0").run(ctx, "grep", "--no-color", "--no-line-number", "--no-column", "-h", "--fixed-strings", "-e", "filter=", string(c), "--", attributeFiles)
	if answeredNo(err) {
		return nil, nil
	}
	return filtersNamedIn(out), err
}

// NeededFilters returns the filters that work on a commit must pass through. Git passes over one that is
// not set up, and so does this, unless its name says that it encrypts files or keeps large ones.
func (r *Repo) NeededFilters(ctx context.Context, p Policy, c Commit) ([]string, error) {
	named, err := r.git.filtersIn(ctx, c)
	named = append(named, filtersNamedIn(p.profile.attributes+p.profile.globalAttributes)...)
	slices.Sort(named)
	return slices.DeleteFunc(slices.Compact(named), func(name string) bool {
		return !slices.Contains(p.profile.filters, name) && !vitalFilter.MatchString(name)
	}), err
}

// CheckFilters says which of some filters cannot work under the policy, and what to do.
func (p Policy) CheckFilters(needed []string) error {
	for _, name := range needed {
		switch has := slices.Contains(p.profile.filters, name); {
		case name == lfs && p.profile.config.last("lfs.storage") == "":
			return errRemoteLFS
		case name == lfs && !has:
			return errors.New("the repository uses Git LFS, which is not set up: install it, and run `git lfs install`")
		case !has:
			return fmt.Errorf("the repository's attributes name the git filter %q, which is not set up, so files would be committed without it: "+
				"set it up in the checkout, or on a worker in its git configuration or the checkout that its `from` names. "+
				"To go without it, `git config filter.%s.clean false` keeps its files from changing", name, name)
		}
	}
	return nil
}

// errRemoteLFS refuses Git LFS where a worker and the person share no checkout.
var errRemoteLFS = errors.New("the repository uses Git LFS, whose files do not travel through a hub: run the plan with the local worker, by giving no token")

// UsableFilters returns the filters that work on a commit of a person's checkout needs. It refuses
// those that cannot work there or, with elsewhere, on any worker that does not share the checkout.
func (r *Repo) UsableFilters(ctx context.Context, c Commit, elsewhere bool) ([]string, error) {
	all, _, err := r.git.listConfig(ctx)
	if err != nil {
		return nil, err
	}
	// The rest of a policy takes three more commands, and says nothing of filters.
	p := Policy{profile: new(r.profileWithoutRefs(all, nil))}
	needed, err := r.NeededFilters(ctx, p, c)
	if elsewhere && slices.Contains(needed, lfs) {
		return nil, errRemoteLFS
	}
	return needed, errors.Join(err, p.CheckFilters(needed))
}
