package hubcmd

import (
	"github.com/felloe-hq/felloe/internal/host"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func backupCommand() *cobra.Command { return &cobra.Command{Use: "backup", Hidden: true} }

func restoreCommand() *cobra.Command { return &cobra.Command{Use: "restore", Hidden: true} }

func pruneCommand() *cobra.Command { return &cobra.Command{Use: "prune", Hidden: true} }

func retentionFlags(*pflag.FlagSet, *host.Retention) {}
