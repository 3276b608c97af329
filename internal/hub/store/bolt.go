package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const bucketName = "felloe"

// ErrInUse means that another process has the store open.
var ErrInUse = errors.New("the store is in use")

// OpenBolt opens, or creates, a store in a bbolt file.
func OpenBolt(path string) (*Store, error) { return openBolt(path, migrations()) }

func openBolt(path string, steps []migration) (*Store, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{
		// By default bbolt waits for its lock for ever. This tries once.
		Timeout:      time.Nanosecond,
		FreelistType: bolt.FreelistMapType,
		// Growing the map waits for every reader, so start with room.
		InitialMmapSize: 1 << 30,
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, ErrInUse
	}
	if err != nil {
		if id, _ := readPointer(path); id != "" {
			return nil, ErrInPostgres
		}
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return open(boltDB{db}, path, steps)
}

type boltDB struct{ db *bolt.DB }

func (b boltDB) view(read func(keyValues) error) error {
	return b.db.View(func(tx *bolt.Tx) error { return read(boltTx{tx.Bucket([]byte(bucketName))}) })
}

func (b boltDB) update(write func(keyValues) error) error {
	return b.db.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte(bucketName))
		if err != nil {
			return err
		}
		return write(boltTx{bucket})
	})
}

// watch has nothing to watch: the file's lock is held until close.
func (boltDB) watch(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

func (b boltDB) close() error { return b.db.Close() }

type boltTx struct{ bucket *bolt.Bucket }

func (b boltTx) get(key []byte) ([]byte, error) { return b.bucket.Get(key), nil }

func (b boltTx) set(key, value []byte) error {
	if value == nil {
		return b.bucket.Delete(key)
	}
	return b.bucket.Put(key, value)
}

func (b boltTx) scan(start []byte, yield func(key, value []byte) bool) error {
	cursor := b.bucket.Cursor()
	for key, value := cursor.Seek(start); key != nil && yield(key, value); {
		key, value = cursor.Next()
	}
	return nil
}
