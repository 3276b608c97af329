package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// usedStore returns the part in use of a file that has been through many commits, and the kind of each of its pages.
func usedStore(t *testing.T) (content []byte, kinds []string) {
	s, path := newStore(t)
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		update(t, s, func(tx *Tx) {
			for range 30 {
				tx.PutBrief(fmt.Sprint("t", random.IntN(200)), strings.Repeat("x", random.IntN(3)*random.IntN(1500)))
			}
		})
	}
	expect.OK(t, s.db.(*boltDB).db.View(func(tx *bolt.Tx) error {
		content = expect.Must(os.ReadFile(path))[:tx.Size()]
		for len(kinds) < len(content)/os.Getpagesize() {
			page := expect.Must(tx.Page(len(kinds)))
			if kinds = append(kinds, page.Type); page.Type != "free" {
				kinds = append(kinds, slices.Repeat([]string{"overflow"}, page.OverflowCount)...)
			}
		}
		return nil
	}))
	return content, kinds
}

func wantDamaged(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "hub.db") || !strings.Contains(err.Error(), "hub restore") {
		t.Errorf("%s: got %v", what, err)
	}
}

func TestADamagedFileIsNamedAndLeftAsItIs(t *testing.T) {
	whole, kinds := usedStore(t)
	size, path := os.Getpagesize(), filepath.Join(t.TempDir(), "hub.db")
	foreign := expect.Must(bolt.Open(path, 0o600, nil))
	expect.OK(t, foreign.Close())
	files := map[string][]byte{
		"another program's database": expect.Must(os.ReadFile(path)), "text": bytes.Repeat([]byte("hello\n"), 9000), "a cut pointer": []byte(pointerPrefix + "AB"),
	}
	for _, length := range []int{0, 1, 100, size, 2 * size, 4 * size, len(whole) / 2, len(whole) - 1} {
		files[fmt.Sprint("cut to ", length)] = whole[:length]
	}
	noise := rand.NewChaCha8([32]byte{})
	for _, kind := range []string{"meta", "freelist", "branch", "leaf"} {
		for how, harm := range map[string]func([]byte){
			"zeroed": func(page []byte) { clear(page) }, "garbled": func(page []byte) { _, _ = noise.Read(page) },
			"zeroed after its header": func(page []byte) { clear(page[headerSize:]) }, "garbled after its header": func(page []byte) { _, _ = noise.Read(page[headerSize:]) },
		} {
			for _, id := range []int{slices.Index(kinds, kind), lastIndex(kinds, kind)} {
				content := bytes.Clone(whole)
				harm(content[id*size:][:size])
				files[fmt.Sprintf("%s page %d %s", kind, id, how)] = content
			}
		}
	}
	for name, content := range files {
		expect.OK(t, os.WriteFile(path, content, 0o600))
		s, err := OpenBolt(path)
		if wantDamaged(t, name, err); err == nil {
			s.Close()
		}
		if !bytes.Equal(expect.Must(os.ReadFile(path)), content) {
			t.Errorf("%s: the file changed", name)
		}
	}
	expect.OK(t, os.WriteFile(path, whole, 0o600))
	openAt(t, path)
}

func lastIndex(all []string, wanted string) (last int) {
	for i, one := range all {
		if one == wanted {
			last = i
		}
	}
	return last
}

func TestDamageUnderAnOpenStoreIsAnErrorAndEndsItsWrites(t *testing.T) {
	whole, kinds := usedStore(t)
	size := os.Getpagesize()
	zero := func(kind string) func(*os.File) error {
		return func(file *os.File) (err error) {
			for id := range kinds {
				if kinds[id] == kind && err == nil {
					_, err = file.WriteAt(make([]byte, size), int64(id*size))
				}
			}
			return err
		}
	}
	for name, harm := range map[string]func(*os.File) error{
		"emptied": func(file *os.File) error { return file.Truncate(0) }, "cut": func(file *os.File) error { return file.Truncate(int64(4 * size)) },
		"meta": zero("meta"), "branch": zero("branch"), "leaf": zero("leaf"), "freelist": zero("freelist"),
	} {
		path := filepath.Join(t.TempDir(), "hub.db")
		expect.OK(t, os.WriteFile(path, whole, 0o600))
		s, file := openAt(t, path), expect.Must(os.OpenFile(path, os.O_WRONLY, 0))
		expect.OK(t, errors.Join(harm(file), file.Close()))
		harmed := expect.Must(os.ReadFile(path))
		for range 2 {
			// Not even a Try, which forgets its step's fault, lets the commit go on.
			wantDamaged(t, name, s.Update(func(tx *Tx) error {
				_ = tx.Try(func() error { tx.PutBrief("t1", "new"); return nil })
				return nil
			}))
			// Only a writer reads the list of free pages.
			if name != "freelist" {
				wantDamaged(t, name, s.View(func(tx *Tx) error { tx.keys(nil); return nil }))
			}
		}
		_, err := s.Health()
		wantDamaged(t, name, err)
		expect.OK(t, s.Close())
		_, err = OpenBolt(path)
		wantDamaged(t, name, err)
		if !bytes.Equal(expect.Must(os.ReadFile(path)), harmed) {
			t.Errorf("%s: the file changed", name)
		}
	}
}

// A fault can leave bbolt's locks held, and others may be waiting for them by then.
func TestDamageInTheMidstOfUseLeavesNobodyWaiting(t *testing.T) {
	for range 40 {
		s, path := newStore(t)
		var started, ended sync.WaitGroup
		for _, transact := range []func(func(*Tx) error) error{s.Update, s.View, s.View, s.View, s.View} {
			started.Add(1)
			ended.Go(func() {
				err := transact(func(*Tx) error { started.Done(); return nil })
				for err == nil {
					err = transact(func(*Tx) error { return nil })
				}
				wantDamaged(t, "emptied", err)
			})
		}
		started.Wait()
		expect.OK(t, os.Truncate(path, 0))
		ended.Wait()
		expect.OK(t, s.Close())
	}
}

func TestABadRecordOrACallersPanicIsNoDamageOfTheStore(t *testing.T) {
	s, _ := newStore(t)
	update(t, s, func(tx *Tx) { tx.set(key(runs, "r1"), []byte{0xff}) })
	if err := s.View(func(tx *Tx) error { tx.Run("r1"); return nil }); err == nil || errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
	func() {
		defer func() { same(t, fmt.Sprint(recover()), "mine") }()
		_ = s.Update(func(tx *Tx) error {
			for range tx.under(nil, "") {
				panic("mine")
			}
			return nil
		})
	}()
	update(t, s, func(tx *Tx) { tx.NewID(vocab.RunIDs) })
}

func TestOpenersOfANewStoreAllFindTheSameOne(t *testing.T) {
	path, outcomes := filepath.Join(t.TempDir(), "hub.db"), make(chan error)
	const openers = 8
	for range openers {
		go func() {
			s, err := OpenBolt(path)
			if err == nil {
				t.Cleanup(func() { s.Close() })
			}
			outcomes <- err
		}()
	}
	opened := 0
	for range openers {
		if err := <-outcomes; err == nil {
			opened++
		} else if !errors.Is(err, ErrInUse) {
			t.Error(err)
		}
	}
	same(t, fmt.Sprint(opened, len(expect.Must(os.ReadDir(filepath.Dir(path))))), "1 1")
}

func BenchmarkOpeningAStore(b *testing.B) {
	for _, megabytes := range []int{1, 30, 500} {
		path := filepath.Join(b.TempDir(), "hub.db")
		s := expect.Must(OpenBolt(path))
		for megabyte := range megabytes {
			expect.OK(b, s.Update(func(tx *Tx) error {
				for i := range 2000 {
					tx.PutBrief(number(uint64(megabyte*2000+i)), strings.Repeat("x", 210))
				}
				return nil
			}))
		}
		s.Close()
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			for b.Loop() {
				expect.Must(OpenBolt(path)).Close()
			}
		})
	}
}
