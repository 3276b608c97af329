package git

import "testing"

func TestARemotesHostAndPathAreRead(t *testing.T) {
	for address, want := range map[string][2]string{
		"git@github.com:acme/shop.git":                    {"github.com", "/acme/shop.git"},
		"work:acme/shop":                                  {"work", "/acme/shop"},
		"ssh://git@git.example:2222/acme/web/shop.git":    {"git.example", "/acme/web/shop.git"},
		"https://ann:p%ss@word@git.example:8443/acme/app": {"git.example", "/acme/app"},
		"file:///srv/shop.git":                            {"", "/srv/shop.git"},
		"../shop.git":                                     {"", "../shop.git"},
	} {
		if host, path := splitAddress(address); [2]string{host, path} != want {
			t.Errorf("%s: got %q and %q, want %q", address, host, path, want)
		}
	}
}
