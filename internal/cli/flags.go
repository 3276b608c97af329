package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/worker/agent"
)

// HubFlags select a remote hub.
type HubFlags struct{ Token, Address string }

// Register adds the flags.
func (f *HubFlags) Register(flags *pflag.FlagSet) {
	flags.StringVar(&f.Token, "token", "", `the token of a hub (default $FELLOE_TOKEN, else the one from "hub login")`)
	flags.StringVar(&f.Address, "hub", "", "the hub's `HOST:PORT`, in place of the token's")
}

// Find returns the token that is given, if any. With useLogin, a saved one counts.
func (f *HubFlags) Find(useLogin bool) (token auth.Token, found bool, err error) {
	line := cmp.Or(f.Token, os.Getenv("FELLOE_TOKEN"))
	if path, noHome := LoginPath(); line == "" && useLogin && noHome == nil {
		saved, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return token, false, err
		}
		line = string(saved)
	}
	if line == "" && f.Address != "" {
		return token, false, Inputf("--hub needs a token too: give --token, set FELLOE_TOKEN, or use \"hub login\"")
	}
	if line == "" {
		return token, false, nil
	}
	if token, err = auth.ParseToken(line); err == nil && f.Address != "" {
		token.Addresses, err = []string{f.Address}, auth.CheckAddress(f.Address)
	}
	return token, true, Input(err)
}

// LoginPath returns the file in which "hub login" keeps a token.
func LoginPath() (string, error) {
	config, err := os.UserConfigDir()
	return filepath.Join(config, "felloe", "token"), err
}

// AgentFlags choose the agents of a worker.
type AgentFlags struct{ Agent, Reviewer, Command string }

// Register adds the flags.
func (f *AgentFlags) Register(flags *pflag.FlagSet) {
	flags.StringVar(&f.Agent, "agent", "", "the `NAME` of the coding agent (default: the first found on PATH)")
	flags.StringVar(&f.Reviewer, "reviewer", "", "the `NAME` of the agent that reviews (default: the same)")
	flags.StringVar(&f.Command, "agent-cmd", "", "a shell `CMD` that follows the agent protocol, for every kind of agent job")
}

// Agents returns the agents to run, the default first.
func (f *AgentFlags) Agents() ([]agent.Agent, error) {
	var agents []agent.Agent
	switch {
	case f.Command != "" && f.Agent != "":
		return nil, Inputf("give --agent or --agent-cmd, not both")
	case strings.TrimSpace(f.Command) != "":
		agents = append(agents, agent.Command(f.Command))
	case f.Agent == "":
		if agents = agent.Installed(); len(agents) == 0 {
			return nil, fmt.Errorf("no coding agent is installed: install Claude Code (npm install -g @anthropic-ai/claude-code) and log in, or give any program with --agent-cmd CMD")
		}
	}
	for _, name := range []string{f.Agent, f.Reviewer} {
		if name == "" || slices.ContainsFunc(agents, func(a agent.Agent) bool { return a.Name() == name }) {
			continue
		}
		named, err := agent.Named(name)
		if err != nil {
			return nil, err
		}
		agents = append(agents, named)
	}
	return agents, nil
}
