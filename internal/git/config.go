package git

import (
	"context"
	"regexp"
	"slices"
	"strings"
)

// setting is one line of git's configuration. The section and name in its key are in lower case.
type setting struct{ key, value string }

// settings are in the order that git reads them, so the last of a key wins.
type settings []setting

func parseSetting(record string) setting {
	key, value, hasValue := strings.Cut(record, "\n")
	if !hasValue {
		value = "true"
	}
	return setting{key, value}
}

// listConfig returns every setting in force, and the file that each comes from.
func (g runner) listConfig(ctx context.Context) (all settings, origins []string, err error) {
	out, err := g.asConfigured().run(ctx, "config", "-z", "--list", "--show-origin")
	for fields := records(out); len(fields) >= 2; fields = fields[2:] {
		// The command line holds Felloe's own options, and git reads those in the environment wherever it runs.
		if s := parseSetting(fields[1]); fields[0] != "command line:" || !slices.Contains(g.pinnedConfig(), s.key+"="+s.value) {
			all, origins = append(all, s), append(origins, fields[0])
		}
	}
	return all, origins, err
}

func (s settings) all(key string) (values []string) {
	for _, one := range s {
		if one.key == key {
			values = append(values, one.value)
		}
	}
	return values
}

func (s settings) last(key string) string {
	values := append([]string{""}, s.all(key)...)
	return values[len(values)-1]
}

func (s settings) matching(key *regexp.Regexp) settings {
	return slices.DeleteFunc(slices.Clone(s), func(one setting) bool { return !key.MatchString(one.key) })
}

// parts splits a key such as remote.origin.url. The subsection may hold dots, or be absent.
func (s setting) parts() (section, subsection, name string) {
	section, name, _ = strings.Cut(s.key, ".")
	if dot := strings.LastIndex(name, "."); dot >= 0 {
		subsection, name = name[:dot], name[dot+1:]
	}
	return section, subsection, name
}

// file writes the settings as git-config(1) describes.
func (s settings) file() string {
	var text strings.Builder
	for _, one := range s {
		section, subsection, name := one.parts()
		if subsection != "" {
			section += " " + quote(subsection)
		}
		text.WriteString("[" + section + "]\n\t" + name + " = " + quote(one.value) + "\n")
	}
	return text.String()
}

var (
	// unshared matches the settings that describe one repository's own folder, hold credentials or say where to push.
	unshared = regexp.MustCompile(`^(core\.(bare|worktree|repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|sparsecheckout.*|` +
		`fsmonitor|splitindex|untrackedcache|excludesfile|attributesfile|askpass|sshcommand)|remote\..*\.(pushurl|push|mirror|proxy)|` +
		`(extensions|include|includeif|index|submodule|credential|http|url|sendemail|gc|maintenance)\..*)$`)
	secretSetting = regexp.MustCompile(`(token|pass|password|passphrase|secret|apikey|api-key|auth)$`)
)

// shareable returns the settings that an agent may see. A filter keeps the password in its own section, as transcrypt's is.
func (s settings) shareable(root string) (shared settings) {
	filters := s.matching(filterCommand).file()
	for _, one := range s {
		section, _, name := one.parts()
		switch {
		case unshared.MatchString(one.key), secretSetting.MatchString(name) && !strings.Contains(filters, section):
			continue
		case section == "remote" && name == "url":
			one.value = absoluteAddress(one.value, root)
		case isURL.MatchString(one.value):
			one.value = withoutCredentials(one.value)
		}
		// Git LFS names a section after its server's address.
		if !userInfo.MatchString(one.key) {
			shared = append(shared, one)
		}
	}
	return shared
}

var isURL = regexp.MustCompile(`^[\w+.-]+://\S+$`)
