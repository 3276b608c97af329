package proc

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// childAttributes puts the child in a session of its own, where Ctrl-C does not
// reach it and a prompt on the terminal fails instead of hanging.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// processes lists the live processes that are in a session. A daemon can fork and exit between the
// listing and the look at it, so the listing is repeated when one has gone.
func processes() ([]process, error) {
	const maxListings = 5
	var all []process
	seen := map[int]bool{}
	for range maxListings {
		pids, err := listPids()
		if err != nil {
			return nil, err
		}
		complete := true
		for _, pid := range pids {
			if seen[pid] {
				continue
			}
			if seen[pid] = true; inNoSession(pid) {
				continue
			}
			if s := readStat(pid); s.alive() {
				all = append(all, process{identity{pid, s.number(statStarted)}, int(s.number(statParent)), int(s.number(statSession))})
			} else {
				complete = false
			}
		}
		if complete {
			break
		}
	}
	return all, nil
}

// inNoSession is true of the kernel's threads, which are often most of the list, and of nothing that a command starts,
// since that leads a session. It takes a fraction of the time of readStat.
func inNoSession(pid int) bool {
	session, err := unix.Getsid(pid)
	return err == nil && session == 0
}

func listPids() ([]int, error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	var pids []int
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

func startTime(pid int) uint64 { return readStat(pid).number(statStarted) }

// environOf returns the environment that a process started with, if it may be read.
func environOf(pid int) []string {
	const maxTries = 200
	var data []byte
	for range maxTries {
		var err error
		if data, err = os.ReadFile(procFile(pid, "environ")); err != nil {
			return nil
		}
		// An exec cuts a read short, and until it has set the code's address the environment reads as empty.
		s := readStat(pid)
		whole := s.number(statCode) != 0 && uint64(len(data)) == s.number(statEnvEnd)-s.number(statEnvStart)
		if whole || !s.alive() || s.number(statMemory) == 0 {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return strings.Split(string(data), "\x00")
}

// folderOf returns a process's working directory, if it may be read.
func folderOf(pid int) string {
	folder, _ := os.Readlink(procFile(pid, "cwd"))
	return folder
}

func procFile(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// Fields of /proc/PID/stat, numbered as in proc(5).
const (
	statState    = 3
	statParent   = 4
	statSession  = 6
	statStarted  = 22
	statMemory   = 23
	statCode     = 26
	statEnvStart = 50
	statEnvEnd   = 51
)

// stat holds the fields from statState on. It is empty when the process has gone.
type stat []string

// readStat runs for every process after every command, and os.ReadFile would make three times the system calls.
func readStat(pid int) stat {
	fd, err := syscall.Open(procFile(pid, "stat"), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(fd)
	var line [2048]byte
	n, _ := syscall.Read(fd, line[:])
	data := line[:max(n, 0)]
	// The program's name comes before, in brackets, and may hold anything.
	return strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
}

func (s stat) alive() bool { return len(s) > 0 && s[0] != "Z" && s[0] != "X" }

func (s stat) number(field int) uint64 {
	if field-statState >= len(s) {
		return 0
	}
	n, _ := strconv.ParseUint(s[field-statState], 10, 64)
	return n
}
