package hubcmd

import (
	"context"
	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/spf13/cobra"
	"net/http"
)

func dashboardCommand() *cobra.Command { return &cobra.Command{Use: "dashboard", Hidden: true} }

func serveDashboard(context.Context, auth.Token, bool) http.Handler { return http.NotFoundHandler() }

// announceDashboard says where "hub serve" has its pages.
func announceDashboard(url string) { cli.Say("the dashboard is at %s", url) }

// offerDashboard serves a local hub's pages and prints a link to a run's, until stop is called.
func (c *connection) offerDashboard(context.Context, *pb.Run) (stop func()) { return func() {} }
