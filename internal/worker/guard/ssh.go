package guard

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

var sshInclude = regexp.MustCompile(`(?im)^[ \t]*include[ \t=]+(.*)`)

// withSSHSettings shows an ordinary user copies of root's SSH settings. Under the guard root's files
// look like a stranger's, and ssh refuses to start with one of those included. The copies are kept in dir.
func (r Rules) withSSHSettings(dir string, user int, files ...string) Rules {
	for _, file := range files {
		for _, name := range includedBySSH(file, filepath.Dir(file), nil) {
			info, err := os.Stat(name)
			if err != nil || int(info.Sys().(*syscall.Stat_t).Uid) == user {
				continue
			}
			content, err := os.ReadFile(name)
			own := filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256(content)))
			if err == nil && resolve(own) == "" && os.MkdirAll(dir, 0o700) == nil {
				err = renameio.WriteFile(own, content, 0o600)
			}
			if err == nil {
				r = append(slices.Clip(r), Rule{Path: name, Access: ReadOnly, From: own})
			}
		}
	}
	return r
}

// includedBySSH adds a file of settings, and all that it includes, to found. Relative names start at base.
func includedBySSH(file, base string, found []string) []string {
	content, err := os.ReadFile(file)
	if file = resolve(file); err != nil || slices.Contains(found, file) {
		return found
	}
	found = append(found, file)
	for _, line := range sshInclude.FindAllStringSubmatch(string(content), -1) {
		for pattern := range strings.FieldsSeq(strings.ReplaceAll(line[1], `"`, "")) {
			if rest, inHome := strings.CutPrefix(pattern, "~/"); inHome {
				pattern = filepath.Join(os.Getenv("HOME"), rest)
			} else if !filepath.IsAbs(pattern) {
				pattern = filepath.Join(base, pattern)
			}
			names, _ := filepath.Glob(pattern) // One that is malformed names nothing.
			for _, name := range names {
				found = includedBySSH(name, base, found)
			}
		}
	}
	return found
}
