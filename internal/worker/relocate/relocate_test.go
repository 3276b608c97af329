package relocate_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git/gittest"
	"github.com/felloe-hq/felloe/internal/worker/relocate"
)

func TestPathsIntoTheCheckoutBecomeRelative(t *testing.T) {
	for text, want := range map[string]string{
		"Edit `/src/shop/a.go` and ~/shop/b.go.":                 "Edit `./a.go` and ./b.go.",
		"cd /src/shop && make; it is in /src/shop.":              "cd . && make; it is in ..",
		"[a](file:///src/shop/a.go)，/src/shop/b":                 "[a](./a.go)，./b",
		"/private/src/shop/a":                                    "./a",
		"/src/shop-lib/a /src/shop.old /old/src/shop /src/shops": "/src/shop-lib/a /src/shop.old /old/src/shop /src/shops",
	} {
		expect.Equal(t, relocate.Relative(text, []string{"/src/shop", "~/shop", "/private/src/shop"}), want)
	}
}

func TestNoVariableLeadsIntoTheCheckout(t *testing.T) {
	checkout, link := expect.Must(filepath.EvalSymlinks(t.TempDir())), filepath.Join(t.TempDir(), "link")
	expect.OK(t, os.Symlink(checkout, link))
	move := relocate.Move{Checkout: checkout, Worktree: "/tree"}
	expand := func(text string) []string {
		return strings.Fields(strings.NewReplacer("CHECKOUT", checkout, "LINK", link).Replace(text))
	}
	expect.Equal(t,
		move.Variables(expand("HOME=/home/ann PATH=CHECKOUT/bin:/bin:CHECKOUT-tools PYTHONPATH=LINK CFLAGS=-ICHECKOUT/include DB=sqlite://CHECKOUT/db TMPDIR=CHECKOUT/tmp")),
		expand("HOME=/home/ann PATH=/tree/bin:/bin:CHECKOUT-tools PYTHONPATH=/tree CFLAGS=-I/tree/include DB=sqlite:///tree/db"))
	dotfiles := expand("HOME=CHECKOUT PATH=CHECKOUT/.local/bin")
	expect.Equal(t, move.Variables(dotfiles), dotfiles)
}

func TestAJobsPythonHasTheUsersPackagesAndTheWorktreesCode(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("Python is not installed")
	}
	for name, install := range map[string]string{
		"by a path":   `echo "$PWD/src" >"$site/__editable__.shop.pth"`,
		"by a finder": `echo "import sys; sys.path.append('$PWD/src')" >"$site/__editable___shop_finder.py"; echo 'import __editable___shop_finder' >"$site/__editable__.shop.pth"`,
	} {
		for _, venv := range []string{".venv", "../elsewhere"} {
			t.Run(name+" in "+venv, func(t *testing.T) {
				t.Parallel()
				user, tree := gittest.New(t), gittest.At(t, t.TempDir())
				user.Write(gittest.Files{"pyproject.toml": "", "src/shop.py": "WHERE = 'checkout'", "src/deleted.py": ""})
				tree.Write(gittest.Files{"src/shop.py": "WHERE = 'worktree'"})
				prefix := filepath.Join(user.Dir, venv)
				user.Sh(`venv='` + prefix + `'; python3 -m venv --without-pip "$venv"; site=$(echo "$venv"/lib/python*/site-packages); touch "$site/dependency.py"
					printf '#!%s/bin/python\nimport dependency, shop, importlib.util as u, site\nprint(shop.WHERE, u.find_spec("deleted"), site.getsitepackages()[0])\n' "$venv" >"$venv/bin/runner"
					chmod +x "$venv/bin/runner"; ` + install)
				environ := []string{"PATH=" + prefix + "/bin:/usr/bin:/bin"}
				python, move, dir := relocate.FindPython(t.Context(), environ, user.Dir), relocate.Move{Checkout: user.Dir, Worktree: tree.Dir}, t.TempDir()
				expect.OK(t, python.Borrow(dir, move))
				runner := exec.Command("sh", "-c", "runner")
				runner.Env = python.Activate(move.Variables(environ), dir)
				expect.Equal(t, string(expect.Must(runner.Output())), "worktree None "+filepath.Join(dir, python.Library)+"\n")
			})
		}
	}
}
