package e2e

import (
	"slices"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/client"
	"github.com/felloe-hq/felloe/internal/expect"
)

// overhear notes a message on a worker's link, strikes the faults that it is the cue for, and decides its fate.
func (s *storm) overhear(n *node, message proto.Message) fate {
	up, _ := message.(*pb.WorkRequest)
	down, _ := message.(*pb.WorkResponse)
	its := passed
	switch {
	case up == nil && down == nil, up.GetHello() != nil, down.GetWelcome() != nil:
		return passed
	case up.GetHeartbeat() != nil:
		n.idle = len(up.GetHeartbeat().GetAttempts()) == 0
	case down.GetAssignment() != nil:
		job := down.GetAssignment().GetJob()
		n.idle, s.seen.assigned[attemptOf(job)] = false, true
		for _, step := range s.handedOn[job.GetId()] {
			step()
		}
		its = s.count(n, assignmentCue, job.GetId())
	case up.GetResult() != nil:
		if result := up.GetResult(); result.GetOutcome().GetFailure() == nil {
			s.seen.finished[attemptAt(result.GetFence())] = true
		}
		its = s.count(n, resultCue, up.GetResult().GetFence().GetJobId())
	case down.GetAck() != nil:
		if ack := down.GetAck(); ack.GetRefusal() == "" {
			s.seen.accepted[attemptAt(ack.GetFence())]++
		}
		its = s.count(n, ackCue, down.GetAck().GetFence().GetJobId())
	}
	if its == passed && time.Now().Before(n.repeatUntil) {
		return repeated
	}
	return its
}

func (s *storm) count(n *node, c cue, job string) fate {
	s.cues[c]++
	s.clerk.prompt()
	return s.strikeDue(n, c, job)
}

func (s *storm) strikeDue(n *node, c cue, job string) (its fate) {
	s.pending = slices.DeleteFunc(s.pending, func(f fault) bool {
		due := f.cue == c && f.nth == s.cues[c]
		if due {
			its = max(its, s.strike(f, n, job))
		}
		return due
	})
	return its
}

// strike deals a blow. A signal fails only when another fault has ended its process already.
func (s *storm) strike(f fault, worker *node, job string) fate {
	victim := worker
	if f.blow == killHub || f.blow == stopHub || f.blow == freezeHub || f.blow == trapHub {
		victim = s.hubNode
	}
	if f.point == "" {
		s.dealt = append(s.dealt, f.faultKind)
	}
	switch p := victim.cmd.Process; f.blow {
	case killHub, killWorker:
		victim.down, victim.downAt, victim.stopped = f, job, victim.process
		_ = p.Kill()
		if f.loses {
			return severed
		}
	case stopHub, stopWorker:
		victim.down, victim.downAt, victim.stopped = f, job, victim.process
		_ = p.Signal(syscall.SIGTERM)
	case freezeHub, freezeWorker:
		_ = p.Signal(syscall.SIGSTOP)
		s.t.Cleanup(func() { _ = p.Signal(syscall.SIGCONT) })
		s.mend(f, job, func() { _ = p.Signal(syscall.SIGCONT) })
	case stallLink:
		worker.link.stall()
		s.mend(f, job, worker.link.flow)
	case cutLink:
		return severed
	case repeatAll:
		worker.repeatUntil = time.Now().Add(f.lasts)
		return repeated
	case dropMessage:
		return dropped
	case loseReply:
		s.clerk.nextReply = severed
	case cutFollower:
		s.followerLink.cut()
	case trapHub, trapWorker:
		victim.down = f
		victim.shim.arm(f.point)
	}
	return passed
}

// struck lists the faults that came about. A trap may be set after the last time that it could spring.
func (s *storm) struck() []faultKind {
	sprung := map[blow][]string{trapHub: s.hubNode.shim.sprung(), trapWorker: append(s.workers[0].shim.sprung(), s.workers[1].shim.sprung()...)}
	return append(s.dealt, slices.DeleteFunc(catalogue(), func(k faultKind) bool { return !slices.Contains(sprung[k.blow], k.point) })...)
}

// clerk is a person who moves tasks of their own by hand, one move for each cue.
type clerk struct {
	*client.Client
	cues      chan struct{}
	stop      func()
	nextReply fate
	done      bool
	// acknowledged lists "TASK OPERATION" for each call that the hub answered.
	acknowledged []string
}

func (c *clerk) prompt() {
	select {
	case c.cues <- struct{}{}:
	default:
	}
}

func (s *storm) newClerk() *clerk {
	stopped := make(chan struct{})
	c := &clerk{cues: make(chan struct{}, 1), stop: func() { close(stopped) }}
	token, err := auth.ParseToken(s.server.token)
	expect.OK(s.t, err)
	token.Addresses = []string{s.newLink(func(message proto.Message) (its fate) {
		switch message.(type) {
		case *pb.CreateTaskResponse, *pb.TransitionTaskResponse:
			its, c.nextReply = c.nextReply, passed
		}
		return its
	}).address()}
	c.Client, err = client.New(client.Config{Token: token, Dial: dialLoopback})
	expect.OK(s.t, err)
	s.t.Cleanup(func() { _ = c.Close() })
	go func() {
		err := c.work(s, stopped)
		s.do(func() { expect.OK(s.t, err); c.done = true })
	}()
	return c
}

func (c *clerk) work(s *storm, stopped <-chan struct{}) error {
	for ctx := s.t.Context(); ; {
		var id string
		for _, operation := range []string{"create", "claim", "submit", "approve", "complete"} {
			select {
			case <-c.cues:
			case <-stopped:
				return nil
			case <-ctx.Done():
				return nil
			}
			var err error
			if operation == "create" {
				var res *pb.CreateTaskResponse
				res, err = c.CreateTask(ctx, &pb.CreateTaskRequest{Title: "By hand"})
				id = res.GetTask().GetId()
			} else {
				_, err = c.TransitionTask(ctx, &pb.TransitionTaskRequest{TaskId: id, Operation: operation, Reason: "by hand"})
			}
			if err != nil {
				return err
			}
			c.acknowledged = append(c.acknowledged, id+" "+operation)
		}
	}
}
