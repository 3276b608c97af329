package git

import (
	"errors"
	"fmt"
	"path"
	"strings"
)

// isPath tells a local path from a URL and from host:path, by the rule in git-fetch(1).
func isPath(address string) bool {
	before, _, hasColon := strings.Cut(address, ":")
	return !hasColon || strings.Contains(before, "/")
}

// withoutCredentials drops a URL's password and query, and its user unless that is an SSH account.
func withoutCredentials(address string) string {
	scheme, rest, isURL := strings.Cut(address, "://")
	if !isURL || scheme == "file" {
		return address
	}
	authority, _, _ := strings.Cut(rest, "/")
	at := strings.LastIndex(authority, "@")
	place, _, _ := strings.Cut(rest[at+1:], "?")
	if at >= 0 && strings.Contains(scheme, "ssh") {
		account, _, _ := strings.Cut(authority[:at], ":")
		place = account + "@" + place
	}
	return scheme + "://" + place
}

// resolve returns a submodule's address. One that starts with ./ or ../ is relative to its superproject's.
func resolve(address, origin string) (string, error) {
	if !strings.HasPrefix(address, "./") && !strings.HasPrefix(address, "../") {
		return address, nil
	}
	if origin == "" {
		return "", errors.New(`its URL is relative, and the project has no remote named "origin" to start from: add one, or give the whole URL in .gitmodules`)
	}
	rest := path.Clean(address)
	// The base always ends in the slash or the colon that the rest follows.
	base := strings.TrimRight(origin, "/") + "/"
	for strings.HasPrefix(rest, "../") {
		rest, base = rest[len("../"):], base[:len(base)-1]
		if base = base[:strings.LastIndexAny(base, "/:")+1]; base == "" || strings.HasSuffix(base, "://") {
			return "", fmt.Errorf("its relative URL climbs above %s: correct it in .gitmodules", origin)
		}
	}
	return base + rest, nil
}
