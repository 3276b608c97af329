package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

func TestLocalFilesAndSetupServeEveryJobAndReachNoCommit(t *testing.T) {
	w := newWorld(t)
	w.Commit("Configure", files{"felloe.yaml": `copy: [.env]
setup: grep -q TOKEN .env && echo made >generated.txt
checks:
  - grep -q TOKEN .env && test -e generated.txt
`})
	w.Write(files{".env": "TOKEN=hunter2hunter2\n"})
	w.plan("Hello", "Goodbye")
	w.agent(`implement:1) behave; git add -f . ; git -c user.name=A -c user.email=a@example.com commit -qm everything ;;
		review:*) grep -q TOKEN .env; approve ;;`)
	w.run("--slots", "1").exit(0)

	w.wantWork(branch, "task-1.txt", "task-2.txt")
	const everyObject = `find "%s" -type d -path '*/git/*.git' -prune -exec git --git-dir={} cat-file --batch-all-objects --batch \;`
	onHub := w.Sh(strings.Replace(everyObject, "%s", w.scratch, 1))
	wantText(t, onHub, "implement 2 round 0")
	wantEqual(t, "whether the hub has the secret", strings.Contains(onHub, "hunter2"), false)
}

func TestSetupThatFailsOnTheWorkerSpendsNoFixRound(t *testing.T) {
	w := newWorld(t)
	w.Commit("Configure", files{"felloe.yaml": "setup: sh setup.sh\nchecks: [sh check.sh]\n", "setup.sh": script(`
		echo made >generated
		if [ -e "$E2E/offline" ] && { first commit || first base; }; then echo "no network"; exit 1; fi`)})
	w.plan("Hello")
	w.agent(`implement:1) behave; rm generated; : >"$E2E/offline" ;;`)
	w.run("--slots", "1", "--max-fix-rounds", "0", "--max-retries", "0").exit(0)
	w.wantCalls("implement:1 review:1 final:")
	wantText(t, w.Sh(`ls "`+w.scratch+`"`), "first-base")
}

func TestSubmoduleBuildsAndADanglingPointerNeverLands(t *testing.T) {
	w := newWorld(t)
	lib := gittest.New(t)
	published := lib.Commit("Begin", files{"lib.sh": "true\n"})
	relative, err := filepath.Rel(w.Dir, lib.Dir)
	expect.OK(t, err)
	w.Git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", relative, "lib")
	w.Commit("Use the library", files{"check.sh": "sh lib/lib.sh\n"})
	w.plan("Hello")
	w.agent(`implement:1) sh lib/lib.sh; behave; git -C lib -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m mine ;;
		fix:1) if first stubborn; then :; else $(sed -n 's/.*put the pointer back, run: //p' "$call/prompt"); fi; behave ;;`)
	w.run().exit(0)

	w.wantCalls("implement:1 fix:1 fix:1 review:1 final:")
	wantText(t, w.last("fix").saw("findings"), "the submodule lib cannot be checked out", "its remote does not have that commit")
	wantEqual(t, "the pointer", w.Git("rev-parse", branch+":lib"), string(published))
}

func TestRepositorysSignatureIsOnEveryCommitOfTheBranch(t *testing.T) {
	w := newWorld(t)
	w.Write(files{"task-manifest.json": `{"tasks": [{"title": "One", "dependencies": []}, {"title": "Two", "dependencies": []}]}`})
	w.Commit("Plan", nil)
	w.SignCommits()
	w.agent(`implement:*) behave; git add .; git commit -q --no-gpg-sign -m mine ;;`)
	w.runPlan("task-manifest.json", "--branch", branch).exit(0)
	wantEqual(t, "the two tasks", w.Git("log", "--format=%G? %an", "HEAD.."+branch), "G Sig\nG Sig")
}

func TestBrokenSignerStopsTheRunAndLosesNoWork(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.SignCommits()
	config := w.Sh("mv .git/key .git/lost; cat .git/config")
	w.agent(`implement:1) if first work; then work; fi; report done ;;`)
	wantText(t, w.run().result(1).GetError().GetMessage(), "signing failed")
	w.wantCalls("implement:1")

	w.Sh("mv .git/lost .git/key")
	w.run().exit(0)
	w.wantWork(branch, "task-1.txt")
	wantEqual(t, "the commits", w.Git("log", "--format=%G? %an %s", "HEAD.."+branch), "G Sig Task 1: Hello")
	wantEqual(t, "the configuration", w.Sh("cat .git/config"), config)
}

func TestPreCommitHookSendsTheWorkBackToTheAgent(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.Hook(git.PreCommit, `if git diff --cached | grep -q DEBUG; then echo "remove the debugging"; exit 1; fi`)
	w.agent(`implement:1) if first try; then work; echo DEBUG >debug; else rm debug; fi; report done ;;`)
	w.run("--max-fix-rounds", "0").exit(0)

	wantText(t, w.last("implement").saw("prompt"), "pre-commit hook refused", "remove the debugging")
	w.wantWork(branch, "task-1.txt")
	wantNoText(t, w.Git("log", "--patch", branch), "DEBUG", "unfinished")
}
