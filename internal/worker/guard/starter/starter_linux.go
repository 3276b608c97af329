package starter

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// failureFD is where the starter says why it gave up.
const failureFD = 3

// The starter runs before main, and so on the first thread, whose capabilities the program inherits.
func init() {
	if len(os.Args) == 0 || os.Args[0] != Name {
		return
	}
	syscall.CloseOnExec(failureFD)
	_, _ = syscall.Write(failureFD, []byte(start(os.Args[1:]).Error()))
	os.Exit(1)
}

// start takes rules, "--", a program's path and its arguments. It returns only if it fails.
func start(args []string) error {
	end := slices.Index(args, "--")
	var rules []Rule
	for pair := range slices.Chunk(args[:end], 2) {
		rules = append(rules, Rule{Path: pair[0][1:], Access: Access(pair[0][0]), From: pair[1]})
	}
	here, err := unix.Getwd()
	if err == nil {
		err = mount(rules)
	}
	if err == nil {
		// The current folder is still the one under the mounts, where ".." leads past them.
		err = unix.Chdir(here)
	}
	if err == nil {
		err = giveUpMounting()
	}
	if err != nil {
		return fmt.Errorf("set up the guard: %w", err)
	}
	return syscall.Exec(args[end+1], args[end+2:], os.Environ())
}

// mount lays the rules over the file system, parents first. A path that has gone since needs none.
func mount(rules []Rule) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("mount: %w", err)
	}
	// Every view is taken before any is covered.
	views := make([]view, len(rules))
	for i, rule := range rules {
		var err error
		if views[i], err = rule.view(); err != nil && !errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("%s: %w", rule.Path, err)
		}
	}
	for i, rule := range rules {
		if err := views[i].attach(rule); err != nil && (rule.Access != Hidden || !errors.Is(err, os.ErrNotExist)) {
			return fmt.Errorf("%s: %w", rule.Path, err)
		}
	}
	return nil
}

// view is what is to be seen at a path. Its zero value changes nothing.
type view struct {
	exists, folder bool
	// tree is a mount that is not attached yet, or zero for an empty folder.
	tree int
}

func (r Rule) view() (view, error) {
	info, err := os.Stat(r.Path)
	if err != nil {
		return view{}, err
	}
	v, source := view{exists: true, folder: info.IsDir()}, cmp.Or(r.From, r.Path)
	if r.Access == Hidden && v.folder {
		return v, nil
	} else if r.Access == Hidden {
		source = os.DevNull
	}
	if r.Access == Shadowed {
		// Not every file system can be a layer.
		if v.tree, err = overlay(r.Path); err == nil {
			return v, nil
		}
	}
	if v.tree, err = unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE); err != nil {
		return view{}, err
	}
	if r.Access == ReadOnly || r.Access == Shadowed {
		err = unix.MountSetattr(v.tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	}
	return v, err
}

// overlay returns a read-only mount of the current folder's files over those of another.
func overlay(path string) (tree int, err error) {
	// Named by a descriptor, the folder needs no escaping.
	under, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	settings, err := unix.Fsopen("overlay", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, err
	}
	if err := errors.Join(unix.FsconfigSetString(settings, "lowerdir", fmt.Sprint(".:/proc/self/fd/", under)), unix.FsconfigCreate(settings)); err != nil {
		return 0, err
	}
	return unix.Fsmount(settings, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_RDONLY)
}

func (v view) attach(rule Rule) error {
	if !v.exists {
		return nil
	}
	path := rule.Path
	if rule.Access != Hidden {
		if err := makeMountPoint(path, v.folder); err != nil {
			return err
		}
	}
	if v.tree == 0 {
		return unix.Mount("felloe", path, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755")
	}
	return unix.MoveMount(v.tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// makeMountPoint is for a path inside a hidden folder.
func makeMountPoint(path string, folder bool) error {
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	if folder {
		return os.MkdirAll(path, 0o755)
	}
	return errors.Join(os.MkdirAll(path[:strings.LastIndex(path, "/")+1], 0o755), os.WriteFile(path, nil, 0o600))
}

// giveUpMounting keeps the program, root's too, from undoing the mounts. It can still make
// a namespace of its own, as Codex and Chromium do, and the kernel then locks them there.
func giveUpMounting() error {
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := errors.Join(unix.Prctl(unix.PR_CAPBSET_DROP, unix.CAP_SYS_ADMIN, 0, 0, 0), unix.Capget(&header, &sets[0])); err != nil {
		return err
	}
	// This empties the ambient set too.
	sets[0].Inheritable, sets[1].Inheritable = 0, 0
	return unix.Capset(&header, &sets[0])
}
