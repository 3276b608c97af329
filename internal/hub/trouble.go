package hub

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/disk"
	"github.com/felloe-hq/felloe/internal/hub/store"
)

// complaintPause spaces the complaints about a trouble that lasts.
const complaintPause = 30 * time.Second

// complaint is a trouble of the hub's own. It is no event, since the store may be what is in trouble.
type complaint struct {
	err error
	at  time.Time
}

// textFor keeps the cause from a token that is limited to projects, since it may name what belongs to any.
func (c *complaint) textFor(who *pb.Identity) string {
	text := "the hub is held up by a fault of its own: its operator finds the cause in its log"
	if len(who.GetProjects()) == 0 {
		text = c.err.Error()
	} else if full, is := errors.AsType[diskFull](c.err); is {
		text = full.advice()
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// complain logs a trouble, and has watchers told of it.
func (h *Hub) complain(err error) {
	last := h.complaint.Load()
	if last != nil && time.Since(last.at) < complaintPause {
		return
	}
	if h.complaint.CompareAndSwap(last, &complaint{err, time.Now()}) {
		h.config.Log.Error("work is held up", "error", err)
		h.committed.fire()
	}
}

// holdup is a write that failed through no fault of what it wrote, and is worth trying until it works.
// It does not unwrap, so that nothing takes it for a refusal.
type holdup struct{ error }

func (h *Hub) holdUp(err error) error {
	h.complain(err)
	return holdup{err}
}

// blameStore explains a commit that failed.
func (h *Hub) blameStore(err error) error {
	if disk.Refused(err) {
		return h.holdUp(diskFull{h.config.Dir, err})
	}
	return h.holdUp(fmt.Errorf("the hub cannot write to its store, and changed nothing: %w", err))
}

// blameDisk returns an error of git's as it is, unless the disk is full.
func (h *Hub) blameDisk(err error) error {
	if dir := filepath.Join(h.config.Dir, gitDir); disk.Explains(dir, err) {
		return h.holdUp(diskFull{dir, err})
	}
	return err
}

type diskFull struct {
	dir   string
	cause error
}

func (d diskFull) Error() string { return fmt.Sprintf("%s (%v)", d.advice(), d.cause) }

func (d diskFull) advice() string {
	return fmt.Sprintf("the hub's disk is full: make room in %s, and runs go on with nothing lost", d.dir)
}

// outlast repeats a step for as long as it is held up.
func outlast(ctx context.Context, step func() error) error {
	for {
		err := step()
		if _, held := errors.AsType[holdup](err); !held {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(insistPause):
		}
	}
}

// logFault logs an error that needs an operator. The end of a term is none, and its host logs it.
func (h *Hub) logFault(message string, err error, fields ...any) {
	if !errors.Is(err, store.ErrNotLeading) {
		h.config.Log.Error(message, append(fields, "error", err)...)
	}
}
