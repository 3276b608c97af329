package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/config"
	"github.com/felloe-hq/felloe/internal/worker"
	"github.com/felloe-hq/felloe/internal/worker/agent"
	"github.com/felloe-hq/felloe/internal/worker/mask"
	"github.com/felloe-hq/felloe/internal/worker/proc"
	"github.com/felloe-hq/felloe/internal/worker/workspace"
)

// HubFlags select a remote hub.
type HubFlags struct{ Token, Address string }

// Register adds the flags.
func (f *HubFlags) Register(flags *pflag.FlagSet) {
	flags.StringVar(&f.Token, "token", "", "a remote hub's `TOKEN` (default: $FELLOE_TOKEN, else the one from \"hub login\")")
	flags.StringVar(&f.Address, "hub", "", "the hub's `HOST:PORT`, or several with commas (default: the addresses in the token)")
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
		token.Addresses = strings.Split(f.Address, ",")
		for _, address := range token.Addresses {
			err = cmp.Or(err, auth.CheckAddress(address))
		}
	}
	return token, true, Input(err)
}

// LoginPath returns the file in which "hub login" keeps a token.
func LoginPath() (string, error) {
	config, err := os.UserConfigDir()
	return filepath.Join(config, "felloe", "token"), err
}

// AgentFlags choose the agents of a worker, and the file that configures it.
type AgentFlags struct {
	Agent, Reviewer, Command, Config string
	Sandbox                          config.Sandbox
}

// Register adds the flags.
func (f *AgentFlags) Register(flags *pflag.FlagSet) {
	flags.StringVar(&f.Agent, "agent", "", "the `NAME` of the coding agent; a worker then offers only it and the reviewer (default: the first found)")
	flags.StringVar(&f.Reviewer, "reviewer", "", "the `NAME` of the agent that reviews (default: another that is installed, else the same)")
	flags.StringVar(&f.Command, "agent-cmd", "", "use this shell `CMD` as the agent for every job on this machine; it must follow the agent protocol")
	flags.StringVar(&f.Config, "config", "", "the worker's settings `FILE` (default: felloe/worker.yaml in ~/.config, or on macOS in Application Support)")
	flags.Func("sandbox", "the `MODE` \"guard\" hides Felloe's tokens and its clones of other projects from jobs, and makes your checkout read-only; \"off\" does not (default: guard)",
		func(text string) (err error) {
			f.Sandbox, err = config.ParseSandbox(text)
			return err
		})
}

// Load reads the worker's configuration. The path is empty when there is none.
func (f *AgentFlags) Load() (file config.Worker, path string, err error) {
	if path = f.Config; path == "" {
		dir, noHome := os.UserConfigDir()
		if noHome != nil {
			return file, "", nil //nolint:nilerr // with no such folder there is no file in it
		}
		path = filepath.Join(dir, "felloe", config.WorkerName)
	}
	file, err = config.LoadWorker(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, path, Input(err)
	}
	if f.Config != "" {
		return file, path, Inputf("there is no file %s: correct --config", path)
	}
	// Going on without it would drop a sandbox or a budget in silence.
	misnamed := strings.TrimSuffix(path, ".yaml") + ".yml"
	if _, err := os.Stat(misnamed); err == nil {
		return file, path, Inputf("%s is not read; rename it to %s", misnamed, config.WorkerName)
	}
	return file, "", nil
}

// AgentNames returns the names of the agents to offer, the default first. With no flag to choose one, they are all that can be found.
func (f *AgentFlags) AgentNames(file config.Worker) ([]string, error) {
	var names []string
	switch {
	case f.Command != "" && f.Agent != "":
		return nil, Inputf("give --agent or --agent-cmd, not both")
	case f.scripted():
		names = append(names, agent.Command(f.Command).Name())
	case f.Agent != "":
		names = append(names, f.Agent)
	default:
		names = append(names, file.Agent)
		for _, spec := range file.Agents {
			names = append(names, spec.Name)
		}
		for _, installed := range agent.Installed() {
			names = append(names, installed.Name())
		}
	}
	seen := map[string]bool{"": true}
	names = slices.DeleteFunc(append(names, f.reviewer(file)), func(name string) (repeated bool) {
		repeated, seen[name] = seen[name], true
		return repeated
	})
	if len(names) == 0 {
		return nil, errors.New("no coding agent is installed: install Claude Code (npm install -g @anthropic-ai/claude-code) and log in, or give any program with --agent-cmd CMD")
	}
	return names, nil
}

func (f *AgentFlags) scripted() bool { return strings.TrimSpace(f.Command) != "" }

// reviewer leaves the file's aside under --agent-cmd, which is for every kind of job.
func (f *AgentFlags) reviewer(file config.Worker) string {
	if f.scripted() {
		return f.Reviewer
	}
	return cmp.Or(f.Reviewer, file.Reviewer)
}

// NewAgent returns the agent of one of the AgentNames.
func (f *AgentFlags) NewAgent(file config.Worker, name string) (agent.Agent, error) {
	if script := agent.Command(f.Command); f.scripted() && name == script.Name() {
		return script, nil
	}
	for _, a := range file.Agents {
		if a.Name == name {
			return agent.New(agent.Spec{Name: name, Driver: agent.Driver(a.Driver), Command: a.Command, Models: a.Models, Env: a.Env})
		}
	}
	a, err := agent.Named(name)
	if errors.Is(err, agent.ErrUnknown) {
		err = Input(err)
	}
	return a, err
}

// Worker returns what the flags and a file say of a worker, once its agents are found and its sandbox has been tried.
func (f *AgentFlags) Worker(ctx context.Context, file config.Worker) (worker.Config, error) {
	c := f.Confined(file)
	c.Self = &pb.Worker{Reviewer: f.reviewer(file), Version: Version()}
	names, err := f.AgentNames(file)
	if err != nil {
		return c, err
	}
	for _, name := range names {
		a, err := f.NewAgent(file, name)
		if err != nil {
			return c, err
		}
		c.Agents = append(c.Agents, a)
	}
	c.Self.Unguarded, err = c.SettleSandbox(ctx)
	return c, err
}

// Confined returns the limits that the flags and a file put on a worker's agents: their sandbox, secrets, local files and budget.
func (f *AgentFlags) Confined(file config.Worker) worker.Config {
	secrets := mask.InEnviron(os.Environ())
	for _, spec := range file.Agents {
		for name, value := range spec.Env {
			secrets = append(secrets, mask.InSetting(name, value)...)
		}
	}
	return worker.Config{
		Sandbox: proc.Sandbox{Allow: file.Env, Wrapper: file.Wrap, Guard: f.guard(file)}, Secrets: secrets, DailyBudget: file.DailyBudget,
		LocalFiles: func(name string) workspace.LocalFiles {
			for _, project := range file.Projects {
				if project.Name == name {
					return workspace.LocalFiles{From: project.From, Paths: project.Copy}
				}
			}
			return workspace.LocalFiles{}
		},
	}
}
