package rpc

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/client"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// neighbours is a hub on which a job of the vault has left "vault" wherever a job can, and has put to rest the only agent that the shop has.
type neighbours struct {
	*world
	shop, vault project
}

func newNeighbours(t *testing.T, failure pb.FailureKind) neighbours {
	w := newWorld(t)
	n := neighbours{world: w, vault: w.project("vault")}
	fleet := w.as("fleet", "worker")
	stream := expect.Must(w.join(fleet))
	send := func(messages ...*pb.WorkRequest) {
		for _, message := range messages {
			w.ok(stream.Send(message))
		}
	}
	// next passes the checks of a base, and returns the first job that needs an agent, or nil once those of a run have passed.
	next := func(until string) *pb.Job {
		for {
			message := expect.Must(stream.Recv())
			switch j := message.GetAssignment().GetJob(); {
			case job.KindOf(j) == job.Check:
				send(result(j, &pb.Outcome{Result: &pb.Outcome_Checks{Checks: &pb.CheckRun{}}}))
			case j != nil:
				return j
			case until != "" && expect.Must(w.admin.GetRun(w.ctx, &pb.GetRunRequest{RunId: until})).GetRun().GetBaseChecked():
				return nil
			}
		}
	}
	j := next("")
	fence := &pb.Fence{JobId: j.GetId(), Attempt: j.GetAttempt()}
	send(
		&pb.WorkRequest{Message: &pb.WorkRequest_Output{Output: &pb.Output{Fence: fence, Data: []byte("reading the vault\n")}}},
		&pb.WorkRequest{Message: &pb.WorkRequest_Progress{Progress: &pb.Progress{Fence: fence, Activity: "reading the vault"}}},
		result(j, &pb.Outcome{Result: &pb.Outcome_Failure{Failure: &pb.Failure{Kind: failure, Message: "reading the vault", RetryAfter: durationpb.New(time.Hour)}}}),
	)
	expect.Must(stream.Recv())
	n.shop = w.project("shop")
	if j := next(n.shop.run); j != nil {
		t.Fatalf("a resting agent was given %v", j)
	}

	// The worker inside a "hub run" has its run's labels.
	own := expect.Must(fleet.Work(w.ctx))
	self := &pb.Worker{Id: "own", Name: "local", Slots: 1, RunId: n.vault.run, Labels: []string{"vault"}}
	w.ok(own.Send(&pb.WorkRequest{Message: &pb.WorkRequest_Hello{Hello: &pb.Hello{Protocol: vocab.Protocol, Worker: self}}}))
	expect.Must(own.Recv())
	return n
}

func result(j *pb.Job, outcome *pb.Outcome) *pb.WorkRequest {
	return &pb.WorkRequest{Message: &pb.WorkRequest_Result{Result: &pb.Result{
		Fence: &pb.Fence{JobId: j.GetId(), Attempt: j.GetAttempt()}, TaskId: j.GetTaskId(), Outcome: outcome,
	}}}
}

// sight is a request by which a token that is limited to the shop gets all that a call has for it.
type sight struct {
	call protoreflect.Name
	req  proto.Message
}

// tour reads first, while the shop's run waits for the resting agent, and then changes things.
func (n neighbours) tour() []sight {
	p, planned := n.shop, n.shop.run+"-1"
	return []sight{
		{"GetIdentity", &pb.GetIdentityRequest{}},
		{"ListWorkers", &pb.ListWorkersRequest{}},
		{"ListRuns", &pb.ListRunsRequest{}},
		{"GetRun", &pb.GetRunRequest{RunId: p.run}},
		{"GetPlan", &pb.GetPlanRequest{RunId: p.run}},
		{"GetResult", &pb.GetResultRequest{RunId: p.run}},
		{"GetReport", &pb.GetReportRequest{RunId: p.run}},
		{"WatchEvents", &pb.WatchEventsRequest{WithActivity: true}},
		{"WatchEvents", &pb.WatchEventsRequest{RunId: p.run, WithActivity: true}},
		{"ReadLog", &pb.ReadLogRequest{RunId: p.run}},
		{"ReadLog", &pb.ReadLogRequest{TaskId: planned}},
		{"ListTasks", &pb.ListTasksRequest{}},
		{"GetTask", &pb.GetTaskRequest{TaskId: planned}},
		{"ExplainTask", &pb.ExplainTaskRequest{TaskId: planned}},
		{"ListQuestions", &pb.ListQuestionsRequest{}},
		{"ListAudit", &pb.ListAuditRequest{}},
		{"GetWorkflow", &pb.GetWorkflowRequest{RunId: p.run}},
		{"ListPipelines", &pb.ListPipelinesRequest{}},
		{"FindCommits", &pb.FindCommitsRequest{Project: p.name, Commits: []string{p.base, n.vault.base}}},
		{"Fetch", &pb.FetchRequest{Project: p.name, Wants: []string{p.base}}},
		{"Diff", &pb.DiffRequest{Project: p.name, Base: p.base, Head: p.base}},

		{"Push", &pb.PushRequest{Part: &pb.PushRequest_Header{Header: &pb.PushHeader{Project: p.name, Commit: p.base}}}},
		{"Solve", &pb.SolveRequest{Project: p.name, Base: p.base}},
		{"CreateTask", &pb.CreateTaskRequest{Project: p.name, Title: "More"}},
		{"EscalateQuestion", &pb.EscalateQuestionRequest{QuestionId: p.question}},
		{"AnswerQuestion", &pb.AnswerQuestionRequest{QuestionId: p.question, Answer: "Blue"}},
		{"Tell", &pb.TellRequest{RunId: p.run, Text: "Use cents"}},
		{"RevertTask", &pb.RevertTaskRequest{TaskId: planned}},
		{"PauseRun", &pb.PauseRunRequest{RunId: p.run}},
		{"ResumeRun", &pb.ResumeRunRequest{RunId: p.run}},
		{"TransitionTask", &pb.TransitionTaskRequest{TaskId: planned, Operation: "claim"}},
		{"TransitionTask", &pb.TransitionTaskRequest{TaskId: planned, Operation: "fail", Reason: "By hand"}},
		{"HandBackTask", &pb.HandBackTaskRequest{TaskId: planned, Commit: p.base}},
		{"TakeTask", &pb.TakeTaskRequest{TaskId: planned}},
		{"Revise", &pb.ReviseRequest{RunId: p.run, Text: "Add a flag"}},
		{"TakeFeedback", &pb.TakeFeedbackRequest{RunId: p.run, Feedback: &pb.Feedback{Kind: "review", Remarks: []*pb.Remark{{Keys: []string{"1"}, Text: "Add a flag"}}}}},
		{"CancelRun", &pb.CancelRunRequest{RunId: p.run}},
		{"DismissRun", &pb.DismissRunRequest{RunId: p.run}},
		{"StartRun", &pb.StartRunRequest{Project: p.name, Base: p.base, Plan: &pb.Plan{Name: "next", Tasks: []*pb.PlanTask{{Id: "1", Title: "Next"}}}}},
		{"Work", &pb.WorkRequest{Message: &pb.WorkRequest_Hello{Hello: &pb.Hello{Protocol: vocab.Protocol, Worker: &pb.Worker{Id: "new", Name: "new", Slots: 1}}}}},
	}
}

func TestNoCallShowsAnythingOfAnotherProjectsJob(t *testing.T) {
	t.Parallel()
	for _, failure := range []pb.FailureKind{pb.FailureKind_FAILURE_KIND_RATE_LIMITED, pb.FailureKind_FAILURE_KIND_LOGIN} {
		t.Run(failure.String(), func(t *testing.T) {
			n := newNeighbours(t, failure)
			ctx := n.bearing(n.as("lead", "owner.superuser", n.shop.name).Token)
			calls := map[protoreflect.Name]protoreflect.MethodDescriptor{}
			for _, method := range methods() {
				calls[method.Name()] = method
			}
			left := maps.Clone(calls)
			for _, s := range n.tour() {
				delete(left, s.call)
				responses, err := n.invoke(ctx, calls[s.call], s.req)
				// Nothing has landed here, so a revert can only be refused.
				if err != nil && s.call != "RevertTask" {
					t.Errorf("%s must succeed to show anything: %v", s.call, err)
				}
				if seen := fmt.Sprint(responses, err); strings.Contains(seen, n.vault.name) || strings.Contains(seen, n.vault.base) {
					t.Errorf("another project shows in %s: %s", s.call, seen)
				}
			}
			for name, method := range left {
				if _, err := n.invoke(ctx, method, empty(method.Input())); err == nil || !strings.Contains(err.Error(), "concerns the whole hub") {
					t.Errorf("%s is open to a token that is limited to projects (%v): give it a request in tour", name, err)
				}
			}
		})
	}
}

func TestARestsReasonIsForItsOwnProjectAndOthersHearOnlyItsKind(t *testing.T) {
	n := newNeighbours(t, pb.FailureKind_FAILURE_KIND_LOGIN)
	views := func(c *client.Client, p project) []string {
		return []string{
			expect.Must(c.ListWorkers(n.ctx, &pb.ListWorkersRequest{})).String(),
			expect.Must(c.ExplainTask(n.ctx, &pb.ExplainTaskRequest{TaskId: p.run + "-1"})).GetExplanation().GetReason(),
			expect.Must(c.GetRun(n.ctx, &pb.GetRunRequest{RunId: p.run})).GetRun().GetError().GetMessage(),
		}
	}
	for want, seen := range map[string][]string{
		"reading the vault":           slices.Concat(views(n.admin, n.vault), views(n.as("keeper", "owner.reader", n.vault.name), n.vault)),
		"in a job of another project": views(n.as("clerk", "owner.reader", n.shop.name), n.shop),
	} {
		for _, view := range seen {
			if !strings.Contains(view, want) {
				t.Errorf("got %s, want %q in it", view, want)
			}
		}
	}
}

func TestTheMetricsNameNothingOfAProject(t *testing.T) {
	n := newNeighbours(t, pb.FailureKind_FAILURE_KIND_RATE_LIMITED)
	page := httptest.NewRecorder()
	n.hub.Metrics().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if text := page.Body.String(); !strings.Contains(text, "felloe_agents_resting 1") || strings.Contains(text, n.vault.name) {
		t.Errorf("the metrics are %s", text)
	}
}

func TestARepeatedRequestGivesATokenNoAnswerOfItsNamesakes(t *testing.T) {
	w := newWorld(t)
	expect.Must(w.as("dana", "owner.operator", "vault").CreateTask(w.ctx, &pb.CreateTaskRequest{RequestId: "1", Project: "vault", Title: "vault"}))
	expect.Must(w.admin.RevokeToken(w.ctx, &pb.RevokeTokenRequest{Name: "dana"}))
	w.refused(second(w.as("dana", "owner.operator", "shop").CreateTask(w.ctx, &pb.CreateTaskRequest{RequestId: "1", Project: "shop", Title: "shop"})), codes.PermissionDenied, "other projects")
}
