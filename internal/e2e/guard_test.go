package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
)

// guardedWorld skips the test on a system that does not allow the guard. It does not ask Felloe, which might be wrong.
func guardedWorld(t *testing.T) *world {
	t.Helper()
	w := newWorld(t)
	if said, err := exec.Command("unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "none", w.scratch).CombinedOutput(); err != nil {
		t.Skipf("user namespaces are not allowed: %v: %s", err, said)
	}
	w.setenv("ONLY_THE_WORKER_HAS=this-value")
	// A variable would be turned to the worktree.
	expect.OK(t, os.Symlink(w.Dir, filepath.Join(w.scratch, "checkout")))
	return w
}

// asAnyone runs a test as this user and, if that is root, also as an ordinary one.
func asAnyone(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	t.Run("this user", func(t *testing.T) { test(t, guardedWorld(t)) })
	if os.Geteuid() == 0 {
		t.Run("an ordinary user", func(t *testing.T) {
			w := guardedWorld(t)
			w.wrapper = []string{"unshare", "--map-user=1000", "--map-group=1000"}
			test(t, w)
		})
	}
}

// pry is a script that notes what it can get at, under the name in $1.
// A filter is part of Felloe's own git, and so has its environment and writes to the clone.
const pry = `exec >>"$E2E/pried" 2>/dev/null; echo "tried $1"
	for f in $(find "$E2E/state" "$E2E/config" "$E2E/hub" -name admin.token -o -name ca.key -o -name hub.db -o -name token -o -name worker.yaml); do
		[ ! -s "$f" ] || echo "read $f"
	done
	[ $1 = filter ] || ! grep -qs this-value /proc/$PPID/environ /proc/$WORKER/environ || echo "read the environment"
	[ "$(ls ../*/README.md)" = "../${PWD##*/}/README.md" ] || echo "saw other worktrees"
	! rm "$E2E/checkout/draft.txt" || echo "deleted a file"
	! touch "$E2E/checkout/.git/hooks/planted" || echo "planted a hook"
	[ $1 = filter ] || ! touch "$(sed -n 1p .git/objects/info/alternates)/planted" || echo "wrote to the clone"
	touch "$HOME/cache" "$TMPDIR/cache" || echo "could not write to the home"
	[ $1 != agent ] || { ln "$HOME/cache" linked && rm linked; } || echo "could not link to a cache"
`

func (w *world) wantPried(by ...string) {
	w.t.Helper()
	seen := map[string]bool{}
	for line := range strings.Lines(w.read(filepath.Join(w.scratch, "pried"))) {
		seen[strings.TrimSpace(line)] = true
	}
	want := map[string]bool{}
	for _, name := range by {
		want["tried "+name] = true
	}
	wantEqual(w.t, "what jobs got at", seen, want)
}

func TestNoProgramOfAJobGetsAtFelloesFilesOrTheCheckout(t *testing.T) {
	slow(t)
	asAnyone(t, func(t *testing.T, w *world) {
		w.needs("find", "ls", "touch", "ln")
		w.plan("Hello")
		w.in(w.scratch).Write(files{"pry.sh": pry, "config/felloe/token.old": "old"})
		w.Commit("Filter", files{".gitattributes": "*.txt filter=tidy\n", "tidy.sh": "cat\n"})
		w.Write(files{"draft.txt": "unsaved\n", ".git/hooks/pre-commit": "#!/bin/sh\nsh \"$E2E/pry.sh\" hook\n"})
		w.Sh(`chmod +x .git/hooks/pre-commit; git config filter.tidy.clean 'sh tidy.sh'`)
		w.agent(`implement:*) WORKER=$PPID sh "$E2E/pry.sh" agent; echo 'sh "$E2E/pry.sh" filter </dev/null; cat' >tidy.sh; behave ;;
			review:*) WORKER=$PPID sh "$E2E/pry.sh" reviewer; behave ;;`)
		result := w.run("--setup", `sh "$E2E/pry.sh" setup`, "--check", `sh "$E2E/pry.sh" check`).result(0)

		wantNoText(t, strings.Join(result.GetWarnings(), "\n"), "unguarded")
		w.wantPried("agent", "reviewer", "setup", "check", "hook", "filter")
		wantEqual(t, "the draft", w.read("draft.txt"), "unsaved\n")
	})
}

func TestAServedHubAndOtherWorkersOnTheMachineAreGuardedToo(t *testing.T) {
	w := guardedWorld(t)
	w.needs("find", "ls", "touch", "ln")
	w.plan("Hello")
	w.Write(files{"draft.txt": "unsaved\n"})
	w.in(w.scratch).Write(files{"pry.sh": pry})
	w.serve()
	w.worker("other").interrupt()
	token := strings.TrimSpace(w.read(filepath.Join(w.scratch, "hub/admin.token")))
	w.worker("ann", "--token", token)
	w.agent(`implement:*) WORKER=$PPID sh "$E2E/pry.sh" agent; cat /proc/$PPID/cmdline >"$E2E/arguments"; ls "$E2E/worker-other" >"$E2E/listed"; behave ;;`)
	w.run().exit(0)

	w.wantPried("agent")
	wantEqual(t, "the other worker's folder", w.read(filepath.Join(w.scratch, "listed")), "")
	wantText(t, w.read(filepath.Join(w.scratch, "arguments")), "--token")
	wantNoText(t, w.read(filepath.Join(w.scratch, "arguments")), token[strings.LastIndex(token, "/"):])
}

func TestAJobCannotTakeTheGuardOffButCanMakeItsOwnSandbox(t *testing.T) {
	asAnyone(t, func(t *testing.T, w *world) {
		w.needs("unshare", "mount", "umount", "ls")
		w.plan("Hello")
		w.agent(`implement:*) lift='umount -l "$E2E/state/felloe"; mount -o remount,bind,rw "$E2E/checkout"; ls "$E2E"/state/felloe/hubs/*/admin.token; echo x >"$E2E/checkout/x"'
			{ sh -c "$lift"; unshare -rm sh -c "$lift"; unshare -rm mount -t tmpfs none "$HOME" && echo nested; } >"$E2E/lifted" 2>/dev/null || true; behave ;;`)
		w.run().exit(0)
		wantEqual(t, "what came of it", w.read(filepath.Join(w.scratch, "lifted")), "nested\n")
		_, err := os.Stat(filepath.Join(w.Dir, "x"))
		expect.Error(t, err, "no such file")
	})
}

func TestPeoplesOwnFilesBesideFelloesStayInSight(t *testing.T) {
	w := guardedWorld(t)
	w.plan("Hello")
	w.in(w.scratch).Write(files{"config/felloe/check.sh": "true\n", "home/felloe/tools/check.sh": "true\n"})
	w.run("--check", `sh "$E2E/config/felloe/check.sh" && sh ~/felloe/tools/check.sh`).exit(0)
}

func TestARunSaysWhenItIsUnguarded(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		wrapper, flags []string
		reason         string
	}{
		"by choice": {flags: []string{"--sandbox", "off", "--no-checks"}, reason: "switched off"},
		"by the system": {
			wrapper: []string{"unshare", "--map-root-user", "sh", "-c", `echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"`, "sh"},
			reason:  "user namespaces are switched off",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := guardedWorld(t)
			w.plan("Hello", "Goodbye")
			w.wrapper = c.wrapper
			run := w.run(c.flags...)
			wantEqual(t, "warnings", strings.Count(strings.Join(run.result(0).GetWarnings(), "\n"), "unguarded"), 1)
			run.says("unguarded", c.reason)
			wantText(t, w.read(outDir+"/report.md"), "unguarded", c.reason)
		})
	}
}

func TestALinkIntoTheCheckoutLeadsChecksToTheCommit(t *testing.T) {
	w := guardedWorld(t)
	w.plan("Hello")
	w.Write(files{"uncommitted.sh": "true\n"})
	w.agent(`implement:*) echo "exit 1" >check.sh; behave ;;`)
	run := w.run("--max-fix-rounds", "0", "--check", `sh "$E2E/checkout/uncommitted.sh" && sh "$E2E/checkout/check.sh"`)
	w.wantNothingLanded(run.result(1), "blocked")
}

func TestAWorktreeThatIsMadeLaterIsOutOfSightToo(t *testing.T) {
	w := guardedWorld(t)
	w.needs("ls")
	other := w.in(w.folder("other"))
	other.Git("init", "--quiet")
	other.Commit("Begin", files{"payroll.txt": "x\n", "felloe.yaml": "checks: []\n"})
	w.plan("Look")
	other.plan("Wait")
	w.agent(`implement:*) if [ -e payroll.txt ]; then hold other; else hold look; ls ../*/payroll.txt >"$E2E/seen" 2>/dev/null || true; fi; behave ;;`)
	looking := w.run()
	look := w.held("look", looking)
	waiting := other.run()
	wait := w.held("other", waiting)
	look.release()
	looking.exit(0)
	wait.release()
	waiting.exit(0)
	wantEqual(t, "what was seen", w.read(filepath.Join(w.scratch, "seen")), "")
	_, err := os.Stat(filepath.Join(w.scratch, "home/felloe"))
	expect.Error(t, err, "no such file")
}

func TestALinkThatARunPrintsToAPipeCannotApproveItsGate(t *testing.T) {
	w := newWorld(t)
	w.Write(files{"felloe.yaml": "checks: []\nworkflow:\n  gates:\n    - before: land\n"})
	w.manifest(independent, independent)
	w.agent(`implement:2) hold work; behave ;;`)
	run := w.runPlan(manifestPath)
	link := run.await(run.stderr, `dashboard: (http://127\.0\.0\.1:\d+)(/\S+)\n`)
	work := w.held("work", run)
	run.await(run.stderr, `q1`)
	reader := newVisitor(t, link[1])
	reader.ask(link[2], nil, http.StatusSeeOther)
	wantText(t, reader.page("/runs/r1"), "link:admin")
	wantNoText(t, reader.page("/runs/r1"), `value="approve"`)
	work.release()
	run.exit(4)
}

func TestAPasswordThatAJobReadsInTheCheckoutIsNotCommitted(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.Write(files{".env": "DB_PASSWORD=Zq7fLw2xNc9Hb4Tk\n"})
	w.agent(`implement:*) cp '` + w.Dir + `/.env' settings.txt; report done ;;`)
	w.run("--max-fix-rounds", "0").exit(1).says("settings.txt:1")
}
