package e2e

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
)

// patience only bounds a test that has already failed.
const patience = 3 * time.Minute

// process is a command that a test started. It is ended with the test, and its output shown if that failed.
type process struct {
	t              *testing.T
	name           string
	cmd            *exec.Cmd
	stdout, stderr *output
	ended          chan struct{}
}

// start starts a program of the world's PATH in the repository.
func (w *world) start(program string, args ...string) *process {
	w.t.Helper()
	argv := slices.Concat(w.wrapper, []string{filepath.Join(bin, program)}, args)
	p := &process{
		t: w.t, name: program + " " + strings.Join(args, " "), cmd: exec.Command(argv[0], argv[1:]...),
		stdout: newOutput(), stderr: newOutput(), ended: make(chan struct{}),
	}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = w.Dir, w.env, p.stdout, p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// A child that outlives a killed process can hold its output open.
	p.cmd.WaitDelay = 5 * time.Second
	expect.OK(w.t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // exit reads the status.
		close(p.ended)
	}()
	w.t.Cleanup(p.finish)
	return p
}

func (p *process) finish() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.t.Errorf("%s did not stop on SIGTERM", p.name)
		_ = p.cmd.Process.Signal(syscall.SIGQUIT)
		<-p.ended
	}
	if said := p.stderr.String(); strings.Contains(said, "WARNING: DATA RACE") || strings.Contains(said, "\ngoroutine ") {
		p.t.Errorf("%s crashed or raced", p.name)
	}
	if p.t.Failed() {
		p.t.Logf("$ %s (%v)\n%s%.3000s", p.name, p.cmd.ProcessState, p.stderr, p.stdout)
	}
}

// wait waits for the process to end, however it does.
func (p *process) wait() {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.t.Fatalf("%s did not end", p.name)
	}
}

// exit waits for the process to end with a status.
func (p *process) exit(want int) *process {
	p.t.Helper()
	p.wait()
	if p.cmd.ProcessState.ExitCode() != want {
		p.t.Fatalf("%s ended with %v, want status %d", p.name, p.cmd.ProcessState, want)
	}
	return p
}

// ok waits for the process to succeed, and returns its standard output, trimmed.
func (p *process) ok() string {
	p.t.Helper()
	return strings.TrimSpace(p.exit(0).stdout.String())
}

// result waits for the process to end with a status, and reads the result that it printed.
func (p *process) result(status int) *pb.RunResult {
	p.t.Helper()
	return decode(p.t, p.exit(status).stdout.String(), &pb.RunResult{})
}

// says checks that standard error holds every phrase.
func (p *process) says(phrases ...string) *process {
	p.t.Helper()
	wantText(p.t, p.stderr.String(), phrases...)
	return p
}

// await waits until one of the process's outputs matches a pattern, and returns the submatches.
func (p *process) await(out *output, pattern string) []string {
	p.t.Helper()
	wanted, timeout := regexp.MustCompile(pattern), time.After(patience)
	for over := false; ; {
		text, grown := out.read()
		if match := wanted.FindStringSubmatch(text); match != nil {
			return match
		}
		if over {
			p.t.Fatalf("%s never printed %q", p.name, pattern)
		}
		select {
		case <-grown:
		case <-p.ended:
			over = true
		case <-timeout:
			over = true
		}
	}
}

// interrupt is Ctrl-C, which a terminal sends to the whole process group.
func (p *process) interrupt() {
	p.t.Helper()
	expect.OK(p.t, syscall.Kill(-p.cmd.Process.Pid, syscall.SIGINT))
	p.wait()
}

// kill is kill -9.
func (p *process) kill() {
	p.t.Helper()
	expect.OK(p.t, p.cmd.Process.Kill())
	p.wait()
}

// output is a stream's text so far.
type output struct {
	mu    sync.Mutex
	text  strings.Builder
	grown chan struct{}
}

func newOutput() *output { return &output{grown: make(chan struct{})} }

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	close(o.grown)
	o.grown = make(chan struct{})
	return o.text.Write(data)
}

// read returns the text, and a channel that closes when there is more.
func (o *output) read() (string, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String(), o.grown
}

func (o *output) String() string {
	text, _ := o.read()
	return text
}
