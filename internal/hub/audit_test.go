package hub_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/hub/access"
	"github.com/felloe-hq/felloe/internal/refuse"
)

// trail reads every page.
func (w *world) trail(req *pb.ListAuditRequest) (entries []*pb.AuditEntry) {
	for req = proto.CloneOf(req); ; {
		page := expect.Must(w.ListAudit(w.ctx, req))
		entries, req.PageToken = append(entries, page.GetEntries()...), page.GetNextPageToken()
		if req.GetPageToken() == "" {
			return entries
		}
	}
}

func TestTheAuditTrailTellsARunsStory(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(1, w.request(""))
		w.job("implement r1-1").finish(w.job("implement r1-1").report("needs_context", nil))
		expect.Must(w.AnswerQuestion(w.as("dana", "agent.main_agent"), &pb.AnswerQuestionRequest{QuestionId: "q1", Answer: "the first"}))
		expect.Must(w.PauseRun(w.ctx, &pb.PauseRunRequest{RunId: "r1"}))
		expect.Must(w.CancelRun(w.ctx, &pb.CancelRunRequest{RunId: "r1", Reason: "not needed"}))
		var story []string
		for _, e := range w.trail(&pb.ListAuditRequest{Project: project}) {
			story = append(story, strings.Join(strings.Fields(fmt.Sprintln(e.GetActor(), e.GetRole(), e.GetOperation(), e.GetTaskId(), e.GetFrom(), e.GetTo(), e.GetReason())), " "))
		}
		for _, line := range []string{
			"admin run-start running", "hub create r1-1 submitted", "worker:a agent.develop claim r1-1 submitted running", "worker:a ask r1-1 which one?",
			"dana agent.main_agent revive r1-1 waiting submitted the first", "dana answer r1-1 the first",
			"admin run-pause running paused", "admin run-cancel paused error admin cancelled the run: not needed",
		} {
			at := slices.Index(story, line)
			if at < 0 {
				t.Fatalf("%q is missing from the rest of the story:\n%s", line, strings.Join(story, "\n"))
			}
			story = story[at+1:]
		}
	})
}

func TestALateResultIsARefusalOnlyIfItsWorkerLostTheLease(t *testing.T) {
	inWorld(t, func(w *world) {
		worker := w.join("a", 1)
		w.start(w.request(""))
		resent := w.job("check r1")
		resent.finish(resent.wellDone())
		resent.finish(resent.wellDone())
		expect.Must(w.PauseRun(w.ctx, &pb.PauseRunRequest{RunId: "r1"}))
		w.settle()
		crossed := worker.cancelled[0].wellDone()
		crossed.Usage = &pb.Usage{InputTokens: 7}
		worker.cancelled[0].finish(crossed)
		w.same("[] 7", w.trail(&pb.ListAuditRequest{RefusedOnly: true}), w.run().GetUsage().GetInputTokens())

		expect.Must(w.ResumeRun(w.ctx, &pb.ResumeRunRequest{RunId: "r1"}))
		w.settle()
		late := w.job("implement r1-1")
		worker.silent = true
		w.sleep(lease + time.Second)
		late.finish(late.wellDone())
		w.same("1", len(w.trail(&pb.ListAuditRequest{RefusedOnly: true, Operation: "result", TaskId: "r1-1"})))
	})
}

func TestEveryFilterAndPageAgreesWithTheWholeTrail(t *testing.T) {
	inWorld(t, func(w *world) {
		random, began := rand.New(rand.NewPCG(5, 6)), time.Now()
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		w.start(w.request(""))
		expect.Must(w.CreateTask(w.ctx, &pb.CreateTaskRequest{Title: "one", Project: "vault"}))
		// Enough for several of the stretches in which the log is read backwards.
		for range 60 {
			for range 20 {
				ctx := w.as(pick("ann", "bob"), "agent.develop", "owner.operator")
				req := &pb.TransitionTaskRequest{TaskId: "t1", Operation: pick("claim", "fail", "retry")}
				if random.IntN(50) == 0 {
					req = &pb.TransitionTaskRequest{TaskId: "r1-1", Operation: "retry"}
				}
				go func() { _, _ = w.TransitionTask(ctx, req) }()
			}
			w.sleep(time.Second)
		}
		whole := w.trail(&pb.ListAuditRequest{})
		w.same("1203", len(whole))
		for range 60 {
			since, until := began.Add(time.Duration(random.IntN(40)-10)*time.Second), began.Add(time.Duration(random.IntN(60)+20)*time.Second)
			req := &pb.ListAuditRequest{
				RunId: pick("", "", "", "r1"), TaskId: pick("", "", "t1", "r1-1"), Project: pick("", "", "", project, "vault"), Actor: pick("", "", "ann"),
				Operation: pick("", "", "retry"), RefusedOnly: random.IntN(4) == 0, Since: timestamppb.New(since), Until: timestamppb.New(until),
				AfterSeq: uint64(random.IntN(2) * 100), BeforeSeq: uint64(random.IntN(2) * 1100), NewestFirst: random.IntN(2) == 0, PageSize: []int32{0, 50, 333}[random.IntN(3)],
			}
			differs := func(filter, value string) bool { return filter != "" && filter != value }
			want := slices.DeleteFunc(slices.Clone(whole), func(e *pb.AuditEntry) bool {
				return differs(req.GetRunId(), e.GetRunId()) || differs(req.GetTaskId(), e.GetTaskId()) || differs(req.GetProject(), e.GetProject()) ||
					differs(req.GetActor(), e.GetActor()) || differs(req.GetOperation(), e.GetOperation()) || req.GetRefusedOnly() && !e.GetRefused() ||
					e.GetTime().AsTime().Before(since) || !e.GetTime().AsTime().Before(until) || e.GetSeq() <= req.GetAfterSeq() || req.GetBeforeSeq() > 0 && e.GetSeq() >= req.GetBeforeSeq()
			})
			if req.GetNewestFirst() {
				slices.Reverse(want)
			}
			if got := w.trail(req); !slices.EqualFunc(got, want, func(a, b *pb.AuditEntry) bool { return a.GetSeq() == b.GetSeq() }) {
				t.Fatalf("%v: got %d entries, want %d", req, len(got), len(want))
			}
		}
	})
}

func TestAFloodOfRefusalsIsCountedAndNotListed(t *testing.T) {
	inWorld(t, func(w *world) {
		refusal := &refuse.Error{Kind: refuse.Denied, Err: errors.New(strings.Repeat("\u200b", 10_000))}
		for i := range 20_000 {
			_ = w.Audit(access.Refused{Address: fmt.Sprint(i), Operation: "task-get", Err: refusal})
			_ = w.Audit(access.Refused{Who: &pb.Identity{Name: "noisy"}, Operation: "task-get", Err: refusal})
		}
		_ = w.Audit(access.Refused{Who: &pb.Identity{Name: "quiet"}, Operation: "run-start", Err: refusal})
		w.sleep(time.Minute)
		w.same("63 1500", len(w.trail(&pb.ListAuditRequest{})), len(w.trail(&pb.ListAuditRequest{Actor: "quiet"})[0].GetReason()))
		floods := w.trail(&pb.ListAuditRequest{Operation: "flood"})
		w.same("address:* noisy 19970 more refusals within a minute are not listed", floods[0].GetActor(), floods[1].GetActor(), floods[1].GetReason())

		_ = w.Audit(access.Refused{Who: &pb.Identity{Name: "noisy"}, Operation: "run-start", Err: refusal})
		w.same("2", len(w.trail(&pb.ListAuditRequest{Operation: "run-start"})))
	})
}

func TestAPersonIsCreditedWithEachCommandAndWithNothingThatFollows(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(1, w.request(""))
		w.job("implement r1-1")
		expect.Must(w.Tell(w.ctx, &pb.TellRequest{TaskId: "r1-1", Text: "Be brief."}))
		w.settle()
		expect.Must(w.PauseRun(w.ctx, &pb.PauseRunRequest{RunId: "r1"}))
		expect.Must(w.ResumeRun(w.ctx, &pb.ResumeRunRequest{RunId: "r1"}))
		w.settle()
		expect.Must(w.CancelRun(w.ctx, &pb.CancelRunRequest{RunId: "r1"}))
		w.start(w.request(""))
		w.ok(w.move("r1-1", "fail"))
		w.ok(w.move("r1-1", "retry"))
		did := func(actor string) (operations []string) {
			for _, entry := range w.trail(&pb.ListAuditRequest{RunId: "r1", Actor: actor}) {
				operations = append(operations, entry.GetOperation())
			}
			return operations
		}
		w.same("[run-start tell run-pause run-resume run-cancel run-resume fail retry]", did("admin"))
		w.same("[create set-state fail retry run-end run-resume]", did("hub"))
	})
}
