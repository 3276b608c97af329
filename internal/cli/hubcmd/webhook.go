package hubcmd

import (
	"github.com/spf13/cobra"
)

func webhookCommand() *cobra.Command { return &cobra.Command{Use: "webhook", Hidden: true} }
