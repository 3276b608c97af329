package rpc

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/client"
	"github.com/felloe-hq/felloe/internal/expect"
)

func TestAHundredConcurrentClaimsHaveOneWinner(t *testing.T) {
	w := newWorld(t)
	expect.Must(w.admin.CreateTask(w.ctx, &pb.CreateTaskRequest{Title: "one"}))
	var claims sync.WaitGroup
	start, results := make(chan struct{}), make([]error, 100)
	for i := range results {
		c := w.as(fmt.Sprint(i), "agent.develop")
		// Connected first, so that the claims arrive together.
		expect.Must(c.GetIdentity(w.ctx, &pb.GetIdentityRequest{}))
		claims.Go(func() {
			<-start
			_, results[i] = c.TransitionTask(w.ctx, &pb.TransitionTaskRequest{TaskId: "t1", Operation: "claim"})
		})
	}
	close(start)
	claims.Wait()
	task := expect.Must(w.admin.GetTask(w.ctx, &pb.GetTaskRequest{TaskId: "t1"})).GetTask()
	for i, err := range results {
		if fmt.Sprint(i) == task.GetHolder() {
			w.ok(err)
		} else {
			w.refused(err, codes.FailedPrecondition, "running")
		}
	}
	entries := w.audit(&pb.ListAuditRequest{TaskId: "t1", Operation: "claim"})
	won := slices.DeleteFunc(slices.Clone(entries), (*pb.AuditEntry).GetRefused)
	if task.GetAttempt() != 1 || len(entries) != 100 || len(won) != 1 || won[0].GetActor() != task.GetHolder() {
		t.Errorf("of %d audited claims, %v won %v", len(entries), won, task)
	}
}

// seen is a task as callers see it.
type seen struct {
	state, holder string
	attempt       int32
}

type step struct{ task, caller, operation string }

type answer struct {
	code codes.Code
	task seen
}

// oneAtATime is how a task behaves for callers that have agent.develop, agent.pm and owner.operator, written without the product's code.
func oneAtATime(task seen, s step) (seen, answer) {
	moves := map[[2]string]string{
		{"claim", "submitted"}: "running", {"submit", "running"}: "review", {"approve", "review"}: "approved", {"reject", "review"}: "submitted",
		{"fail", "submitted"}: "failed", {"fail", "running"}: "failed", {"fail", "review"}: "failed", {"fail", "approved"}: "failed", {"retry", "failed"}: "submitted",
	}
	switch to, legal := moves[[2]string{s.operation, task.state}]; {
	case s.operation == "get":
	case !legal:
		return task, answer{code: codes.FailedPrecondition}
	case s.operation == "submit" && s.caller != task.holder:
		return task, answer{code: codes.PermissionDenied}
	case s.operation == "claim":
		task = seen{to, s.caller, task.attempt + 1}
	default:
		task = seen{to, "", task.attempt}
	}
	return task, answer{task: task}
}

func linearizable(history []porcupine.Operation) bool {
	return porcupine.CheckOperations(porcupine.Model{
		Partition: func(history []porcupine.Operation) (byTask [][]porcupine.Operation) {
			for _, task := range []string{"t1", "t2"} {
				byTask = append(byTask, slices.DeleteFunc(slices.Clone(history), func(op porcupine.Operation) bool { return op.Input.(step).task != task }))
			}
			return byTask
		},
		Init: func() any { return seen{state: "submitted"} },
		Step: func(state, input, output any) (bool, any) {
			next, want := oneAtATime(state.(seen), input.(step))
			return output == want, next
		},
	}, history)
}

func (w *world) perform(c *client.Client, s step) answer {
	var res interface{ GetTask() *pb.Task }
	var err error
	if s.operation == "get" {
		res, err = c.GetTask(w.ctx, &pb.GetTaskRequest{TaskId: s.task})
	} else {
		res, err = c.TransitionTask(w.ctx, &pb.TransitionTaskRequest{TaskId: s.task, Operation: s.operation})
	}
	return answer{status.Code(err), seen{res.GetTask().GetState(), res.GetTask().GetHolder(), res.GetTask().GetAttempt()}}
}

func TestAConcurrentHistoryIsLinearizable(t *testing.T) {
	w := newWorld(t)
	for range 2 {
		expect.Must(w.admin.CreateTask(w.ctx, &pb.CreateTaskRequest{Title: "contested"}))
	}
	operations := []string{"get", "get", "claim", "claim", "submit", "submit", "submit", "approve", "reject", "fail", "retry"}
	var clock atomic.Int64
	var callers sync.WaitGroup
	records := make([][]porcupine.Operation, 8)
	for i := range records {
		name, random := fmt.Sprint("caller", i), rand.New(rand.NewPCG(uint64(i), 0))
		c := w.issue(&pb.CreateTokenRequest{Name: name, Roles: []string{"agent.develop", "agent.pm", "owner.operator"}})
		callers.Go(func() {
			for range 150 {
				s, began := step{fmt.Sprint("t", 1+random.IntN(2)), name, operations[random.IntN(len(operations))]}, clock.Add(1)
				records[i] = append(records[i], porcupine.Operation{ClientId: i, Input: s, Call: began, Output: w.perform(c, s), Return: clock.Add(1)})
			}
		})
	}
	callers.Wait()
	history := slices.Concat(records...)
	if !slices.ContainsFunc(history, func(op porcupine.Operation) bool { return op.Return > op.Call+1 }) {
		t.Fatal("no two calls overlapped")
	}
	if !linearizable(history) {
		t.Fatal("no order of the calls explains their answers")
	}

	// The same history with one fault in it must fail the check.
	won := history[slices.IndexFunc(history, func(op porcupine.Operation) bool {
		return op.Input.(step).operation == "claim" && op.Output.(answer).code == codes.OK
	})]
	task, attempt := won.Input.(step).task, won.Output.(answer).task.attempt
	for fault, op := range map[string]porcupine.Operation{
		"a second winner": {Input: step{task, "rival", "claim"}, Output: answer{task: seen{"running", "rival", attempt}}, Call: won.Call, Return: won.Return},
		"a stale read":    {Input: step{task, "rival", "get"}, Output: answer{task: seen{"submitted", "", attempt - 1}}, Call: won.Return + 1, Return: won.Return + 2},
	} {
		if linearizable(append(slices.Clone(history), op)) {
			t.Errorf("the check passes a history with %s", fault)
		}
	}
}
