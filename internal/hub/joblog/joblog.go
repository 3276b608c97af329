// Package joblog keeps what agents and checks print, in capped files outside the store.
package joblog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// MaxAttemptBytes is how much of one attempt's output is kept.
const MaxAttemptBytes = 8 << 20

// Name names a log: a task's, or with no task the log of a run's own jobs.
type Name struct{ RunID, TaskID string }

// Logs is a folder of logs.
type Logs struct {
	dir string

	mu sync.Mutex
	// grown holds, for each log that someone follows, a channel that closes when it grows.
	grown map[Name]chan struct{}
}

// New returns the logs in a folder.
func New(dir string) *Logs { return &Logs{dir: dir, grown: map[Name]chan struct{}{}} }

// A task's id holds text from a plan, so it is written in hexadecimal.
func (l *Logs) path(name Name) string {
	return filepath.Join(l.dir, name.RunID, fmt.Sprintf("log-%x", name.TaskID))
}

// Append adds to a log. It is not synced: a log is no evidence.
func (l *Logs) Append(name Name, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(l.path(name)), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(l.path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	l.mu.Lock()
	defer l.mu.Unlock()
	if grown := l.grown[name]; grown != nil {
		close(grown)
		delete(l.grown, name)
	}
	return errors.Join(err, file.Close())
}

// Size returns how many bytes a run's logs take.
func (l *Logs) Size(runID string) (size int64, err error) {
	files, err := os.ReadDir(filepath.Join(l.dir, runID))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			size += info.Size()
		}
	}
	return size, err
}

// Remove deletes a run's logs.
func (l *Logs) Remove(runID string) error { return os.RemoveAll(filepath.Join(l.dir, runID)) }

// Copy writes a log to w from an offset on; with follow, until ctx ends.
func (l *Logs) Copy(ctx context.Context, w io.Writer, name Name, offset int64, follow bool) error {
	for {
		var grown <-chan struct{}
		if follow {
			grown = l.watch(name)
		}
		copied, err := l.copyFrom(w, name, offset)
		if err != nil || !follow {
			return err
		}
		offset += copied
		select {
		case <-grown:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *Logs) watch(name Name) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.grown[name] == nil {
		l.grown[name] = make(chan struct{})
	}
	return l.grown[name]
}

func (l *Logs) copyFrom(w io.Writer, name Name, offset int64) (int64, error) {
	file, err := os.Open(l.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	return io.Copy(w, file)
}
