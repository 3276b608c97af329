package proc

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
)

// grace is the time between SIGTERM and SIGKILL, and the time that SIGKILL gets to work.
const grace = 2 * time.Second

// Reap ends whatever is left of the commands that were run with this Owner, by
// this process or by one that was killed. An empty owner has none.
func Reap(owner string) error {
	if owner == "" {
		return nil
	}
	return (&tree{mark: ownerMark(owner)}).end()
}

// identity tells a process from a later one with the same id.
type identity struct {
	pid int
	// started is in the system's own unit.
	started uint64
}

// process is one live process of the system.
type process struct {
	identity
	parent, session int
}

// tree is a command and everything that it started: the processes that carry
// its mark, strays in its folder, their children, and the sessions that they lead.
type tree struct {
	mark string
	// root is the command, when it is known. Nothing older can belong to the tree.
	root identity
	// folder is the command's own, with no links in its path. It is empty when there is none.
	folder string
	// members are remembered, because a child cannot be traced once its parent has died.
	members []process
}

// newTree must be called before the command is waited for.
func newTree(mark string, pid int) *tree {
	return &tree{mark: mark, root: identity{pid, startTime(pid)}}
}

// outlivesRoot reports whether any member is left, once the command itself has ended.
func (t *tree) outlivesRoot() bool {
	all, err := processes()
	if t.members = t.find(all, t.claims(all)); err != nil || len(t.members) == 0 {
		return false
	}
	// In time another process may get the command's id, and lead a session of that number.
	t.root.pid = 0
	return true
}

// end asks every member to stop, kills those that have not after the grace
// period, and returns as soon as none is left.
func (t *tree) end() error {
	asked := map[identity]bool{}
	began := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		all, err := processes()
		if err != nil {
			return fmt.Errorf("list processes: %w", err)
		}
		t.members = slices.DeleteFunc(t.find(all, t.claims(all)), outOfReach)
		if len(t.members) == 0 {
			return nil
		}
		waited := time.Since(began)
		if waited > 2*grace {
			return fmt.Errorf("process %d survives SIGKILL: end it yourself", t.members[0].pid)
		}
		// A signal fails only when the process has gone.
		for _, p := range t.members {
			if waited > grace {
				_ = syscall.Kill(p.pid, syscall.SIGKILL)
			} else if !asked[p.identity] {
				asked[p.identity] = true
				_ = syscall.Kill(p.pid, syscall.SIGTERM)
			}
		}
		time.Sleep(pause)
	}
}

// outOfReach reports a process that cannot be signalled, such as one started through sudo.
func outOfReach(p process) bool { return errors.Is(syscall.Kill(p.pid, 0), syscall.EPERM) }

// claims returns the test for a process that carries the mark, or else is a stray in the tree's folder.
func (t *tree) claims(all []process) func(process) bool {
	return func(p process) bool {
		environ := environOf(p.pid)
		if slices.ContainsFunc(environ, func(variable string) bool { return strings.HasPrefix(variable, t.mark) }) {
			return true
		}
		// What began in the same tick of the clock may be a service of the command before.
		return t.folder != "" && p.started > t.root.started && stray(p, environ, all) && strings.HasPrefix(folderOf(p.pid)+"/", t.folder+"/")
	}
}

// stray reports an orphan that shows no environment, and is in no living process's session but its own.
// macOS hides the environment of its own programs, such as /bin/sh, so that is how a detached script looks there.
// What a person starts in a terminal has a parent, or the terminal's session.
func stray(p process, environ []string, all []process) bool {
	return p.parent == 1 && strings.Join(environ, "") == "" &&
		!slices.ContainsFunc(all, func(leader process) bool { return leader.pid == p.session && leader.pid != p.pid })
}

// find picks the members of the tree out of all processes.
func (t *tree) find(all []process, marked func(process) bool) []process {
	known := map[identity]bool{}
	for _, p := range t.members {
		known[p.identity] = true
	}
	var members []process
	found := map[int]bool{}
	add := func(p process) {
		if !found[p.pid] {
			found[p.pid] = true
			members = append(members, p)
		}
	}
	followers := map[int][]process{}
	self := os.Getpid()
	for _, p := range all {
		if p.pid == self || p.started < t.root.started {
			continue
		}
		followers[p.parent] = append(followers[p.parent], p)
		followers[p.session] = append(followers[p.session], p)
		if known[p.identity] || t.root.pid != 0 && p.session == t.root.pid || marked(p) {
			add(p)
		}
	}
	for i := 0; i < len(members); i++ {
		for _, p := range followers[members[i].pid] {
			add(p)
		}
	}
	return members
}
