package hubcmd

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/client"
	"github.com/felloe-hq/felloe/internal/web"
)

// lastUpdate is how long open pages are given to take the state that a command leaves.
const lastUpdate = 2 * time.Second

func dashboardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "dashboard [RUN]", Short: "Show runs, tasks and workers in a browser",
		Long: `Serve the dashboard on this machine until stopped, and print a link that logs one browser in as you.
It shows the selected hub, local or remote. With RUN, the link opens that run: give its id, its branch or its plan's name.`,
		Example: "  hub dashboard\n  hub dashboard add-auth --port 8080",
		Args:    cobra.MaximumNArgs(1),
	}
	port := cmd.Flags().Uint16("port", 0, "the `PORT` on 127.0.0.1 to serve on (default: one that stays the same for this hub, or else any)")
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		run, err := hub.findRunIfNamed(ctx, first(args))
		if err == nil {
			// A hub that is down or a bad token is better told of here than in the browser.
			_, err = hub.GetIdentity(ctx, &pb.GetIdentityRequest{})
		}
		if err != nil {
			return err
		}
		link, stop, err := hub.openDashboard(hub.Client, *port, run)
		if err != nil {
			return fmt.Errorf("%w; choose another port with --port", err)
		}
		defer stop()
		cli.Say("open this link, which works once; Ctrl-C stops the dashboard")
		cli.Print("%s", link)
		<-ctx.Done()
		return nil
	})
}

// serveDashboard returns the pages of "hub serve", where people log in with their tokens.
func serveDashboard(ctx context.Context, reach auth.Token, secure bool) http.Handler {
	pages := web.New(web.Config{Reach: reach, Secure: secure})
	context.AfterFunc(ctx, pages.Close)
	return pages
}

// announceDashboard says where "hub serve" has its pages.
func announceDashboard(url string) { cli.Say("the dashboard is at %s", url) }

// offerDashboard serves a local hub's pages and prints a link to a run's, until stop is called.
func (c *connection) offerDashboard(run *pb.Run) (stop func()) {
	config := client.Config{Token: c.Token, Dial: c.Dial}
	// What goes to a pipe or a file may be read by the run's own agents.
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		config.LentTo = auth.LinkHolder
	}
	visitor, err := client.New(config)
	var link string
	if err == nil {
		link, stop, err = c.openDashboard(visitor, 0, run)
	}
	if err != nil {
		cli.Say("warning: there is no dashboard: %v", err)
		return func() {}
	}
	cli.Say("dashboard: %s", link)
	stopPages := stop
	return func() {
		stopPages()
		_ = visitor.Close() // It has nothing to send.
	}
}

// usualPort is the same whenever a hub is shown, since a browser keeps a person's drafts by port. It lies below the ports that jobs are given.
func usualPort(token auth.Token) uint16 {
	const first, count = 12000, 8000
	return first + binary.BigEndian.Uint16(token.CA[:])%count
}

// openDashboard serves pages on loopback that act through a client. run may be nil.
func (c *connection) openDashboard(own *client.Client, port uint16, run *pb.Run) (link string, stop func(), err error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", cmp.Or(port, usualPort(c.Token))))
	if err != nil && port == 0 {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return "", nil, err
	}
	pages := web.New(web.Config{Own: own, Local: c.Local != nil})
	server := &http.Server{Handler: pages, ReadHeaderTimeout: 10 * time.Second}
	server.RegisterOnShutdown(pages.End)
	go func() { _ = server.Serve(listener) }() // It returns only when stop is called.
	return "http://" + listener.Addr().String() + pages.Link(run.GetId()), func() {
		ctx, cancel := context.WithTimeout(context.Background(), lastUpdate)
		defer cancel()
		// A browser that is slow to take its last update is cut off.
		_, _ = server.Shutdown(ctx), server.Close()
		pages.Close()
	}, nil
}
