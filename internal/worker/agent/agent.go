// Package agent gives one job to a coding agent and turns whatever happens into an outcome.
package agent

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// Agent does the jobs that need a model. It can run several at once.
type Agent interface {
	Name() string
	// Run returns once the agent and all that it started have ended. The outcome
	// holds a failure or the result for the job's kind, and never a commit.
	// The result is well formed; whether it makes sense is for the caller to judge.
	Run(ctx context.Context, call Call) *pb.Outcome
}

// Call is one attempt at a job. Its paths are absolute.
type Call struct {
	Assignment *pb.Assignment
	Worktree   string
	// Dir is this attempt's own folder, outside the worktree. It exists.
	Dir string
	// PlanDir holds the plan's documents.
	PlanDir string
	// DiffPath is empty unless the job judges.
	DiffPath string
	// Owner marks the agent's processes, for proc.Reap.
	Owner string
	// Log takes readable output as it comes. It is safe for concurrent use.
	Log io.Writer
	// Activity is told in one line what the agent is doing now.
	Activity func(string)
}

// preset is an agent that Felloe knows by the name of its program.
type preset struct {
	name    string
	install string
	at      func(program string) Agent
}

// presets are in order of preference.
func presets() []preset {
	return []preset{{claudeName, "npm install -g @anthropic-ai/claude-code", newClaude}}
}

// Named returns the agent of this name, if its program is on PATH.
func Named(name string) (Agent, error) {
	var known []string
	for _, p := range presets() {
		if p.name != name {
			known = append(known, p.name)
			continue
		}
		program, err := exec.LookPath(name)
		if err != nil {
			return nil, fmt.Errorf("%s is not on PATH: install it with `%s`, or run another program with --agent-cmd", name, p.install)
		}
		return p.at(program), nil
	}
	return nil, fmt.Errorf("there is no agent called %q: use %s, or run any program with --agent-cmd", name, strings.Join(known, ", "))
}

// Installed returns the agents found on PATH, in order of preference.
func Installed() []Agent {
	var found []Agent
	for _, p := range presets() {
		if a, err := Named(p.name); err == nil {
			found = append(found, a)
		}
	}
	return found
}
