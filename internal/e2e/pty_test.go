package e2e

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/felloe-hq/felloe/internal/expect"
)

// terminal is a process on a pseudo-terminal of its own. Its stdout has all that it wrote there.
type terminal struct {
	*process
	master *os.File
	found  term.State
}

// atTerminal starts a program of the world's PATH in a window of 110 by 30.
func (w *world) atTerminal(program string, args ...string) *terminal {
	w.t.Helper()
	master, slave, err := pty.Open()
	expect.OK(w.t, err)
	p := &process{
		t: w.t, name: program + " " + strings.Join(args, " "), cmd: exec.Command(filepath.Join(bin, program), args...),
		stdout: newOutput(), ended: make(chan struct{}),
	}
	p.stderr = p.stdout
	tty := &terminal{process: p, master: master}
	tty.found = tty.settings()
	tty.resize(110, 30)
	p.cmd.Dir, p.cmd.Env = w.Dir, append([]string{"TERM=xterm"}, w.env...)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = slave, slave, slave, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	expect.OK(w.t, p.cmd.Start())
	expect.OK(w.t, slave.Close())
	go func() {
		_, _ = io.Copy(p.stdout, master) // It ends with an error, once the other side is closed.
		_ = p.cmd.Wait()                 // exit reads the status.
		close(p.ended)
	}()
	w.t.Cleanup(func() { _ = master.Close() })
	w.t.Cleanup(p.finish)
	return tty
}

func (w *world) runAtTerminal() *terminal {
	w.t.Helper()
	return w.atTerminal("hub", "run", change, "--agent-cmd", agentCmd)
}

func (tty *terminal) resize(width, height uint16) {
	expect.OK(tty.t, pty.Setsize(tty.master, &pty.Winsize{Cols: width, Rows: height}))
}

func (tty *terminal) press(keys string) {
	tty.t.Helper()
	_, err := tty.master.WriteString(keys)
	expect.OK(tty.t, err)
}

func (tty *terminal) settings() term.State {
	state, err := term.GetState(int(tty.master.Fd()))
	expect.OK(tty.t, err)
	return *state
}

// wantAsFound checks that the terminal has its settings back, and that nothing is left of the view.
func (tty *terminal) wantAsFound() {
	tty.t.Helper()
	if now := tty.settings(); now != tty.found {
		tty.t.Errorf("the terminal was %v, and is left %v", tty.found, now)
	}
	wantNoText(tty.t, tty.screen(), "░", "TITLE")
	sent := tty.stdout.String()
	wantEqual(tty.t, "ends of the paste mode", strings.Count(sent, ansi.ResetModeBracketedPaste), strings.Count(sent, ansi.SetModeBracketedPaste))
}

// sees waits until the screen matches a pattern, and returns the screen.
func (tty *terminal) sees(pattern string) string {
	tty.t.Helper()
	wanted, timeout := regexp.MustCompile(pattern), time.After(patience)
	for over := false; ; {
		_, grown := tty.stdout.read()
		screen := tty.screen()
		if wanted.MatchString(screen) {
			return screen
		}
		if over {
			tty.t.Fatalf("%s never showed %q:\n%s", tty.name, pattern, screen)
		}
		select {
		case <-grown:
		case <-tty.ended:
			over = true
		case <-timeout:
			over = true
		}
	}
}

var (
	terminalToken = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]|\x1b(\[[0-9;?]*)?$|[\x00-\x1f\x7f-\x9f]|[^\x00-\x1f\x7f-\x9f]+`)
	viewsStyle    = regexp.MustCompile(`^\x1b(\[(1|2|3[1236]|33;1)?m|\[\?(7|2004)[hl]|(\[[0-9;?]*)?)$`)
)

// screen plays the output on a page of endless size. It fails the test on any control sequence but the few that the view is made of.
func (tty *terminal) screen() string {
	tty.t.Helper()
	lines, row, column := []string{""}, 0, 0
	for _, token := range terminalToken.FindAllString(tty.stdout.String(), -1) {
		count, _ := strconv.Atoi(strings.Trim(token, "\x1b[AC"))
		switch sequence := strings.HasPrefix(token, "\x1b["); {
		case viewsStyle.MatchString(token):
		case token == "\r":
			column = 0
		case token == "\n":
			if row++; row == len(lines) {
				lines = append(lines, "")
			}
		case sequence && strings.HasSuffix(token, "A"):
			row -= max(count, 1)
		case sequence && strings.HasSuffix(token, "C"):
			column += max(count, 1)
		case token == "\x1b[J":
			lines = lines[:row+1]
			fallthrough
		case token == "\x1b[K":
			lines[row] = ansi.Truncate(lines[row], column, "")
		case strings.ContainsFunc(token, unicode.IsControl):
			tty.t.Fatalf("%s sent the terminal %q", tty.name, token)
		default:
			end := column + ansi.StringWidth(token)
			lines[row], column = ansi.Truncate(lines[row], column, "")+token+ansi.TruncateLeft(lines[row], end, ""), end
		}
	}
	return strings.TrimRight(strings.Join(lines, "\n"), "\n")
}
