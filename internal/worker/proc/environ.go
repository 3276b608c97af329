package proc

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
)

const markPrefix = "_FELLOE_TREE_"

// ownerMark begins the mark of every command that owner runs. A mark is the
// name of a variable, and one that a Sandbox passes, so that a command which
// itself runs Felloe passes on both marks.
func ownerMark(owner string) string {
	sum := sha256.Sum256([]byte(owner))
	return fmt.Sprintf("%s%X_", markPrefix, sum[:12])
}

func newMark(owner string) string { return ownerMark(owner) + rand.Text() }

func childEnviron(c Command, mark string) []string {
	env := append(slices.Clone(c.Env), mark+"=1")
	// Some programs believe PWD, and the inherited one may be the user's checkout.
	if dir, err := filepath.Abs(c.Dir); err == nil {
		env = append(env, "PWD="+dir)
	}
	return env
}
