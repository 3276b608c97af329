package config

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// fromRoot turns a path that is written from the settings' folder into one from the repository's root.
func (v value) fromRoot(written string) (string, error) {
	slashed := strings.ReplaceAll(written, `\`, "/")
	name := path.Join(v.dir, slashed)
	if !fs.ValidPath(name) || rooted.MatchString(slashed) {
		return "", v.errorf("names %q, which leaves the repository; give a path from this file's folder", written)
	}
	return name, nil
}

var (
	rooted      = regexp.MustCompile(`^(?:~|[A-Za-z]:)?/`)
	globSpecial = regexp.MustCompile(`[*?[\]{}\\]`)
)

// literally returns a pattern that matches only this name.
func literally(name string) string { return globSpecial.ReplaceAllString(name, `\$0`) }

// checkDir reads the folder in which a check runs.
func checkDir(v value) (string, error) {
	written, err := v.word()
	if err != nil {
		return "", err
	}
	return v.fromRoot(written)
}

// checkPaths reads the patterns that a change must touch. One that can match nothing would turn its check off without a word.
func checkPaths(v value) ([]string, error) {
	patterns, err := splitPatterns(v)
	if err != nil {
		return nil, err
	}
	for i, written := range patterns {
		if _, err := v.fromRoot(written); err != nil {
			return nil, err
		}
		if !doublestar.ValidatePattern(written) || strings.HasPrefix(written, "!") {
			return nil, v.errorf("has the bad pattern %q; give a file, a folder or a pattern such as db/**/*.sql", written)
		}
		patterns[i] = patternFromRoot(v.dir, written)
	}
	return patterns, nil
}

// gatePaths leaves it to the hub to refuse a bad pattern, as it does the rest of a workflow.
func gatePaths(v value) ([]string, error) {
	patterns, err := splitPatterns(v)
	for i, written := range patterns {
		patterns[i] = patternFromRoot(v.dir, written)
	}
	return patterns, err
}

// patternFromRoot keeps what a pattern means in dir: a bare name matches at any depth, and any other pattern from there.
func patternFromRoot(dir, pattern string) string {
	name := strings.TrimSuffix(pattern, "/")
	switch climbs := slices.Contains(strings.Split(name, "/"), ".."); {
	case dir == "." && !climbs, strings.HasPrefix(pattern, "!"):
		return pattern
	case !strings.Contains(name, "/") && name != "." && !climbs:
		return path.Join(literally(dir), "**", name)
	}
	if pattern = path.Join(literally(dir), name); !strings.Contains(pattern, "/") && pattern != "." {
		return "./" + pattern
	}
	return pattern
}

// splitPatterns splits "db/, api/" as well, since as one pattern it would match nothing.
func splitPatterns(v value) (patterns []string, err error) {
	written, err := each(v, value.word)
	for _, line := range written {
		braces := 0
		for _, pattern := range strings.FieldsFunc(strings.ReplaceAll(line, `\`, "/"), func(r rune) bool {
			braces += strings.Count(string(r), "{") - strings.Count(string(r), "}")
			return r == '\n' || braces == 0 && separates(r)
		}) {
			if pattern = strings.TrimSpace(pattern); pattern != "" {
				patterns = append(patterns, pattern)
			}
		}
	}
	return patterns, err
}
