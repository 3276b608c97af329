package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/felloe-hq/felloe/internal/expect"
)

func TestEveryCommandNamesADamagedOrMissingStore(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	data := w.folder("local")
	w.run("--data", data).exit(0)
	file := filepath.Join(data, "hub.db")
	whole := w.read(file)
	wantRefusals := func() {
		for _, command := range []string{
			"status", "why 1", "task list", "run --agent-cmd true " + change, "serve --listen 127.0.0.1:0", "backup saved", "prune",
			"serve --store postgres://127.0.0.1:1/none", "store move --to postgres://127.0.0.1:1/none",
		} {
			w.hub(append(strings.Fields(command), "--data", data)...).exit(1).says(file, "hub restore")
		}
	}
	for _, content := range []string{"", "hello\n", whole[:100]} {
		expect.OK(t, os.WriteFile(file, []byte(content), 0o600))
		if len(content) == 100 {
			w.hub("status", "--data", data).exit(1).says(file, "cut off")
		} else {
			wantRefusals()
		}
		wantEqual(t, "the file", w.read(file), content)
	}
	expect.OK(t, os.Remove(file))
	wantRefusals()
}

func TestBackupOfADamagedHubWritesNoFile(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	data, saved := w.folder("local"), w.folder("saved")
	w.run("--data", data).exit(0)
	backUp := func() *process { return w.hub("backup", filepath.Join(saved, "backup"), "--data", data).exit(1) }
	w.in(data).Sh("mv ca.key elsewhere")
	backUp().says("no backup was written", "ca.key")
	w.in(data).Sh("mv elsewhere ca.key; rm git/*/objects/pack/*")
	backUp().says("no backup was written", "the repository")
	wantEqual(t, "what was written", len(expect.Must(os.ReadDir(saved))), 0)
}

func TestTheFrontPageCountsARunWhoseRecordIsDamaged(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	hub := w.serve()
	w.run("--detach").exit(0)
	hub.finish()
	db := expect.Must(bolt.Open(filepath.Join(hub.data, "hub.db"), 0o600, nil))
	expect.OK(t, db.Update(func(tx *bolt.Tx) error {
		return tx.Bucket([]byte("felloe")).Put([]byte("run\x00r1"), []byte{0xff, 0xff})
	}))
	expect.OK(t, db.Close())

	hub, site := w.serveDashboard()
	page := newVisitor(t, site).logIn(hub.token).page("/")
	wantText(t, page, "cannot move", "Run r1 cannot be read", "hub restore")
	wantNoText(t, page, "nothing is stuck")
}
