package proc

import (
	"errors"
	"net"
	"strconv"
	"syscall"
)

const (
	portsEach = 10
	// The range lies above the ports that servers usually take, and below those that the system hands out.
	firstPort, lastPort = 20000, 32000
)

// Ports are ten ports in a row that no other worktree on this machine is given.
type Ports struct {
	First int
	// claim is a socket bound to the port after them. It accepts no connection, and ends with this process.
	claim int
}

// ReservePorts takes the lowest ten ports that are free.
func ReservePorts() (*Ports, error) {
	for first := firstPort; first < lastPort; first += portsEach + 1 {
		syscall.ForkLock.RLock()
		claim, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
		syscall.CloseOnExec(claim)
		syscall.ForkLock.RUnlock()
		if err != nil {
			return nil, err
		}
		if syscall.Bind(claim, &syscall.SockaddrInet4{Port: first + portsEach}) == nil && portsAreFree(first) {
			return &Ports{first, claim}, nil
		}
		if err := syscall.Close(claim); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("no ten ports in a row are free from 20000 to 32000: stop what holds them, or give the worker fewer slots")
}

func portsAreFree(first int) bool {
	for port := first; port < first+portsEach; port++ {
		listener, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(port))
		if errors.Is(err, syscall.EADDRINUSE) {
			return false
		}
		if err == nil {
			_ = listener.Close()
		}
	}
	return true
}

// Release lets another worktree have them.
func (p *Ports) Release() error { return syscall.Close(p.claim) }
