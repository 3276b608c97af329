package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/felloe-hq/felloe/internal/worker/guard"
	"github.com/felloe-hq/felloe/internal/worker/proc"
)

// SeeDoctor ends a reason that "worker doctor" has more to say about.
const SeeDoctor = `; "worker doctor" says what to do`

// SettleSandbox tries the guard and the wrapper. Where the guard cannot run it is
// taken off, and the reason is returned. A wrapper that does not work is an error.
func (c *Config) SettleSandbox(ctx context.Context) (unguarded string, err error) {
	unguarded = "the guard is switched off"
	if c.Sandbox.Guard != nil {
		guardFault := c.trySandbox(ctx)
		if guardFault == nil || ctx.Err() != nil {
			return "", ctx.Err()
		}
		// The system's words for a limit of no namespaces are those for a full disk.
		if errors.Is(guardFault, proc.ErrStart) && errors.Is(guardFault, syscall.ENOSPC) {
			guardFault = errors.New("user namespaces are switched off")
		}
		unguarded = fmt.Sprintf("this system does not allow the guard (%v)%s", guardFault, SeeDoctor)
		alone := *c
		if alone.Sandbox.Wrapper = ""; c.Sandbox.Wrapper != "" && alone.trySandbox(ctx) == nil {
			unguarded = "the wrap command does not run under the guard, so it alone confines them"
		}
		c.Sandbox.Guard = nil
	}
	if c.Sandbox.Wrapper == "" {
		return unguarded, nil
	}
	if err := c.trySandbox(ctx); err != nil {
		return "", fmt.Errorf("the wrap command does not work (%w): correct it in worker.yaml; it must run the program that follows it in $worktree, "+
			"pass on its input, variables and exit status, and let it write to $worktree and $job", err)
	}
	return unguarded, nil
}

// withOwnFolders returns the guard's machine with this worker's data and worktrees, and those of workers that keep the default place.
func (c Config) withOwnFolders() *guard.Machine {
	if c.Sandbox.Guard == nil {
		return nil
	}
	machine := *c.Sandbox.Guard
	machine.MakeFolders()
	machine.Data, machine.Trees = c.Dir, slices.Compact([]string{c.TreesDir, defaultTreesDir(c.Dir)})
	return &machine
}
