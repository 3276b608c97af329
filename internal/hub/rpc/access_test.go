package rpc

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/client"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

func TestEveryCallHasAnAccessRuleAndNeedsAToken(t *testing.T) {
	w := newWorld(t)
	for _, method := range methods() {
		if _, ruled := ruleFor(fullName(method)); !ruled {
			t.Errorf("%s has no rule in ruleFor", method.FullName())
		}
		// Past its limit of failed logins, an address gets the second code.
		if code := status.Code(second(w.invoke(w.ctx, method, empty(method.Input())))); code != codes.Unauthenticated && code != codes.ResourceExhausted {
			t.Errorf("%s answers a stranger with %s: register its service with the door", method.FullName(), code)
		}
	}
	if len(methods()) == 0 {
		t.Error("the API has no calls")
	}
}

func TestEachRoleGetsThroughTheDoorOfItsCallsOnly(t *testing.T) {
	w := newWorld(t)
	const (
		reads = `GetIdentity GetTask ListTasks ExplainTask ListQuestions GetRun ListRuns GetPlan GetResult GetReport WatchEvents ReadLog
			ListWorkers ListAudit GetWorkflow ListPipelines FindCommits Fetch Diff `
		moves = reads + "TransitionTask AnswerQuestion EscalateQuestion "
	)
	for role, calls := range map[string]string{
		"worker":           "GetIdentity Work Push",
		"owner.reader":     reads,
		"agent.develop":    moves,
		"acme.tester":      moves,
		"agent.pm":         moves + "CreateTask",
		"agent.main_agent": moves + "CreateTask",
		"owner.operator":   moves + "CreateTask HandBackTask Tell Revise TakeFeedback RevertTask TakeTask StartRun Solve PauseRun ResumeRun CancelRun DismissRun Push",
		"owner.superuser":  "",
	} {
		ctx := w.bearing(w.as(role, role).Token)
		for _, method := range methods() {
			req := empty(method.Input())
			if _, is := req.(*pb.PushRequest); is {
				req = &pb.PushRequest{Part: &pb.PushRequest_Header{Header: &pb.PushHeader{Fence: &pb.Fence{}}}}
			}
			_, err := w.invoke(ctx, method, req)
			if want := calls == "" || slices.Contains(strings.Fields(calls), string(method.Name())); want == (status.Code(err) == codes.PermissionDenied) {
				t.Errorf("%s on %s: %v; this test has it let in: %t", role, method.Name(), err, want)
			}
		}
	}
}

// with returns a call's request with one field set, or nil if it has no such field.
func with(method protoreflect.MethodDescriptor, name protoreflect.Name, value string) proto.Message {
	req := empty(method.Input())
	holder := req.ProtoReflect()
	if header := holder.Descriptor().Fields().ByName("header"); header != nil {
		holder = holder.Mutable(header).Message()
	}
	field := holder.Descriptor().Fields().ByName(name)
	if field == nil {
		return nil
	}
	holder.Set(field, protoreflect.ValueOfString(value))
	return req
}

func TestNoCallReachesBeyondATokensProjects(t *testing.T) {
	w := newWorld(t)
	ours, theirs := w.project("shop"), w.project("vault")
	expect.Must(w.admin.CreateTask(w.ctx, &pb.CreateTaskRequest{Title: "in no project, like the vault"}))
	expect.Must(w.join(w.as("vault-fleet", "worker", theirs.name)))
	ctx, seen := w.bearing(w.as("lead", "owner.superuser", ours.name).Token), ""
	for _, method := range methods() {
		responses, _ := w.invoke(ctx, method, empty(method.Input()))
		if seen += fmt.Sprintln(method.Name(), responses); strings.Contains(seen, theirs.name) {
			t.Fatalf("another project shows in %s: %v", method.Name(), responses)
		}
	}
	for _, list := range []string{"ListTasks", "ListQuestions", "ListRuns", "WatchEvents", "ListAudit"} {
		if _, answer, _ := strings.Cut(seen, list+" "); !strings.Contains(strings.Split(answer, "\n")[0], ours.name) {
			t.Errorf("%s hides the token's own project", list)
		}
	}

	names := func(p project) map[protoreflect.Name][]string {
		return map[protoreflect.Name][]string{
			"project": {p.name}, "run_id": {p.run}, "task_id": {p.task, p.run + "-1"}, "question_id": {p.question, p.task, p.run},
		}
	}
	for _, p := range []project{theirs, ours} {
		for _, method := range methods() {
			for field, values := range names(p) {
				for _, value := range values {
					req := with(method, field, value)
					if req == nil {
						continue
					}
					if _, err := w.invoke(ctx, method, req); (status.Code(err) == codes.PermissionDenied) != (p == theirs) {
						t.Errorf("%s with the %s %s of %s: %v", method.Name(), field, value, p.name, err)
					}
				}
			}
		}
	}
}

func TestALimitedTokenCannotAdministerNorSlipInBesideItsOwnProject(t *testing.T) {
	w := newWorld(t)
	ours, theirs := w.project("shop"), w.project("vault")
	lead := w.as("lead", "owner.superuser", ours.name)
	w.refused(second(lead.CreateToken(w.ctx, &pb.CreateTokenRequest{Name: "wider", Roles: []string{"owner.superuser"}})), codes.PermissionDenied, "whole hub")
	w.refused(second(lead.CreateTask(w.ctx, &pb.CreateTaskRequest{Title: "nowhere"})), codes.PermissionDenied, "must name one")
	w.refused(ending(expect.Must(lead.ReadLog(w.ctx, &pb.ReadLogRequest{RunId: ours.run, TaskId: theirs.run + "-1"})).Recv), codes.PermissionDenied, "hub whoami")
	w.refused(second(lead.GetTask(w.ctx, &pb.GetTaskRequest{TaskId: "t99"})), codes.NotFound, "no task")
	w.refused(lead.Download(w.ctx, ours.repo.Open(), ours.name, []git.Commit{git.Commit(theirs.base)}, nil), codes.NotFound, "does not have commit")

	latest := expect.Must(lead.ListRuns(w.ctx, &pb.ListRunsRequest{PageSize: 1}))
	if len(latest.GetRuns()) != 1 || latest.GetRuns()[0].GetId() != ours.run || latest.GetNextPageToken() != "" {
		t.Errorf("the token's latest run: %v", latest)
	}
	answer := &pb.AnswerQuestionRequest{RequestId: "once", QuestionId: ours.question, Answer: "the first"}
	w.ok(second(lead.AnswerQuestion(w.ctx, answer)))
	w.ok(second(lead.AnswerQuestion(w.ctx, answer)))
}

func TestAWorkersTokenTouchesOnlyTheJobsThatItHolds(t *testing.T) {
	w := newWorld(t)
	theirs, ours := w.project("vault"), w.project("shop")
	fleet, idle := w.as("fleet", "worker", ours.name), w.as("flee", "worker")
	read := func(c *client.Client, p project) []error {
		return []error{
			second(c.GetPlan(w.ctx, &pb.GetPlanRequest{RunId: p.run})),
			c.Download(w.ctx, gittest.New(t).Open(), p.name, []git.Commit{git.Commit(p.base)}, nil),
		}
	}
	w.refused(second(w.join(fleet, theirs.name)), codes.PermissionDenied, "other projects")
	stream := expect.Must(w.join(fleet))
	if offer := expect.Must(stream.Recv()).GetAssignment(); offer.GetProject() != ours.name {
		t.Fatalf("the worker was given %v", offer)
	}
	for _, err := range read(fleet, ours) {
		w.ok(err)
	}
	for _, err := range slices.Concat(read(fleet, theirs), read(idle, ours)) {
		w.refused(err, codes.PermissionDenied, "a job that it holds")
	}
	w.refused(fleet.Publish(w.ctx, ours.repo.Open(), ours.name, ours.repo.Commit("More", gittest.Files{"a": "a"})), codes.PermissionDenied, "only the work of an attempt")

	before := len(w.audit(&pb.ListAuditRequest{TaskId: theirs.task}))
	w.ok(stream.Send(&pb.WorkRequest{Message: &pb.WorkRequest_Result{Result: &pb.Result{TaskId: theirs.task, Fence: &pb.Fence{JobId: "j1"}}}}))
	if next := expect.Must(stream.Recv()); next.GetAck().GetRefusal() == "" {
		t.Errorf("a result for another's job, or the other project's job: %v", next)
	}
	if entries := w.audit(&pb.ListAuditRequest{TaskId: theirs.task}); len(entries) != before {
		t.Errorf("the worker wrote in the history of another project's task: %v", entries[before:])
	}
}

func TestRevokingATokenClosesItsStreamsAndNoOthers(t *testing.T) {
	w := newWorld(t)
	p := w.project("shop")
	c := w.issue(&pb.CreateTokenRequest{Name: "dana", Roles: []string{"worker", "owner.operator"}})
	follow := &pb.WatchEventsRequest{Follow: true}
	work, watch, other := expect.Must(w.join(c)), expect.Must(c.WatchEvents(w.ctx, follow)), expect.Must(w.admin.WatchEvents(w.ctx, follow))
	// The job's log has its heading by now.
	expect.Must(work.Recv())
	log := expect.Must(c.ReadLog(w.ctx, &pb.ReadLogRequest{RunId: p.run, Follow: true}))
	expect.Must(log.Recv())
	expect.Must(watch.Recv())
	stalled := expect.Must(pb.NewGitServiceClient(w.conn).Push(w.bearing(c.Token)))
	w.ok(stalled.Send(&pb.PushRequest{Part: &pb.PushRequest_Header{Header: &pb.PushHeader{Project: p.name, Commit: p.base}}}))
	// Flow control makes the second send wait until the hub is reading.
	for range 2 {
		w.ok(stalled.Send(&pb.PushRequest{Part: &pb.PushRequest_Header{Header: &pb.PushHeader{Project: strings.Repeat("x", 1<<20)}}}))
	}

	expect.Must(w.admin.RevokeToken(w.ctx, &pb.RevokeTokenRequest{Name: "dana"}))
	for _, err := range []error{
		ending(work.Recv), ending(watch.Recv), ending(log.Recv), stalled.RecvMsg(&pb.PushResponse{}),
		second(c.GetIdentity(w.ctx, &pb.GetIdentityRequest{})),
	} {
		w.refused(err, codes.Unauthenticated, `"dana" was revoked`)
	}
	expect.Must(w.admin.CreateTask(w.ctx, &pb.CreateTaskRequest{Title: "afterwards"}))
	for seen := false; !seen; {
		seen = slices.ContainsFunc(expect.Must(other.Recv()).GetEvents(), func(event *pb.Event) bool { return event.GetTaskId() == "t2" })
	}
}

func TestAStreamEndsWhenItsTokenExpires(t *testing.T) {
	w := newWorld(t)
	c := w.issue(&pb.CreateTokenRequest{Name: "brief", Roles: []string{"owner.reader"}, Lifetime: durationpb.New(time.Second)})
	w.refused(ending(expect.Must(c.WatchEvents(w.ctx, &pb.WatchEventsRequest{Follow: true})).Recv), codes.Unauthenticated, `"brief" expired`)
}

func TestATokenGivenInTheWrongPlaceStaysOutOfTheAuditTrail(t *testing.T) {
	w := newWorld(t)
	w.refused(second(w.admin.CreateToken(w.ctx, &pb.CreateTokenRequest{Name: "a", Roles: []string{w.admin.Token.Encode()}})), codes.InvalidArgument, "not a role")
	if reason := w.audit(&pb.ListAuditRequest{RefusedOnly: true})[0].GetReason(); !strings.HasPrefix(reason, `"[hidden]" is not a role`) {
		t.Errorf("the trail says %s", reason)
	}
}

func TestRefusalsAreAuditedOnceWhereverTheyAreMade(t *testing.T) {
	w := newWorld(t)
	p := w.project("shop")
	reader, developer, stranger := w.as("rita", "owner.reader"), w.as("dev", "agent.develop"), w.admin.Token
	stranger.Secret = "WRONG"
	for _, err := range []error{
		second(reader.TransitionTask(w.ctx, &pb.TransitionTaskRequest{TaskId: p.task, Operation: "fail"})),
		second(developer.TransitionTask(w.ctx, &pb.TransitionTaskRequest{TaskId: p.task, Operation: "claim"})),
		second(w.admin.TransitionTask(w.ctx, &pb.TransitionTaskRequest{TaskId: p.task, Operation: "set-state", ToState: "failed"})),
		second(reader.CancelRun(w.ctx, &pb.CancelRunRequest{RunId: p.run})),
		second(reader.HandBackTask(w.ctx, &pb.HandBackTaskRequest{TaskId: p.run + "-1"})),
		second(w.admin.RevokeToken(w.ctx, &pb.RevokeTokenRequest{Name: "admin"})),
		second(reader.StartRun(w.ctx, &pb.StartRunRequest{Project: p.name})),
		second(reader.RevokeToken(w.ctx, &pb.RevokeTokenRequest{Name: "dev"})),
		second(reader.DeleteWebhook(w.ctx, &pb.DeleteWebhookRequest{Name: "https://x.example/hush"})),
		ending(expect.Must(w.admin.Solve(w.ctx, &pb.SolveRequest{Project: p.name, Base: p.base})).Recv),
		second(w.dial(stranger).GetTask(w.ctx, &pb.GetTaskRequest{TaskId: p.task})),
		second(reader.GetTask(w.ctx, &pb.GetTaskRequest{TaskId: "mistyped"})),
	} {
		if err == nil {
			t.Error("a call was not refused")
		}
	}
	var got []string
	for _, entry := range w.audit(&pb.ListAuditRequest{RefusedOnly: true}) {
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(entry.GetActor(), entry.GetOperation(), entry.GetProject(), entry.GetRunId(), entry.GetTaskId(), entry.GetSubject())), " "))
	}
	want := []string{
		"rita fail shop t1", "dev claim shop t1", "admin set-state shop t1", "rita run-cancel shop r1", "rita hand-back shop r1 r1-1", "admin token-revoke admin",
		"rita run-start shop", "rita token-revoke dev", "rita webhook-delete", "admin solve shop", "address:127.0.0.1 task-get",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
