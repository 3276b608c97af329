package e2e

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/expect"
)

// fate is what a link does with a message.
type fate int

const (
	passed fate = iota
	repeated
	// dropped leaves the connection open, and severed cuts it.
	dropped
	severed
)

// meddling says how a link differs from a wire. Either function may be nil, and may change what it is given.
type meddling struct {
	call    func(method *string, header metadata.MD)
	message func(proto.Message) fate
}

// link is a loopback proxy to a hub. It has a certificate from that hub's CA, so it sees each message.
type link struct {
	net.Listener
	meddling meddling
	hub      atomic.Pointer[server]
	upstream *grpc.ClientConn

	mu    sync.Mutex
	conns []net.Conn
	// flowing is closed unless the link is stalled.
	flowing chan struct{}
}

func (w *world) link(hub *server, m meddling) *link {
	w.t.Helper()
	authority, err := auth.OpenAuthority(hub.data)
	expect.OK(w.t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.OK(w.t, err)
	l := &link{Listener: listener, meddling: m, flowing: make(chan struct{})}
	l.flow()
	l.hub.Store(hub)
	identity, err := authority.ServerConfig([]string{l.address()})
	expect.OK(w.t, err)
	l.upstream, err = grpc.NewClient("passthrough:///hub", grpc.WithContextDialer(l.dial),
		grpc.WithTransportCredentials(credentials.NewTLS(auth.ClientConfig(authority.Fingerprint()))),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1, MaxDelay: time.Second}, MinConnectTimeout: patience}))
	expect.OK(w.t, err)
	proxy := grpc.NewServer(grpc.Creds(credentials.NewTLS(identity)), grpc.UnknownServiceHandler(l.relay))
	go func() { _ = proxy.Serve(l) }()
	w.t.Cleanup(func() {
		l.flow()
		proxy.Stop()
		_ = l.upstream.Close()
	})
	return l
}

func (l *link) address() string { return l.Addr().String() }

func (l *link) dial(ctx context.Context, _ string) (net.Conn, error) {
	hub := l.hub.Load()
	if hub.over() {
		return nil, errors.New("the hub has ended, and its port may be another's")
	}
	return dialLoopback(ctx, hub.address)
}

func dialLoopback(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func (p *process) over() bool { return closed(p.ended) }

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// cut breaks the connections that are open. New ones work.
func (l *link) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		_ = conn.Close()
	}
	l.conns = nil
}

// stall holds up every byte, in both directions, until flow.
func (l *link) stall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if closed(l.flowing) {
		l.flowing = make(chan struct{})
	}
}

func (l *link) flow() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !closed(l.flowing) {
		close(l.flowing)
	}
}

func (l *link) awaitFlow() {
	l.mu.Lock()
	flowing := l.flowing
	l.mu.Unlock()
	<-flowing
}

func (l *link) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conns = append(l.conns, conn)
	return stallable{conn, l}, nil
}

type stallable struct {
	net.Conn
	link *link
}

func (s stallable) Read(data []byte) (int, error) {
	defer s.link.awaitFlow()
	return s.Conn.Read(data)
}

func (s stallable) Write(data []byte) (int, error) {
	s.link.awaitFlow()
	return s.Conn.Write(data)
}

func (l *link) relay(_ any, near grpc.ServerStream) error {
	name, _ := grpc.MethodFromServerStream(near)
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(name[1:], "/", ".")))
	if err != nil {
		return err
	}
	method := found.(protoreflect.MethodDescriptor)
	header, _ := metadata.FromIncomingContext(near.Context())
	if l.meddling.call != nil {
		l.meddling.call(&name, header)
	}
	far, err := l.upstream.NewStream(metadata.NewOutgoingContext(near.Context(), header), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, name)
	if err != nil {
		return status.Error(codes.Unavailable, "the hub is down")
	}
	go func() {
		if errors.Is(l.pump(near.RecvMsg, far.SendMsg, method.Input()), io.EOF) {
			_ = far.CloseSend()
		}
	}()
	if err := l.pump(far.RecvMsg, near.SendMsg, method.Output()); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (l *link) pump(receive, send func(any) error, kind protoreflect.MessageDescriptor) error {
	shape, err := protoregistry.GlobalTypes.FindMessageByName(kind.FullName())
	for err == nil {
		message, its := shape.New().Interface(), passed
		if err := receive(message); err != nil {
			return err
		}
		if l.meddling.message != nil {
			its = l.meddling.message(message)
		}
		l.awaitFlow()
		switch its {
		case passed:
			err = send(message)
		case repeated:
			err = errors.Join(send(message), send(message))
		case severed:
			l.cut()
			err = status.Error(codes.Unavailable, "the link is cut")
		}
	}
	return err
}
