// Command hub runs plans, serves a team's hub, and inspects and steers runs.
package main

import (
	"os"

	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/cli/hubcmd"
)

func main() { os.Exit(int(hubcmd.Main(cli.HideArguments()))) }
