package hubcmd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/host"
)

const minLease = 100 * time.Millisecond

func serveCommand() *cobra.Command {
	config := host.Config{Log: slog.New(slog.NewTextHandler(os.Stderr, nil)), Version: cli.Version(), Dashboard: serveDashboard}
	cmd := &cobra.Command{
		Use: "serve", Short: "Serve a hub for workers and people to join",
		Long: `Serve a hub until stopped. At first start it makes its own CA, and writes the
superuser's token to DIR/admin.token and the CA's certificate to DIR/ca.pem.`,
		Example: "  hub serve --data /var/lib/felloe --listen :7443 --advertise hub.example.com:7443",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return serve(cmd.Context(), config) },
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Dir, "data", "", "the `DIR` that holds all of the hub's state (default: under the user's state directory)")
	flags.StringVar(&config.Listen, "listen", "127.0.0.1:7443", "the `ADDR` to listen on")
	flags.StringArrayVar(&config.Advertise, "advertise", nil, "the `HOST:PORT` that goes into tokens (repeatable; default: the listening address, or the host's name)")
	flags.DurationVar(&config.Lease, "lease", host.DefaultLease, "how long a silent worker keeps its job")
	flags.StringVar(&config.HTTP, "http", "", "the `ADDR` for the dashboard, metrics and probes (default: none)")
	flags.StringVar(&config.Certificate.CertFile, "tls-cert", "", "a PEM `FILE` with your own certificate and its chain")
	flags.StringVar(&config.Certificate.KeyFile, "tls-key", "", "a PEM `FILE` with that certificate's key")
	retentionFlags(flags, &config.Retention)
	return cmd
}

func serve(ctx context.Context, config host.Config) (err error) {
	if config.Lease < minLease {
		return cli.Inputf("--lease must be at least %s", minLease)
	}
	for _, address := range config.Advertise {
		if err := auth.CheckAddress(address); err != nil {
			return cli.Inputf("--advertise: %w", err)
		}
	}
	if config.Dir == "" {
		if config.Dir, err = cli.StateDir("hub"); err != nil {
			return err
		}
	}
	if err := git.CheckVersion(ctx); err != nil {
		return err
	}
	cli.OutliveReaders()
	server, err := host.Start(ctx, config)
	if errors.Is(err, host.ErrInUse) {
		return fmt.Errorf("the data folder %s is in use by another hub: stop that one, or choose another folder with --data", config.Dir)
	}
	if err != nil {
		return err
	}
	cli.Say("listening on %s; the superuser's token is in %s", server.Address, filepath.Join(config.Dir, host.TokenFile))
	if server.HTTP != "" {
		announceDashboard(server.HTTP)
	}
	return server.Wait()
}
