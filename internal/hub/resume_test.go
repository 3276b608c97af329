package hub_test

import (
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/refuse"
)

// again resumes with a request's settings as change leaves them.
func (w *world) again(req *pb.StartRunRequest, change func(*pb.RunSettings)) {
	req = proto.CloneOf(req)
	change(req.GetSettings())
	w.start(req)
}

func (w *world) checksOf(job string) (commands []string) {
	for _, check := range w.job(job).GetSettings().GetChecks() {
		commands = append(commands, check.GetCommand())
	}
	return commands
}

func (w *world) failTip() {
	w.job("check r1").finish(&pb.Outcome{Result: &pb.Outcome_Checks{Checks: &pb.CheckRun{Results: []*pb.CheckResult{{Name: "lint"}}}}})
}

func (w *world) onlyQuestion() *pb.Question {
	w.t.Helper()
	open := expect.Must(w.ListQuestions(w.ctx, &pb.ListQuestionsRequest{})).GetQuestions()
	w.same("1", len(open))
	return open[0]
}

func (w *world) openGate() {
	expect.Must(w.AnswerQuestion(w.ctx, &pb.AnswerQuestionRequest{QuestionId: w.onlyQuestion().GetId(), Decision: "approve"}))
	w.settle()
}

func withLint(s *pb.RunSettings) { s.Checks = append(s.Checks, gate("lint")...) }

func withGates(gates ...*pb.Gate) func(*pb.RunSettings) {
	return func(s *pb.RunSettings) { s.Workflow = &pb.Workflow{Gates: gates} }
}

func TestABudgetHoldsUntilItIsChanged(t *testing.T) {
	t.Parallel()
	for name, set := range map[string]func(*pb.RunSettings, *pb.Budget){
		"run":  func(s *pb.RunSettings, b *pb.Budget) { s.RunBudget = b },
		"task": func(s *pb.RunSettings, b *pb.Budget) { s.TaskBudget = b },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				req, inFile := w.request(""), &pb.Budget{CostUsd: 100}
				set(req.GetSettings(), &pb.Budget{CostUsd: 1, Overrides: inFile})
				w.begin(1, req)
				outcome := w.job("implement r1-1").wellDone()
				outcome.Usage = &pb.Usage{CostUsd: proto.Float64(5)}
				w.job("implement r1-1").finish(outcome)
				w.do("check r1-1")
				for _, unchanged := range []*pb.Budget{nil, inFile} {
					w.again(req, func(s *pb.RunSettings) { set(s, unchanged) })
					w.expect()
					w.same("waiting", w.run().GetState())
				}
				w.again(req, func(s *pb.RunSettings) { set(s, &pb.Budget{}) })
				w.expect("review r1-1")
			})
		})
	}
}

func TestACheckThatAResumeLeavesOutStillRuns(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change         func(*pb.RunSettings)
		want, warnings string
	}{
		"no flag":             {func(s *pb.RunSettings) { s.Checks, s.ChecksByFlag = nil, false }, "[test]", "[]"},
		"the file's":          {func(s *pb.RunSettings) { s.Checks, s.ChecksByFlag = gate("lint"), false }, "[test lint]", "[]"},
		"none in the file":    {func(s *pb.RunSettings) { s.Checks, s.NoChecks, s.ChecksByFlag = nil, true, false }, "[test]", "[]"},
		"another by the flag": {func(s *pb.RunSettings) { s.Checks = gate("lint") }, "[lint]", "[check `test` was taken out when the run was resumed]"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				req := w.request("")
				req.Settings.ChecksByFlag, req.Settings.Setup = true, proto.String("make deps")
				w.begin(2, req)
				w.do("implement r1-1")
				req = proto.CloneOf(req)
				req.Settings.Setup = nil
				w.again(req, c.change)
				w.same(c.want+" make deps "+c.warnings, w.checksOf("check r1-1"), w.job("check r1-1").GetSettings().GetSetup(), w.account().GetWarnings())
			})
		})
	}
}

func TestANewCheckIsRunOnARunThatSucceeded(t *testing.T) {
	inWorld(t, func(w *world) {
		req := w.request("")
		w.begin(1, req)
		w.doAll()
		w.again(req, func(s *pb.RunSettings) { s.Checks, s.NoChecks = nil, true })
		w.expect()

		w.again(req, withLint)
		w.same("[test lint] "+w.run().GetTip(), w.checksOf("check r1"), w.job("check r1").GetJob().GetCommit())
		w.failTip()
		w.ended("error red_base", "1 README")
		w.mentions(w.run().GetError().GetMessage(), "on the work that has landed")
		w.mentions(w.report(), "the branch has not passed them")

		w.again(req, func(s *pb.RunSettings) { withLint(s); s.AllowRedBase = true })
		w.failTip()
		w.failTip()
		w.ended("error red_base", "1 README")

		w.again(req, withLint)
		w.do("check r1")
		w.same("success", w.run().GetState())
	})
}

func TestANewCheckThatTheLastTaskSkipsIsRunAtTheEnd(t *testing.T) {
	inWorld(t, func(w *world) {
		req := w.request("", "1")
		w.begin(2, req)
		w.prove("implement r1-1", nil)
		w.again(req, func(s *pb.RunSettings) { withLint(s); s.Checks[1].Paths, s.AllowRedBase = []string{"1"}, true })
		w.failTip()
		w.prove("implement r1-2", nil)
		w.failTip()
		w.ended("error red_base", "1 2 README")
	})
}

func TestNewGatesAndChecksHoldATaskThatWasApproved(t *testing.T) {
	inWorld(t, func(w *world) {
		req, land, audit := w.request(""), &pb.Gate{Before: "land"}, &pb.Gate{Before: "land", Question: "Audited?"}
		w.begin(2, req)
		w.do("implement r1-1", "check r1-1")
		w.again(req, withGates(land))
		w.do("review r1-1")
		w.ended("waiting", "README")

		// The gate is left out, and stays.
		w.again(req, withLint)
		w.do("check r1")
		w.openGate()
		w.same("[test lint]", w.checksOf("check r1-1"))

		// An approval does not answer a gate that came after it.
		w.again(req, func(s *pb.RunSettings) { withLint(s); withGates(audit)(s) })
		w.expect()
		w.mentions(w.onlyQuestion().GetText(), "Audited?")
		w.openGate()
		w.doAll()
		w.ended("success", "1 README")

		w.again(req, func(s *pb.RunSettings) { withLint(s); withGates(&pb.Gate{Before: "finish"})(s) })
		w.same("waiting finish", w.run().GetState(), w.onlyQuestion().GetGate())

		withGates(&pb.Gate{Before: "lnad"})(req.GetSettings())
		_, err := w.StartRun(w.ctx, req)
		w.refused(err, refuse.Invalid, "lnad")
	})
}
