package hubcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/host"
)

// connectedExactly is connected, for a command that must not succeed on another hub than the one meant.
func connectedExactly(cmd *cobra.Command, run func(ctx context.Context, hub *connection, args []string) error) *cobra.Command {
	var flags connectFlags
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return flags.checkExact(cmd.Context()) }
	return flags.attach(cmd, run)
}

// checkExact refuses a folder that a token would override, and a mistyped one, in which a new hub would be made.
func (f *connectFlags) checkExact(ctx context.Context) error {
	remote, err := f.remote()
	if err == nil && remote && f.data != "" {
		return cli.Inputf("--data and a token both select a hub: leave out --data, or else --token and FELLOE_TOKEN")
	}
	if err != nil || remote {
		return err
	}
	dir, err := f.localFolder(ctx)
	if err != nil {
		return err
	}
	if _, err = os.Stat(filepath.Join(dir, host.StoreFile)); errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(host.CheckStoreNotLost(dir), cli.Inputf("there is no hub in %s: select one with --token or --data", dir))
	}
	return err
}

// checkCA refuses a folder without its CA: the hub inside this command would make another, which no token trusts.
func (f *connectFlags) checkCA(ctx context.Context) error {
	if remote, err := f.remote(); err != nil || remote {
		return err
	}
	dir, err := f.localFolder(ctx)
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dir, host.CAKeyFile)); err != nil {
		return fmt.Errorf("no backup was written: %w; put the hub's CA back from an earlier backup", err)
	}
	return nil
}

func backupCommand() *cobra.Command {
	var (
		req   pb.BackupRequest
		force bool
		flags connectFlags
	)
	cmd := flags.attach(&cobra.Command{
		Use: "backup FILE", Short: "Save a hub to one file (- for standard output), while it serves",
		Long: `Save the hub's store, git repositories, identity and logs to FILE, or with "-" to standard
output. The hub goes on working. FILE appears only once it is whole, and the backup
fails if it could not be restored. It holds the hub's key and the superuser's token, so
keep it as secret as they are.`,
		Example: `  hub backup --data /var/lib/felloe /backups/felloe-$(date +%F).tar.gz
  hub backup --no-logs - | ssh vault 'cat >felloe.tar.gz'`,
		Args: cobra.ExactArgs(1),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			return cmp.Or(flags.checkExact(cmd.Context()), flags.checkCA(cmd.Context()))
		},
	}, func(ctx context.Context, hub *connection, args []string) error {
		if args[0] != "-" {
			return hub.backUpTo(ctx, args[0], &req, force)
		}
		if term.IsTerminal(int(os.Stdout.Fd())) {
			return cli.Inputf("a backup is not for a terminal: name a file, or redirect the output")
		}
		_, err := hub.CopyBackup(ctx, os.Stdout, &req)
		return err
	})
	cmd.Flags().BoolVar(&req.NoLogs, "no-logs", false, "leave out what agents and checks printed")
	cmd.Flags().BoolVar(&force, "force", false, "replace FILE if it exists")
	return cmd
}

func (c *connection) backUpTo(ctx context.Context, path string, req *pb.BackupRequest, force bool) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return cli.Inputf(`%s is not a plain file: name a file, or "-" for standard output`, path)
	} else if err == nil && !force {
		return cli.Inputf("%s exists: name another file, or replace it with --force", path)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return cli.Inputf("cannot write in %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	defer file.Cleanup() //nolint:errcheck // what went wrong before it matters more
	size, err := c.CopyBackup(ctx, file, req)
	if err == nil {
		err = file.CloseAtomicallyReplace()
	}
	if err != nil {
		return fmt.Errorf("no backup was written: %w", err)
	}
	cli.Say("wrote %s (%s)", path, byteSize(size))
	return nil
}

func byteSize(size int64) string {
	amount, units := float64(size)/1024, []string{"KiB", "MiB", "GiB"}
	for amount >= 1024 && len(units) > 1 {
		amount, units = amount/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %s", amount, units[0])
}

func restoreCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use: "restore FILE --data DIR", Short: "Make a hub's data folder from a backup (- for standard input)",
		Long: `Check a backup from FILE, or with "-" from standard input, and make a data folder of it.
DIR must be empty or not exist. A backup that is cut off or damaged is refused, and leaves
nothing behind. Stop the old hub, then serve DIR at its address: the same tokens work, and
the runs go on.`,
		Example: `  hub restore /backups/felloe.tar.gz --data /var/lib/felloe`,
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return restore(cmd.Context(), args[0], dir) },
	}
	cmd.Flags().StringVar(&dir, "data", "", "the empty `DIR` to restore into")
	return cmd
}

func restore(ctx context.Context, path, dir string) (err error) {
	if dir == "" {
		return cli.Inputf("name the folder to restore into with --data")
	}
	backup := os.Stdin
	if path != "-" {
		if backup, err = os.Open(path); err != nil {
			return cli.Input(err)
		}
		defer backup.Close()
	}
	if err := git.CheckVersion(ctx); err != nil {
		return err
	}
	manifest, err := host.Restore(ctx, backup, dir)
	if err != nil {
		err = fmt.Errorf("%w; nothing was restored", err)
		if errors.Is(err, host.ErrUnusableBackup) || errors.Is(err, host.ErrNotEmpty) {
			return cli.Input(err)
		}
		return err
	}
	cli.Say(`restored the backup of %s into %s
Make sure that the old hub has stopped, then start this one at its address with "hub serve --data %[2]s".
Tokens are as they were then: revoke again any that were revoked since.`, cli.When(manifest.GetCreatedAt()), dir)
	return nil
}
