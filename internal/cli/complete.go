package cli

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/felloe-hq/felloe/internal/worker/agent"
)

// Completions says what the shell offers, by the placeholder that the help shows, such as "RUN", or for a flag by its "--name".
type Completions map[string]cobra.CompletionFunc

// OneOf offers fixed words.
func OneOf[Word ~string](words ...Word) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (choices []string, _ cobra.ShellCompDirective) {
		for _, word := range words {
			if strings.HasPrefix(string(word), typed) {
				choices = append(choices, string(word))
			}
		}
		return choices, cobra.ShellCompDirectiveNoFileComp
	}
}

// Finish gives a program its version, and the commands "help" and "completion" with all that they offer.
func Finish(root *cobra.Command, offers Completions) *cobra.Command {
	root.Version, root.SilenceErrors, root.SilenceUsage = Version(), true, true
	offers["FILE"] = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	offers["DIR"] = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	offers["--agent"], offers["--reviewer"] = installedAgents, installedAgents
	offers.attach(root)

	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // It has just been added.
	completion.RunE = showHelp
	for path, example := range map[string]string{
		"help":                  "  PROGRAM help run",
		"completion":            "  source <(PROGRAM completion bash)\n  PROGRAM completion fish | source",
		"completion bash":       "  PROGRAM completion bash > ~/.local/share/bash-completion/completions/PROGRAM",
		"completion zsh":        `  PROGRAM completion zsh > "${fpath[1]}/_PROGRAM"`,
		"completion fish":       "  PROGRAM completion fish > ~/.config/fish/completions/PROGRAM.fish",
		"completion powershell": "  PROGRAM completion powershell | Out-String | Invoke-Expression",
	} {
		cmd, _, _ := root.Find(strings.Fields(path)) // They have just been added.
		cmd.Example = strings.ReplaceAll(example, "PROGRAM", root.Name())
	}
	return root
}

func installedAgents(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	for _, found := range agent.Installed() {
		names = append(names, found.Name())
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (c Completions) attach(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if placeholder, _ := pflag.UnquoteUsage(flag); placeholder != "" {
			names := []string{placeholder}
			if c["--"+flag.Name] != nil {
				names = []string{"--" + flag.Name}
			}
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, c.offer(names)) // It fails only where the command has a better one.
		}
	})
	if cmd.ValidArgsFunction == nil && cmd.ValidArgs == nil && !cmd.HasSubCommands() {
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			return c.offer(placeholders(cmd.Use, len(args)))(cmd, args, typed)
		}
	}
	for _, sub := range cmd.Commands() {
		c.attach(sub)
	}
}

// placeholders returns what a usage line such as "fetch [RUN | TASK] --to DIR" allows as its nth argument.
func placeholders(use string, nth int) []string {
	use, _, _ = strings.Cut(use, "--")
	arguments := regexp.MustCompile(`[A-Z]+( \| [A-Z]+)*`).FindAllString(use, -1)
	if nth >= len(arguments) {
		return nil
	}
	return strings.Split(arguments[nth], " | ")
}

func (c Completions) offer(names []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (all []string, directive cobra.ShellCompDirective) {
		directive = cobra.ShellCompDirectiveNoFileComp
		for _, name := range names {
			if complete := c[name]; complete != nil {
				var some []string
				some, directive = complete(cmd, args, typed)
				all = append(all, some...)
			}
		}
		return all, directive
	}
}
