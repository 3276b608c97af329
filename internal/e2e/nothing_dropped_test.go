package e2e

import (
	"os"
	"testing"

	"github.com/felloe-hq/felloe/internal/git/gittest"
)

func TestWorkThatCannotBeCommittedGoesBackByName(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, c := range map[string]struct{ agent, undo, named string }{
		"in a submodule":  {"echo limit=50 >widgets/limits", ":", "+limit=50"},
		"ignored source":  {"mkdir -p lib; : >lib/helper.py", "rm -rf lib", "lib/helper.py"},
		"unreadable":      {": >test.key; chmod 000 test.key", ":", "test.key"},
		"a closed folder": {"mkdir data; : >data/x; chmod 000 data", ":", "data/"},
		"the plan's copy": {`echo more >>"$FELLOE_PLAN_DIR/design.md"`, ":", "design.md"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.needs("chmod")
			if os.Geteuid() == 0 {
				// Root reads everything, so it gives that up.
				w.wrapper = []string{"setpriv", "--bounding-set=-dac_override,-dac_read_search"}
			}
			widgets := gittest.New(t)
			widgets.Commit("Begin", files{"limits": "limit=1\n"})
			w.Git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", widgets.Dir, "widgets")
			w.plan("Hello")
			w.Commit("Plan", files{".gitignore": "lib/\n", change + "/design.md": "A list.\n"})
			w.agent(`implement:1) work; ` + c.agent + `; report done ;;
				fix:1) if first stubborn; then ` + c.agent + `; else ` + c.undo + `; fi; report done ;;`)
			w.run().exit(0)

			w.wantCalls("implement:1 fix:1 fix:1 review:1 final:")
			wantText(t, w.last("fix").saw("prompt"), "in no commit", c.named)
			w.wantWork(branch, "task-1.txt")
		})
	}
}

func TestWhatBelongsInNoCommitIsLeftOutAndTold(t *testing.T) {
	w := newWorld(t)
	w.needs("ln")
	w.plan("Hello")
	w.Commit("Plan", files{change + "/design.md": "A list.\n", ".gitignore": "dist/\n"})
	w.agent(`implement:1) ln -s "$HOME" elsewhere; mkdir -p web/node_modules dist; : >web/node_modules/x.js; : >dist/app.js
		echo 'A map.' >` + change + `/design.md; echo gone >` + change + `/tasks.md; behave ;;`)
	w.run("--max-fix-rounds", "0").exit(0).says("elsewhere was left out")

	wantEqual(t, "the task's change", w.Git("diff", "--name-only", "HEAD", branch+"~"), change+"/design.md\ntask-1.txt")
	wantText(t, w.last("review").saw("prompt"), "elsewhere: it is a link", "tasks.md: it lists")
	wantText(t, w.read(outDir+"/report.md"), "elsewhere")
}

func TestPathsIntoTheCheckoutLeadTheAgentToItsWorktree(t *testing.T) {
	w := newWorld(t)
	w.Write(files{
		change + "/tasks.md":  "## 1. Greet\n\n- [ ] 1.1 Edit " + w.Dir + "/README.md\n",
		change + "/design.md": "See " + w.Dir + "/notes.txt\n",
	})
	w.agent(`implement:1) for f in $(cat "$FELLOE_BRIEF" "$FELLOE_PLAN_DIR/design.md" | grep -o '[^ ]*/\(README.md\|notes.txt\)'); do echo edited >"$f"; done; report done ;;`)
	w.run().exit(0)
	wantEqual(t, "the change", w.Git("diff", "--name-only", "HEAD", branch), "README.md\nnotes.txt")
	wantEqual(t, "the checkout", w.Git("status", "--short"), "?? openspec/")
	wantNoText(t, w.last("implement").saw("prompt"), w.Dir)
}

func TestUpdateKeepsTheUsersEditsToThePlan(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.Commit("Plan", files{change + "/design.md": "A list.\n"})
	w.run().exit(0)
	w.Commit("Design", files{change + "/design.md": "A map.\n", change + "/tasks.md": "A note.\n\n" + tasksFile("Hello"), "task-1.txt": "mine\n"})
	w.agent(`fix:update) echo both >task-1.txt; report done ;;`)
	w.run("--update").exit(0)

	wantText(t, w.Git("show", branch+":"+change+"/design.md", branch+":"+change+"/tasks.md"), "A map.", "A note.", "[x]")
	wantEqual(t, "the user's commits that the branch lacks", w.Git("rev-list", "HEAD", "^"+branch), "")
}
