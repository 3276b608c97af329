package e2e

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/felloe-hq/felloe/internal/expect"
)

// shim is a folder that leads one program's PATH, with testdata/git-shim.sh in it as git.
type shim struct {
	w   *world
	dir string
}

// lifeline is a pipe that every git behind a shim holds open while it lives, as does a script that opens "$E2E/alive".
type lifeline struct {
	w    *world
	pipe *os.File
}

// lifeline must be made before any shim is used.
func (w *world) lifeline() lifeline {
	w.t.Helper()
	path := filepath.Join(w.scratch, "alive")
	expect.OK(w.t, syscall.Mkfifo(path, 0o600))
	pipe, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	expect.OK(w.t, err)
	w.t.Cleanup(func() { _ = pipe.Close() })
	return lifeline{w, pipe}
}

// wantSlack waits until no process holds the pipe.
func (l lifeline) wantSlack() {
	l.w.t.Helper()
	_ = l.pipe.SetReadDeadline(time.Now().Add(patience)) // Where pipes have none, the read does not wait.
	if _, err := l.pipe.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		l.w.t.Errorf("a process is left running: %v", err)
	}
}

func (w *world) shim(name string) shim {
	w.t.Helper()
	s := shim{w, w.folder("shim-" + name)}
	script, err := filepath.Abs("testdata/git-shim.sh")
	expect.OK(w.t, errors.Join(err, os.Symlink(script, filepath.Join(s.dir, "git"))))
	return s
}

// through returns the same world with the shim for git.
func (w *world) through(s shim) *world { return w.with("PATH=" + s.dir + ":" + bin) }

// sendTo sends later commands to a hub that a variant of the world serves.
func (w *world) sendTo(hub *server) {
	w.setenv("FELLOE_TOKEN=" + hub.token)
	w.remote = true
}

// aim names the only process that a trap may kill.
func (s shim) aim(p *process) { s.w.in(s.dir).Write(files{"pid": fmt.Sprintln(p.cmd.Process.Pid)}) }

// arm sets a trap at a point such as "after-update-ref".
func (s shim) arm(point string) { s.w.in(s.dir).Write(files{point: ""}) }

// sprung lists the points at which the program was killed.
func (s shim) sprung() []string {
	points, err := os.ReadFile(filepath.Join(s.dir, "sprung"))
	if !errors.Is(err, fs.ErrNotExist) {
		expect.OK(s.w.t, err)
	}
	return strings.Fields(string(points))
}
