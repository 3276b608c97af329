package e2e

import "testing"

func TestWorkThatIsIgnoredOrSetAsideGoesBackByName(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, script := range map[string]string{
		"README.md":                `echo more >>README.md; git stash --quiet`,
		"side.txt":                 `git switch --quiet --create side; echo x >side.txt; git add .; git commit --quiet --message Side; git switch --quiet -`,
		"bin/release.sh":           `mkdir bin; echo true >bin/release.sh`,
		"src/schema.json":          `mkdir src; echo {} >src/schema.json`,
		".github/workflows/ci.yml": `mkdir -p .github/workflows; echo x >.github/workflows/ci.yml`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Git("config", "user.name", "Ann")
			w.Git("config", "user.email", "ann@example.com")
			w.Commit("Ignore", files{".gitignore": "bin/\nschema.json\n.github\n"})
			w.plan("Hello")
			w.agent(`implement:1) ` + script + `; behave ;;`)
			w.run("--max-fix-rounds", "0").exit(1).says("in no commit: " + name)
		})
	}
}

func TestATrackedHookRunsInTheWorktreeOnTheRunsBranch(t *testing.T) {
	w := newWorld(t)
	w.Write(files{".githooks/pre-commit": "#!/bin/sh\ncd \"${0%/*}/..\" && test -e task-1.txt && test \"$(git symbolic-ref --short HEAD)\" = " + branch + "\n"})
	w.Sh("chmod +x .githooks/pre-commit")
	w.Commit("Hook", nil)
	w.Git("config", "core.hooksPath", ".githooks")
	w.plan("Hello")
	w.run("--max-retries", "0").exit(0)
}

func TestACheckThatNamesTheCheckoutJudgesTheCommit(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.Write(files{"uncommitted.sh": "true\n"})
	w.agent(`implement:*) echo "exit 1" >check.sh; behave ;;`)
	run := w.run("--sandbox", "off", "--max-fix-rounds", "0", "--check", "sh "+w.Dir+"/uncommitted.sh && sh "+w.Dir+"/check.sh")
	w.wantNothingLanded(run.result(1), "blocked")
}

func TestAFileThatSetupAndTheAgentBothGenerateLands(t *testing.T) {
	w := newWorld(t)
	w.Commit("Generate", files{"schema": "2\n", "generated": "1\n"})
	w.plan("Hello")
	w.agent(`implement:*) cp schema generated; git add generated; report done ;;`)
	w.run("--setup", "cp schema generated").exit(0)
	wantEqual(t, "the file", w.Git("show", branch+":generated"), "2")
}

func TestUncommittedInstructionsStayOutOfAnEditedFile(t *testing.T) {
	t.Parallel()
	for title, want := range map[string]string{"Hello": "rules", "Extend AGENTS.md": "rules\nmore"} {
		t.Run(title, func(t *testing.T) {
			w := newWorld(t)
			w.Commit("Instruct", files{"AGENTS.md": "rules\n"})
			w.Write(files{"AGENTS.md": "rules\nprivate\n"})
			w.plan(title)
			w.agent(`implement:*) echo more >>AGENTS.md; behave ;;`)
			w.run().exit(0).says("AGENTS.md")
			wantEqual(t, "the file", w.Git("show", branch+":AGENTS.md"), want)
		})
	}
}

func TestASuiteMayMoveButNotGo(t *testing.T) {
	t.Parallel()
	for script, status := range map[string]int{"mkdir web; git mv Makefile web": 0, "git rm --quiet Makefile": 1} {
		t.Run(script, func(t *testing.T) {
			w := newWorld(t)
			w.needs("make", "test")
			w.Commit("Detect", files{"felloe.yaml": "", "Makefile": "test:\n\ttest -e Makefile\n"})
			w.plan("Hello", "Goodbye")
			w.agent(`implement:1) ` + script + `; behave ;;`)
			w.run("--max-fix-rounds", "0").exit(status)
		})
	}
}

func TestAScriptWithNoEndingIsCodeThatNeedsACheck(t *testing.T) {
	w := newWorld(t)
	w.Git("rm", "--quiet", "check.sh")
	w.Commit("Empty", files{"felloe.yaml": ""})
	w.plan("Hello")
	w.agent(`implement:1) echo '#!/bin/sh' >tool; report done ;;`)
	w.run("--max-fix-rounds", "0").exit(1).says("none was found for tool")
}

func TestACheckCanCloneItsWorktree(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.run("--check", `git clone --quiet . "$(mktemp -d)"`).exit(0)
}

func TestANewFindingUnderAnOpenOnesIdReachesTheFixer(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`review:1) reject F1 Naming ;;
		rereview:1) if first rereview; then result '{"findings": [{"id": "F1", "addressed": true}, {"id": "F1", "severity": "important", "description": "A broken caller"}]}'; else behave; fi ;;`)
	w.run().exit(0)
	wantText(t, w.read(outDir+"/progress.md"), "A broken caller")
}
