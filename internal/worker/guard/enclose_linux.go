package guard

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/felloe-hq/felloe/internal/worker/guard/starter"
)

// Advice says how to let a system run the guard.
const Advice = "it needs Linux 5.12 and user namespaces: set the sysctl user.max_user_namespaces above 0; on Ubuntu 24.04 and later, " +
	"allow userns for this program in an AppArmor profile; in a container, allow unshare and mount in its seccomp and AppArmor profiles"

// Enclose makes a command that has its SysProcAttr start under the rules. A namespace of its own also keeps it
// from the environment, memory and open files of every process outside. Call failure once the command
// has ended or failed to start: it says why the program never ran, if it did not.
func (r Rules) Enclose(cmd *exec.Cmd) (failure func() error, err error) {
	if r == nil {
		return func() error { return nil }, nil
	}
	if err := newNamespaces(cmd.SysProcAttr); err != nil {
		return nil, err
	}
	said, say, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	args := []string{starter.Name}
	for _, rule := range r.needed() {
		args = append(args, string(rule.Access)+rule.Path, rule.From)
	}
	// Go cannot run code between fork and exec, so this same program starts first and makes the mounts.
	cmd.Path, cmd.Args, cmd.ExtraFiles = "/proc/self/exe", slices.Concat(args, []string{"--", cmd.Path}, cmd.Args), []*os.File{say}
	return func() error {
		defer said.Close()
		_ = say.Close()
		if why, _ := io.ReadAll(said); len(why) > 0 {
			return errors.New(string(why))
		}
		return nil
	}, nil
}

// newNamespaces leaves everyone their ids. An ordinary user may map only their own.
func newNamespaces(attributes *syscall.SysProcAttr) (err error) {
	attributes.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SETPCAP}
		return nil
	}
	if attributes.UidMappings, err = sameIDs("/proc/self/uid_map"); err != nil {
		return err
	}
	if attributes.GidMappings, err = sameIDs("/proc/self/gid_map"); err != nil {
		return err
	}
	groups, err := os.ReadFile("/proc/self/setgroups")
	attributes.GidMappingsEnableSetgroups = strings.HasPrefix(string(groups), "allow")
	return err
}

// sameIDs maps every id that this namespace has to itself.
func sameIDs(file string) (ids []syscall.SysProcIDMap, err error) {
	text, err := os.ReadFile(file)
	for line := range strings.Lines(string(text)) {
		var first, outside, count int
		if _, err := fmt.Sscan(line, &first, &outside, &count); err != nil {
			return nil, fmt.Errorf("read %s: %w", file, err)
		}
		ids = append(ids, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: count})
	}
	return ids, err
}
