package hubcmd

import (
	"github.com/spf13/cobra"
)

func workflowCommand() *cobra.Command { return &cobra.Command{Use: "workflow", Hidden: true} }

func whyCommand() *cobra.Command { return &cobra.Command{Use: "why", Hidden: true} }

func handBackCommand() *cobra.Command { return &cobra.Command{Use: "handBack", Hidden: true} }

func escalateCommand() *cobra.Command { return &cobra.Command{Use: "escalate", Hidden: true} }
