package agent

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/felloe-hq/felloe/internal/vocab"
)

// Driver is a way of talking to an agent's program.
type Driver string

// The drivers.
const (
	DriverClaude  Driver = "claude"
	DriverCodex   Driver = "codex"
	DriverACP     Driver = "acp"
	DriverCommand Driver = "command"
)

// Spec describes an agent. A preset's name is enough.
type Spec struct {
	Name string
	// Driver is that of the preset with this Name when empty.
	Driver Driver
	// Command is the program and its first arguments, or for DriverCommand one shell script.
	// Empty means the preset's.
	Command []string
	// Models are laid over the preset's.
	Models map[vocab.Tier]string
	// Env is set for this agent only.
	Env map[string]string
}

// ErrUnknown means that a name is that of no preset.
var ErrUnknown = errors.New("there is no agent called")

// New returns the agent that spec describes, if its program can be found.
func New(spec Spec) (Agent, error) {
	if spec.Name == "" {
		return nil, errors.New("an agent has no name: give it one")
	}
	p, err := presetFor(spec)
	if err != nil {
		return nil, err
	}
	p.name = spec.Name
	install := "install it with `npm install -g " + p.npm + "`, or run another program with --agent-cmd"
	if len(spec.Command) > 0 {
		p.command, install = slices.Clone(spec.Command), "install the program, or correct the agent's command"
	}
	for tier := range spec.Models {
		if !tier.Known() {
			return nil, fmt.Errorf("agent %s has a model for the tier %q: use cheap, standard or capable", spec.Name, tier)
		}
	}

	var env []string
	for _, name := range slices.Sorted(maps.Keys(spec.Env)) {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return nil, fmt.Errorf("agent %s sets %q, which cannot be the name of a variable: correct its env", spec.Name, name)
		}
		env = append(env, name+"="+spec.Env[name])
	}

	switch {
	case len(p.command) == 0:
		return nil, fmt.Errorf("agent %s needs a command: say which program to run", spec.Name)
	case p.kind != DriverCommand:
		if p.command[0], err = locate(p.command[0]); err != nil {
			return nil, fmt.Errorf("agent %s cannot be run (%w): %s", spec.Name, err, install)
		}
	case len(p.command) > 1:
		return nil, fmt.Errorf("the command of agent %s has %d parts: give one shell script", spec.Name, len(p.command))
	}
	return driven{p, env, maps.Clone(spec.Models)}, nil
}

// Named returns the preset of this name, if its program is on PATH.
func Named(name string) (Agent, error) { return New(Spec{Name: name}) }

// Installed returns the presets whose programs are on PATH, in order of preference.
func Installed() []Agent {
	var found []Agent
	for _, p := range presets() {
		if a, err := Named(p.name); err == nil {
			found = append(found, a)
		}
	}
	return found
}

// presetFor goes by the name, then by the program's name, and then by the driver alone.
func presetFor(spec Spec) (preset, error) {
	var program string
	if len(spec.Command) > 0 {
		program = filepath.Base(spec.Command[0])
	}
	var known []string
	for _, p := range presets() {
		if p.name == spec.Name && cmp.Or(spec.Driver, p.kind) == p.kind {
			return p, nil
		}
		known = append(known, p.name)
	}
	for _, p := range presets() {
		if p.kind == spec.Driver && (p.name == program || p.kind != DriverACP) {
			return p, nil
		}
	}
	switch spec.Driver {
	case DriverACP:
		return acpPreset(spec.Name), nil
	case DriverCommand:
		return commandPreset(spec.Name), nil
	case "":
		return preset{}, fmt.Errorf("%w %q: use %s, give it a driver in the worker's configuration, or run any program with --agent-cmd",
			ErrUnknown, spec.Name, strings.Join(known, ", "))
	default:
		return preset{}, fmt.Errorf("agent %s has the driver %q: use claude, codex, acp or command", spec.Name, spec.Driver)
	}
}

// locate returns an absolute path, since the program is started in a worktree.
func locate(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}
