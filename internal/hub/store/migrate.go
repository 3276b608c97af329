package store

import (
	"errors"
	"fmt"
	"strconv"
)

// Format is the version of the layout that this package reads and writes.
const Format = 1

// ErrUpgrade means that a store is of a format that only a later hub reads.
var ErrUpgrade = errors.New("upgrade the hub")

// migration rewrites a store from one format to the next.
type migration func(*Tx) error

// migrations returns the steps from format 1 to Format, in order. A change of the layout that old records or
// old hubs would get wrong adds a step here, raises Format, and adds a fixture of the new format.
// internal/e2e/fixture_test.go says how to write one.
func migrations() []migration { return nil }

// open brings a database to the newest format in one transaction, so that a crash or a failing step changes nothing.
func open(db database, health *health, name string, steps []migration) (*Store, error) {
	s := &Store{StallLimit: defaultStallLimit, db: db, health: health}
	err := s.commit(func(tx *Tx) error {
		format, err := checkFormat(tx.get(key(formatKey)), name, steps)
		if err != nil {
			return err
		}
		for ; format <= len(steps); format++ {
			if err := tx.verdict(steps[format-1](tx)); err != nil {
				tx.fault = nil
				return fmt.Errorf("migrate %s from format %d to %d: %w; nothing was changed, and the earlier version of the hub still reads it", name, format, format+1, err)
			}
		}
		tx.set(key(formatKey), []byte(strconv.Itoa(format)))
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, db.close())
	}
	return s, nil
}

// checkFormat returns a store's format if the steps lead on from it. A new store has the newest.
func checkFormat(stored []byte, name string, steps []migration) (int, error) {
	newest := len(steps) + 1
	if stored == nil {
		return newest, nil
	}
	format, err := strconv.Atoi(string(stored))
	if err != nil || format < 1 || format > newest {
		return 0, fmt.Errorf("%s has store format %.20s, and this hub reads up to format %d: %w; nothing was changed", name, stored, newest, ErrUpgrade)
	}
	return format, nil
}
