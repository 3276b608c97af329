package vocab

import "fmt"

const (
	// Protocol is the version of the conversation between a hub and its workers and clients.
	// It rises only with a change that the other side could not safely ignore.
	Protocol = 1
	// OldestProtocol is the earliest that a hub still serves.
	OldestProtocol = 1
	// ProtocolHeader is the gRPC header in which a caller names its protocol.
	ProtocolHeader = "felloe-protocol"
)

// CheckProtocol says which side to upgrade when a hub cannot serve a caller.
func CheckProtocol(caller string, protocol int32) error {
	switch {
	case protocol > Protocol:
		return fmt.Errorf("%s speaks protocol %d, and the hub at most %d: upgrade the hub", caller, protocol, Protocol)
	case protocol < OldestProtocol:
		return fmt.Errorf("%s speaks protocol %d, and the hub needs at least %d: upgrade %[1]s", caller, protocol, OldestProtocol)
	}
	return nil
}
