package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
)

func TestInitWritesSettingsThatLoadAndNeverOverwrites(t *testing.T) {
	w := newWorld(t)
	w.plan("Greet")
	w.Write(files{"package.json": `{"scripts": {"test": "jest"}}`, "pnpm-lock.yaml": ""})
	// It is found by its name, and would leave a trace if it were run.
	expect.OK(t, os.WriteFile(filepath.Join(w.folder("agents"), "codex"), []byte("#!/bin/sh\n: >\"$E2E/ran\"\n"), 0o700))
	below := w.with("PATH=" + bin + ":" + w.folder("agents")).in(filepath.Join(w.Dir, "openspec"))

	own := w.read("felloe.yaml")
	w.Write(files{"felloe.yml": "slots: 1\n"})
	below.hub("init").exit(2).says("felloe.yaml is there already", "--dry-run")
	printed := below.hub("init", "--dry-run").ok()
	wantEqual(t, "the user's file", w.read("felloe.yaml"), own)
	expect.OK(t, os.Rename(filepath.Join(w.Dir, "felloe.yaml"), filepath.Join(w.Dir, "felloe.yml")))
	below.hub("init").exit(2).says("rename it")
	expect.OK(t, os.Remove(filepath.Join(w.Dir, "felloe.yml")))

	below.hub("init").exit(0).says("agents on PATH: codex", "changes/greet")
	wantEqual(t, "the file", w.read("felloe.yaml"), printed+"\n")
	wantText(t, printed, "\nchecks:\n  - pnpm test\n", "\nsetup: pnpm install --frozen-lockfile\n", "#   "+change, "#agent: codex")
	expect.OK(t, os.Remove(filepath.Join(w.Dir, "package.json")))
	wantText(t, w.hub("plan").ok(), "`pnpm test` [from felloe.yaml]", "setup: `pnpm install --frozen-lockfile`")
	if _, err := os.Stat(filepath.Join(w.scratch, "ran")); err == nil {
		t.Error("init ran the agent")
	}
}

func TestTheShellIsOfferedPlansRunsTasksAndChoices(t *testing.T) {
	w := newWorld(t)
	w.plan("Greet", "Wave")
	w.agent(`implement:1) report needs_context "Which language?" ;;`)
	offered := func(line string) string {
		words, _, _ := strings.Cut("\n"+w.hub(append([]string{"__complete"}, strings.Split(line, " ")...)...).ok(), "\n:")
		return strings.TrimSpace(words)
	}
	wantEqual(t, "runs before any", offered("status "), "")
	if made, _ := os.ReadDir(w.folder("state")); len(made) > 0 {
		t.Error("completing made a hub")
	}
	w.run().exit(4)
	for line, want := range map[string]string{
		"run open":             change,
		"status ":              "r1\tgreet, waiting",
		"logs --run r":         "r1\tgreet, waiting",
		"task retry r1-2":      "r1-2\tsubmitted: Wave",
		"answer ":              "q1\tWhich language?",
		"answer q1 ":           "",
		"task list --state su": "submitted",
	} {
		wantEqual(t, "the offers for "+line, offered(line), want)
	}
	for _, program := range []string{"hub", "worker"} {
		wantText(t, w.start(program, "completion", "bash").ok(), "__start_"+program)
		wantText(t, w.start(program, "completion", "tcsh").exit(2).stderr.String(), "tcsh")
		wantText(t, w.start(program, "--version").ok(), program+" version ")
		wantText(t, w.start(program, "schema").ok(), `"slots"`)
	}
}
