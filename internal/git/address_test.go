package git

import "testing"

func TestRelativeSubmoduleURLsStartAtTheOrigin(t *testing.T) {
	for _, c := range [][3]string{
		{"https://example.com/org/app.git", "../lib.git", "https://example.com/org/lib.git"},
		{"https://example.com/org/app/", "../../other/lib", "https://example.com/other/lib"},
		{"https://example.com/org/app", "./lib", "https://example.com/org/app/lib"},
		{"git@example.com:app.git", "../lib.git", "git@example.com:lib.git"},
		{"git@example.com:org/app.git", "../../other/lib.git", "git@example.com:other/lib.git"},
		{"/srv/app", "../lib", "/srv/lib"},
		{"", "https://example.com/lib", "https://example.com/lib"},
		{"https://example.com/app", "../../elsewhere.example/lib", ""},
		{"", "../lib", ""},
	} {
		if got, err := resolve(c[1], c[0]); got != c[2] || (err != nil) != (c[2] == "") {
			t.Errorf("%s from %s: got %q, %v", c[1], c[0], got, err)
		}
	}
}
