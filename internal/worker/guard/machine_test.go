package guard

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

func TestWhatIsMounted(t *testing.T) {
	for name, c := range map[string]struct{ files, data, checkout, want string }{
		"the usual":                 {"src/.git/HEAD state/x", "", "src", "h/home/felloe/check1-0123abcd r/src h/state"},
		"a checkout of dotfiles":    {"home/.git/HEAD", "", "home", "r/home/.git h/home/felloe/check1-0123abcd"},
		"a hub in the home":         {"home/hub.db home/notes", "home", "", "h/home/felloe/check1-0123abcd h/home/hub.db"},
		"data in ~/felloe":          {"home/felloe/projects/x", "home/felloe", "", "h/home/felloe o/home/felloe/agent1-0123abcd"},
		"a folder put to other use": {"old/notes", "old", "", "h/home/felloe/check1-0123abcd"},
		"a checkout in ~/felloe":    {"home/felloe/shop/.git/HEAD home/felloe/bin/x", "", "home/felloe/shop", "h/home/felloe/check1-0123abcd r/home/felloe/shop"},
	} {
		t.Run(name, func(t *testing.T) {
			root := resolve(t.TempDir())
			at := func(name string) string { return filepath.Join(root, name) }
			for file := range strings.FieldsSeq(c.files + " home/felloe/agent1-0123abcd/x home/felloe/check1-0123abcd/x") {
				expect.OK(t, os.MkdirAll(filepath.Dir(at(file)), 0o700))
				expect.OK(t, os.WriteFile(at(file), nil, 0o600))
			}
			machine := Machine{Registry: Registry(t.TempDir()), Private: []string{at("state")}, Trees: []string{at("home/felloe")}, Shared: []string{at("home")}}
			job := Job{Worktree: at("home/felloe/agent1-0123abcd")}
			if c.data != "" {
				expect.OK(t, machine.Registry.Add(DataFolder, at(c.data)))
			}
			if c.checkout != "" {
				job.Checkout, job.GitDir = at(c.checkout), at(c.checkout+"/.git")
			}
			expect.Equal(t, shown(machine.Rules(job), root), c.want)
		})
	}
}

func TestOtherCheckoutsAreReadOnlyWithoutTheirKeys(t *testing.T) {
	root := gittest.At(t, resolve(t.TempDir()))
	root.Write(gittest.Files{"main/.git/worktrees/a/gitdir": root.Dir + "/linked/.git\n", "linked/.env": "", "other/.git/HEAD": "", "other/.env.local": "", "other/.felloe/x": ""})
	machine := Machine{Registry: Registry(t.TempDir())}
	expect.OK(t, machine.Registry.Add(Checkout, root.Dir+"/other"))
	expect.Equal(t, shown(machine.Rules(Job{Checkout: root.Dir + "/linked", GitDir: root.Dir + "/main/.git"}), root.Dir), "r/linked r/main r/other h/other/.env.local h/other/.felloe")
}

func TestAnotherUsersSSHSettingsAreShownAsCopies(t *testing.T) {
	root := gittest.At(t, resolve(t.TempDir()))
	root.Write(gittest.Files{"ssh/config": "Include d/*.conf\n", "ssh/d/a.conf": "  include " + root.Dir + "/policy config\n", "policy": "Port 2\n", "ssh/d/b": ""})
	expect.Equal(t, Rules{}.withSSHSettings(t.TempDir(), os.Geteuid(), root.Dir+"/ssh/config"), Rules{})
	rules := Rules{}.withSSHSettings(t.TempDir(), os.Geteuid()+1, root.Dir+"/ssh/config")
	expect.Equal(t, shown(rules, root.Dir), "r/policy r/ssh/config r/ssh/d/a.conf")
	expect.Equal(t, string(expect.Must(os.ReadFile(rules[2].From))), "Port 2\n")
}

func shown(rules Rules, root string) string {
	var words []string
	for _, rule := range rules.needed() {
		if !spare.MatchString(filepath.Base(rule.Path)) {
			words = append(words, string(rule.Access)+strings.TrimPrefix(rule.Path, root))
		}
	}
	return strings.Join(words, " ")
}
