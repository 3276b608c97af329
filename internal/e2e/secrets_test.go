package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
)

// workerFile writes a worker's configuration, and returns its path for --config.
func (w *world) workerFile(text string) string {
	w.t.Helper()
	dir, err := os.MkdirTemp(w.scratch, "config-")
	expect.OK(w.t, err)
	path := filepath.Join(dir, "worker.yaml")
	expect.OK(w.t, os.WriteFile(path, []byte(text+"\n"), 0o600))
	return path
}

// wantNowhereIn checks that no file under a folder holds any of the phrases.
func (w *world) wantNowhereIn(dir string, phrases ...string) {
	w.t.Helper()
	expect.OK(w.t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		for _, phrase := range phrases {
			if strings.Contains(w.read(path), phrase) {
				w.t.Errorf("%s holds %q", path, phrase)
			}
		}
		return nil
	}))
}

func TestAgentsAndChecksSeeOnlyListedVariablesAndNeverTheToken(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.Commit("Ask for more", files{
		"felloe.yaml": "checks: export -p >\"$E2E/check-env\"\nenv: UNLISTED\ncopy: .env\n",
		".gitignore":  ".env\n",
	})
	w.Write(files{".env": "A=1\n"})
	hub := w.serve()
	w.with("LISTED_A=1", "UNLISTED=1").worker("ann", "--config", w.workerFile("env: [E2E, LISTED_*, FELLOE*]"))
	w.run("--setup", `export -p >"$E2E/setup-env"; [ ! -e .env ]`).exit(0)

	for _, env := range []string{
		w.last("implement").saw("env"), w.last("review").saw("env"),
		w.read(filepath.Join(w.scratch, "setup-env")), w.read(filepath.Join(w.scratch, "check-env")),
	} {
		wantText(t, env, "LISTED_A=", "HOME=")
		wantNoText(t, env, "UNLISTED", "FELLOE_TOKEN", hub.token)
	}
}

func TestALocalRunTakesVariablesAndFilesFromTheProjectAndMasksTheirSecrets(t *testing.T) {
	const secret = "Vt5-from-the-env-file-Kq9"
	w := newWorld(t)
	w.plan("Hello")
	w.Commit("Ask for more", files{"felloe.yaml": "checks: cat .env\nenv: ASKED\ncopy: .env\n", ".gitignore": ".env\n"})
	w.Write(files{".env": "APP_MODE=development\nDB_PASSWORD=" + secret + "\n"})
	w.with("ASKED=1", "UNLISTED=1").run("--config", w.workerFile("env: E2E\nprojects: another")).exit(0)

	wantText(t, w.last("implement").saw("env"), "ASKED=")
	wantNoText(t, w.last("implement").saw("env"), "UNLISTED")
	wantText(t, w.hub("logs").ok(), "APP_MODE=development", "DB_PASSWORD=[hidden]")
	w.wantNowhereIn(w.folder("state"), secret)
}

func TestSecretsNeverLeaveTheWorker(t *testing.T) {
	const inEnviron, inAgent = "Zq81mV7xLk29Pw40Tr65", "Hd37nB5cXs18Jy92Fe46"
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`
	implement:1)
		printf 'first half out\nkey: %s' "${API_KEY%Pw40Tr65}"; hold split; echo "Pw40Tr65 is whole"
		echo "model: $MODEL_KEY, hub: $(cat "$E2E/token")" >&2
		if first try; then exit 1; fi
		work; report done_with_concerns "I used $API_KEY"; echo "$API_KEY" >"$E2E/red" ;;
	fix:1) rm -f "$E2E/red"; behave ;;
	review:1) reject F1 "it logs $MODEL_KEY" ;;`)
	hub := w.serve()
	token := w.tokenOf("fleet", "worker")
	expect.OK(t, os.WriteFile(filepath.Join(w.scratch, "token"), []byte(token), 0o600))
	file := w.workerFile("env: [E2E, API_KEY]\nagents:\n  - {name: mine, driver: command, command: '" + agentCmd + "', env: {MODEL_KEY: " + inAgent + "}}")
	worker := w.with("API_KEY="+inEnviron).start("worker", "run", "--token", token, "--config", file, "--agent", "mine")
	run := w.run("--check", `! cat "$E2E/red"`)
	agent := w.held("split", worker)
	following := w.hub("logs", "1", "--follow")
	following.await(following.stdout, "first half out")
	agent.release()
	run.exit(0)

	logs := w.hub("logs").ok()
	wantText(t, logs, "key: [hidden] is whole", "model: [hidden], hub: felloe:"+hub.address)
	wantText(t, w.last("rereview").saw("findings"), "it logs [hidden]")
	secrets := []string{inEnviron[:12], inEnviron[12:], inAgent, token[strings.LastIndex(token, "/")+1:]}
	wantNoText(t, logs+run.stderr.String()+run.stdout.String(), secrets...)
	w.wantNowhereIn(filepath.Join(w.Dir, outDir), secrets...)
	w.wantNowhereIn(hub.data, secrets...)
}

func TestBubblewrapRecipeLetsAnAgentWorkAndHidesTheWorkersHome(t *testing.T) {
	w := newWorld(t)
	bwrap, tools := systemTool(t, "bwrap"), w.folder("tools")
	if out, err := exec.Command(bwrap, "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true").CombinedOutput(); err != nil {
		t.Skipf("bwrap cannot start here: %s", out)
	}
	expect.OK(t, os.Symlink(bwrap, filepath.Join(tools, "bwrap")))
	page, err := os.ReadFile(root + "/docs/security.md")
	expect.OK(t, err)
	recipe := regexp.MustCompile("(?s)```yaml\n(wrap:\n  - bwrap.*?)```").FindSubmatch(page)
	if recipe == nil {
		t.Fatal("docs/security.md has no recipe")
	}
	// The world's tools lie outside the system's folders, so they get a line, as the page says.
	file := w.workerFile(string(recipe[1]) + "  - --ro-bind " + bin + " " + bin)
	verbs, err := os.ReadFile("testdata/verbs.sh")
	expect.OK(t, err)
	w.Commit("Add the agent", files{"verbs.sh": string(verbs), "agent.sh": `. ./verbs.sh
		cat "$FELLOE_BRIEF" "$FELLOE_PLAN_DIR"/* ${FELLOE_DIFF:+"$FELLOE_DIFF"} >"$(mktemp)"
		if [ "$FELLOE_JOB" = implement ]; then
			{ cat "$HOME/diary" || echo unreadable; git log -1 --format=%s; } >seen.txt
			git add seen.txt && git -c user.name=Agent -c user.email=agent@example.test commit -qm "Commit in the sandbox"
			echo changed >"$HOME/diary"
		fi
		behave`})
	w.plan("Hello")
	diary := filepath.Join(w.folder("home"), "diary")
	expect.OK(t, os.WriteFile(diary, []byte("private\n"), 0o600))
	// The data folder is under HOME, as it is by default.
	w.setenv("PATH="+bin+":"+tools, "XDG_STATE_HOME=")
	run := func(flags ...string) string {
		result := w.hub(append([]string{"run", change, "--json", "--fresh", "--agent-cmd", "sh agent.sh", "--max-retries", "0"}, flags...)...).result(0)
		return w.Git("show", result.GetCommit()+":seen.txt")
	}

	wantEqual(t, "what the confined agent saw", run("--config", file, "--check", `[ ! -e "$HOME/diary" ]`), "unreadable\nAdd the agent")
	wantEqual(t, "the file in HOME", w.read(diary), "private\n")
	wantEqual(t, "what it sees unconfined", run(), "private\nAdd the agent")
}
