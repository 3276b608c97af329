package hub

import "fmt"

// Fault says why the hub turned a call down.
type Fault int

// The kinds of refusal.
const (
	Invalid Fault = iota
	NotFound
	Taken
	Illegal
	Stale
	Denied
	Unknown
	Stopping
	Excessive
)

// Error is a refusal. Its message is for people, and says what to do.
type Error struct {
	Fault Fault
	Err   error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

func refuse(fault Fault, format string, args ...any) error {
	return &Error{fault, fmt.Errorf(format, args...)}
}

// audited marks a refusal that is in the audit trail already.
type audited struct{ error }

func (a audited) Unwrap() error { return a.error }

var (
	errStopping      = refuse(Stopping, "the hub is stopping")
	errPageToken     = refuse(Invalid, "that page token is not one that the hub gave")
	errLongRequestID = refuse(Invalid, "the request id is longer than %d bytes", maxRequestID)
)

func checkReason(reason string) error {
	if len(reason) > maxText {
		return refuse(Invalid, "a reason may be 1 MiB at most")
	}
	return nil
}

func noQuestion(id string) error {
	return refuse(NotFound, `there is no open question %.200q: "hub questions" shows the ids`, id)
}

func noTask(id string) error {
	return refuse(NotFound, `there is no task %q: "hub task list" shows the ids`, id)
}

func noRun(id string) error {
	return refuse(NotFound, `there is no run %q: "hub status --all" shows the ids`, id)
}
