package git

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	idLength = 40
	// noObject is the id by which git means "nothing".
	noObject = "0000000000000000000000000000000000000000"
	// maxBranchName leaves room for ".lock" within the longest file name.
	maxBranchName = 250
)

// Commit is the full hexadecimal id of a commit.
type Commit string

// ParseCommit accepts only a full id in lower case, which git cannot take for an option or a ref.
func ParseCommit(s string) (Commit, error) {
	if len(s) != idLength || strings.Trim(s, "0123456789abcdef") != "" || s == noObject {
		return "", fmt.Errorf("%.60q is not a commit id: give all %d lower-case hexadecimal digits", s, idLength)
	}
	return Commit(s), nil
}

// Short returns the first seven digits.
func (c Commit) Short() string { return string(c[:min(len(c), 7)]) }

func validate(commits ...Commit) error {
	for _, c := range commits {
		if _, err := ParseCommit(string(c)); err != nil {
			return err
		}
	}
	return nil
}

// parseID reads the one id that a command printed.
func parseID(out string, err error) (Commit, error) {
	if err != nil {
		return "", err
	}
	return ParseCommit(strings.TrimSpace(out))
}

// parseIDs reads the ids that a command printed, one to a line.
func parseIDs(out string) []Commit {
	var commits []Commit
	for id := range strings.FieldsSeq(out) {
		commits = append(commits, Commit(id))
	}
	return commits
}

// lines writes one commit to a line, after a prefix.
func lines(prefix string, commits []Commit) string {
	var b strings.Builder
	for _, c := range commits {
		b.WriteString(prefix + string(c) + "\n")
	}
	return b.String()
}

// distinct drops repeats and keeps the order.
func distinct(commits []Commit) []Commit {
	seen := make(map[Commit]bool, len(commits))
	return slices.DeleteFunc(slices.Clone(commits), func(c Commit) bool {
		repeat := seen[c]
		seen[c] = true
		return repeat
	})
}

// CheckVersion makes sure that git is installed and new enough.
func CheckVersion(ctx context.Context) error {
	out, err := runner{}.run(ctx, "version")
	if err != nil {
		return err
	}
	var major, minor int
	if _, err := fmt.Sscanf(out, "git version %d.%d", &major, &minor); err != nil || major < 2 || major == 2 && minor < 38 {
		return fmt.Errorf("found %q, but git 2.38 or later is needed: upgrade git", strings.TrimSpace(out))
	}
	return nil
}

// plainBranch matches the usual names, which git need not be asked about.
var plainBranch = regexp.MustCompile(`^[\w-]+(/[\w-]+)*$`)

// CheckBranchName refuses a name that git would not accept for a new branch.
func CheckBranchName(ctx context.Context, name string) error {
	invalid := fmt.Errorf("%.80q is not a valid branch name: choose one like felloe/add-auth", name)
	if name == "HEAD" || name == "@" || strings.HasPrefix(name, "-") || len(name) > maxBranchName || strings.ContainsRune(name, 0) {
		return invalid
	}
	if plainBranch.MatchString(name) {
		return nil
	}
	// With --branch, git would expand a name such as @{-1}.
	_, err := runner{}.run(ctx, "check-ref-format", branchPrefix+name)
	if answeredNo(err) {
		return invalid
	}
	return err
}

// checkRef keeps a ref's name from being read as anything else. Git judges the rest.
func checkRef(ref string) error {
	if !strings.HasPrefix(ref, "refs/") || strings.Contains(ref, "..") ||
		strings.ContainsFunc(ref, func(r rune) bool { return r <= ' ' || strings.ContainsRune("*?[", r) }) {
		return fmt.Errorf("%.80q is not a valid name for a ref", ref)
	}
	return nil
}

// pathSet holds files and folders, relative to a repository's root.
type pathSet map[string]bool

func newPathSet(paths []string) pathSet {
	set := make(pathSet, len(paths))
	for _, p := range paths {
		if p != "" {
			set[path.Clean(p)] = true
		}
	}
	return set
}

// covers reports whether a file is one of the set, or lies under one.
func (s pathSet) covers(file string) bool {
	for p := path.Clean(file); ; p = path.Dir(p) {
		if s[p] {
			return true
		}
		if p == "." || p == "/" {
			return false
		}
	}
}
