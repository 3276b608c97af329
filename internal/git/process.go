package git

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/felloe-hq/felloe/internal/watchdog"
)

const (
	// stopGrace is the time between SIGTERM, on which git removes its lock files, and SIGKILL.
	stopGrace = time.Second
	// lingerLimit is how long a program that git leaves behind may hold its output open.
	lingerLimit = 200 * time.Millisecond
	// maxPipe is the most that a pipe holds.
	maxPipe = 1 << 20
)

// runProcess runs a command that leads a process group. Once ctx has ended it kills the group and returns within
// seconds, though a process be stuck in the kernel or a call of stdin or stdout be blocked. It begins no further such call.
// The error of stdin or stdout is returned instead of the command's complaint about the broken pipe.
func runProcess(ctx context.Context, cmd *exec.Cmd, stdin io.Reader, stdout, stderr io.Writer) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	outRead, outWrite, outErr := os.Pipe()
	errRead, errWrite, err := os.Pipe()
	defer outRead.Close()
	defer errRead.Close()
	cmd.Stdout, cmd.Stderr = outWrite, errWrite
	var input io.WriteCloser
	if err = errors.Join(outErr, err); err == nil && stdin != nil {
		input, err = cmd.StdinPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	_, _ = outWrite.Close(), errWrite.Close()
	if err != nil {
		return err
	}

	var (
		running               sync.WaitGroup
		exitErr, inErr, wrote error
	)
	exited, done := make(chan struct{}), make(chan struct{})
	if stdin != nil {
		running.Go(func() {
			inErr, _ = pump(ctx, input, stdin) // Git need not read it all.
			_ = input.Close()
		})
	}
	running.Go(func() { wrote = drain(ctx, stdout, outRead) })
	running.Go(func() { _ = drain(ctx, stderr, errRead) })
	go func() {
		exitErr = cmd.Wait()
		close(exited)
		deadline := time.Now().Add(lingerLimit)
		_, _ = outRead.SetReadDeadline(deadline), errRead.SetReadDeadline(deadline) // They may be closed already.
		running.Wait()
		close(done)
	}()

	select {
	case <-exited:
	case <-ctx.Done():
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM)
		awaitBriefly(exited)
		// A filter or a signer may outlive git.
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}
	select {
	case <-done:
	case <-ctx.Done():
		awaitBriefly(done)
		return ctx.Err()
	}
	if inErr != nil || wrote != nil {
		return errors.Join(inErr, wrote)
	}
	return exitErr
}

func awaitBriefly(event <-chan struct{}) {
	select {
	case <-event:
	case <-time.After(stopGrace):
	}
}

type pumpBuffer [32 << 10]byte

// buffers are reused, since each command needs two or three, and fresh memory costs more than most of them copy.
var buffers = sync.Pool{New: func() any { return new(pumpBuffer) }}

// pump is io.Copy that tells the two sides' errors apart, and ends with ctx.
func pump(ctx context.Context, to io.Writer, from io.Reader) (readErr, writeErr error) {
	buffer := buffers.Get().(*pumpBuffer)
	defer buffers.Put(buffer)
	for ctx.Err() == nil {
		n, err := from.Read(buffer[:])
		if n > 0 && ctx.Err() == nil {
			if _, err := to.Write(buffer[:n]); err != nil {
				return nil, err
			}
			watchdog.Moved(ctx)
		}
		if errors.Is(err, io.EOF) {
			return nil, nil
		} else if err != nil {
			return err, nil
		}
	}
	return ctx.Err(), nil
}

// drain copies all that git wrote to a pipe, however slow the writer, and closes the pipe.
func drain(ctx context.Context, to io.Writer, pipe *os.File) error {
	defer pipe.Close()
	readErr, writeErr := pump(ctx, to, pipe)
	if !errors.Is(readErr, os.ErrDeadlineExceeded) {
		return errors.Join(readErr, writeErr)
	}
	// Git has exited, so the rest is in the pipe, and one read that does not wait takes it.
	raw, err := pipe.SyscallConn()
	if err != nil {
		return err
	}
	rest, n := make([]byte, maxPipe), 0
	if err := raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), rest) }); err != nil || n <= 0 {
		return err
	}
	_, err = to.Write(rest[:n])
	return err
}
