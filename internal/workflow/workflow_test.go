package workflow_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/workflow"
)

func TestEveryStateAllowsItsOperationsAndNoOthers(t *testing.T) {
	machine := workflow.BuiltIn()
	for from, legal := range map[string]map[workflow.Operation]string{
		"submitted": {"claim": "running", "fail": "failed"},
		"running":   {"submit": "review", "suspend": "waiting", "fail": "failed"},
		"review":    {"approve": "approved", "reject": "submitted", "fail": "failed"},
		"approved":  {"complete": "completed", "fail": "failed"},
		"waiting":   {"revive": "submitted", "fail": "failed"},
		"failed":    {"retry": "submitted"},
		"completed": {},
	} {
		for _, op := range []workflow.Operation{"claim", "submit", "approve", "reject", "complete", "suspend", "revive", "fail", "retry", "set-state"} {
			before := &pb.Task{Id: "t1", State: from, Stage: "develop", Reason: "earlier"}
			task := proto.CloneOf(before)
			audit, err := machine.Apply(task, workflow.Move{Op: op, To: workflow.Review, Role: workflow.PM, Reason: "why"})
			to, allowed := legal[op]
			if op == workflow.SetState {
				to, allowed = "review", true
			}
			if allowed {
				want := &pb.Transition{Operation: string(op), From: from, To: to, Role: "agent.pm", Reason: "why", Attempt: task.GetAttempt(), Stage: "develop"}
				if err != nil || task.GetState() != to || !proto.Equal(audit, want) {
					t.Errorf("%s from %s: state %s, audit %v, error %v", op, from, task.GetState(), audit, err)
				}
				continue
			}
			illegal, refused := errors.AsType[*workflow.IllegalError](err)
			if !refused || !proto.Equal(task, before) {
				t.Fatalf("%s from %s: task %v, error %v", op, from, task, err)
			}
			if !slices.Equal(slices.Sorted(slices.Values(illegal.Legal)), slices.Sorted(maps.Keys(legal))) {
				t.Errorf("%s from %s: %v", op, from, err)
			}
			for named := range legal {
				if !strings.Contains(err.Error(), string(named)) {
					t.Errorf("%q does not name %s", err, named)
				}
			}
		}
	}
}

func TestHolderAndCauseLastOnlyAsLongAsTheirState(t *testing.T) {
	task := &pb.Task{State: "submitted"}
	for _, step := range []struct {
		move workflow.Move
		want *pb.Task
	}{
		{workflow.Move{Op: "claim", Holder: "ann"}, &pb.Task{State: "running", Holder: "ann", Attempt: 1}},
		{workflow.Move{Op: "fail", Holder: "ann"}, &pb.Task{State: "failed", Cause: "failed", Attempt: 1}},
		{workflow.Move{Op: "retry"}, &pb.Task{State: "submitted", Attempt: 1}},
		{workflow.Move{Op: "claim", Holder: "bob"}, &pb.Task{State: "running", Holder: "bob", Attempt: 2}},
		{workflow.Move{Op: "fail", Cause: workflow.Blocked}, &pb.Task{State: "failed", Cause: "blocked", Attempt: 2}},
	} {
		if _, err := workflow.BuiltIn().Apply(task, step.move); err != nil || !proto.Equal(task, step.want) {
			t.Fatalf("after %s: %v, %v", step.move.Op, task, err)
		}
	}
}

func TestMalformedMovesAreRefused(t *testing.T) {
	for mention, move := range map[string]workflow.Move{
		"use one of claim, submit": {Op: "create"},
		"use one of submitted":     {Op: "set-state", To: "done", Reason: "why"},
		"needs a reason":           {Op: "set-state", To: "failed", Reason: " \n"},
	} {
		if err := workflow.BuiltIn().Check(move); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("%v: got %v, want %q", move, err, mention)
		}
	}
}

func TestEachRoleMakesOnlyItsOwnMoves(t *testing.T) {
	machine := workflow.BuiltIn()
	for _, c := range []struct{ holder, name, role, want string }{
		{"ann", "ann", "agent.test", "claim submit suspend fail"},
		{"ann", "bob", "agent.test", "claim"},
		{"ann", "bob", "agent.develop", ""},
		{"ann", "bob", "agent.worker", ""},
		{"ann", "bob", "agent.pm", "approve reject advance complete"},
		{"ann", "bob", "agent.main_agent", "revive"},
		{"ann", "bob", "owner.operator", "revive fail retry"},
		{"ann", "bob", "owner.superuser", "claim approve reject advance complete revive fail retry set-state"},
		{"", "", "", ""},
	} {
		var may []string
		for _, op := range machine.Operations() {
			task, who := &pb.Task{Role: "agent.test", Holder: c.holder}, &pb.Identity{Name: c.name, Roles: []string{c.role}}
			if _, err := machine.Authorize(task, op, who); err == nil {
				may = append(may, string(op))
			}
		}
		if got := strings.Join(may, " "); got != c.want {
			t.Errorf("%q as %q may %q, want %q", c.name, c.role, got, c.want)
		}
	}
}

func TestRolesHaveTwoPartsAndNobodyIsTheHub(t *testing.T) {
	for name, want := range map[string]workflow.Role{
		"worker": workflow.Worker, "acme.qa-lead": "acme.qa-lead", "hub": "", "": "", "Agent.PM": "", "a.b.c": "", "agent.pm\n": "",
	} {
		if got, err := workflow.ParseRole(name); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v", name, got, err)
		}
	}
}
