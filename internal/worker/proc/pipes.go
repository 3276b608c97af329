package proc

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"reflect"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// drainTime is how long a process that escaped the tree may hold a pipe open.
	drainTime = 250 * time.Millisecond
	// maxPipeSize is the most that a pipe can hold.
	maxPipeSize = 1 << 20
)

// pipes connects a child's streams. With those of os/exec, Wait would not
// return until every grandchild had closed them.
type pipes struct {
	input   *os.File
	outputs []*os.File
	// lent are the child's ends.
	lent    []*os.File
	copying sync.WaitGroup
	// keepOpen spares processes that live on the SIGPIPE of a closed pipe.
	keepOpen atomic.Bool
}

// start starts cmd with the streams of c, and calls heard whenever it prints.
func (p *pipes) start(cmd *exec.Cmd, c Command, heard func()) (err error) {
	defer func() {
		for _, end := range p.lent {
			end.Close()
		}
	}()
	if cmd.Stdout, err = p.output(c.Stdout, heard); err != nil {
		return err
	}
	if reflect.ValueOf(c.Stdout).Comparable() && c.Stdout == c.Stderr {
		cmd.Stderr = cmd.Stdout
	} else if cmd.Stderr, err = p.output(c.Stderr, heard); err != nil {
		return err
	}
	if c.Stdin != nil {
		if cmd.Stdin, err = p.feed(c.Stdin); err != nil {
			return err
		}
	}
	return cmd.Start()
}

func (p *pipes) feed(from io.Reader) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.input, p.lent = w, append(p.lent, r)
	// Not waited for, since a Read of from cannot be interrupted.
	go func() {
		_, _ = io.Copy(w, from) // The child is free to stop reading.
		w.Close()
	}()
	return r, nil
}

func (p *pipes) output(to io.Writer, heard func()) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if to == nil {
		to = io.Discard
	}
	p.outputs, p.lent = append(p.outputs, r), append(p.lent, w)
	p.copying.Go(func() {
		drain(r, to, heard)
		if !p.keepOpen.Load() || r.SetReadDeadline(time.Time{}) != nil {
			r.Close()
			return
		}
		// It ends with the last of those processes.
		go func() {
			_, _ = io.Copy(io.Discard, r)
			r.Close()
		}()
	})
	return w, nil
}

func drain(from *os.File, to io.Writer, heard func()) {
	pass := func(buf []byte) error {
		n, err := from.Read(buf)
		if n > 0 {
			heard()
			_, _ = to.Write(buf[:n])
		}
		return err
	}
	buf := make([]byte, 32<<10)
	var err error
	for err == nil {
		err = pass(buf)
	}
	// A slow writer may have used up the time, so take what is still in the pipe.
	if errors.Is(err, os.ErrDeadlineExceeded) && from.SetReadDeadline(time.Now().Add(drainTime)) == nil {
		_ = pass(make([]byte, maxPipeSize))
	}
}

// close returns once all that the ended tree printed has been passed on.
func (p *pipes) close() {
	if p.input != nil {
		p.input.Close()
	}
	for _, r := range p.outputs {
		_ = r.SetReadDeadline(time.Now().Add(drainTime)) // Fails only when already drained.
	}
	p.copying.Wait()
}
