package git

import (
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
