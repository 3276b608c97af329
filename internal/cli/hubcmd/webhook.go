package hubcmd

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/usertext"
)

const webhookEvents = "question.asked, question.escalated, task.blocked, run.waiting, run.finished"

func webhookCommand() *cobra.Command {
	group := cli.Group("webhook", "Tell Slack or your own service of questions, blocked tasks and finished runs",
		createWebhookCommand(), listWebhooksCommand(), testWebhookCommand(), deleteWebhookCommand())
	group.Example = "  hub webhook create team --format slack < url.txt\n  hub webhook test team"
	return group
}

func createWebhookCommand() *cobra.Command {
	req := &pb.CreateWebhookRequest{}
	cmd := &cobra.Command{
		Use: "create NAME [URL]", Short: "Add a receiver, and print the secret that its deliveries are signed with",
		Long: `Add a receiver, and print the secret that its deliveries are signed with. It is shown only this once.
With no URL, that is read from standard input, which keeps it out of your shell's history.

Events: ` + webhookEvents + ".",
		Example: `  hub webhook create team --format slack < url.txt
  hub webhook create ci https://ci.example.com/felloe --event run.finished`,
		Args: cobra.RangeArgs(1, 2),
		// Before connecting, so that no local hub is held while someone types.
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			if req.Name, req.Url = args[0], first(args[1:]); strings.Contains(req.GetName(), "://") {
				return cli.Inputf("give the webhook a name before its URL")
			}
			if req.GetUrl() == "" || req.GetUrl() == "-" {
				req.Url, err = readSecretURL()
			}
			req.Url = strings.ToValidUTF8(req.GetUrl(), "\x00") // No URL holds that, so the hub says what is wrong.
			return err
		},
	}
	cmd.Flags().StringVar(&req.Format, "format", "json", "the `FORM` of the body: json, or slack for an incoming webhook")
	cmd.Flags().StringSliceVar(&req.Events, "event", nil, "send only this `EVENT` (repeatable; default: all)")
	cmd.Flags().StringSliceVar(&req.Projects, "project", nil, `send only events of this `+"`PROJECT`"+`; "." is the current repository's (repeatable; default: all)`)
	asJSON := jsonFlag(cmd)
	return connected(cmd, func(ctx context.Context, hub *connection, _ []string) error {
		if err := resolveProjects(ctx, cmd, req.GetProjects()); err != nil {
			return err
		}
		res, err := hub.CreateWebhook(ctx, req)
		if err != nil {
			return err
		}
		hub.noteUnknownProjects(ctx, req.GetProjects())
		if *asJSON {
			return cli.PrintJSON(cli.Message{Message: res})
		}
		cli.Say(`created the webhook %s for %s; try it with "hub webhook test %[1]s". Its signing secret is shown only now:`, req.GetName(), res.GetWebhook().GetOrigin())
		cli.Print("%s", res.GetSecret())
		return nil
	})
}

func readSecretURL() (string, error) {
	const enough = 64 << 10
	read := func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, enough)) }
	if stdin := int(os.Stdin.Fd()); term.IsTerminal(stdin) {
		cli.Say("Paste the URL, which is not shown, and press Enter:")
		read = func() ([]byte, error) { return term.ReadPassword(stdin) }
	}
	line, err := read()
	return strings.TrimSpace(usertext.Decode(line)), cli.Input(err)
}

func listWebhooksCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the receivers, and the state of their deliveries", Example: "  hub webhook list", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	return connected(cmd, func(ctx context.Context, hub *connection, _ []string) error {
		res, err := hub.ListWebhooks(ctx, &pb.ListWebhooksRequest{})
		if err == nil && !*asJSON && len(res.GetWebhooks()) == 0 {
			cli.Say(`there is no webhook: add one with "hub webhook create NAME"`)
			return nil
		}
		return printList(res.GetWebhooks(), err, *asJSON, []string{"NAME", "HOST", "FORMAT", "EVENTS", "PROJECTS", "PENDING", "DROPPED", "STATE"}, func(hook *pb.Webhook) []string {
			return []string{
				hook.GetName(), hook.GetOrigin(), hook.GetFormat(),
				cmp.Or(strings.Join(hook.GetEvents(), ","), "all"), cmp.Or(strings.Join(hook.GetProjects(), ","), "all"),
				fmt.Sprint(hook.GetPending()), fmt.Sprint(hook.GetDropped()), webhookState(hook),
			}
		})
	})
}

func webhookState(hook *pb.Webhook) string {
	switch {
	case hook.GetDisabled():
		return "disabled until a test succeeds: " + hook.GetFailure()
	case hook.GetFailure() != "" && hook.GetPending() > 0:
		return fmt.Sprintf("next try at %s: %s", hook.GetRetryAt().AsTime().Local().Format(time.TimeOnly), hook.GetFailure())
	case hook.GetFailure() != "":
		return "last failed: " + hook.GetFailure()
	case hook.GetDeliveredAt() != nil:
		return "last delivered " + hook.GetDeliveredAt().AsTime().Local().Format(time.DateTime)
	}
	return "nothing sent yet"
}

func testWebhookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "test NAME", Short: "Send a test now and, if it arrives, any deliveries that are waiting", Example: "  hub webhook test team", Args: cobra.ExactArgs(1),
	}
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		res, err := hub.TestWebhook(ctx, &pb.TestWebhookRequest{Name: args[0]})
		if err == nil {
			cli.Print("%s took the delivery %s", args[0], res.GetDeliveryId())
		}
		return err
	})
}

func deleteWebhookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete NAME", Short: "Remove a receiver, with the deliveries that wait for it", Example: "  hub webhook delete team", Args: cobra.ExactArgs(1),
	}
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		res, err := hub.DeleteWebhook(ctx, &pb.DeleteWebhookRequest{Name: args[0]})
		if err == nil {
			cli.Print("deleted %s, with %d undelivered", args[0], res.GetWebhook().GetPending())
		}
		return err
	})
}
