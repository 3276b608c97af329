package bench

import (
	"context"
	"crypto/rand"
	"net"
	"path/filepath"
	"sync"
	"testing"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/expect"
)

// bareServer is the least that a durable gRPC call can be: TLS and one group-committed bbolt write.
type bareServer struct {
	pb.UnimplementedTaskServiceServer
	pb.UnimplementedWorkerServiceServer
	db      *bolt.DB
	writes  chan write
	address string
	ca      auth.Fingerprint
}

type write struct {
	key  string
	done chan error
}

func newBareServer(b *testing.B) *bareServer {
	dir := b.TempDir()
	authority, err := auth.OpenAuthority(dir)
	expect.OK(b, err)
	config, err := authority.ServerConfig(nil)
	expect.OK(b, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.OK(b, err)
	s := &bareServer{writes: make(chan write), address: listener.Addr().String(), ca: authority.Fingerprint()}
	s.db, err = bolt.Open(filepath.Join(dir, "bare.db"), 0o600, &bolt.Options{FreelistType: bolt.FreelistMapType})
	expect.OK(b, err)
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(config)), grpc.WaitForHandlers(true))
	pb.RegisterTaskServiceServer(server, s)
	pb.RegisterWorkerServiceServer(server, s)
	var running sync.WaitGroup
	running.Go(s.commitGroups)
	running.Go(func() { _ = server.Serve(listener) })
	b.Cleanup(func() {
		server.Stop()
		close(s.writes)
		running.Wait()
		_ = s.db.Close()
	})
	return s
}

func (s *bareServer) dial(b *testing.B) *grpc.ClientConn {
	conn, err := grpc.NewClient(s.address, grpc.WithTransportCredentials(credentials.NewTLS(auth.ClientConfig(s.ca))))
	expect.OK(b, err)
	b.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (s *bareServer) commitGroups() {
	for first := range s.writes {
		group := []write{first}
		for more := true; more; {
			select {
			case next, open := <-s.writes:
				if more = open; open {
					group = append(group, next)
				}
			default:
				more = false
			}
		}
		err := s.commit(group)
		for _, w := range group {
			w.done <- err
		}
	}
}

func (s *bareServer) commit(group []write) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte("tasks"))
		for _, w := range group {
			if err == nil {
				err = bucket.Put([]byte(w.key), []byte(rand.Text()))
			}
		}
		return err
	})
}

func (s *bareServer) TransitionTask(_ context.Context, req *pb.TransitionTaskRequest) (*pb.TransitionTaskResponse, error) {
	w := write{req.GetTaskId(), make(chan error, 1)}
	s.writes <- w
	return &pb.TransitionTaskResponse{}, <-w.done
}

// Work answers each message at once.
func (s *bareServer) Work(stream pb.WorkerService_WorkServer) error {
	for {
		if _, err := stream.Recv(); err != nil {
			return err
		}
		if err := stream.Send(&pb.WorkResponse{}); err != nil {
			return err
		}
	}
}
