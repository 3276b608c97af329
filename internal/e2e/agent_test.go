package e2e

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

// agent scripts the agent with the arms of a shell "case" on "JOB:TASK", such as
// `review:2) reject F1 "no tests" ;;`. It does well any job that no arm matches.
func (w *world) agent(arms string) {
	w.t.Helper()
	verbs, err := os.ReadFile("testdata/verbs.sh")
	expect.OK(w.t, err)
	gittest.At(w.t, w.scratch).Write(files{
		"verbs.sh": string(verbs),
		"agent.sh": script("record\ncase $FELLOE_JOB:$FELLOE_TASK in\n" + arms + "\n*) behave ;;\nesac\n"),
	})
}

// script makes a command, such as a check, that can use the agent's verbs.
func script(body string) string { return `. "$E2E/verbs.sh"; ` + body }

// call is one time that the scripted agent ran.
type call struct {
	w *world
	// name is "JOB:TASK".
	name, round, tier, worker, dir string
}

// saw returns what the agent was given: its "prompt", "brief", "diff", "findings",
// "criteria", "env", working "directory", or the "files" at the top of that.
func (c call) saw(what string) string {
	c.w.t.Helper()
	return c.w.read(filepath.Join(c.dir, cmp.Or(givenFiles[what], what)))
}

// givenFiles keep their names, so that one process copies them all.
var givenFiles = map[string]string{"brief": "brief.md", "diff": "changes.diff", "findings": "findings.json", "criteria": "criteria.json", "alarms": "alarms.json"}

// calls returns the agent's calls whose "JOB:TASK" starts with prefix, in order.
func (w *world) calls(prefix string) []call {
	w.t.Helper()
	log, err := os.ReadFile(filepath.Join(w.scratch, "calls"))
	if !errors.Is(err, fs.ErrNotExist) {
		expect.OK(w.t, err)
	}
	var calls []call
	for line := range strings.Lines(string(log)) {
		if f := strings.Split(strings.TrimSuffix(line, "\n"), "\t"); strings.HasPrefix(f[0], prefix) {
			calls = append(calls, call{w, f[0], f[1], f[2], f[3], f[4]})
		}
	}
	return calls
}

// last returns the latest call whose "JOB:TASK" starts with prefix.
func (w *world) last(prefix string) call {
	w.t.Helper()
	calls := w.calls(prefix)
	if len(calls) == 0 {
		w.t.Fatalf("the agent was never called for %s", prefix)
	}
	return calls[len(calls)-1]
}

// wantCalls checks every call so far against a list of "JOB:TASK" parted by spaces.
func (w *world) wantCalls(want string) {
	w.t.Helper()
	var got []string
	for _, c := range w.calls("") {
		got = append(got, c.name)
	}
	wantEqual(w.t, "the agent's calls", strings.Join(got, " "), strings.Join(strings.Fields(want), " "))
}

// held is a script that is stopped at the verb "hold".
type held struct {
	w       *world
	in, out *os.File
}

// held waits until a script reaches "hold NAME", and fails at once if a process that it depends on ends first.
func (w *world) held(name string, by *process) *held {
	w.t.Helper()
	h, path := &held{w: w}, filepath.Join(w.scratch, "hold-"+name)
	// Whichever side comes first makes the pipes.
	_, _ = syscall.Mkfifo(path+".in", 0o600), syscall.Mkfifo(path+".out", 0o600)
	opened := make(chan error, 1)
	go func() {
		var inErr, outErr error
		h.in, inErr = os.OpenFile(path+".in", os.O_WRONLY, 0)
		h.out, outErr = os.Open(path + ".out")
		opened <- errors.Join(inErr, outErr)
	}()
	select {
	case err := <-opened:
		expect.OK(w.t, err)
	case <-by.ended:
		w.t.Fatalf("%s ended before a script reached \"hold %s\"", by.name, name)
	case <-time.After(patience):
		w.t.Fatalf("no script reached \"hold %s\"", name)
	}
	w.t.Cleanup(func() { _, _ = h.in.Close(), h.out.Close() })
	return h
}

// release lets the script go on.
func (h *held) release() {
	h.w.t.Helper()
	expect.OK(h.w.t, h.in.Close())
}

// wantStopped waits until the product has ended the script.
func (h *held) wantStopped() {
	h.w.t.Helper()
	gone := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, h.out)
		close(gone)
	}()
	select {
	case <-gone:
	case <-time.After(patience):
		h.w.t.Fatal("the agent was left running")
	}
}
