package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/hub/store"
)

// A fixture is written once, when its format is new, and is never changed after a release:
//
//	go test ./internal/e2e -run TestEveryFormat -write-fixture
var writeFixture = flag.Bool("write-fixture", false, "write the fixture of the store's current format")

// The programs of a release write a fixture that is added after it.
var programs = flag.String("programs", "", "the `DIR` of a hub and a worker to test, in place of building them")

// fixturePath takes a name such as "1" or "1-midflight".
func fixturePath(name string) string { return "testdata/format-" + name + ".zip" }

// recollection is what a hub said before its data folder became a fixture.
type recollection struct {
	w *world
	// Secrets are those of its tokens, by name.
	Secrets map[string]auth.Secret
	// Printed maps a command line to its output.
	Printed map[string]string
}

func TestEveryFormatOpensWholeAndFinishesItsRuns(t *testing.T) {
	slow(t)
	t.Parallel()
	if *writeFixture {
		makeFixture(newWorld(t))
	}
	for format := 1; format <= store.Format; format++ {
		t.Run(fmt.Sprint(format), func(t *testing.T) {
			w := newWorld(t)
			old := w.unpackFixture(fmt.Sprint(format))
			w.serve()
			old.wantWhole()
			old.wantFinished()
		})
	}
}

// makeFixture leaves a finished run with a fix round, one that waits for an answer, one with half-done work, and a task of its own.
func makeFixture(w *world) {
	w.plan("Hello", "Goodbye", "Farewell")
	w.Write(files{
		"done/task-manifest.json": `{"tasks": [{"id": "done", "title": "Be done", "acceptanceCriteria": ["It is done"]}]}`,
		"asks/task-manifest.json": `{"tasks": [{"id": "asks", "title": "Ask first"}]}`,
		"careful.yaml":            "gates: [land]\n",
	})
	w.Commit("Plan", files{})
	w.agent(`review:done) echo "Reading the diff."; reject F1 "no tests" ;;
		implement:asks) report needs_context "Which colour?" ;;
		implement:2) echo half >half.txt; hold work ;;`)
	hub := w.serve()
	fleet := w.hub("token", "create", "--name", "fleet", "--role", "worker").ok()
	worker := w.with("FELLOE_TOKEN=" + fleet).worker("ann")
	w.hub("workflow", "put", "careful", "careful.yaml").ok()
	// No run is of that project, so nothing is ever posted.
	w.hub("webhook", "create", "team", "https://hooks.example.com/felloe", "--project", "another").ok()
	w.hub("task", "claim", w.hub("task", "create", "--title", "By hand").ok()).ok()
	w.runPlan("done/task-manifest.json", "--branch", "done").exit(0)
	w.runPlan("asks/task-manifest.json", "--branch", "asks").exit(4)
	run := w.run()
	w.held("work", run)
	worker.interrupt()
	run.interrupt()

	old := w.recollect(hub, fleet,
		"status r1 --json", "status r2 --json", "status r3 --json", "task list --json", "questions --json",
		"watch r1 --json", "audit --jsonl", "logs r1-done", "token list --json", "webhook list --json", "workflow show careful --json")
	hub.interrupt()
	w.packFixture(fmt.Sprint(store.Format), hub, old)
}

// recollect notes a hub's tokens, and what some commands print.
func (w *world) recollect(hub *server, fleet string, commands ...string) recollection {
	old := recollection{Secrets: map[string]auth.Secret{}, Printed: map[string]string{}}
	for name, line := range map[string]string{"admin": hub.token, "fleet": fleet} {
		token, err := auth.ParseToken(line)
		expect.OK(w.t, err)
		old.Secrets[name] = token.Secret
	}
	for _, command := range commands {
		old.Printed[command] = w.hub(strings.Fields(command)...).ok()
	}
	return old
}

// packFixture makes a fixture of the folder of a hub that has ended.
func (w *world) packFixture(name string, hub *server, old recollection) {
	packed := w.folder("fixture")
	expect.OK(w.t, os.CopyFS(filepath.Join(packed, "hub"), os.DirFS(hub.data)))
	// No private key is committed: the hub makes a new CA.
	expect.OK(w.t, os.Remove(filepath.Join(packed, "hub", "ca.key")))
	w.Git("bundle", "create", "--quiet", filepath.Join(packed, "project.bundle"), "main")
	text, err := json.MarshalIndent(old, "", "  ")
	expect.OK(w.t, err)
	expect.OK(w.t, os.WriteFile(filepath.Join(packed, "recollection.json"), text, 0o600))
	w.wantNothingOfThisMachine(packed)

	var archive bytes.Buffer
	zipper := zip.NewWriter(&archive)
	expect.OK(w.t, zipper.AddFS(os.DirFS(packed)))
	expect.OK(w.t, zipper.Close())
	expect.OK(w.t, os.WriteFile(fixturePath(name), archive.Bytes(), 0o644))
}

func (w *world) wantNothingOfThisMachine(dir string) {
	machine, err := os.Hostname()
	expect.OK(w.t, err)
	expect.OK(w.t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		for _, private := range []string{w.t.Name(), bin, os.TempDir() + "/", machine} {
			// A very short name turns up by chance.
			if err == nil && !entry.IsDir() && len(private) > 4 && strings.Contains(w.read(path), private) {
				err = fmt.Errorf("%s holds %q", path, private)
			}
		}
		return err
	}))
}

// unpackFixture makes a fixture the world's repository and the data folder of its hub.
func (w *world) unpackFixture(name string) *recollection {
	w.t.Helper()
	archive, err := zip.OpenReader(fixturePath(name))
	expect.OK(w.t, err)
	defer archive.Close()
	expect.OK(w.t, os.CopyFS(w.scratch, archive))
	w.Git("fetch", "--quiet", filepath.Join(w.scratch, "project.bundle"), "main")
	w.Git("reset", "--quiet", "--hard", "FETCH_HEAD")
	old := &recollection{w: w}
	expect.OK(w.t, json.Unmarshal([]byte(w.read(filepath.Join(w.scratch, "recollection.json"))), old))
	return old
}

// wantWhole checks that the served hub still says all that it said.
func (old *recollection) wantWhole() {
	w := old.w
	w.t.Helper()
	for command, then := range old.Printed {
		if now := w.hub(strings.Fields(command)...).ok(); !covers(readOutput(now), readOutput(then)) {
			w.t.Errorf("hub %s printed\n%s\nand now prints\n%s", command, then, now)
		}
	}
	wantEqual(w.t, "the admin's token", old.token("admin"), strings.TrimSpace(w.read(filepath.Join(w.scratch, "hub", "admin.token"))))
}

// token returns an old token with today's address and CA.
func (old *recollection) token(name string) string {
	token, err := auth.ParseToken(old.w.read(filepath.Join(old.w.scratch, "hub", "admin.token")))
	expect.OK(old.w.t, err)
	token.Secret = old.Secrets[name]
	return token.Encode()
}

// wantFinished finishes the unfinished runs, with nothing done twice.
func (old *recollection) wantFinished() {
	w := old.w
	w.t.Helper()
	w.with("FELLOE_TOKEN=" + old.token("fleet")).worker("bob")
	w.run().exit(0)
	w.wantCalls("implement:2 review:2 implement:3 review:3 final:")
	w.wantWork(branch, "half.txt", "task-1.txt", "task-2.txt", "task-3.txt")
	w.hub("answer", "q1", "Blue").ok()
	w.hub("watch", "r2").exit(0)
	wantText(w.t, w.last("implement:asks").saw("prompt"), "Which colour?", "Blue")
	w.hub("fetch", "r1").ok()
	w.wantWork("done", "task-done.txt")
}

// readOutput returns the JSON values of a command's output, or else its text.
func readOutput(text string) (values []any) {
	for decoder := json.NewDecoder(strings.NewReader(text)); decoder.More(); {
		var value any
		if decoder.Decode(&value) != nil {
			return []any{text}
		}
		values = append(values, value)
	}
	return values
}

// covers allows later versions new fields, and new entries at the end of a list.
func covers(now, then any) bool {
	switch then := then.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range then {
			if !covers(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		entries, _ := now.([]any)
		for i, value := range then {
			if i >= len(entries) || !covers(entries[i], value) {
				return false
			}
		}
		return true
	}
	return reflect.DeepEqual(now, then)
}
