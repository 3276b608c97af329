package guard

import (
	"errors"
	"os/exec"
)

// Advice says how to let a system run the guard.
const Advice = "run the worker as a user of its own, or in a virtual machine"

// Enclose fails for any rules: sandbox-exec does not nest, and Codex runs its own.
func (r Rules) Enclose(*exec.Cmd) (failure func() error, err error) {
	if r != nil {
		return nil, errors.New("the guard does not run on macOS")
	}
	return func() error { return nil }, nil
}
