package hubcmd

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/client"
)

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
