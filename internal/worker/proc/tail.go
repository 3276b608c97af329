package proc

import (
	"strings"
	"sync"
)

// Tail is a writer that keeps the end of what it is given. It is safe for concurrent use.
type Tail struct {
	size int

	mu  sync.Mutex
	buf []byte
}

// NewTail returns a Tail that keeps the last size bytes.
func NewTail(size int) *Tail { return &Tail{size: size} }

// Write never fails.
func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.buf = append(t.buf, t.end(p)...)
	// Moving the end to the front only now and then keeps small writes cheap.
	if len(t.buf) > 2*t.size {
		t.buf = append(t.buf[:0], t.end(t.buf)...)
	}
	return len(p), nil
}

// String returns what was kept, less any bytes that are not UTF-8.
func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.ToValidUTF8(string(t.end(t.buf)), "")
}

func (t *Tail) end(p []byte) []byte { return p[max(0, len(p)-t.size):] }
