package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/hub/archive"
	"github.com/felloe-hq/felloe/internal/hub/store"
)

// Names in a data folder, and in its backup.
const (
	StoreFile = "hub.db"
	TokenFile = "admin.token"
	caKeyFile = "ca.key"
	gitDir    = "git"
	logsDir   = "logs"
	// A spool holds one part of a backup, so that a slow receiver keeps neither the store nor git waiting.
	// Each has a name of its own, since a deposed leader may still be at a backup in the same folder.
	spoolPattern = "backup.tmp*"
	bundleExt    = ".bundle"
)

// WriteBackup writes an archive of the store, the hub's identity, the git repositories and the logs.
func (h *Hub) WriteBackup(ctx context.Context, req *pb.BackupRequest, w io.Writer) error {
	h.backingUp.Lock()
	defer h.backingUp.Unlock()
	if err := h.writeArchive(ctx, req, w); err != nil {
		return fmt.Errorf("back up the hub: %w", err)
	}
	// A hub whose store takes no more writes needs its backup all the more.
	if err := h.do(ctx, Caller(ctx).GetName(), func(c *change) error { c.administer(opBackup, "hub", ""); return nil }); err != nil {
		h.config.Log.Warn("cannot record a backup", "error", err)
	}
	return nil
}

func (h *Hub) writeArchive(ctx context.Context, req *pb.BackupRequest, w io.Writer) error {
	out, err := archive.NewWriter(w, h.config.Version)
	if err != nil {
		return err
	}
	// The store goes first. It names only commits that git already has, and git deletes none.
	if err := h.spool(out, StoreFile, h.copyStore); err != nil {
		return err
	}
	for _, name := range []string{caKeyFile, "ca.pem", TokenFile} {
		// An operator may have deleted the other two, which a hub writes anew as it starts.
		if err := out.Add(name, filepath.Join(h.config.Dir, name)); err != nil && (name == caKeyFile || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
	}
	err = h.repos.Each(ctx, func(name string, repo *git.Repo) error {
		return h.spool(out, path.Join(gitDir, name+bundleExt), func(file string) error {
			bundle, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE, 0o600)
			if err != nil {
				return err
			}
			return errors.Join(repo.WriteBundle(ctx, bundle), bundle.Close())
		})
	})
	if err == nil && !req.GetNoLogs() {
		err = h.addLogs(out)
	}
	if err != nil {
		return err
	}
	return out.Close()
}

// spool has write make a file, and moves that into the archive.
func (h *Hub) spool(out *archive.Writer, name string, write func(file string) error) error {
	folder, err := os.MkdirTemp(h.config.Dir, spoolPattern)
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	file := filepath.Join(folder, path.Base(name))
	if err := write(file); err != nil {
		return err
	}
	return out.Add(name, file)
}

// dropSpools frees the disk of backups that a crash cut short.
func (h *Hub) dropSpools() {
	folders, _ := fs.Glob(os.DirFS(h.config.Dir), spoolPattern)
	for _, folder := range folders {
		_ = os.RemoveAll(filepath.Join(h.config.Dir, folder)) // It harms nothing, and the next start tries again.
	}
}

func (h *Hub) copyStore(file string) error {
	snapshot, err := store.OpenBolt(file)
	if err != nil {
		return err
	}
	return errors.Join(h.store.CopyTo(snapshot), snapshot.Close())
}

func (h *Hub) addLogs(out *archive.Writer) error {
	return fs.WalkDir(os.DirFS(h.config.Dir), logsDir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			err = out.Add(name, filepath.Join(h.config.Dir, name))
		}
		// There may be none yet, or some may be pruned meanwhile.
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}
