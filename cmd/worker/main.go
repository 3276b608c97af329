// Command worker joins a hub and runs coding agents on its jobs.
package main

import (
	"os"

	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/cli/workercmd"
)

func main() { os.Exit(int(workercmd.Main(cli.HideArguments()))) }
