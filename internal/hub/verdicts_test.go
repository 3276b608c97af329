package hub_test

import (
	"testing"
	"testing/fstest"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/formats"
)

func (w *world) account() *pb.RunResult {
	return expect.Must(w.GetResult(w.ctx, &pb.GetResultRequest{RunId: "r1"})).GetResult()
}

func (w *world) report() string {
	return expect.Must(w.GetReport(w.ctx, &pb.GetReportRequest{RunId: "r1"})).GetMarkdown()
}

func (w *world) todo() (texts []string) {
	for _, entry := range w.account().GetTodo() {
		texts = append(texts, entry.GetTaskId()+" "+entry.GetText())
	}
	return texts
}

// landInDoubt lands the first task with a parked finding, and with something that was not verified.
func (w *world) landInDoubt(req *pb.StartRunRequest, severity string) {
	req.Settings.MaxFixRounds = proto.Int32(0)
	w.begin(1, req)
	w.do("implement r1-1", "check r1-1")
	a := w.job("review r1-1")
	outcome := a.verdict(&pb.Finding{Severity: severity, Description: "it leaks", IsLoadBearing: proto.Bool(false)})
	outcome.GetReview().CannotVerify = []string{"its speed"}
	a.finish(outcome)
}

func (w *world) rule(rulings ...*pb.Ruling) {
	a := w.job("final r1")
	outcome := a.verdict()
	outcome.GetFinal().Rulings = rulings
	a.finish(outcome)
}

// doAllUnruled is doAll with a final reviewer who rules on nothing.
func (w *world) doAllUnruled() {
	for len(w.attempts()) > 0 {
		if name := w.attempts()[0].name(); name == "final r1" {
			w.rule()
		} else {
			w.do(name)
		}
	}
}

func ruled(id string, accepted bool, reason string) *pb.Ruling {
	return &pb.Ruling{Id: id, Accepted: &accepted, Reason: reason}
}

func TestWhatAFixBreaksCountsInAnyFile(t *testing.T) {
	inWorld(t, func(w *world) {
		req := w.request("")
		req.Settings.MaxFixRounds = proto.Int32(1)
		w.begin(1, req)
		w.do("implement r1-1", "check r1-1")
		w.job("review r1-1").finish(w.job("review r1-1").verdict(flaw()))
		w.job("fix r1-1").finish(w.job("fix r1-1").report("done", tree{"1": "renamed"}))
		w.do("check r1-1")
		a := w.job("rereview r1-1")
		a.finish(a.verdict(&pb.Finding{Severity: "critical", Description: "the caller breaks", File: "README"}))
		w.ended("error blocked", "README")
	})
}

func TestTheFinalReviewRulesOnWhatIsInDoubt(t *testing.T) {
	t.Parallel()
	const speed = "1/unverified-1"
	for name, c := range map[string]struct {
		severity    string
		rulings     []*pb.Ruling
		state, todo string
	}{
		"silence":                 {"important", nil, "success", "[1 important finding: it leaks 1 not verified: its speed]"},
		"silence on a critical":   {"critical", nil, "running", "[1 critical finding: it leaks 1 not verified: its speed]"},
		"accepted":                {"critical", []*pb.Ruling{ruled("1/F1", true, "gone"), ruled(speed, true, "timed")}, "success", "[]"},
		"accepted with no reason": {"critical", []*pb.Ruling{ruled("1/F1", true, ""), ruled(speed, true, "timed")}, "running", "[1 critical finding: it leaks]"},
		"both ways": {"important", []*pb.Ruling{ruled("1/F1", true, "gone"), ruled(speed, false, "slow"), ruled(speed, true, "timed")},
			"running", "[1 not verified: its speed; the final review rejected it: slow]"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				req := w.request("")
				w.landInDoubt(req, c.severity)
				asked := w.job("final r1").GetDoubts()
				w.same("2 1/F1 "+speed, len(asked), asked[0].GetId(), asked[1].GetId())
				w.rule(c.rulings...)
				w.same(c.state+" "+c.todo, w.run().GetState(), w.todo())
				w.mentions(w.report(), "not verified: its speed")
				if c.state != "success" {
					w.expect("fix r1.final-fix")
				}
			})
		})
	}
}

func TestACriticalFindingOutlivesAnEditOfItsTask(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(*pb.Plan){
		"reworded": func(p *pb.Plan) { p.Tasks[0].Title = "Reworded" },
		"removed":  func(p *pb.Plan) { p.Tasks = p.Tasks[1:] },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				req := w.request("", "")
				w.landInDoubt(req, "critical")
				w.doAllUnruled()
				w.same("error final_review_failed", w.run().GetState(), w.run().GetError().GetCode())
				req = proto.CloneOf(req)
				edit(req.GetPlan())
				w.start(req)
				w.doAllUnruled()
				w.same("error final_review_failed", w.run().GetState(), w.run().GetError().GetCode())
				w.start(req)
				w.doAll()
				w.same("success", w.run().GetState())
			})
		})
	}
}

func TestTheCriterionOfATaskThatDidNotLandIsNotMet(t *testing.T) {
	inWorld(t, func(w *world) {
		req := w.request("", "")
		req.Settings.AllowPartial = true
		w.begin(1, req)
		w.prove("implement r1-1", nil)
		w.job("implement r1-2").finish(w.job("implement r1-2").report("blocked", nil))
		w.do("final r1")
		w.same("partial false", w.run().GetState(), w.account().GetSelfReview().GetPassed())
		w.mentions(w.report(), "| **not met** | task 2 did not land |", "\n- Final review: failed, 1 of 2 criteria met; criterion task-2 is not met")

		req = proto.CloneOf(req)
		req.Plan.Tasks[1].Done = true
		w.start(req)
		w.do("final r1")
		w.same("success true", w.run().GetState(), w.account().GetSelfReview().GetPassed())
	})
}

func TestEachCriterionKeepsOneVerdictWhateverElseTheReviewerJudges(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		extra *pb.CriterionVerdict
		want  []string
	}{
		"twice":            {&pb.CriterionVerdict{Id: "task-1", Met: new(false), Evidence: "absent"}, []string{"failed, 0 of 1 criteria met", "| **not met** | absent |"}},
		"another, not met": {&pb.CriterionVerdict{Id: "speed", Met: new(false), Evidence: "slow"}, []string{"failed, 1 of 1 criteria met", "critical: criterion speed is not met: slow"}},
		"another, met":     {&pb.CriterionVerdict{Id: "speed", Met: new(true)}, []string{"passed, 1 of 1 criteria met"}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				req := w.request("")
				w.begin(1, req)
				w.prove("implement r1-1", nil)
				a := w.job("final r1")
				outcome := a.verdict()
				outcome.GetFinal().Criteria = append([]*pb.CriterionVerdict{c.extra}, outcome.GetFinal().GetCriteria()...)
				a.finish(outcome)
				w.mentions(w.report(), c.want...)
			})
		})
	}
}

func TestStepsLeftToAPersonStayOpenThroughAFix(t *testing.T) {
	t.Parallel()
	const text = "## 1. Scan\n\n- [ ] 1.1 Write\n- [ ] 1.2 Try it\n- [ ] 1.3 Tidy\n"
	for name, c := range map[string]struct{ id, want, todo string }{
		"a step":       {"1.2", "## 1. Scan\n\n- [x] 1.1 Write\n- [ ] 1.2 Try it\n- [x] 1.3 Tidy\n", "[1 not done: 1.2 Try it (no phone)]"},
		"no such step": {"qa", text, "[1 not done: qa (no phone); the plan has no such step, so none of the task's boxes is ticked]"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				req := w.request()
				req.Base = w.commit(tree{"tasks.md": text})
				req.Plan = expect.Must(formats.Read(fstest.MapFS{"tasks.md": {Data: []byte(text)}}, "tasks.md", plan.Options{}))
				w.begin(1, req)
				leave := func(job string, steps ...*pb.StepNotDone) {
					outcome := w.job(job).report("done", tree{"code": job})
					outcome.GetReport().StepsNotDone = steps
					w.job(job).finish(outcome)
					w.do("check r1-1")
				}
				leave("implement r1-1", &pb.StepNotDone{Id: c.id, Reason: "no phone"}, &pb.StepNotDone{Id: "1.3", Reason: "dull"})
				w.job("review r1-1").finish(w.job("review r1-1").verdict(flaw()))
				leave("fix r1-1", &pb.StepNotDone{Id: "1.3", Done: true})
				w.doAll()
				w.same("success true "+c.todo, w.run().GetState(), w.tree(w.run().GetTip())["tasks.md"] == c.want, w.todo())
				w.mentions(w.report(), "## Left for you\n\n- Task 1, not done: "+c.id)
			})
		})
	}
}
