// Package hubcmd is the command line of the hub program. It reaches a hub, even its own, only through gRPC.
package hubcmd

import (
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/config"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// Command returns the program's commands.
func Command() *cobra.Command {
	root := &cobra.Command{
		Use:   "hub",
		Short: "Turn the plan you already wrote into a reviewed, tested branch",
		Example: `  hub run openspec/changes/add-auth
  hub status`,
	}
	for _, section := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run plans:", []*cobra.Command{runCommand(), planCommand(), draftCommand(), solveCommand(), initCommand(), cli.SchemaCommand("hub", config.Name, config.Schema)}},
		{"Inspect and steer:", []*cobra.Command{
			statusCommand(), watchCommand(), dashboardCommand(), logsCommand(), whyCommand(), reportCommand(), questionsCommand(), answerCommand(), escalateCommand(),
			pauseCommand(), resumeCommand(), cancelCommand(), dismissCommand(), fetchCommand(), handBackCommand(), workersCommand(), auditCommand(), taskCommand(), mcpCommand(),
			tellCommand(), reviseCommand(), revertCommand(), takeCommand(), diffCommand(),
		}},
		{"Serve a team:", []*cobra.Command{serveCommand(), tokenCommand(), loginCommand(), logoutCommand(), whoamiCommand(), workflowCommand(), webhookCommand()}},
		{"Look after a hub:", []*cobra.Command{backupCommand(), restoreCommand(), pruneCommand(), storeCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, cmd := range section.commands {
			cmd.GroupID = section.title
			root.AddCommand(cmd)
		}
	}
	return cli.Finish(root, completions())
}

// Main runs the program and returns its exit status.
func Main(args []string) cli.Status {
	cmd, err := cli.Execute(Command(), args)
	status := cli.StatusOf(err)
	// The arguments are searched too, since a bad flag stops the parsing of those after it.
	wantsResult := cmd.CommandPath() == "hub solve" || cmd.CommandPath() == "hub run" && (slices.Contains(args, "--json") || cmd.Flag("json").Value.String() == "true")
	if _, said := errors.AsType[cli.Status](err); err != nil && !said && wantsResult {
		code := vocab.CodeFailed
		if status == cli.BadInput {
			code = vocab.CodeInvalidInput
		}
		if err := cli.PrintJSON(cli.Message{Message: report.Refused(code, errors.New(auth.HideTokens(err.Error())), time.Now())}); err != nil {
			cli.Say("hub: %v", err)
		}
	}
	return status
}

// first returns a command's optional argument.
func first(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}
