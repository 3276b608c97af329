package vocab

import "fmt"

const (
	// Protocol is the version of the conversation between a hub and its workers and clients.
	// It rises only with a change that the other side could not safely ignore.
	Protocol = 2
	// OldestProtocol is the earliest in which a hub still serves a client.
	OldestProtocol = 1
	// OldestWorkerProtocol is the earliest in which it serves a worker. One before it cannot make the result branch's commits.
	OldestWorkerProtocol = 2
	// ProtocolHeader is the gRPC header in which a caller names its protocol.
	ProtocolHeader = "felloe-protocol"
)

// CheckProtocol says which side to upgrade when a hub cannot serve a caller.
func CheckProtocol(caller string, protocol, oldest int32) error {
	switch {
	case protocol > Protocol:
		return fmt.Errorf("%s speaks protocol %d, and the hub at most %d: upgrade the hub", caller, protocol, Protocol)
	case protocol < oldest:
		return fmt.Errorf("%s speaks protocol %d, and the hub needs at least %d: upgrade %[1]s", caller, protocol, oldest)
	}
	return nil
}
