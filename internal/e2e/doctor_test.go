package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
)

// doctor runs "worker doctor --json", and returns the detail of each line that is not well, by its name.
func (w *world) doctor(flags ...string) map[string]string {
	w.t.Helper()
	p := w.start("worker", append([]string{"doctor", "--json"}, flags...)...)
	p.wait()
	var report struct {
		OK     bool
		Checks []struct {
			Name, Detail string
			OK           bool
		}
	}
	expect.OK(w.t, json.Unmarshal([]byte(p.stdout.String()), &report))
	wrong := map[string]string{}
	for _, c := range report.Checks {
		if !c.OK {
			wrong[c.Name] = c.Detail
		}
	}
	wantEqual(w.t, "the verdict", report.OK, len(wrong) == 0)
	p.exit(min(len(wrong), 1))
	return wrong
}

func TestDoctorPassesAHealthyWorkerAndLeavesNoTrace(t *testing.T) {
	w := newWorld(t)
	w.serve()
	data := filepath.Join(w.scratch, "new", "data")
	out := w.as("fleet", "worker").start("worker", "doctor", "--agent-cmd", agentCmd, "--data", data, "--config", w.workerFile("wrap: sh -c '\"$@\"' -")).ok()

	var names []string
	for line := range strings.Lines(out) {
		name, _, _ := strings.Cut(strings.TrimPrefix(line, "ok    "), ":")
		names = append(names, name)
	}
	wantEqual(t, "the lines", names, []string{"git", "configuration", "wrap", "guard", "agent cmd", "data folder", "hub", "token"})
	_, err := os.Stat(filepath.Dir(data))
	wantEqual(t, "the data folder is absent", os.IsNotExist(err), true)
	w.wantCalls("")
}

func TestDoctorNamesEachFaultAndHowToMendIt(t *testing.T) {
	w := newWorld(t)
	hub := w.serve()
	want := func(w *world, name, advice string, flags ...string) {
		t.Helper()
		wrong := w.doctor(flags...)
		wantEqual(t, "faults beside "+name, len(wrong), 1)
		wantText(t, wrong[name], advice)
	}
	const cmd = "--agent-cmd=true"
	expect.OK(t, os.Symlink(filepath.Join(bin, "sh"), filepath.Join(w.folder("only-sh"), "sh")))
	want(w.with("PATH="+w.folder("only-sh")), "git", "install git", cmd)
	want(w, "configuration", `worker.yaml:2: unknown key "slot"; did you mean "slots"?`, cmd, "--config", w.workerFile("name: a\nslot: 2"))
	want(w, "configuration", "correct --config", cmd, "--config", "gone.yaml")
	want(w, "wrap", "no-such-sandbox", cmd, "--config", w.workerFile("wrap: no-such-sandbox"))
	want(w, "agents", "npm install")
	want(w, "agent claude", "npm install", "--agent", "claude")
	want(w, "agent mine", "no-such-agent", "--config", w.workerFile("agents: {name: mine, driver: claude, command: no-such-agent}"))
	want(w, "data folder", "--data", cmd, "--data", "README.md/data")
	want(w.with("FELLOE_TOKEN="), "token", "hub token create", cmd)
	want(w.with("FELLOE_TOKEN="+hub.token+"X"), "token", "token", cmd)
	want(w.as("dana", "owner.operator"), "token", "lacks a role", cmd)
	hub.kill()
	want(w, "hub", "hub serve", cmd)
}

func TestDoctorTriesAnAgentWithItsOwnVariablesAndMasksWhatItSays(t *testing.T) {
	w := newWorld(t)
	w.serve()
	program := filepath.Join(w.scratch, "stand-in")
	expect.OK(t, os.WriteFile(program, []byte(`#!/bin/sh
		[ "$1" = --version ] && echo 9.0.0 && exit
		echo "rejected $MODEL_KEY" >&2; exit 1`), 0o700))
	wrong := w.doctor("--config", w.workerFile("agents: {name: mine, driver: claude, command: "+program+", env: {MODEL_KEY: Hd37nB5cXs18Jy92}}"))
	wantText(t, wrong["agent mine"], "rejected [hidden]")
}

func TestDoctorFailsAnAgentThatAnswersButRunsNoCommand(t *testing.T) {
	w := newWorld(t)
	w.serve()
	program := filepath.Join(w.scratch, "stand-in")
	expect.OK(t, os.WriteFile(program, []byte(`#!/bin/sh
		[ "$1" = --version ] && echo codex-cli 0.100.0 && exit
		echo '{"type":"turn.completed"}'`), 0o700))
	wrong := w.doctor("--config", w.workerFile("agents: {name: mine, driver: codex, command: "+program+"}"))
	wantText(t, wrong["agent mine"], "could not run a command")
	wantText(t, wrong["agent mine"], "npm install -g @openai/codex@latest")
}

func TestAWrapperThatWouldPassEveryCheckIsRefused(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	for _, wrap := range []string{"true", `sh -c '"$@"; exit 0' -`} {
		w.run("--config", w.workerFile("wrap: "+wrap)).exit(1).says("the wrap command does not work")
	}
	w.wantCalls("")
}

func TestAWorkerIsWhatItsFileSaysUnlessAFlagDiffers(t *testing.T) {
	w := newWorld(t)
	w.serve()
	file := w.workerFile(`
name: attic
slots: 2
labels: [gpu]
agent: b
reviewer: a
projects: [shop]
agents: [{name: a, driver: command, command: "true"}, {name: b, driver: command, command: "true"}, {name: c, driver: command, command: "true"}]`)
	for i, c := range []struct {
		flags []string
		want  string
	}{
		{nil, "attic 2 [gpu] [b a c] a [shop]"},
		{[]string{"--name", "barn", "--slots", "3", "--label", "arm", "--agent", "c", "--reviewer", "b"}, "barn 3 [arm] [c b] b [shop]"},
		{[]string{"--name", "cellar", "--agent-cmd", "true"}, "cellar 2 [gpu] [cmd]  [shop]"},
	} {
		p := w.start("worker", append([]string{"run", "--config", file, "--data", w.folder(fmt.Sprint("data", i))}, c.flags...)...)
		p.await(p.stderr, `\bconnected`)
		var listed []json.RawMessage
		expect.OK(t, json.Unmarshal([]byte(w.hub("workers", "--json").ok()), &listed))
		got := decode(t, string(listed[i]), &pb.WorkerStatus{}).GetWorker()
		described := fmt.Sprintln(got.GetName(), got.GetSlots(), got.GetLabels(), got.GetAgents(), got.GetReviewer(), got.GetProjects())
		wantEqual(t, "the worker", strings.TrimSpace(described), c.want)
	}
}
