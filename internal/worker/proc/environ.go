package proc

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Environ returns the environment for agents and checks: this process's, less
// FELLOE_* and whatever would point git at another repository, plus extra.
func Environ(extra ...string) []string {
	return append(slices.DeleteFunc(os.Environ(), withheld), extra...)
}

func withheld(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	switch name {
	case "GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE",
		"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH",
		"GIT_CONFIG", "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_NAMESPACE", "GIT_PREFIX",
		"GIT_INTERNAL_SUPER_PREFIX", "GIT_NO_REPLACE_OBJECTS", "GIT_REPLACE_REF_BASE":
		return true
	}
	return strings.HasPrefix(name, "FELLOE_")
}

// ownerMark begins the mark of every command that owner runs. A mark is the
// name of a variable, and one that Environ keeps, so that a command which
// itself runs Felloe passes on both marks.
func ownerMark(owner string) string {
	sum := sha256.Sum256([]byte(owner))
	return fmt.Sprintf("_FELLOE_TREE_%X_", sum[:12])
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
