// Package guard keeps a job's programs from Felloe's own files, from other projects, and from changing a person's checkout.
// It is a short list of denials in a mount namespace, not a container: all else on the machine stays as it is.
package guard

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/felloe-hq/felloe/internal/worker/guard/starter"
)

// Rule gives a path its access.
type Rule = starter.Rule

// The kinds of access.
const (
	Hidden   = starter.Hidden
	ReadOnly = starter.ReadOnly
	Shadowed = starter.Shadowed
	Open     = starter.Open
)

// Rules say what a program sees. The deepest rule around a file applies, and of two for one path the later. Nil means no guard.
type Rules []Rule

// With returns the rules, and one more for each path that exists. A link stands for what it leads to.
func (r Rules) With(access starter.Access, paths ...string) Rules {
	for _, path := range paths {
		if resolved := resolve(path); resolved != "" && resolved != "/" {
			r = append(slices.Clip(r), Rule{Path: resolved, Access: access})
		}
	}
	return r
}

// resolve returns nothing for a path that does not exist.
func resolve(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil || path == "" {
		return ""
	}
	resolved, _ := filepath.EvalSymlinks(absolute)
	return resolved
}

// needed returns the rules that change anything, parents first. Files cannot be linked or renamed from one mount to another, so none is made in vain.
func (r Rules) needed() (needed Rules) {
	last := map[string]Rule{}
	for _, rule := range r {
		last[rule.Path] = rule
	}
	for _, path := range slices.Sorted(maps.Keys(last)) {
		inherited := Open
		for _, above := range needed {
			if within(path, above.Path) {
				inherited = above.Access
			}
		}
		if last[path].Access != inherited {
			needed = append(needed, last[path])
		}
	}
	return needed
}

func within(path, folder string) bool { return strings.HasPrefix(path+"/", folder+"/") }
