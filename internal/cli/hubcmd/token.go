package hubcmd

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/runner"
	"github.com/felloe-hq/felloe/internal/workflow"
)

func tokenCommand() *cobra.Command {
	return cli.Group("token", "Issue, list and revoke tokens", createTokenCommand(), listTokensCommand(), revokeTokenCommand())
}

func createTokenCommand() *cobra.Command {
	req := &pb.CreateTokenRequest{}
	cmd := &cobra.Command{
		Use: "create --name NAME --role ROLE...", Short: "Issue a token and print it",
		Long: `Issue a token and print it. The hub keeps only its hash.

Roles:
  worker           takes jobs, and reads only what belongs to them
  owner.reader     reads runs, tasks, logs, commits and the audit trail
  owner.operator   also starts and steers runs
  owner.superuser  does everything
  agent.develop, agent.pm and others read, and make the moves that a workflow gives them`,
		Example: `  hub token create --name build-box --role worker
  hub token create --name dana --role owner.operator --project shop --expires 90d`,
	}
	var expires cli.Moment
	flags := cmd.Flags()
	flags.StringVar(&req.Name, "name", "", "the `NAME` that the audit trail shows")
	flags.StringSliceVar(&req.Roles, "role", nil, "a `ROLE` (repeatable)")
	flags.StringSliceVar(&req.Projects, "project", nil, "limit it to a `PROJECT`; \".\" is this repository's (repeatable; default: all)")
	flags.Var(&expires, "expires", "when it stops working: after a span such as 12h or 30d, or at a date such as 2030-01-31 (default: never)")
	return connectedExactly(cmd, func(ctx context.Context, hub *connection, moreRoles []string) error {
		if hub.Local != nil && hub.Local.Serves() {
			return fmt.Errorf(`no hub is serving %s, so a token would have no address to lead to: start one with "hub serve --data %[1]s"`, hub.Dir)
		}
		req.Roles = append(req.Roles, moreRoles...)
		if err := resolveProjects(ctx, cmd, req.GetProjects()); err != nil {
			return err
		}
		if now := time.Now(); expires.Given() {
			req.Lifetime = durationpb.New(expires.After(now).Sub(now))
		}
		res, err := hub.CreateToken(ctx, req)
		if err != nil {
			return err
		}
		cli.Print("%s", res.GetToken())
		hub.noteUnknownProjects(ctx, req.GetProjects())
		for _, role := range res.GetIdentity().GetRoles() {
			if !workflow.Role(role).BuiltIn() {
				cli.Say("note: %s is no built-in role: it reads, and makes only the moves that a workflow gives it", role)
			}
		}
		return nil
	})
}

// resolveProjects turns the values of --project, in place, into the projects' names.
func resolveProjects(ctx context.Context, cmd *cobra.Command, projects []string) (err error) {
	if cmd.Flags().Changed("project") && len(projects) == 0 {
		return cli.Inputf("--project is empty: name a project, or leave the flag out for them all")
	}
	for i, name := range projects {
		if projects[i], err = projectNamed(ctx, strings.TrimSpace(name)); err != nil {
			return err
		}
	}
	return nil
}

// projectNamed takes a project's name, or "." for that of the current repository.
func projectNamed(ctx context.Context, name string) (string, error) {
	if name != "." {
		return name, nil
	}
	here, err := runner.OpenCheckout(ctx)
	if err != nil {
		return "", err
	}
	return here.Project, nil
}

// noteUnknownProjects catches a folder's name given for a project's.
func (c *connection) noteUnknownProjects(ctx context.Context, projects []string) {
	for _, project := range projects {
		res, err := c.ListRuns(ctx, &pb.ListRunsRequest{Project: project, PageSize: 1})
		if err == nil && len(res.GetRuns()) == 0 && project != c.project(ctx) {
			cli.Say(`note: the hub has no run of the project %q yet; "hub whoami" in its repository prints a project's name`, project)
		}
	}
}

func listTokensCommand() *cobra.Command {
	req := &pb.ListTokensRequest{}
	cmd := &cobra.Command{Use: "list", Short: "List the tokens, without their secrets", Example: "  hub token list --all", Args: cobra.NoArgs}
	cmd.Flags().BoolVar(&req.All, "all", false, "also those that are revoked or have expired")
	asJSON := jsonFlag(cmd)
	return connectedExactly(cmd, func(ctx context.Context, hub *connection, _ []string) error {
		res, err := hub.ListTokens(ctx, req)
		return printList(res.GetIdentities(), err, *asJSON, []string{"NAME", "ROLES", "PROJECTS", "CREATED", "BY", "EXPIRES"}, func(who *pb.Identity) []string {
			return []string{who.GetName(), strings.Join(who.GetRoles(), ", "), reachOf(who), cli.When(who.GetCreatedAt()), who.GetCreatedBy(), expiryOf(who)}
		})
	})
}

func reachOf(who *pb.Identity) string { return cmp.Or(strings.Join(who.GetProjects(), ", "), "all") }

func expiryOf(who *pb.Identity) string {
	switch expiry := who.GetExpiresAt(); {
	case who.GetRevokedAt() != nil:
		return "revoked " + cli.When(who.GetRevokedAt())
	case expiry == nil:
		return "never"
	case expiry.AsTime().Before(time.Now()):
		return "expired " + cli.When(expiry)
	default:
		return cli.When(expiry)
	}
}

func revokeTokenCommand() *cobra.Command {
	req := &pb.RevokeTokenRequest{}
	cmd := &cobra.Command{
		Use: "revoke NAME", Short: "Revoke a token, and disconnect whoever uses it",
		Long: `End a token, and close its streams. The jobs that its workers hold go to others
when their leases end. A new token of the same name takes over its runs and tasks.`,
		Example: `  hub token revoke build-box --reason "the machine was retired"`, Args: cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why, for the audit trail")
	return connectedExactly(cmd, func(ctx context.Context, hub *connection, args []string) error {
		if req.Name = args[0]; strings.Contains(req.GetName(), "/") {
			// The hub would quote it, secret and all.
			return cli.Inputf(`give the token's name, not the token: "hub whoami --token TOKEN" prints it`)
		}
		if _, err := hub.RevokeToken(ctx, req); err != nil {
			return err
		}
		cli.Print("%s is revoked", req.GetName())
		return nil
	})
}
