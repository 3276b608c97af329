// Package cli holds what the commands of both programs share: exit statuses, flags and printing.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/report"
)

// Status is an exit status. As an error, it means that the command has already said all there is to say.
type Status int

// The exit statuses.
const (
	Success Status = iota
	Failure
	BadInput
	Partial
	Waiting
)

func (s Status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

// Input marks an error, if there is one, as bad usage or unreadable input.
func Input(err error) error {
	if err == nil {
		return nil
	}
	return inputError{err}
}

// Inputf is Input of a new error.
func Inputf(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }

// StatusOf returns the exit status that an error calls for.
func StatusOf(err error) Status {
	if said, ok := errors.AsType[Status](err); ok {
		return said
	}
	_, marked := errors.AsType[inputError](err)
	switch code := status.Code(err); {
	case err == nil:
		return Success
	case marked || code == codes.InvalidArgument || code == codes.AlreadyExists:
		return BadInput
	}
	return Failure
}

// Execute runs a program's command line and prints its error. The first signal cancels the command's context; a second kills.
func Execute(root *cobra.Command, args []string) (*cobra.Command, error) {
	stoppers := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// Under nohup it is ignored, and asking for it would undo that.
	if !signal.Ignored(syscall.SIGHUP) {
		stoppers = append(stoppers, syscall.SIGHUP)
		// A window that closes sends two, and the second is nobody's impatience.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	ctx, restoreSignals := signal.NotifyContext(context.Background(), stoppers...)
	defer restoreSignals()
	context.AfterFunc(ctx, restoreSignals)

	root.SetArgs(args)
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = Inputf("%w\nSee %q.", err, cmd.CommandPath()+" --help")
	}
	if _, said := errors.AsType[Status](err); err != nil && !said {
		Say("%s: %v", root.Name(), err)
	}
	return cmd, err
}

// OutliveReaders keeps a process that holds work going when whatever reads its output has gone, as "tee" has after Ctrl-C.
// The signal is caught and not ignored, since child processes would inherit that.
func OutliveReaders() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// Group returns a command that only holds others, and refuses a word that is none of them.
func Group(use, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: showHelp}
	group.AddCommand(commands...)
	for _, cmd := range commands[:min(len(commands), 3)] {
		example, _, _ := strings.Cut(cmd.Example, "\n")
		group.Example = strings.TrimPrefix(group.Example+"\n"+example, "\n")
	}
	return group
}

// showHelp makes a command runnable. Cobra checks the arguments of no other.
func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// Say prints a line of progress, a warning or an error, with no control sequence in it, and no token that was given in the wrong place.
func Say(format string, args ...any) {
	fmt.Fprintln(Stream{os.Stderr}, auth.HideTokens(report.Plain(fmt.Sprintf(format, args...))))
}

// release is set by the linker, in "make dist".
var release string

// Version returns the version that the program was built from.
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// StateDir returns a path under the user's state directory.
func StateDir(parts ...string) (string, error) {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w: set it, or give a folder with --data", err)
		}
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(append([]string{state, "felloe"}, parts...)...), nil
}
