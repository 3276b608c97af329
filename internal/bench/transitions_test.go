package bench

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/host"
	"github.com/felloe-hq/felloe/internal/workflow"
)

const clients = 64

// mover takes one task round and round the state machine.
type mover struct {
	tasks  pb.TaskServiceClient
	taskID string
}

// timeMoves has all movers make so many rounds of three transitions at once.
func timeMoves(b *testing.B, movers []mover, rounds int) time.Duration {
	var group errgroup.Group
	start := time.Now()
	for _, m := range movers {
		group.Go(func() error {
			for range rounds {
				for _, op := range []workflow.Operation{workflow.Claim, workflow.Submit, workflow.Reject} {
					if _, err := m.tasks.TransitionTask(context.Background(), &pb.TransitionTaskRequest{TaskId: m.taskID, Operation: string(op)}); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	expect.OK(b, group.Wait())
	return time.Since(start)
}

// Both servers run in this process, so each shares the cores with its clients in the same way.
func BenchmarkTransitions(b *testing.B) {
	const turns, rounds = 5, 60
	dir := b.TempDir()
	server, err := host.Start(context.Background(), host.Config{Dir: dir, Listen: "127.0.0.1:0", Lease: host.DefaultLease, Log: slog.Default()})
	expect.OK(b, err)
	b.Cleanup(func() { _ = server.Close() })
	bare := newBareServer(b)
	var hubMovers, bareMovers []mover
	for i := range clients {
		c := dial(b, readToken(b, dir))
		created, err := c.CreateTask(context.Background(), &pb.CreateTaskRequest{Title: fmt.Sprint("Task ", i)})
		expect.OK(b, err)
		hubMovers = append(hubMovers, mover{c, created.GetTask().GetId()})
		bareMovers = append(bareMovers, mover{pb.NewTaskServiceClient(bare.dial(b)), created.GetTask().GetId()})
	}
	timeMoves(b, bareMovers, 1)
	var hubTime, bareTime time.Duration
	for range turns {
		hubTime += timeMoves(b, hubMovers, rounds)
		bareTime += timeMoves(b, bareMovers, rounds)
	}
	const moves = turns * rounds * 3 * clients
	show(b, map[string]float64{"transitions/s": moves / hubTime.Seconds(), "bare-calls/s": moves / bareTime.Seconds(), "x-bare": bareTime.Seconds() / hubTime.Seconds()})
}
