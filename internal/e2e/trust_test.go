package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
)

func TestChecksDoNotPassOnIgnoredFilesThatAnAgentLeft(t *testing.T) {
	w := newWorld(t)
	w.Commit("Ignore", files{".gitignore": "lib/\ncache/\ndeps/\n"})
	w.plan("Hello", "Goodbye")
	w.agent(`implement:1) mkdir lib cache; echo true >lib/util.sh; echo warm >cache/entry; echo '. ./lib/util.sh' >uses.sh; report done ;;
		fix:1) printf 'cache/\ndeps/\n' >.gitignore; report done ;;
		implement:2) cat cache/entry; behave ;;`)
	w.run("--setup", "mkdir -p deps", "--check", "test -d deps && { test ! -e uses.sh || sh uses.sh; }").exit(0)

	w.wantCalls("implement:1 fix:1 review:1 implement:2 review:2 final:")
	wantText(t, w.last("fix").saw("findings"), "Git ignores these", "lib/util.sh")
	wantText(t, strings.Join(w.tree(branch), " "), "lib/util.sh")
}

func TestByProductsOfTestsStayOutOfAProjectWithNoGitignore(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) mkdir -p node_modules src/__pycache__; echo x >node_modules/a.txt; echo x >src/__pycache__/b.txt; behave ;;`)
	w.run().exit(0)
	w.wantWork(branch, "task-1.txt")
}

func TestNewAndEditedDocumentsInThePlansFolderLand(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.Commit("Plan", files{change + "/design.md": "As designed.\n"})
	w.agent(`implement:1) echo api >` + change + `/api.txt; echo other >` + change + `/design.md; report done ;;`)
	w.run().exit(0)
	w.wantWork(branch, change+"/api.txt")
	wantEqual(t, "the design", w.Git("show", branch+":"+change+"/design.md"), "other")
}

// rewriting is a world whose two tasks rewrite one file side by side, and whose repairs do as told.
func rewriting(t *testing.T, beside files, repair string) *world {
	w := newWorld(t)
	beside["shared"], beside["task-manifest.json"] = "old\n", `{"tasks": [{"title": "One", "dependencies": []}, {"title": "Two", "dependencies": []}]}`
	w.Commit("Plan", beside)
	w.agent(`implement:*) echo "new $FELLOE_TASK" >shared; report done ;; fix:*) ` + repair + `; report done ;;`)
	return w
}

func TestConflictMarkersAreFoundInAMovedFileAndAtAnotherSize(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, c := range map[string]struct {
		beside files
		repair string
	}{
		"moved": {files{}, "if test -e shared; then cp shared moved; rm shared; fi"},
		"long":  {files{".gitattributes": "shared conflict-marker-size=32\n"}, ":"},
	} {
		t.Run(name, func(t *testing.T) {
			w := rewriting(t, c.beside, c.repair)
			wantText(t, w.runPlan("task-manifest.json", "--json", "--branch", branch).result(1).GetError().GetMessage(), "conflict markers are left")
			wantNoText(t, w.Git("diff", "HEAD", branch), "<<<<<<<")
		})
	}
}

func TestTheReviewerOfARepairIsToldWhatConflicted(t *testing.T) {
	w := rewriting(t, files{}, "echo both >shared")
	w.runPlan("task-manifest.json").exit(0)
	wantText(t, w.last("review").saw("prompt"), "merged with other work", "There was a conflict in", "shared")
}

func TestWorkOfAWorkerThatComesBackAfterItsLeaseIsKept(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) if first try; then echo begun >begun.txt; hold work; fi; behave ;;`)
	w.serve("--lease", "1s")
	worker, run := w.worker("ann"), w.run()
	w.held("work", run)
	worker.kill()
	run.await(run.stderr, `silent for a whole lease`)
	w.worker("ann")
	run.exit(0)
	w.wantWork(branch, "begun.txt", "task-1.txt")
}

func TestWorkOfAKilledRunOutlivesItsCancellation(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) if first try; then echo begun >begun.txt; hold work; fi; behave ;;`)
	run := w.run()
	w.held("work", run)
	run.kill()
	w.hub("cancel").ok()
	w.run().exit(0)
	w.wantWork(branch, "begun.txt", "task-1.txt")
}

func TestAReportThatNoRunWroteIsKept(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.Write(files{"docs/report.md": "precious"})
	w.run("--out", "docs").exit(0)
	kept, _ := filepath.Glob(filepath.Join(w.Dir, "docs/report-*.md"))
	wantEqual(t, "reports set aside", len(kept), 1)
	wantEqual(t, "the user's report", w.read(kept[0]), "precious")
}

func TestARunOutlivesItsReaderAndUnderNohupItsTerminal(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) hold work; behave ;;`)
	// The shell does what nohup does.
	cmd := exec.Command("sh", "-c", `trap "" HUP; exec hub "$@"`, "sh", "run", change, "--agent-cmd", agentCmd)
	reader, writer, err := os.Pipe()
	expect.OK(t, err)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = w.Dir, w.env, writer, writer
	expect.OK(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	run := &process{name: "hub run", ended: make(chan struct{})}
	go func() {
		err = cmd.Wait()
		close(run.ended)
	}()
	held := w.held("work", run)
	expect.OK(t, reader.Close())
	expect.OK(t, cmd.Process.Signal(syscall.SIGHUP))
	held.release()
	<-run.ended
	expect.OK(t, err)
	expect.OK(t, writer.Close())
	w.wantWork(branch, "task-1.txt")
}
