package hubcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/client"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/host"
)

const minLease = 100 * time.Millisecond

func serveCommand() *cobra.Command {
	config := host.Config{Log: slog.New(slog.NewTextHandler(os.Stderr, nil))}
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
	return server.Wait()
}

func tokenCommand() *cobra.Command {
	req := &pb.CreateTokenRequest{}
	create := &cobra.Command{
		Use: "create --name NAME --role ROLE...", Short: "Issue a token and print it",
		Long: `Issue a token and print it. The hub keeps only its hash.

Roles: worker (all that a worker needs), owner.operator (starts and steers runs),
owner.superuser (everything), agent.develop, agent.pm and others for "hub task".
Any token may read runs and tasks.`,
		Example: "  hub token create --name build-box --role worker",
	}
	create.Flags().StringVar(&req.Name, "name", "", "the `NAME` that the audit trail shows")
	create.Flags().StringSliceVar(&req.Roles, "role", nil, "a `ROLE` (repeatable)")
	return cli.Group("token", "Issue tokens", connected(create, func(ctx context.Context, hub *connection, moreRoles []string) error {
		req.Roles = append(req.Roles, moreRoles...)
		res, err := hub.CreateToken(ctx, req)
		if err == nil {
			cli.Print("%s", res.GetToken())
		}
		return err
	}))
}

func loginCommand() *cobra.Command {
	var flags cli.HubFlags
	cmd := &cobra.Command{
		Use: "login [TOKEN]", Short: "Save a token, so that later commands use its hub",
		Long:    "Check a token and save it, so that later commands use its hub.\nWith no TOKEN, it is read from standard input.",
		Example: "  hub login < token.txt", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				flags.Token = args[0]
			}
			return login(cmd.Context(), flags)
		},
	}
	flags.Register(cmd.Flags())
	return cmd
}

func login(ctx context.Context, flags cli.HubFlags) error {
	if flags.Token == "" {
		const maxToken = 4 << 10
		line, err := io.ReadAll(io.LimitReader(os.Stdin, maxToken))
		if err != nil {
			return err
		}
		flags.Token = string(line)
	}
	token, found, err := flags.Find(false)
	if err != nil {
		return err
	}
	if !found {
		return cli.Input(auth.ErrMalformedToken)
	}
	hub, err := client.New(client.Config{Token: token})
	if err != nil {
		return err
	}
	defer hub.Close()
	if _, err := hub.ListRuns(ctx, &pb.ListRunsRequest{PageSize: 1}); err != nil {
		return err
	}
	path, err := cli.LoginPath()
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err == nil {
		err = renameio.WriteFile(path, []byte(token.Encode()+"\n"), 0o600)
	}
	if err == nil {
		cli.Say(`commands now use the hub at %s; "hub logout" goes back to local runs`, token.Addresses[0])
	}
	return err
}

func logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use: "logout", Short: "Forget the saved token", Example: "  hub logout", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			path, err := cli.LoginPath()
			if err != nil {
				return err
			}
			if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return nil
		},
	}
}
