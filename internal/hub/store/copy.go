package store

import "bytes"

// CopyTo writes one consistent state of the store into another, while the writer goes on.
func (s *Store) CopyTo(other *Store) error {
	return s.db.view(func(from keyValues) error {
		return other.db.update(func(to keyValues) (failed error) {
			err := from.scan(nil, func(key, value []byte) bool {
				failed = to.set(bytes.Clone(key), bytes.Clone(value))
				return failed == nil
			})
			if err != nil {
				return err
			}
			return failed
		})
	})
}
