package manual_test

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/felloe-hq/felloe/internal/cli/hubcmd"
	"github.com/felloe-hq/felloe/internal/cli/workercmd"
)

const commandsOpening = `# Commands

Look up a command of ‵hub‵ or ‵worker‵ here. To learn the usual order, read [the walk-through](walkthrough.md) or [running a plan](running.md).
‵--help‵ on any command says more, and gives examples.

‵‵‵sh
hub run plan.md --budget 20 --pr
hub status
hub run --help
‵‵‵

- ‵RUN‵ is a run's id, branch or plan name. Left out, it is usually the repository's latest run.
- ‵TASK‵ is a task's id in the plan, such as ‵2‵, or on the hub, such as ‵r1-2‵.
- A ‵DURATION‵ is written ‵90s‵, ‵10m‵ or ‵1h30m‵. A time limit of ‵0‵ means no limit.
- Flags win over [settings](settings.md), and settings over the defaults given here. A flag with no default is off or empty.
- ‵hub completion SHELL‵ and ‵worker completion SHELL‵ print a script for bash, zsh, fish or powershell.

`

// sharedFrom is how many commands must have a flag for it to be described at the top of the page.
const sharedFrom = 4

// section is a heading, and the commands under it.
type section struct {
	title    string
	commands []*cobra.Command
}

func sections() (all []section) {
	// The commands keep the order in which the code adds them, which is the order of their use.
	defer func(sorted bool) { cobra.EnableCommandSorting = sorted }(cobra.EnableCommandSorting)
	cobra.EnableCommandSorting = false
	hub := hubcmd.Command()
	for _, group := range hub.Groups() {
		s := section{title: strings.TrimSuffix(group.Title, ":")}
		for _, cmd := range hub.Commands() {
			if cmd.GroupID == group.ID {
				s.commands = append(s.commands, leaves(cmd)...)
			}
		}
		all = append(all, s)
	}
	return append(all, section{"Be a worker", leaves(workercmd.Command())})
}

// leaves leaves out the commands that only hold others, and those that cobra adds.
func leaves(cmd *cobra.Command) (found []*cobra.Command) {
	if !cmd.IsAvailableCommand() || cmd.Name() == "completion" {
		return nil
	}
	if !cmd.HasSubCommands() {
		return []*cobra.Command{cmd}
	}
	for _, sub := range cmd.Commands() {
		found = append(found, leaves(sub)...)
	}
	return found
}

// flagLine is a flag as the page shows it. Flags that are equal here are the same flag.
type flagLine struct{ name, usage, about string }

func (f flagLine) String() string { return fmt.Sprintf("- `%s`: %s.\n", f.usage, f.about) }

func flagsOf(cmd *cobra.Command) (lines []flagLine) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		placeholder, about := pflag.UnquoteUsage(flag)
		placeholder = cmp.Or(map[string]string{"string": "TEXT", "int": "N", "int32": "N", "duration": "DURATION"}[placeholder], placeholder)
		usage := strings.TrimSpace("--" + flag.Name + " " + placeholder)
		if flag.Shorthand != "" {
			usage = "-" + flag.Shorthand + ", " + usage
		}
		if hasDefault(flag) {
			about += " (default: " + zeroUnits.ReplaceAllString(flag.DefValue, "$1") + ")"
		}
		lines = append(lines, flagLine{"--" + flag.Name, usage, asMarkdown(about)})
	})
	return lines
}

func hasDefault(flag *pflag.Flag) bool {
	return !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue)
}

var (
	// zeroUnits matches the end of 1h0m0s.
	zeroUnits = regexp.MustCompile(`([hm])(?:0m)?0s$`)
	// code matches what help texts quote, and what they leave bare though Markdown would mangle it or a reader would type it.
	code = regexp.MustCompile(`"([^"]*)"|(\S*<[^>]*>|--[a-z-]+|\$[A-Z_]+|~/[\w./]*\w)`)
)

func asMarkdown(help string) string { return code.ReplaceAllString(help, "`$1$2`") }

// reference knows where on the page each flag is described, so that it is described only once.
type reference struct {
	// usual flags belong to most commands, and naming them under each would bury its own. Shared flags belong to several.
	usual, shared []flagLine
	// owner is the first command that has a flag.
	owner map[flagLine]*cobra.Command
}

func newReference(commands []*cobra.Command) reference {
	r := reference{owner: map[flagLine]*cobra.Command{}}
	users := map[flagLine]int{}
	var flags []flagLine
	for _, cmd := range commands {
		for _, flag := range flagsOf(cmd) {
			if users[flag]++; users[flag] == 1 {
				r.owner[flag], flags = cmd, append(flags, flag)
			}
		}
	}
	for _, flag := range flags {
		if users[flag] > len(commands)*2/3 {
			r.usual = append(r.usual, flag)
		} else if users[flag] >= sharedFrom {
			r.shared = append(r.shared, flag)
		}
	}
	return r
}

func commandsPage() string {
	all := sections()
	var commands []*cobra.Command
	for _, s := range all {
		commands = append(commands, s.commands...)
	}
	r := newReference(commands)
	page := markdown(commandsOpening) + generated + "\n" + r.sharedFlags(commands)
	for _, s := range all {
		page += "\n## " + s.title + "\n"
		for _, cmd := range s.commands {
			page += r.entry(cmd)
		}
	}
	return page
}

func (r reference) sharedFlags(commands []*cobra.Command) string {
	var without []string
	for _, cmd := range commands {
		if len(takes(cmd, r.usual)) < len(r.usual) {
			without = append(without, "`"+cmd.CommandPath()+"`")
		}
	}
	return fmt.Sprintf("\n## Shared flags\n\nThese choose a hub:\n\n%s\nEvery command takes all of them, except %s.\n\nA command takes any of these if its entry says so:\n\n%s",
		flagList(r.usual), strings.Join(without, ", "), flagList(r.shared))
}

func (r reference) entry(cmd *cobra.Command) string {
	entry := fmt.Sprintf("\n### `%s %s`\n\n%s.", cmd.Parent().CommandPath(), cmd.Use, asMarkdown(cmd.Short))
	named := takes(cmd, r.shared)
	if some := takes(cmd, r.usual); len(some) < len(r.usual) {
		named = append(named, some...)
	}
	if len(named) > 0 {
		entry += " Takes " + strings.Join(named, ", ") + "."
	}
	var owners []*cobra.Command
	byOwner := map[*cobra.Command][]flagLine{}
	for _, flag := range flagsOf(cmd) {
		if slices.Contains(r.usual, flag) || slices.Contains(r.shared, flag) {
			continue
		}
		owner := r.owner[flag]
		if byOwner[owner] = append(byOwner[owner], flag); owner != cmd && !slices.Contains(owners, owner) {
			owners = append(owners, owner)
		}
	}
	list := flagList(byOwner[cmd])
	for _, owner := range owners {
		list += fmt.Sprintf("- %s: as for `%s`.\n", strings.Join(takes(cmd, byOwner[owner]), ", "), owner.CommandPath())
	}
	if list == "" {
		return entry + "\n"
	}
	return entry + "\n\n" + list
}

// takes names those of some flags that a command has.
func takes(cmd *cobra.Command, flags []flagLine) (names []string) {
	for _, flag := range flagsOf(cmd) {
		if slices.Contains(flags, flag) {
			names = append(names, "`"+flag.name+"`")
		}
	}
	return names
}

func flagList(flags []flagLine) (list string) {
	for _, flag := range flags {
		list += flag.String()
	}
	return list
}
