package e2e

import (
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/git"
)

func TestEachTaskIsOneCommitWithNothingOfItsEarlierRounds(t *testing.T) {
	slow(t)
	everywhere(t, func(t *testing.T, w *world) {
		w.manifest(independent, independent)
		w.Commit("Plan", files{".gitattributes": "CHANGES merge=union\n", "CHANGES": "# Changes\n"})
		w.agent(`implement:1) hold one; echo leaked >broken; echo one >>CHANGES; result '{"status": "done", "commitMessage": "Add one\n\nIt was asked for."}' ;;
			fix:1) rm broken; git add -A; git -c user.name=A -c user.email=a@example.com commit -qm 'fix it'; report done ;;
			implement:2) echo two >>CHANGES; report done ;;`)
		run := w.runPlan(manifestPath, "--branch", branch)
		one := w.held("one", run)
		run.await(run.stderr, "task 2: landed")
		one.release()
		run.exit(0)

		wantEqual(t, "the history", strings.TrimSpace(w.Git("log", "--format=%B", "HEAD.."+branch)), "Add one\n\nIt was asked for.\n\nTask 2: "+w.task("r1-2").GetTitle())
		wantEqual(t, "the merged file", w.Git("show", branch+":CHANGES"), "# Changes\ntwo\none")
		wantNoText(t, w.Git("log", "--patch", branch), "leaked")
		wantEqual(t, "fix jobs", len(w.calls("fix")), 1)
	})
}

func TestEveryCommitSatisfiesTheHookAndIsSigned(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, c := range map[string]struct{ pattern, proposed, tick, merge string }{
		"conventional":  {`^\(feat\|chore\): [a-z]`, "feat: greet", "chore: tick", "chore: merge"},
		"with a ticket": {`^SHOP-[0-9]* `, "SHOP-7 Greet", "SHOP-7 tick", "SHOP-7 merge"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			w.Commit("Plan", nil)
			w.SignCommits()
			w.Hook(git.CommitMsg, `grep -q '`+c.pattern+`' "$1" || { echo "follow the convention"; exit 1; }`)
			w.agent(`implement:1) work; if first try; then m=Greet; else m='` + c.proposed + `'; fi; result "{\"status\": \"done\", \"commitMessage\": \"$m\"}" ;;`)
			w.run().exit(0)
			wantText(t, w.last("implement").saw("prompt"), "follow the convention")
			w.Sh("touch mine; git add mine; git commit -q --no-verify -m Mine")
			w.run("--update").exit(0)

			lines := strings.Split(w.Git("log", "--format=%G? %s", "HEAD.."+branch), "\n")
			wantEqual(t, "the commits", len(lines), 3)
			for i, want := range []string{c.merge, c.tick, c.proposed} {
				wantText(t, lines[i], "G "+want)
			}
		})
	}
}

func TestAHookInTheRepositoryRunsOnEveryWorker(t *testing.T) {
	slow(t)
	everywhere(t, func(t *testing.T, w *world) {
		w.plan("Hello")
		w.Write(files{".githooks/commit-msg": "#!/bin/sh\ngrep -q ^chore: \"$1\"\n"})
		w.Sh("chmod +x .githooks/*")
		w.Commit("Hooks", nil)
		w.Git("config", "core.hooksPath", ".githooks")
		w.run().exit(0)
		wantEqual(t, "the subjects", w.Git("log", "--format=%s", "HEAD.."+branch), "chore: tick the completed tasks of greet\nchore: hello")
	})
}

func TestWorkThatAPersonHandsBackIsOneCommitThatCreditsThem(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) work; : >broken; result '{"status": "done", "commitMessage": "Greet"}' ;;`)
	w.run("--max-fix-rounds", "0").exit(1)
	w.hub("fetch", "1").ok()
	w.Sh(`git switch -q --detach refs/felloe/tasks/r1-1; git rm -q broken; git commit -q --author 'Ann <ann@example.com>' -m oops`)
	w.hub("hand-back", "1").ok()
	w.Git("switch", "--quiet", "main")
	w.run("--max-fix-rounds", "0").exit(0)
	wantEqual(t, "the history", w.Git("log", "--format=%B", "HEAD.."+branch), "Greet\n\nCo-authored-by: Ann <ann@example.com>\n")
	w.wantWork(branch, "task-1.txt")
}
