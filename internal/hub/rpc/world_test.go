package rpc

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/client"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git/gittest"
	"github.com/felloe-hq/felloe/internal/hub"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/vocab"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	goleak.VerifyTestMain(m)
}

// world is a hub on a real store, served over TLS on loopback.
type world struct {
	t     *testing.T
	ctx   context.Context
	dir   string
	hub   *hub.Hub
	admin *client.Client
	// conn presents no token of its own.
	conn *grpc.ClientConn
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{t: t, ctx: t.Context(), dir: t.TempDir()}
	db, authority := expect.Must(store.OpenBolt(filepath.Join(w.dir, "hub.db"))), expect.Must(auth.OpenAuthority(w.dir))
	listener := expect.Must(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	h := hub.New(hub.Config{Store: db, Dir: w.dir, Lease: hub.DefaultLease, Addresses: []string{address}, CA: authority.Fingerprint(), Log: slog.New(slog.DiscardHandler)})
	server, ended := NewServer(h, expect.Must(authority.ServerConfig(nil))), make(chan error)
	go func() { ended <- h.Run(w.ctx) }()
	go func() { ended <- server.Serve(listener) }()
	w.conn = expect.Must(grpc.NewClient(address, grpc.WithTransportCredentials(credentials.NewTLS(auth.ClientConfig(authority.Fingerprint())))))
	t.Cleanup(func() {
		server.Stop()
		if err := errors.Join(<-ended, <-ended, w.conn.Close(), db.Close()); err != nil {
			t.Error(err)
		}
	})
	w.hub, w.admin = h, w.dial(expect.Must(h.AdminToken(w.ctx, "")))
	return w
}

func (w *world) dial(token auth.Token) *client.Client {
	c := expect.Must(client.New(client.Config{Token: token}))
	w.t.Cleanup(func() { c.Close() })
	return c
}

func (w *world) issue(req *pb.CreateTokenRequest) *client.Client {
	return w.dial(expect.Must(auth.ParseToken(expect.Must(w.admin.CreateToken(w.ctx, req)).GetToken())))
}

func (w *world) as(name, role string, projects ...string) *client.Client {
	return w.issue(&pb.CreateTokenRequest{Name: name, Roles: []string{role}, Projects: projects})
}

// bearing returns the context in which conn presents a token.
func (w *world) bearing(token auth.Token) context.Context {
	return metadata.AppendToOutgoingContext(w.ctx, "authorization", "Bearer "+token.Encode())
}

// project is all that a project can have on a hub. Its name is in every text.
type project struct {
	name, base, run, task, question string
	repo                            *gittest.Repo
}

func (w *world) project(name string) project {
	p := project{name: name, repo: gittest.New(w.t)}
	base := p.repo.Commit("Begin", gittest.Files{"README": name})
	w.ok(w.admin.Publish(w.ctx, p.repo.Open(), name, base))
	p.base = string(base)
	p.run = expect.Must(w.admin.StartRun(w.ctx, &pb.StartRunRequest{
		Project: name, Base: p.base, Plan: &pb.Plan{Name: name, Tasks: []*pb.PlanTask{{Id: "1", Title: name}}},
	})).GetRun().GetId()
	p.task = expect.Must(w.admin.CreateTask(w.ctx, &pb.CreateTaskRequest{Title: name, Project: name})).GetTask().GetId()
	expect.Must(w.admin.TransitionTask(w.ctx, &pb.TransitionTaskRequest{TaskId: p.task, Operation: "claim"}))
	asker := expect.Must(w.admin.TransitionTask(w.ctx, &pb.TransitionTaskRequest{TaskId: p.task, Operation: "suspend", Reason: name})).GetTask()
	p.question = asker.GetQuestions()[0].GetId()
	return p
}

// join opens a worker's stream, and returns it once it is welcome.
func (w *world) join(c *client.Client, projects ...string) (pb.WorkerService_WorkClient, error) {
	stream := expect.Must(c.Work(w.ctx))
	self := &pb.Worker{Id: "w", Name: "box", Slots: 8, Agents: []string{"fake"}, Projects: projects}
	_ = stream.Send(&pb.WorkRequest{Message: &pb.WorkRequest_Hello{Hello: &pb.Hello{Protocol: vocab.Protocol, Worker: self}}})
	_, err := stream.Recv()
	return stream, err
}

func (w *world) audit(req *pb.ListAuditRequest) []*pb.AuditEntry {
	return expect.Must(w.admin.ListAudit(w.ctx, req)).GetEntries()
}

// methods returns every call that the API's files declare.
func methods() (all []protoreflect.MethodDescriptor) {
	protoregistry.GlobalFiles.RangeFilesByPackage("felloe.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			for j, calls := 0, file.Services().Get(i).Methods(); j < calls.Len(); j++ {
				all = append(all, calls.Get(j))
			}
		}
		return true
	})
	return all
}

func fullName(method protoreflect.MethodDescriptor) string {
	return path.Join("/", string(method.Parent().FullName()), string(method.Name()))
}

func empty(message protoreflect.MessageDescriptor) proto.Message {
	return expect.Must(protoregistry.GlobalTypes.FindMessageByName(message.FullName())).New().Interface()
}

// invoke makes any kind of call with one request, and returns its responses.
func (w *world) invoke(ctx context.Context, method protoreflect.MethodDescriptor, req proto.Message) (responses []proto.Message, err error) {
	stream := expect.Must(w.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, fullName(method)))
	// When a send fails, the receive says why.
	_, _ = stream.SendMsg(req), stream.CloseSend()
	for {
		res := empty(method.Output())
		if err := stream.RecvMsg(res); errors.Is(err, io.EOF) {
			return responses, nil
		} else if err != nil {
			return responses, err
		}
		responses = append(responses, res)
	}
}

// ending reads a stream to its end.
func ending[Response any](receive func() (Response, error)) error {
	for {
		if _, err := receive(); err != nil {
			return err
		}
	}
}

func second[T any](_ T, err error) error { return err }

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) refused(err error, code codes.Code, mention string) {
	w.t.Helper()
	if status.Code(err) != code || !strings.Contains(err.Error(), mention) {
		w.t.Errorf("got %.300v, want %s with %q", err, code, mention)
	}
}
