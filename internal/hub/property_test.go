package hub_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/vocab"
)

var seeds = flag.Int("seeds", 8, "how many random runs TestAnyRunEndsWithOnlyProvenWorkOnItsBranch makes")

// Each seed draws a graph, and throws failures, conflicts, red merges, restarts and people at it. An
// auditor reads the events after every step. Once the trouble stops the run must end, and resumed, succeed.
func TestAnyRunEndsWithOnlyProvenWorkOnItsBranch(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			inWorld(t, func(w *world) {
				c := newChaos(w, uint64(seed))
				for range 20 + c.IntN(80) {
					c.trouble()
					c.audit()
				}
				c.calm()
				c.resume()
				c.calm()
				c.auditSuccess()
			})
		})
	}
}

type chaos struct {
	*rand.Rand
	*auditor
	// meddling is how often, in percent, a step is a person's.
	meddling int
	// spare is a task that is out of the plan for now.
	spare *pb.PlanTask
}

func oneOf[T any](c *chaos, choices ...T) T { return choices[c.IntN(len(choices))] }

func (c *chaos) chance(percent int) bool { return c.IntN(100) < percent }

func newChaos(w *world, seed uint64) *chaos {
	c := &chaos{Rand: rand.New(rand.NewPCG(seed, 0))}
	req := w.request(make([]string, 2+c.IntN(6))...)
	for i, task := range req.GetPlan().GetTasks() {
		task.OrderStated, task.Done, task.Files = c.chance(90), c.chance(5), []string{strconv.Itoa(c.IntN(20))}
		for earlier := range i {
			if list := oneOf(c, &task.Needs, &task.After); c.chance(10) {
				*list = append(*list, strconv.Itoa(earlier+1))
			}
		}
	}
	s := req.GetSettings()
	s.Parallel, s.AllowPartial, s.MaxRetries, s.MaxFixRounds = c.chance(50), c.chance(50), proto.Int32(c.Int32N(3)), proto.Int32(c.Int32N(5))
	s.Workflow = layer(oneOf(c, "", "", "", auditedFlow, "stages: [design, develop]\ngates: [develop, finish]", "gates: [develop, {before: land, paths: shared}]", "permissions: {approve: owner.operator}"))
	c.auditor, c.meddling = newAuditor(w, req), oneOf(c, 0, 10, 30)
	w.holdCommits = true
	w.join("a", 2+c.Int32N(7))
	w.start(req)
	return c
}

func (c *chaos) trouble() {
	worker := c.workers[0]
	switch state := vocab.RunState(c.run().GetState()); {
	case c.chance(c.meddling):
		c.meddle()
	case state != vocab.RunRunning:
		c.answer()
		c.resume()
	case c.chance(2):
		c.stop()
		c.boot()
		worker.held = worker.held[:c.IntN(len(worker.held)+1)]
		worker.connect()
	case c.chance(3):
		time.Sleep(lease + time.Second)
		c.settle()
	case c.chance(20) && len(worker.cancelled) > 0:
		late := worker.cancelled[0]
		worker.cancelled = worker.cancelled[1:]
		c.same("false", late.finish(c.draw(late)) == "")
	case len(c.attempts()) == 0:
		c.sleep(5 * time.Second)
	default:
		c.progress()
	}
}

// progress sends one result, or several that race with the hub's merges and perhaps with a person.
func (c *chaos) progress() {
	for more := true; more && len(c.attempts()) > 0; more = c.chance(30) {
		attempt := c.pick()
		if job.KindOf(attempt.GetJob()).Writes() && c.chance(10) {
			attempt.checkpoint(attempt.work(nil))
		} else {
			c.deliver(attempt, c.draw(attempt))
		}
	}
	if c.chance(c.meddling) {
		c.moveAtRandom()
	}
	c.settle()
}

// pick mostly leaves the checks of candidates till last, so that the merge queue grows deep.
func (c *chaos) pick() *attempt {
	others := slices.DeleteFunc(c.attempts(), func(a *attempt) bool { return c.states[a.GetJob().GetTaskId()] == "approved" })
	if len(others) > 0 && c.chance(90) {
		return oneOf(c, others...)
	}
	return oneOf(c, c.attempts()...)
}

func (c *chaos) draw(a *attempt) *pb.Outcome {
	switch kind := job.KindOf(a.GetJob()); {
	case c.chance(10):
		return failure(pb.FailureKind(c.IntN(len(pb.FailureKind_name))))
	case kind.Writes() && c.chance(12):
		return a.report(oneOf(c, "blocked", "needs_context", "in_progress", "garbled"), nil)
	case kind == job.Implement:
		line := a.GetTaskPlanId() + "\n"
		return a.report("done", oneOf(c, nil, tree{"shared": line}, tree{"shared": line}, tree{"left": "x\n"}, tree{"right": "x\n"}, tree{"broken": line}))
	case kind == job.Fix && c.chance(15):
		return oneOf(c, reportOn(a.GetJob().GetCommit(), "done"), reportOn(a.GetJob().GetBase(), "done"))
	case kind.Judges() && c.chance(25):
		finding := flaw()
		finding.IsLoadBearing = proto.Bool(c.chance(50))
		return a.verdict(finding)
	}
	return mend(a)
}

// mend is wellDone by an agent that also removes what the checks fail on.
func mend(a *attempt) *pb.Outcome {
	if !job.KindOf(a.GetJob()).Writes() {
		return a.wellDone()
	}
	return a.report("done", tree{"broken": "", "left": "", "right": ""})
}

func (c *chaos) meddle() {
	var err error
	switch plan := c.req.GetPlan(); c.IntN(18) {
	case 0:
		_, err = c.PauseRun(c.ctx, &pb.PauseRunRequest{RunId: "r1"})
	case 1:
		_, err = c.ResumeRun(c.ctx, &pb.ResumeRunRequest{RunId: "r1"})
	case 2:
		_, err = c.CancelRun(c.ctx, &pb.CancelRunRequest{RunId: "r1"})
	case 3:
		oneOf(c, plan.GetTasks()...).Title += "!"
		c.resume()
	case 4:
		task := oneOf(c, plan.GetTasks()...)
		task.Done = !task.GetDone()
		c.resume()
	case 5:
		if last := len(plan.GetTasks()) - 1; c.spare == nil {
			plan.Tasks, c.spare = plan.GetTasks()[:last], plan.GetTasks()[last]
		} else {
			plan.Tasks, c.spare = append(plan.Tasks, c.spare), nil
		}
		c.resume()
	case 6:
		s := c.req.GetSettings()
		s.Checks, s.Parallel, s.AllowPartial = gate(oneOf(c, "test", "lint")), c.chance(50), c.chance(50)
		c.resume()
	case 7:
		c.req.UpdateCommits = []string{c.commit(c.tree(c.base).with(tree{oneOf(c, "shared", "theirs", "left"): fmt.Sprintln(c.seen)}), c.base)}
		c.resume()
	case 8:
		_, err = c.AnswerQuestion(c.ctx, &pb.AnswerQuestionRequest{QuestionId: oneOf(c, "r1", oneOf(c, c.tasks()...).GetId()), Answer: oneOf(c, "yes", "no")})
	case 9:
		task, tip := oneOf(c, c.tasks()...), c.run().GetTip()
		err = c.handBack(task.GetId(), c.commit(c.tree(tip).with(tree{oneOf(c, "shared", "mine", "broken"): fmt.Sprintln(c.seen)}), tip))
	default:
		c.moveAtRandom()
	}
	c.okOrRefused(err)
	c.settle()
}

func (c *chaos) moveAtRandom() {
	move := oneOf(c, "claim", "submit", "submit", "approve", "reject", "reject", "complete", "suspend", "revive", "fail", "retry", "retry", "advance", "sign-off", "veto",
		"set-state "+oneOf(c, "submitted", "running", "review"), "set-state "+oneOf(c, "approved", "completed", "waiting", "failed"))
	c.okOrRefused(c.move(oneOf(c, c.tasks()...).GetId(), move))
}

func (c *chaos) okOrRefused(err error) {
	if _, refusal := errors.AsType[*refuse.Error](err); !refusal {
		c.ok(err)
	}
}

func (c *chaos) resume() {
	c.audit()
	c.start(c.req)
	c.audit()
}

// answer does what only a person can: it answers questions, approves, and gives back tasks that were claimed by hand.
func (c *chaos) answer() {
	for _, question := range c.questions() {
		_, err := c.AnswerQuestion(c.ctx, &pb.AnswerQuestionRequest{QuestionId: question.GetId(), Answer: "yes"})
		c.okOrRefused(err)
		c.settle()
	}
	for _, task := range c.tasks() {
		switch {
		case task.GetState() == "audit":
			if c.move(task.GetId(), "sign-off") != nil {
				c.ok(c.move(task.GetId(), "veto"))
			}
		case task.GetState() == "review" && c.explain(task.GetId()).GetWaitsFor() == "person":
			c.ok(c.move(task.GetId(), "approve"))
		case task.GetState() == "running" && task.GetJobId() == "":
			c.ok(c.move(task.GetId(), "set-state submitted"))
		}
	}
}

func (c *chaos) calm() {
	// Repairs need a budget, and a run with none would rightly block again.
	c.req.Settings.MaxFixRounds = proto.Int32(5)
	c.sleep(10 * time.Second)
	if c.run().GetState() == string(vocab.RunPaused) {
		expect.Must(c.ResumeRun(c.ctx, &pb.ResumeRunRequest{RunId: "r1"}))
		c.settle()
	}
	for step := 0; !vocab.RunState(c.run().GetState()).Ended(); step++ {
		if step > 600 {
			c.t.Fatalf("the run does not end: %v", expect.Must(c.GetRun(c.ctx, &pb.GetRunRequest{RunId: "r1"})))
		}
		if len(c.attempts()) > 0 {
			attempt := c.pick()
			c.deliver(attempt, mend(attempt))
			c.settle()
		} else {
			c.answer()
			c.sleep(5 * time.Second)
		}
		c.audit()
	}
	c.expect()
	if slices.ContainsFunc(c.tasks(), func(task *pb.Task) bool { return task.GetJobId() != "" }) {
		c.t.Fatal("an ended run has an open job")
	}
}
