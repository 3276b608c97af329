package hubcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/host"
)

// storeVariable keeps a password out of the list of processes.
const storeVariable = "FELLOE_STORE"

func storeCommand() *cobra.Command {
	var dir, url string
	move := &cobra.Command{
		Use: "move", Short: "Move a stopped hub's store from its data folder to PostgreSQL",
		Long: `Copy the store of a stopped hub into an empty PostgreSQL database. From then on
the data folder is served only with --store. Git repositories, logs and the
hub's identity stay in the folder, and every token goes on working.`,
		Example: "  hub store move --data /var/lib/felloe --to postgres://felloe@db.example.com/felloe",
		Args:    noBareURL("--to"),
		RunE:    func(cmd *cobra.Command, _ []string) error { return moveStore(cmd.Context(), dir, url) },
	}
	move.Flags().StringVar(&dir, "data", "", "the hub's data `DIR` (default: that of \"hub serve\")")
	move.Flags().StringVar(&url, "to", "", "the postgres:// `URL` of an empty database (default: $"+storeVariable+")")
	group := cli.Group("store", "Move the hub's store", move)
	group.Args = noBareURL("move --to")
	return group
}

// noBareURL is cobra.NoArgs, except that it does not quote a URL, which may hold a password.
func noBareURL(flag string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if strings.ContainsAny(first(args), ":@=") {
			return fmt.Errorf("give the database's URL with %s, in quotes", flag)
		}
		return cobra.NoArgs(cmd, args)
	}
}

// findPostgres returns the database that a flag or the environment names, or nil.
func findPostgres(flag, url string) (*host.Postgres, error) {
	if url == "" {
		flag = storeVariable
	}
	if url = strings.TrimSpace(cmp.Or(url, os.Getenv(storeVariable))); url == "" {
		return nil, nil
	}
	db, err := host.ParsePostgres(url)
	if err != nil {
		return nil, cli.Inputf("%s: %w", flag, err)
	}
	return db, nil
}

// servedDir returns the data folder of "hub serve".
func servedDir(flag string) (string, error) {
	if flag != "" {
		return flag, nil
	}
	return cli.StateDir("hub")
}

func moveStore(ctx context.Context, dir, url string) error {
	db, err := findPostgres("--to", url)
	if err != nil {
		return err
	}
	if db == nil {
		return cli.Inputf("give the database's URL with --to, or in %s", storeVariable)
	}
	if dir, err = servedDir(dir); err != nil {
		return err
	}
	records, old, err := host.MoveStore(ctx, dir, db)
	switch {
	case errors.Is(err, host.ErrNoStore):
		return cli.Inputf("%s holds no store: give a hub's data folder with --data", dir)
	case errors.Is(err, host.ErrInUse):
		return fmt.Errorf("a hub is serving %s: stop it first", dir)
	case errors.Is(err, host.ErrInPostgres):
		return fmt.Errorf(`the store of %s is in PostgreSQL already: serve it with "hub serve --store URL"`, dir)
	case err != nil:
		return err
	}
	cli.Say("moved %d records to %s\nServe this folder with \"hub serve --store URL\". Once that works, delete the stale %s.", records, db, old)
	return nil
}
