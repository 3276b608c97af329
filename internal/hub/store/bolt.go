package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"sync"
	"syscall"

	bolt "go.etcd.io/bbolt"
)

const bucketName = "felloe"

// ErrInUse means that another process has the store open.
var ErrInUse = errors.New("the store is in use")

// OpenBolt opens a store in a bbolt file, which it creates if there is none.
func OpenBolt(path string) (*Store, error) { return openBolt(path, migrations()) }

func openBolt(path string, steps []migration) (*Store, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createBolt(path, len(steps)+1); err == nil {
			file, err = os.OpenFile(path, os.O_RDWR, 0)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := lockAndCheck(file); err != nil {
		_ = file.Close() // Nothing was written.
		return nil, err
	}
	b := &boltDB{file: file, health: newHealth()}
	b.wedged, b.wedge = context.WithCancel(context.Background())
	b.db, err = bolt.Open(path, 0o600, &bolt.Options{
		OpenFile:     func(string, int, os.FileMode) (*os.File, error) { return file, nil },
		FreelistType: bolt.FreelistMapType,
		// Growing the map waits for every reader, so start with room.
		InitialMmapSize: 1 << 30,
	})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	b.pageSize = b.db.Info().PageSize
	return open(b, b.health, path, steps)
}

// createBolt gives the file its name only once it is a whole store, so that anything less at that name is damage.
func createBolt(path string, format int) error {
	// An operator may have linked the name to another disk. A loop of links would not have passed for a missing file.
	for target, err := os.Readlink(path); err == nil; target, err = os.Readlink(path) {
		if !filepath.IsAbs(target) {
			// Join would take ".." back through a folder that is a link itself.
			folder, _ := filepath.Split(path)
			target = folder + target
		}
		path = target
	}
	draft := path + ".new" + rand.Text()[:8]
	defer os.Remove(draft)
	db, err := bolt.Open(draft, 0o600, nil)
	if err == nil {
		err = errors.Join(db.Update(func(tx *bolt.Tx) error {
			bucket, err := tx.CreateBucket([]byte(bucketName))
			if err != nil {
				return err
			}
			return bucket.Put(key(formatKey), []byte(strconv.Itoa(format)))
		}), db.Close())
	}
	if err != nil {
		return fmt.Errorf("create %s: %w", path, err)
	}
	// A link never replaces the store of a process that was quicker. Some file systems have none.
	if err := os.Link(draft, path); err != nil && !errors.Is(err, fs.ErrExist) {
		if err := os.Rename(draft, path); err != nil {
			return err
		}
	}
	folder, _ := filepath.Split(path)
	return syncFolder(cmp.Or(folder, "."))
}

// lockAndCheck takes bbolt's lock ahead of it, since only a file that nobody writes can be checked.
func lockAndCheck(file *os.File) error {
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrInUse
	} else if err != nil {
		return fmt.Errorf("lock %s: %w", file.Name(), err)
	}
	if id, _ := readPointer(file.Name()); id != "" {
		return ErrInPostgres
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := checkFile(file, uint64(info.Size())); err != nil {
		return Damaged(file.Name(), err)
	}
	return nil
}

type boltDB struct {
	db       *bolt.DB
	file     *os.File
	pageSize int
	writer   sync.Mutex
	// Reads are still tried after damage, so that people can fetch their work.
	*health
	// wedged ends when bbolt fails where it holds its locks, which it then keeps for ever.
	wedged context.Context
	wedge  context.CancelFunc
}

func (b *boltDB) markDamaged(what error) error {
	err := Damaged(b.file.Name(), what)
	b.change(func() { b.damage = cmp.Or(b.damage, err) })
	return err
}

// guard turns a panic of bbolt's, or a fault in its map of the file, into ErrDamaged. No caller's code may run inside it.
func (b *boltDB) guard(call func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = b.markDamaged(fmt.Errorf("a page is garbled or gone (%.100s)", fmt.Sprint(cause)))
		}
	}()
	return call()
}

// guardLocking is guard for the calls that take bbolt's locks. Each runs in a goroutine of its own,
// so that its caller can leave it behind if another call fails with the lock that it waits for.
func (b *boltDB) guardLocking(call func() error) error {
	if b.wedged.Err() != nil {
		return b.damaged()
	}
	ended := make(chan error, 1)
	go func() { ended <- b.guard(call) }()
	select {
	case err := <-ended:
		if errors.Is(err, ErrDamaged) {
			b.wedge()
		}
		return err
	case <-b.wedged.Done():
		return b.damaged()
	}
}

// transact gives work a transaction, and rolls back what that does not commit.
func (b *boltDB) transact(writable bool, work func(boltTx) error) error {
	tx := boltTx{db: b}
	if err := b.guardLocking(func() (err error) { tx.tx, err = b.db.Begin(writable); return err }); err != nil {
		return err
	}
	defer b.guardLocking(tx.tx.Rollback) //nolint:errcheck // after a commit there is nothing to roll back
	if err := b.guard(func() error {
		if tx.bucket = tx.tx.Bucket([]byte(bucketName)); tx.bucket == nil {
			return b.markDamaged(errors.New("it holds no records of a hub"))
		}
		return nil
	}); err != nil {
		return err
	}
	return work(tx)
}

func (b *boltDB) view(read func(keyValues) error) error {
	return b.transact(false, func(tx boltTx) error { return read(tx) })
}

func (b *boltDB) update(write func(keyValues) error) error {
	b.writer.Lock()
	defer b.writer.Unlock()
	if err := b.damaged(); err != nil {
		return err
	}
	return b.transact(true, func(tx boltTx) error {
		writes := newSortedWrites(tx)
		err := write(writes)
		if err = cmp.Or(b.damaged(), err); err != nil {
			return err
		}
		if err := writes.flush(); err != nil {
			return err
		}
		return b.guardLocking(tx.tx.Commit)
	})
}

// checkPages reads every page of the records. The writer leaves them alone while the transaction lasts.
func (b *boltDB) checkPages() error {
	return b.transact(false, func(tx boltTx) error {
		meta := boltMeta{pageSize: uint64(b.pageSize), pages: uint64(tx.tx.Size()) / uint64(b.pageSize)}
		if err := newPageCheck(b.file, meta, math.MaxInt).tree(uint64(tx.tx.Cursor().Bucket().Root())); err != nil {
			return b.markDamaged(err)
		}
		return nil
	})
}

// watch has nothing to watch: the file's lock is held until close.
func (*boltDB) watch(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// resign does nothing, since no other hub could take over.
func (*boltDB) resign(error) {}

func (b *boltDB) close() error {
	if err := b.guardLocking(b.db.Close); !errors.Is(err, ErrDamaged) {
		return err
	}
	// The map stays, and would keep the file locked.
	return errors.Join(syscall.Flock(int(b.file.Fd()), syscall.LOCK_UN), b.file.Close())
}

type boltTx struct {
	db     *boltDB
	tx     *bolt.Tx
	bucket *bolt.Bucket
}

// What get and scan return is copied out of the map, so that a fault in it happens inside guard.
func (b boltTx) get(key []byte) (value []byte, err error) {
	err = b.db.guard(func() error { value = bytes.Clone(b.bucket.Get(key)); return nil })
	return value, err
}

func (b boltTx) set(key, value []byte) error {
	return b.db.guard(func() error {
		if value == nil {
			return b.bucket.Delete(key)
		}
		return b.bucket.Put(key, value)
	})
}

func (b boltTx) scan(start []byte, yield func(key, value []byte) bool) error {
	cursor := b.bucket.Cursor()
	for move := func() ([]byte, []byte) { return cursor.Seek(start) }; ; move = cursor.Next {
		var key, value []byte
		err := b.db.guard(func() error {
			key, value = move()
			key, value = bytes.Clone(key), bytes.Clone(value)
			return nil
		})
		if err != nil || key == nil || !yield(key, value) {
			return err
		}
	}
}
