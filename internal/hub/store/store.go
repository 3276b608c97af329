// Package store keeps the hub's records and their indexes in an ordered key-value database.
package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"
)

// maxKey is within what both back ends can index, and several times what the limits on names allow.
const maxKey = 2048

// database is what a back end provides. Records and indexes are written once, on top of it.
type database interface {
	view(func(keyValues) error) error
	// update commits durably what the function wrote if it returns nil. After an error nothing
	// has changed, except that after ErrNotLeading or ErrDamaged only the next opening of the store can tell.
	update(func(keyValues) error) error
	// checkPages reads every page, for damage that other reads would pass over.
	checkPages() error
	// resign lets another hub take over, if there can be one.
	resign(why error)
	watch(context.Context) error
	close() error
}

// keyValues is one transaction of a database. The slices that it returns die with it.
type keyValues interface {
	get(key []byte) ([]byte, error)
	// set deletes the key when value is nil.
	set(key, value []byte) error
	// scan yields, in order, the entries from start on for as long as yield returns true.
	scan(start []byte, yield func(key, value []byte) bool) error
}

// Store is an open store. Any number of readers may run beside its one writer.
type Store struct {
	// StallLimit is how long an Update may take before Health says so, and a hub that leads others resigns.
	StallLimit time.Duration

	db     database
	health *health
}

// Watch returns nil when ctx ends, or ErrNotLeading when this hub has lost the right to use the store.
func (s *Store) Watch(ctx context.Context) error { return s.db.watch(ctx) }

// Close releases the store.
func (s *Store) Close() error { return s.db.close() }

// View reads one consistent state. It must be brief: an open reader can hold up the writer.
func (s *Store) View(read func(*Tx) error) error {
	return s.db.view(func(kv keyValues) error {
		tx := &Tx{kv: kv}
		return tx.verdict(read(tx))
	})
}

var errUnchanged = errors.New("nothing to commit")

// Update commits what write does, durably, unless it fails.
func (s *Store) Update(write func(*Tx) error) error {
	defer s.timeUpdate()()
	return s.commit(write)
}

func (s *Store) commit(write func(*Tx) error) error {
	err := s.db.update(func(kv keyValues) error {
		tx := &Tx{kv: kv}
		if err := tx.verdict(write(tx)); err != nil {
			return err
		}
		if len(tx.undo) == 0 {
			return errUnchanged
		}
		return nil
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

// Tx is a transaction. Its methods return no errors: the first fault is kept,
// and fails the enclosing Try, View or Update.
type Tx struct {
	kv    keyValues
	fault error
	undo  []entry
}

type entry struct{ key, value []byte }

// Fail records a fault, which discards the enclosing Try or transaction.
func (tx *Tx) Fail(err error) {
	if tx.fault == nil {
		tx.fault = err
	}
}

// Failed reports whether a fault has been recorded.
func (tx *Tx) Failed() bool { return tx.fault != nil }

// verdict prefers a fault, since the caller's error may be only its consequence.
func (tx *Tx) verdict(err error) error {
	if tx.fault != nil {
		return tx.fault
	}
	return err
}

// Try undoes what step wrote if it fails, so that many commands can share one commit.
func (tx *Tx) Try(step func() error) error {
	if tx.fault != nil {
		return tx.fault
	}
	mark := len(tx.undo)
	err := tx.verdict(step())
	if err != nil {
		tx.fault = nil
		for _, old := range slices.Backward(tx.undo[mark:]) {
			tx.Fail(tx.kv.set(old.key, old.value))
		}
		tx.undo = tx.undo[:mark]
	}
	return err
}

func (tx *Tx) get(key []byte) []byte {
	value, err := tx.kv.get(key)
	tx.Fail(err)
	return value
}

// set deletes the key when value is nil or empty.
func (tx *Tx) set(key, value []byte) {
	old := tx.get(key)
	if bytes.Equal(old, value) {
		return
	}
	if len(key) > maxKey {
		tx.Fail(fmt.Errorf("a key of %d bytes is longer than the store's limit of %d", len(key), maxKey))
		return
	}
	if len(value) == 0 {
		value = nil
	}
	tx.undo = append(tx.undo, entry{key, bytes.Clone(old)})
	tx.Fail(tx.kv.set(key, value))
}

// under yields the entries whose keys have a prefix, with that prefix cut off,
// from the remainder start on. The loop's body must not write.
func (tx *Tx) under(prefix []byte, start string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		tx.Fail(tx.kv.scan(append(slices.Clip(prefix), start...), func(key, value []byte) bool {
			rest, inside := bytes.CutPrefix(key, prefix)
			return inside && yield(string(rest), value)
		}))
	}
}
