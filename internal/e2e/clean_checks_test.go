package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestWhatIsInNoCommitNeverTurnsACheckGreen(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, c := range map[string]struct{ setup, check, agent string }{
		"stale build output":     {"", "mkdir -p dist; cp src/* dist; sh dist/main", "rm -f src/util"},
		"a patched dependency":   {"mkdir -p deps; echo false >deps/pad", "test ! -e uses-pad || sh deps/pad", "echo true >deps/pad; : >uses-pad"},
		"the first try's files":  {"", "test ! -e new-test || test -e dist/snapshot || { mkdir dist; : >dist/snapshot; exit 1; }", ": >new-test"},
		"a tool of the checkout": {"", "tool", `printf '#!/bin/sh\nexit 1\n' >scripts/tool`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Write(files{".gitignore": "dist/\ndeps/\n", "src/util": "true\n", "src/main": ". dist/util\n", "scripts/tool": "#!/bin/sh\n"})
			w.Sh("chmod +x scripts/tool")
			w.Commit("Build", nil)
			w.setenv("PATH=" + w.Dir + "/scripts:" + bin)
			w.plan("Hello")
			w.agent("implement:1) " + c.agent + "; report done ;;")
			w.wantNothingLanded(w.run("--setup", c.setup, "--check", c.check, "--max-fix-rounds", "0", "--slots", "1").result(1), "blocked")
		})
	}
}

func TestGeneratedCodeFollowsEachCommit(t *testing.T) {
	w := newWorld(t)
	w.Commit("Generate", files{".gitignore": "gen/\n", "db/schema": "name\n", "uses": "name\n", "generate": "mkdir -p gen; cp db/schema gen/client.js\n"})
	w.plan("Add a field", "Use it")
	w.agent(`implement:1) echo email >>db/schema; echo email >uses; sh generate; report done ;;
		implement:2) grep -q email gen/client.js; behave ;;`)
	w.run("--setup", "sh generate", "--check", "grep -qf uses gen/client.js", "--max-fix-rounds", "0", "--max-retries", "0").exit(0)
}

func TestAnEditableInstallIsJudgedByTheTasksCode(t *testing.T) {
	w := newWorld(t)
	w.needs("python3")
	w.Commit("Python", files{".gitignore": ".venv\n", "pyproject.toml": "", "src/shop.py": "import dependency\n"})
	w.Sh(`python3 -m venv --without-pip .venv; site=$(echo .venv/lib/python*/site-packages); touch $site/dependency.py; echo "$PWD/src" >$site/shop.pth`)
	w.setenv("PATH="+w.Dir+"/.venv/bin:"+bin, "VIRTUAL_ENV="+w.Dir+"/.venv")
	w.plan("Add a module", "Break it")
	w.agent(`implement:1) : >src/cart.py; echo 'import cart' >>src/shop.py; python -c 'import shop, cart'; report done ;;
		implement:2) rm src/shop.py; report done ;;`)
	wantStates(t, w.run("--check", "python -c 'import shop'", "--max-fix-rounds", "0").result(1), "completed", "failed")
	wantEqual(t, "what was written in the checkout", w.Sh("ls src"), "shop.py")
}

func TestWhatSetupStartsLivesUntilSetupRunsAgainOrTheWorktreeGoes(t *testing.T) {
	w := newWorld(t)
	w.needs("sleep")
	w.plan("Hello", "Goodbye")
	const alive = `kill -0 "$(cat "$E2E/service-$FELLOE_SLOT")"`
	w.agent(`implement:*) ` + alive + `; behave ;;`)
	w.run("--max-retries", "0", "--check", alive, "--setup", `sleep 600 & echo $! >"$E2E/service-$FELLOE_SLOT"; echo $! >>"$E2E/services"`).exit(0)
	services := strings.Fields(w.read(w.scratch + "/services"))
	wantEqual(t, "the services that were started", len(services), 5)
	wantEqual(t, "those still running", w.Sh("ps -o stat= -p "+strings.Join(services, ",")+" | grep -v Z || true"), "")
}

func TestEachWorktreeHasAShortPlainPathAndPortsOfItsOwn(t *testing.T) {
	w := newWorld(t)
	w.manifest(independent, independent)
	const note = `echo "$FELLOE_SLOT $FELLOE_PORT $(pwd -P)" >>"$E2E/places"`
	w.agent(`implement:1) ` + note + `; hold one; behave ;; implement:2) ` + note + `; hold two; behave ;;`)
	run := w.runPlan(manifestPath, "--setup", note, "--check", note)
	one, two := w.held("one", run), w.held("two", run)
	one.release()
	two.release()
	run.exit(0)

	places := slices.Compact(slices.Sorted(strings.Lines(w.read(w.scratch + "/places"))))
	wantEqual(t, "two worktrees for agents and one for checks", len(places), 3)
	home, seen, ports := w.in(w.folder("home")).Sh("pwd -P"), map[string]bool{}, map[int]bool{}
	for _, place := range places {
		fields := strings.Fields(place)
		wantEqual(t, "the worktree's parent", filepath.Dir(fields[2]), home+"/felloe")
		first, err := strconv.Atoi(fields[1])
		for port := first; port < first+10; port++ {
			if err != nil || ports[port] || seen[fields[0]] || seen[fields[2]] {
				t.Fatalf("these share a slot, a port or a folder:\n%s", places)
			}
			ports[port] = true
		}
		seen[fields[0]], seen[fields[2]] = true, true
	}
	_, err := os.Stat(home + "/felloe")
	wantEqual(t, "whether the empty folder is gone", os.IsNotExist(err), true)
}

func TestWorktreesStayOutOfACheckoutNamedFelloe(t *testing.T) {
	w := newWorld(t)
	w.in(w.folder("home/felloe")).Git("init", "--quiet")
	w.plan("Hello")
	w.run().exit(0)
	wantText(t, w.last("implement").saw("directory"), "/home/felloe-work/")
}

func TestARedBaseSaysWhatDiffersFromTheUsersShellAndCheckout(t *testing.T) {
	w := newWorld(t)
	w.Commit("Ignore", files{".gitignore": ".env\n"})
	w.Write(files{".env": "", "README.md": "Edited.\n"})
	w.setenv("SHOP_DATABASE=hunter2hunter2", "PYTHONPATH="+w.Dir)
	w.plan("Hello")
	message := w.run("--check", "cat .env ../lib/x").result(1).GetError().GetMessage()
	wantText(t, message, "/home/felloe/check1-", "../lib", "SHOP_DATABASE", "PYTHONPATH", `"setup" make them: .env`, "not there: README.md")
	wantNoText(t, message, "hunter2")
}

func TestASecondCheckFindsGosCacheWarm(t *testing.T) {
	w := newWorld(t)
	w.Commit("Go", files{"go.mod": "module example.com/shop\n", "cart/cart.go": "package cart\n"})
	w.plan("Hello", "Goodbye")
	w.run("--check", `go build -v ./... 2>>"$E2E/compiled"`).exit(0)
	wantEqual(t, "what three checks compiled", w.read(w.scratch+"/compiled"), "example.com/shop/cart\n")
}
