package git

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Hook is the name of one of git's hooks.
type Hook string

// The hooks that a commit passes through, in order.
const (
	PreCommit        Hook = "pre-commit"
	PrepareCommitMsg Hook = "prepare-commit-msg"
	CommitMsg        Hook = "commit-msg"
)

func installedHooks(folder string, skipped []string) map[Hook]string {
	hooks := map[Hook]string{}
	entries, _ := os.ReadDir(folder) // A folder that is not there has none.
	for _, entry := range entries {
		name, file := entry.Name(), filepath.Join(folder, entry.Name())
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 && !strings.Contains(name, ".") && !slices.Contains(skipped, name) {
			hooks[Hook(name)] = file
		}
	}
	return hooks
}

// Runs reports whether "git hook run" may have anything to do for one of some hooks, in a checkout that follows the policy.
// A hook is a file, or from git 2.54 a command in the configuration.
func (p Policy) Runs(hooks ...Hook) bool {
	return p.profile != nil && slices.ContainsFunc(hooks, func(hook Hook) bool {
		if slices.Contains(slices.Concat(p.config, p.profile.config).all("felloe.skiphook"), string(hook)) {
			return false
		}
		return p.profile.hooks[hook] != "" || p.profile.config.last("core.hookspath") != "" || slices.ContainsFunc(p.config, func(s setting) bool {
			section, _, name := s.parts()
			return section == "hook" && name == "event" && s.value == string(hook)
		})
	})
}
