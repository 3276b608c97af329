package proc_test

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/worker/proc"
)

func TestAServiceOutlivesItsCommandAndMayGoOnPrinting(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"ask", "answer"} {
		expect.OK(t, syscall.Mkfifo(filepath.Join(dir, name), 0o600))
	}
	var services proc.Services
	var said strings.Builder
	expect.Must(proc.Run(t.Context(), proc.Command{
		Argv: proc.Shell("(cat ask; exec 3>answer; echo chatter; echo alive >&3; exec sleep 600) & echo started"),
		Dir:  dir, Env: []string{"PATH=" + os.Getenv("PATH")}, Stdout: &said, Services: &services,
	}))
	expect.OK(t, os.WriteFile(filepath.Join(dir, "ask"), nil, 0o600))
	answer := expect.Must(os.Open(filepath.Join(dir, "answer")))
	defer answer.Close()
	expect.Must(io.ReadFull(answer, make([]byte, len("alive\n"))))
	expect.OK(t, services.Stop())
	expect.Equal(t, string(expect.Must(io.ReadAll(answer))), "")
	expect.Equal(t, said.String(), "started\n")
}

func TestReservedPortsAreGivenOnceAndNotWhileInUse(t *testing.T) {
	first, second := expect.Must(proc.ReservePorts()), expect.Must(proc.ReservePorts())
	if apart := second.First - first.First; apart > -10 && apart < 10 {
		t.Errorf("the ports start at %d and at %d", first.First, second.First)
	}
	server := expect.Must(net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(first.First+9)))
	defer server.Close()
	expect.OK(t, first.Release())
	third := expect.Must(proc.ReservePorts())
	if third.First == first.First {
		t.Errorf("port %d is in use, and was given out", first.First+9)
	}
	expect.OK(t, second.Release())
	expect.OK(t, third.Release())
}
