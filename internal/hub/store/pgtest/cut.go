//go:build postgres

package pgtest

import (
	"bytes"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/felloe-hq/felloe/internal/expect"
)

// Cut says where a connection breaks.
type Cut string

// A client cannot tell the two apart.
const (
	BeforeCommit Cut = "before the commit"
	AfterCommit  Cut = "after the commit"
)

// Cutting returns another URL for a database. Through it, the first statement that holds the marker gets no answer.
func (s *Server) Cutting(url, marker string, where Cut) string {
	dir := folder(s.t)
	listener, err := net.Listen("unix", filepath.Join(dir, socket))
	expect.OK(s.t, err)
	var struck atomic.Bool
	s.t.Cleanup(func() {
		if _ = listener.Close(); !struck.Load() {
			s.t.Errorf("no statement held %q", marker)
		}
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go s.relay(client, where, func(data []byte) bool { return bytes.Contains(data, []byte(marker)) && !struck.Swap(true) })
		}
	}()
	return strings.Replace(url, s.dir, dir, 1)
}

func (s *Server) relay(client net.Conn, where Cut, strikes func([]byte) bool) {
	defer client.Close()
	server, err := net.Dial("unix", filepath.Join(s.dir, socket))
	if err != nil {
		return
	}
	defer server.Close()
	var doomed atomic.Bool
	go func() {
		defer server.Close()
		pass(server, client, func(data []byte) bool {
			if strikes(data) {
				doomed.Store(true)
				return where == AfterCommit
			}
			return true
		})
	}()
	// The server holds its answer back until it has committed.
	pass(client, server, func([]byte) bool { return !doomed.Load() })
}

func pass(to io.Writer, from io.Reader, allow func([]byte) bool) {
	buffer := make([]byte, 1<<16)
	for {
		n, err := from.Read(buffer)
		if err != nil || !allow(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
