package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unsafe"

	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/config"
	"github.com/felloe-hq/felloe/internal/worker/guard"
)

// guard says where Felloe's files are on this machine, or returns nil when the guard is switched off.
func (f *AgentFlags) guard(file config.Worker) *guard.Machine {
	if cmp.Or(f.Sandbox, file.Sandbox) == config.SandboxOff {
		return nil
	}
	machine := &guard.Machine{Registry: registry(), Private: []string{f.Config}, Shared: []string{os.Getenv("HOME"), os.TempDir()}}
	if state, err := StateDir(); err == nil {
		// A service and a shell may disagree about XDG_STATE_HOME.
		machine.State, machine.Private = state, append(machine.Private, filepath.Join(os.Getenv("HOME"), ".local/state/felloe"))
	}
	if login, err := LoginPath(); err == nil {
		machine.Settings = filepath.Dir(login)
	}
	// The link that a run prints logs in to the dashboard.
	if info, err := os.Stderr.Stat(); err == nil && info.Mode().IsRegular() {
		machine.Private = append(machine.Private, "/proc/self/fd/2")
	}
	for _, project := range file.Projects {
		machine.Checkouts = append(machine.Checkouts, project.From)
	}
	return machine
}

// registry is empty when there is no home.
func registry() guard.Registry {
	dir, _ := StateDir("folders")
	return guard.Registry(dir)
}

// KeepFromJobs has every worker of this user guard a folder. With no home to note it in, only the command's own worker does.
func KeepFromJobs(kind guard.Kind, folder string) {
	if r := registry(); r != "" && folder != "" {
		_ = r.Add(kind, folder)
	}
}

var databasePassword = regexp.MustCompile(`(?i)postgres(ql)?://\S*(:\S*@|password=)`)

// HideArguments blanks tokens and passwords in the list of processes, which every job can read, and returns the program's arguments.
func HideArguments() []string {
	// These strings are the very bytes that the system shows.
	shown := slices.Clone(os.Args)
	for i, arg := range shown {
		if auth.HideTokens(arg) != arg || databasePassword.MatchString(arg) {
			os.Args[i] = strings.Clone(arg)
			copy(unsafe.Slice(unsafe.StringData(arg), len(arg)), strings.Repeat("x", len(arg)))
		}
	}
	return os.Args[1:]
}
