package cli_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/felloe-hq/felloe/internal/cli/hubcmd"
	"github.com/felloe-hq/felloe/internal/cli/workercmd"
)

var programs = map[string]func() *cobra.Command{"hub": hubcmd.Command, "worker": workercmd.Command}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	var check func(cmd *cobra.Command)
	check = func(cmd *cobra.Command) {
		shown := false
		for _, words := range invocations(cmd.Example) {
			path, err := parse(words)
			if err != nil {
				t.Errorf("%s has the example %q: %v", cmd.CommandPath(), words, err)
			}
			shown = shown || strings.HasPrefix(path+" ", cmd.CommandPath()+" ")
		}
		if !shown || cmd.Short == "" {
			t.Errorf("%s needs a summary, and an example of itself", cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	for _, program := range programs {
		check(program())
	}
}

func TestABadExampleWouldBeNoticed(t *testing.T) {
	for _, example := range []string{"hub run --nonsense", "A=b hub run --slots many", "cat x | hub solve", "x=$(hub task lsit)", "worker run 'a b'"} {
		found := invocations(example)
		if len(found) != 1 {
			t.Fatalf("%q is read as %q", example, found)
		}
		if _, err := parse(found[0]); err == nil {
			t.Errorf("%q parses", example)
		}
	}
}

var shellToken = regexp.MustCompile(`(?:'[^']*'|"(?:\\.|[^"\\])*"|[^\s|&;<>()'"])+|[|&;<>()\n]`)

// invocations returns the words of each call of either program in some lines of shell.
func invocations(script string) (calls [][]string) {
	var words []string
	for _, token := range shellToken.FindAllString(strings.ReplaceAll(script, "\\\n", "")+"\n", -1) {
		if len(token) > 1 || !strings.ContainsAny(token, "|&;<>()\n#") {
			words = append(words, strings.Trim(token, `'"`))
			continue
		}
		if i := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") }); i >= 0 && programs[words[i]] != nil {
			calls = append(calls, words[i:])
		}
		words = nil
	}
	return calls
}

func parse(words []string) (path string, err error) {
	cmd, args, err := programs[words[0]]().Find(words[1:])
	for _, step := range []func() error{
		func() error { return cmd.ParseFlags(args) }, func() error { return cmd.ValidateArgs(cmd.Flags().Args()) }, cmd.ValidateRequiredFlags, cmd.ValidateFlagGroups,
	} {
		if err == nil {
			err = step()
		}
	}
	return cmd.CommandPath(), err
}
