package proc

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestMain lets the test binary play a worker, or a process that misbehaves.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "worker":
		_, err := Run(context.Background(), Command{
			Argv: Shell(`echo $$; "$SELF" daemon & wait`), Env: environ(), Stdout: os.Stdout, Owner: os.Getenv("OWNER"),
		})
		panic(err)
	case "stubborn":
		signal.Ignore(syscall.SIGTERM)
		fallthrough
	case "daemon":
		if _, err := syscall.Setsid(); err != nil {
			panic(err)
		}
		fmt.Println(os.Getpid())
		time.Sleep(time.Minute)
	default:
		m.Run()
	}
}

func environ(extra ...string) []string {
	self, _ := os.Executable()
	return Sandbox{}.Environ(nil, append(extra, "SELF="+self)...)
}

func alive(t *testing.T, pid int) bool {
	t.Helper()
	all, err := processes()
	if err != nil {
		t.Fatal(err)
	}
	return slices.ContainsFunc(all, func(p process) bool { return p.pid == pid })
}

func readPid(t *testing.T, from *bufio.Reader) int {
	t.Helper()
	line, _ := from.ReadString('\n')
	pid, err := strconv.Atoi(strings.TrimSpace(line))
	if err != nil {
		t.Fatalf("want a process id, got %q", line)
	}
	return pid
}

// running is a script that has printed a process id and may go on once its input ends.
type running struct {
	pid    int
	input  io.Closer
	cancel context.CancelCauseFunc
	done   chan error
}

func start(t *testing.T, script, owner string) running {
	t.Helper()
	ctx, cancel := context.WithCancelCause(t.Context())
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	t.Cleanup(func() { input.Close() })
	done := make(chan error, 1)
	go func() {
		_, err := Run(ctx, Command{Argv: Shell(script), Env: environ(), Stdin: stdin, Stdout: stdout, Owner: owner})
		stdout.Close()
		done <- err
	}()
	defer output.Close()
	return running{readPid(t, bufio.NewReader(output)), input, cancel, done}
}

func (r running) finish(t *testing.T) {
	t.Helper()
	r.input.Close()
	if err := <-r.done; err != nil {
		t.Error(err)
	}
}

func TestRunPassesStreamsDirectoryAndStatus(t *testing.T) {
	dir := t.TempDir()
	var stdout, stderr bytes.Buffer
	code, err := Run(t.Context(), Command{
		Argv: Shell(`read line; echo "$line $GIVEN $HOME"; echo "$PWD" >&2; exit 3`), Dir: dir, Env: []string{"GIVEN=yes"},
		Stdin: strings.NewReader("in\n"), Stdout: &stdout, Stderr: &stderr,
	})
	if code != 3 || err != nil || stdout.String() != "in yes \n" || stderr.String() != dir+"\n" {
		t.Errorf("got %d, %v, %q, %q", code, err, &stdout, &stderr)
	}
}

func TestOneWriterGetsBothStreamsInOrder(t *testing.T) {
	var both bytes.Buffer
	code, err := Run(t.Context(), Command{Argv: Shell(`echo 1; echo 2 >&2; echo 3; kill -9 $$`), Stdout: &both, Stderr: &both})
	if code != 137 || err != nil || both.String() != "1\n2\n3\n" {
		t.Errorf("got %d, %v, %q", code, err, &both)
	}
}

func TestWhatCannotStartIsAnError(t *testing.T) {
	for _, c := range []Command{{}, {Argv: []string{"/no/such/program"}}, {Argv: Shell("true"), Dir: "/no/such/folder"}} {
		if _, err := Run(t.Context(), c); !errors.Is(err, ErrStart) {
			t.Errorf("%v: got %v", c, err)
		}
	}
}

func TestNothingIsLeftAfterExitOrCancel(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"in the background":              `sleep 60 & echo $!`,
		"with no environment":            `env -i sh -c 'echo $$; exec sleep 60' &`,
		"an orphan in a new session":     `("$SELF" daemon &)`,
		"one that ignores SIGTERM":       `("$SELF" stubborn &)`,
		"with no mark, in a new session": `(env -i "$SELF" daemon; true) &`,
	} {
		t.Run(name+"/exit", func(t *testing.T) {
			t.Parallel()
			r := start(t, script+"\nread line", "")
			r.input.Close()
			if err := <-r.done; err != nil || alive(t, r.pid) {
				t.Errorf("error %v, alive %v", err, alive(t, r.pid))
			}
		})
		t.Run(name+"/cancel", func(t *testing.T) {
			t.Parallel()
			r := start(t, script+"\nread line", "")
			cause := errors.New("withdrawn")
			r.cancel(cause)
			if err := <-r.done; !errors.Is(err, cause) || alive(t, r.pid) {
				t.Errorf("error %v, alive %v", err, alive(t, r.pid))
			}
		})
	}
}

func TestDaemonThatIsStillStartingIsFound(t *testing.T) {
	if _, err := exec.LookPath("setsid"); err != nil {
		t.Skip("needs the setsid program")
	}
	// A long environment takes many reads, and an exec can come between two.
	env := environ("LONG=" + strings.Repeat("x", 100_000))
	for range 100 {
		var out bytes.Buffer
		if _, err := Run(t.Context(), Command{Argv: Shell(`setsid env env sleep 60 & echo $!`), Env: env, Stdout: &out}); err != nil {
			t.Fatal(err)
		}
		if pid := readPid(t, bufio.NewReader(&out)); alive(t, pid) {
			t.Fatalf("process %d is left", pid)
		}
	}
}

func TestCancelAsksBeforeItKills(t *testing.T) {
	farewell := t.TempDir() + "/farewell"
	r := start(t, `trap ': > "`+farewell+`"; exit' TERM; echo $$; while :; do sleep 1; done`, "")
	r.cancel(nil)
	if err := <-r.done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(farewell); err != nil {
		t.Error(err)
	}
}

func TestEscapedProcessCannotHoldRunOpen(t *testing.T) {
	t.Parallel()
	r := start(t, `(env -i "$SELF" daemon &); read line`, "")
	defer func() { _ = syscall.Kill(r.pid, syscall.SIGKILL) }()
	r.input.Close()
	if err := <-r.done; err != nil || !alive(t, r.pid) {
		t.Errorf("Run returned %v, and only once the process had gone: %v", err, !alive(t, r.pid))
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	const chatty = `while :; do echo .; sleep 0.02; done`
	for name, c := range map[string]struct {
		script        string
		timeout, idle time.Duration
		want          error
	}{
		"timeout":               {chatty, 50 * time.Millisecond, 0, ErrTimeout},
		"silence":               {`sleep 60`, time.Minute, 50 * time.Millisecond, ErrIdle},
		"output is no idleness": {chatty, 1500 * time.Millisecond, time.Second, ErrTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := Run(t.Context(), Command{Argv: Shell(c.script), Env: environ(), Timeout: c.timeout, IdleTimeout: c.idle})
			if !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
		})
	}
}

type slowWriter struct{ bytes int }

func (w *slowWriter) Write(p []byte) (int, error) {
	time.Sleep(2 * drainTime)
	w.bytes += len(p)
	return len(p), errors.New("and it fails too")
}

func TestSlowWriterLosesNothing(t *testing.T) {
	t.Parallel()
	var w slowWriter
	if _, err := Run(t.Context(), Command{Argv: Shell(`head -c 60000 /dev/zero`), Env: environ(), Stdout: &w}); err != nil || w.bytes != 60000 {
		t.Errorf("got %d bytes, %v", w.bytes, err)
	}
}

func TestChildIsOutsideTheTerminalsGroup(t *testing.T) {
	r := start(t, `echo $$; read line`, "")
	if group, err := syscall.Getpgid(r.pid); err != nil || group == syscall.Getpgrp() {
		t.Errorf("the child is in group %d, %v", group, err)
	}
	r.finish(t)
}

func TestReapEndsWhatAKilledWorkerLeftAndNothingElse(t *testing.T) {
	owner := t.TempDir()
	bystanders := []running{start(t, `echo $$; read line`, owner+"2"), start(t, `echo $$; read line`, "")}

	self, _ := os.Executable()
	worker := exec.Command(self, "worker")
	worker.Env = environ("OWNER=" + owner)
	stdout, err := worker.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := worker.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewReader(stdout)
	child, daemon := readPid(t, lines), readPid(t, lines)
	_ = worker.Process.Kill()
	_ = worker.Wait()

	for deadline := time.Now().Add(10 * time.Second); runtime.GOOS == "linux" && alive(t, child); {
		if time.Now().After(deadline) {
			t.Fatal("the child did not die with its worker")
		}
	}
	if !alive(t, daemon) {
		t.Fatal("there is nothing to reap")
	}
	if err := errors.Join(Reap(""), Reap(owner)); err != nil || alive(t, daemon) || alive(t, child) {
		t.Errorf("something is left: %v", err)
	}
	for _, r := range bystanders {
		if !alive(t, r.pid) {
			t.Error("another owner's process was ended")
		}
		r.finish(t)
	}
}

func TestMarkedProcessDoesNotCondemnASessionThatItOnlyJoined(t *testing.T) {
	terminal := process{identity{-10, 1}, 1, -10}
	editor := process{identity{-11, 2}, -10, -10}
	marked := process{identity{-12, 3}, -10, -10}
	child := process{identity{-13, 4}, -12, -10}
	got := (&tree{}).find([]process{terminal, editor, marked, child}, func(p process) bool { return p == marked })
	if !slices.Equal(got, []process{marked, child}) {
		t.Errorf("members = %v", got)
	}
}

func TestTailKeepsAValidEnd(t *testing.T) {
	tail := NewTail(5)
	for _, step := range [][2]string{{"ab", "ab"}, {"cdefghijklmnop", "lmnop"}, {"ééé", "éé"}, {"x\xffy", "éxy"}} {
		if n, _ := tail.Write([]byte(step[0])); n != len(step[0]) || tail.String() != step[1] || len(tail.buf) > 10 {
			t.Errorf("after %q: wrote %d, holds %q, want %q", step[0], n, tail, step[1])
		}
	}
}

func BenchmarkRun(b *testing.B) {
	for b.Loop() {
		if _, err := Run(b.Context(), Command{Argv: Shell(":")}); err != nil {
			b.Fatal(err)
		}
	}
}
