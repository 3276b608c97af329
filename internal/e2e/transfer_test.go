package e2e

import (
	"crypto/rand"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
)

// meter counts the bytes that pass through it.
type meter struct{ atomic.Int64 }

func (m *meter) Write(data []byte) (int, error) {
	m.Add(int64(len(data)))
	return len(data), nil
}

// meteredProxy returns a loopback address that leads to a hub, and the count of all that passes either way.
func meteredProxy(t *testing.T, hub string) (string, *meter) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.OK(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	passed := &meter{}
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, io.TeeReader(from, passed))
		_ = to.Close()
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", hub)
			if err != nil {
				return
			}
			go relay(near, far)
			go relay(far, near)
		}
	}()
	return listener.Addr().String(), passed
}

func TestHistoryCrossesTheWireOnlyOnce(t *testing.T) {
	slow(t)
	const size = 2 << 20
	w := newWorld(t)
	noise := make([]byte, size)
	_, _ = rand.Read(noise)
	w.Commit("Add what does not compress", files{"noise": string(noise)})
	w.plan("Hello", "Goodbye")
	address, passed := meteredProxy(t, w.serve().address)
	worker := w.worker("ann", "--hub", address)
	w.run("--hub", address).exit(0)
	if first := passed.Swap(0); first < 2*size || first > 2*size+size/4 {
		t.Errorf("the first run moved %d bytes, and should move %d up to the hub and down to the worker", first, size)
	}

	worker.interrupt()
	w.worker("ann", "--hub", address)
	w.Commit("Go on", files{"more": strings.Repeat("more\n", 10)})
	w.run("--hub", address, "--fresh").exit(0)
	if second := passed.Load(); second > size/4 {
		t.Errorf("with a restarted worker and a new base, the second run moved %d bytes", second)
	}
}
