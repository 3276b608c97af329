// Package hub owns all state. One writer applies commands, commits them with
// their events as a group, and only then acts on them.
//
// Its exported methods are the calls of the API. They expect a caller in their context: see WithCaller.
package hub

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/hub/joblog"
	"github.com/felloe-hq/felloe/internal/hub/repo"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// DefaultLease is how long a silent worker keeps its job, unless Config says otherwise.
const DefaultLease = time.Minute

// maxGroup bounds how many commands share a commit, and so how long the first of them waits.
const maxGroup = 512

// Config describes a hub.
type Config struct {
	Store *store.Store
	// Dir holds the git repositories and the logs.
	Dir string
	// Local means that the hub is served inside a user's command, and has a worker only while "hub run" lends it one.
	Local bool
	// Lease is how long a silent worker keeps its job. After that, its results are refused.
	Lease time.Duration
	// Addresses and CA go into the tokens that the hub issues.
	Addresses []string
	CA        auth.Fingerprint
	// Retention says how long ended runs and their logs are kept. Nil means for ever.
	Retention *pb.Retention
	// Version is the program's.
	Version string
	Log     *slog.Logger
}

// Hub is the state machine with its scheduler and merge queue.
type Hub struct {
	config  Config
	store   *store.Store
	repos   *repo.Shelf
	logs    *joblog.Logs
	fleet   *fleet
	metrics *metrics

	streams  streams
	refusals refusals

	commands chan command
	stopped  chan struct{}
	// committed wakes watchers, and progressed those who also follow what agents are doing.
	committed, progressed signal
	// posted wakes the outbox.
	posted signal
	// complaint is the latest. Its trouble may be over.
	complaint atomic.Pointer[complaint]

	// One backup and one pruning run at a time.
	backingUp, pruning sync.Mutex

	// The rest belongs to the writer.
	ctx      context.Context
	children sync.WaitGroup
	plans    map[string]*ordered
	machines map[string]workflow.Machine
	alarms   map[alarm]*time.Timer
	drafting map[string]bool
}

// New returns a hub that does nothing until Run is called.
func New(config Config) *Hub {
	h := &Hub{
		config: config, store: config.Store, machines: map[string]workflow.Machine{},
		repos: repo.NewShelf(filepath.Join(config.Dir, gitDir)), logs: joblog.New(filepath.Join(config.Dir, logsDir)),
		commands: make(chan command), stopped: make(chan struct{}),
		plans: map[string]*ordered{}, alarms: map[alarm]*time.Timer{}, drafting: map[string]bool{},
	}
	h.fleet, h.metrics = newFleet(config.Lease, h.expire), newMetrics(h)
	return h
}

type command struct {
	actor string
	apply func(*change) error
	done  chan error
}

// Run is the writer. It returns when ctx ends and all that it started has stopped.
func (h *Hub) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	h.ctx = ctx
	defer func() {
		cancel()
		close(h.stopped)
		for _, timer := range h.alarms {
			timer.Stop()
		}
		h.fleet.close()
		h.children.Wait()
	}()
	h.dropSpools()
	recovery := command{actor: hubActor, apply: (*change).recover, done: make(chan error, 1)}
	h.commit([]command{recovery})
	if err := <-recovery.done; err != nil {
		return fmt.Errorf("take up the stored runs: %w", err)
	}
	h.children.Go(func() { h.deliver(ctx) })
	h.children.Go(func() { h.retain(ctx) })
	for {
		select {
		case <-ctx.Done():
			return nil
		case first := <-h.commands:
			h.commit(h.gather(first))
		}
	}
}

// gather groups a command with those that queued up during the last commit. It never waits.
func (h *Hub) gather(first command) []command {
	group := []command{first}
	for len(group) < maxGroup {
		select {
		case next := <-h.commands:
			group = append(group, next)
		default:
			return group
		}
	}
	return group
}

// commit applies a group in one transaction. A command that fails leaves no trace and harms no other.
func (h *Hub) commit(group []command) {
	results := make([]error, len(group))
	var effects []func()
	err := h.store.Update(func(tx *store.Tx) error {
		offer := false
		try := func(actor string, apply func(*change) error) error {
			c := h.newChange(tx, actor)
			if err := tx.Try(func() error { return c.complete(apply) }); err != nil {
				return err
			}
			effects, offer = append(effects, c.effects...), offer || c.offer
			return c.refusal
		}
		for i, cmd := range group {
			results[i] = try(cmd.actor, cmd.apply)
		}
		if offer {
			if err := try(hubActor, (*change).dispatch); err != nil {
				h.config.Log.Error("cannot hand out jobs", "error", err)
			}
		}
		return nil
	})
	if err == nil {
		for _, effect := range effects {
			effect()
		}
		h.committed.fire()
	}
	for i, cmd := range group {
		if errors.Is(err, store.ErrNotLeading) {
			// The commit may have been made. Its caller asks the next leader, which knows.
			results[i] = fmt.Errorf("%w: %w", errStopping, err)
		} else if err != nil {
			results[i] = h.blameStore(err)
		}
		cmd.done <- results[i]
	}
}

// do has the writer apply a command, and returns once it is durable or has failed.
func (h *Hub) do(ctx context.Context, actor string, apply func(*change) error) error {
	cmd := command{actor: actor, apply: apply, done: make(chan error, 1)}
	select {
	case h.commands <- cmd:
		return <-cmd.done
	case <-h.stopped:
		return errStopping
	case <-ctx.Done():
		return ctx.Err()
	}
}

// insistPause spaces the tries of a command that must not be lost, as while the disk is full.
const insistPause = time.Second

// insist applies a command of the hub's own, trying until it is durable or the hub stops.
func (h *Hub) insist(apply func(*change) error) {
	for {
		err := h.do(context.Background(), hubActor, apply)
		if err == nil || errors.Is(err, errStopping) {
			return
		}
		h.complain(err)
		select {
		case <-h.stopped:
			return
		case <-time.After(insistPause):
		}
	}
}

// signal lets any number of goroutines wait for the next occurrence of something.
type signal struct {
	mu   sync.Mutex
	next chan struct{}
}

func (s *signal) wait() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

func (s *signal) fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}
