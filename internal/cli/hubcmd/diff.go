package hubcmd

import (
	"bytes"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/report"
)

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "diff [TASK]", Short: "Show a task's whole change, or a run's",
		Long:    "Show a task's whole change, landed or not, or with no TASK all that has landed in the run.",
		Example: "  hub diff 2\n  hub diff --stat", Args: cobra.MaximumNArgs(1),
	}
	runName, stat := runFlag(cmd), cmd.Flags().Bool("stat", false, "list the files, and how much each changed")
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		changes, err := hub.findChanges(ctx, *runName, first(args))
		if err != nil {
			return err
		}
		var diff bytes.Buffer
		for _, change := range changes {
			if err := hub.CopyDiff(ctx, &diff, change.DiffRequest); err != nil {
				return err
			}
		}
		switch {
		case diff.Len() == 0:
			cli.Say("there is no change so far")
			return nil
		case !*stat:
			return printDiff(diff.String())
		}
		summary, err := git.Stat(ctx, &diff)
		if err == nil {
			cli.Print("%s", strings.TrimSuffix(summary, "\n"))
		}
		return err
	})
}

// findChanges returns a task's whole change, or else a run's.
func (c *connection) findChanges(ctx context.Context, runName, taskName string) ([]report.Change, error) {
	if taskName == "" {
		run, err := c.findRun(ctx, runName)
		return report.Changes(run, nil), err
	}
	task, run, err := c.findTaskOfRun(ctx, runName, taskName)
	if err != nil {
		return nil, err
	}
	changes := report.Changes(run, task)
	if len(changes) > 0 && changes[0].State == report.Reverted {
		cli.Say("%s was reverted; this is what it had changed", named(task))
	}
	return changes, nil
}

// printDiff keeps line endings, so that the diff applies, but no control sequence of an agent's.
func printDiff(diff string) error {
	var plain strings.Builder
	for line := range strings.Lines(diff) {
		text := strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		plain.WriteString(report.Plain(text) + line[len(text):])
	}
	if plain.String() != diff {
		cli.Say(`warning: control characters and bytes that are not UTF-8 are not shown as they are; "hub fetch" gets the commits`)
	}
	_, err := os.Stdout.WriteString(plain.String())
	return err
}
