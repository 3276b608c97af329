package hubcmd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/host"
	"github.com/felloe-hq/felloe/internal/worker/guard"
)

const minLease = 100 * time.Millisecond

func serveCommand() *cobra.Command {
	var logging cli.LogFlags
	var storeURL string
	config := host.Config{Version: cli.Version(), Dashboard: serveDashboard}
	cmd := &cobra.Command{
		Use: "serve", Short: "Serve a hub for workers and people to join",
		Long: `Serve a hub until stopped. At first start it makes its own CA, and writes the
superuser's token to DIR/admin.token and the CA's certificate to DIR/ca.pem.

With --store, several hubs can share a PostgreSQL database and the data folder:
one leads, and another takes over when it fails.`,
		Example: "  hub serve --data /var/lib/felloe --listen :7443 --advertise hub.example.com:7443",
		Args:    noBareURL("--store"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return logging.Run(func(log *slog.Logger) (err error) {
				config.Log = log
				if config.Postgres, err = findPostgres("--store", storeURL); err != nil {
					return err
				}
				return serve(cmd.Context(), config, logging.JSON())
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Dir, "data", "", "the `DIR` that holds all of the hub's state (default: ~/.local/state/felloe/hub)")
	flags.StringVar(&config.Listen, "listen", "127.0.0.1:7443", "the `ADDR` to listen on; \":7443\" lets other machines in")
	flags.StringArrayVar(&config.Advertise, "advertise", nil, "the `HOST:PORT` that goes into tokens (repeatable; default: the listening address, or the host's name)")
	flags.DurationVar(&config.Lease, "lease", host.DefaultLease, "how long a silent worker keeps its job, at least "+minLease.String())
	flags.StringVar(&config.HTTP, "http", "", "the `ADDR` for the dashboard, metrics and probes (default: none)")
	flags.StringVar(&config.Certificate.CertFile, "tls-cert", "", "a PEM `FILE` with your own certificate and its chain")
	flags.StringVar(&config.Certificate.KeyFile, "tls-key", "", "a PEM `FILE` with that certificate's key")
	flags.StringVar(&storeURL, "store", "", "the postgres:// `URL` of a database for the store (default: $"+storeVariable+", else a file in the data folder)")
	logging.Register(flags)
	config.Retention = retentionFlags(flags, " (default: never)")
	return cmd
}

func serve(ctx context.Context, config host.Config, logOnly bool) (err error) {
	if config.Lease < minLease {
		return cli.Inputf("--lease must be at least %s", minLease)
	}
	for _, address := range config.Advertise {
		if err := auth.CheckAddress(address); err != nil {
			return cli.Inputf("--advertise: %w", err)
		}
	}
	if config.Dir, err = servedDir(config.Dir); err != nil {
		return err
	}
	if err := git.CheckVersion(ctx); err != nil {
		return err
	}
	cli.OutliveReaders()
	cli.KeepFromJobs(guard.DataFolder, config.Dir)
	server, err := host.Start(ctx, config)
	switch {
	case errors.Is(err, host.ErrInUse):
		return fmt.Errorf("the data folder %s is in use by another hub: stop that one, or choose another folder with --data", config.Dir)
	case errors.Is(err, host.ErrInPostgres):
		return cli.Inputf("the store of %s is in PostgreSQL: give its URL with --store, or in %s", config.Dir, storeVariable)
	case errors.Is(err, host.ErrInBolt):
		return cli.Inputf(`%s has a store of its own: move it to PostgreSQL with "hub store move", or serve it without --store and %s`, config.Dir, storeVariable)
	case err != nil:
		return err
	case logOnly:
		config.Log.Info("listening", "address", server.Address.String(), "http", server.HTTP, "data", config.Dir, "version", config.Version)
		return server.Wait()
	}
	cli.Say("listening on %s; the superuser's token is in %s", server.Address, filepath.Join(config.Dir, host.TokenFile))
	if server.HTTP != "" {
		announceDashboard(server.HTTP)
	}
	return server.Wait()
}
