// Package relocate turns what leads into a person's checkout towards a worktree: paths in text, variables, and Python's editable installs.
package relocate

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// replaceFolder replaces each mention of a folder, and not of one whose path only starts or ends the same.
// replace gets the slash that follows, if one does, and returns what takes the place of both.
func replaceFolder(text, folder string, replace func(slash string) string) string {
	if !strings.Contains(text, folder) {
		return text
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, folder)
		if out.WriteString(before); !found {
			return out.String()
		}
		if text = after; endsInPath.MatchString(before[max(0, len(before)-3):]) || goesOn.MatchString(after) {
			out.WriteString(folder)
		} else if text, found = strings.CutPrefix(after, "/"); found {
			out.WriteString(replace("/"))
		} else {
			out.WriteString(replace(""))
		}
	}
}

var (
	// An option such as -I may stand right before a path.
	endsInPath = regexp.MustCompile(`(^|[^-])[\w.]$`)
	goesOn     = regexp.MustCompile(`^([\w@+-]|\.\w)`)
)

// Relative rewrites the paths in a text that lead into a checkout, by any of its spellings, to start at its root.
func Relative(text string, spellings []string) string {
	// One spelling may hold another, as /private/var does /var.
	longestFirst := slices.SortedFunc(slices.Values(spellings), func(a, b string) int { return len(b) - len(a) })
	for _, root := range longestFirst {
		if len(root) > 1 {
			text = strings.ReplaceAll(text, "file://"+root+"/", root+"/")
			text = replaceFolder(text, root, func(slash string) string { return "." + slash })
		}
	}
	return text
}

// Move is the way from a checkout to a worktree. With no checkout, nothing moves.
type Move struct{ Checkout, Worktree string }

func (m Move) text(text string) string {
	if m.Checkout == "" {
		return text
	}
	return replaceFolder(text, m.Checkout, func(slash string) string { return m.Worktree + slash })
}

var shellWord = regexp.MustCompile(`[^\s"';:&|<>()=]+`)

// Script turns the paths in a command that lead into the checkout. One to a file that only the checkout has stays, such as an uncommitted script.
func (m Move) Script(script string) string {
	// Such a worktree would need quoting.
	if shellWord.FindString(m.Worktree) != m.Worktree {
		return script
	}
	return shellWord.ReplaceAllStringFunc(script, func(word string) string {
		_, notInCheckout := os.Lstat(word)
		if _, notInWorktree := os.Lstat(m.text(word)); notInCheckout == nil && notInWorktree != nil {
			return word
		}
		return m.text(word)
	})
}

// value also follows links, by which a shell often reaches a checkout.
func (m Move) value(value string) string {
	entries := strings.Split(value, ":")
	for i, entry := range entries {
		if filepath.IsAbs(entry) && m.text(entry) == entry {
			if resolved, err := filepath.EvalSymlinks(entry); err == nil && m.text(resolved) != resolved {
				entries[i] = resolved
			}
		}
	}
	return m.text(strings.Join(entries, ":"))
}

// Variables returns an environment in which no variable leads into the checkout.
func (m Move) Variables(environ []string) []string {
	// Where a home is itself a checkout, its settings and tools are not the project's.
	if m.Checkout == "" || slices.ContainsFunc(environ, func(variable string) bool {
		home, is := strings.CutPrefix(variable, "HOME=")
		return is && m.value(home) != home
	}) {
		return environ
	}
	var moved []string
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		switch now := m.value(value); {
		case now == value || strings.HasPrefix(name, "GIT_") || strings.Contains(name, "CERT") || strings.Contains(name, "CA_BUNDLE"):
			moved = append(moved, variable)
		case name != "TMPDIR" && name != "TMP" && name != "TEMP":
			moved = append(moved, name+"="+now)
		}
	}
	return moved
}
