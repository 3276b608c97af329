package proc

import (
	"encoding/binary"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// zombie is SZOMB of sys/proc.h.
const zombie = 5

// childAttributes puts the child in a session of its own, where Ctrl-C does not
// reach it and a prompt on the terminal fails instead of hanging.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// processes lists the live processes.
func processes() ([]process, error) {
	infos, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	var all []process
	for i := range infos {
		info := &infos[i]
		pid := int(info.Proc.P_pid)
		if session, err := unix.Getsid(pid); err == nil && pid != 0 && info.Proc.P_stat != zombie {
			all = append(all, process{identity{pid, uint64(info.Proc.P_starttime.Nano())}, int(info.Eproc.Ppid), session})
		}
	}
	return all, err
}

func startTime(pid int) uint64 {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0
	}
	return uint64(info.Proc.P_starttime.Nano())
}

// folderOf returns a process's working directory, if it may be read. It makes the call
// behind libproc's proc_pidinfo, with the numbers and the layout of sys/proc_info.h.
func folderOf(pid int) string {
	const callPidInfo, vnodePathInfo = 2, 9
	var info struct {
		current, root struct {
			_    [152]byte // struct vnode_info
			path [1024]byte
		}
	}
	n, _, errno := syscall.Syscall6(syscall.SYS_PROC_INFO, callPidInfo, uintptr(pid), vnodePathInfo, 0, uintptr(unsafe.Pointer(&info)), unsafe.Sizeof(info))
	if errno != 0 || n != unsafe.Sizeof(info) {
		return ""
	}
	return unix.ByteSliceToString(info.current.path[:])
}

// environOf returns the environment that a process started with, if it may be read.
func environOf(pid int) []string {
	// The number of arguments, the program's path, padding, the arguments, the environment.
	data, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil || len(data) < 4 {
		return nil
	}
	arguments := int(binary.NativeEndian.Uint32(data))
	_, rest, _ := strings.Cut(string(data[4:]), "\x00")
	words := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	return words[min(arguments, len(words)):]
}
