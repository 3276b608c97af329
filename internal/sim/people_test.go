package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/config"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// maxTasks is the most that a plan grows to. They are numbered from 1.
const maxTasks = 6

// project is a person's plan and its run, with what the rules remember of that.
type project struct {
	request *pb.StartRunRequest
	runID   string
	owner   engine.Actor
	// spare is a task that is out of the plan for now.
	spare *pb.PlanTask
	// harmed means that the run may rightly be set aside, and unreadable that even its own record was damaged.
	harmed, unreadable bool
	helped             int
	// partly means that the run was last given only some of its tasks.
	partly bool
	// written counts the tasks that its plan has ever had.
	written int
	memory
}

func (w *world) project(runID string) *project { return w.projects[vocab.Serial(runID)-1] }

func person() engine.Actor {
	return engine.Actor{Name: "ada", Owner: "ada", Who: &pb.Identity{Name: "ada", Roles: []string{string(workflow.Superuser)}}}
}

var workflows = sync.OnceValue(func() (layers []*pb.Workflow) {
	for _, text := range []string{
		"stages: [design, develop]\ngates: [develop, finish]",
		"gates: [develop, {before: land, paths: shared}]",
		"gates: [finish, {before: land, paths: shared}]",
		"gates: [{before: land, when: alarms}]",
		"permissions: {approve: owner.operator}",
		`states: [submitted, running, review, audit, approved, waiting, completed, failed]
roles: [sec.auditor]
transitions: {approve: {to: audit}, sign-off: {from: audit, to: approved}, veto: {from: audit, to: submitted}}
permissions: {sign-off: sec.auditor, veto: sec.auditor}`,
	} {
		layers = append(layers, expect.Must(config.LoadWorkflow(fstest.MapFS{"w": {Data: []byte(text)}}, "w")))
	}
	return layers
})

func checks(command string) []*pb.Check {
	return []*pb.Check{{Action: &pb.Check_Command{Command: command}}}
}

func (w *world) budget() *pb.Budget {
	return oneOf(w, &pb.Budget{}, &pb.Budget{}, &pb.Budget{}, &pb.Budget{CostUsd: float64(1 + w.IntN(12))})
}

func (w *world) newProject(number int) *project {
	plan := &pb.Plan{Name: "plan", Source: "tasks.md", Documents: []*pb.Document{{Path: "design.md"}}}
	for i := range 1 + w.IntN(4) {
		task := w.newTask(i + 1)
		for earlier := range i {
			if list := oneOf(w, &task.Needs, &task.After); w.chance(20) {
				*list = append(*list, strconv.Itoa(earlier+1))
			}
		}
		plan.Tasks = append(plan.Tasks, task)
	}
	settings := &pb.RunSettings{
		Ahead: proto.Int32(oneOf[int32](w, 0, 1, 1, 2)), Checks: checks("test"), Parallel: w.chance(50), AllowPartial: w.chance(50), MaxRetries: proto.Int32(w.Int32N(4)), MaxFixRounds: proto.Int32(w.Int32N(5)),
		RunBudget: w.budget(), TaskBudget: w.budget(),
	}
	if w.chance(35) {
		settings.Workflow = oneOf(w, workflows()...)
	}
	if w.chance(20) {
		settings.Timeout = durationpb.New(oneOf(w, 30*time.Second, 5*time.Minute, 2*time.Hour))
	}
	base := w.git.commit(tree{})
	request := &pb.StartRunRequest{Project: strconv.Itoa(number), Base: base, Plan: plan, Settings: settings}
	return &project{request: request, written: len(plan.GetTasks()), owner: person(), runID: "r" + strconv.Itoa(number+1), memory: newMemory(base)}
}

func (w *world) newTask(number int) *pb.PlanTask {
	id := strconv.Itoa(number)
	return &pb.PlanTask{Id: id, Title: "Part " + string(rune('a'+number-1)), Description: strings.Repeat(string(rune('a'+number-1)), 9), OrderStated: w.chance(80), Done: w.chance(4), Files: []string{strconv.Itoa(w.IntN(12))}}
}

// start gives the command "hub run", with the plan and the settings as they are now.
func (w *world) start(p *project, updates ...engine.Update) {
	request := proto.CloneOf(p.request)
	settings := expect.Must(engine.CompleteSettings(request.GetSettings()))
	plan := expect.Must(engine.Order(request.GetPlan(), settings.GetParallel()))
	out := w.input(engine.StartRun{Request: request, Branch: "result", Plan: plan, Settings: settings, Updates: updates}, p.owner)
	if out.Refusal == nil {
		p.partly = len(settings.GetTasks()) > 0
	}
	for _, edit := range out.Edits {
		w.seen[fmt.Sprintf("%s, landed %t", edit.GetKind(), edit.GetLanded())], w.seen["renumbered"] = true, w.seen["renumbered"] || edit.GetEarlierPlanId() != ""
	}
	w.seen["document"] = w.seen["document"] || len(out.ChangedDocuments) > 0
}

// meddle does what a person can, whether or not it is sensible.
func (w *world) meddle(p *project) {
	task := oneOf(w, w.records.tasksOf(p.runID)...)
	switch w.IntN(20) {
	case 19:
		w.input(engine.DismissRun{RunID: p.runID}, person())
	case 18:
		w.feedback(p)
	case 12, 13:
		w.tell(p, oneOf(w, "", task.GetId()))
	case 14:
		w.revise(p, oneOf(w, "", task.GetId()))
	case 15:
		w.revert(p, oneOf(w, append(slices.Clone(w.records.run(p.runID).GetRemovedTaskIds()), task.GetId())...))
	case 16:
		took := w.input(engine.Take{TaskID: task.GetId()}, person()).Refusal == nil
		w.seen["take"] = w.seen["take"] || took
	case 17:
		w.adopt(p)
	case 0:
		w.input(engine.PauseRun{RunID: p.runID}, person())
	case 1:
		w.input(engine.ResumeRun{RunID: p.runID}, person())
	case 2:
		w.input(engine.CancelRun{RunID: p.runID}, person())
	case 3:
		w.answer(oneOf(w, p.runID, task.GetId()), oneOf(w, "yes", "no"))
	case 4:
		w.handBack(p, task, oneOf(w, shared, added, broken))
	default:
		w.move(task, oneOf(w, "claim", "submit", "submit", "approve", "reject", "reject", "complete", "suspend", "revive", "fail", "retry", "retry", "advance", "sign-off", "veto",
			"set-state "+oneOf(w, "submitted", "running", "review"), "set-state "+oneOf(w, "approved", "completed", "waiting", "failed")))
	}
}

func (w *world) move(task *pb.Task, move string) (moved bool) {
	op, to, _ := strings.Cut(move, " ")
	w.log("%s %s", move, task.GetId())
	request := &pb.TransitionTaskRequest{TaskId: task.GetId(), Operation: op, ToState: to, Reason: "by hand"}
	return w.input(engine.MoveTask{TransitionTaskRequest: request}, person()).Refusal == nil
}

func (w *world) answer(asker, answer string) {
	w.input(engine.Answer{AnswerQuestionRequest: &pb.AnswerQuestionRequest{QuestionId: asker, Answer: answer}}, person())
}

// help does one thing that only a person can, and that the run waits for.
func (w *world) help(p *project) {
	run := w.records.run(p.runID)
	switch {
	case run.GetSetAside() && !p.state.Ended(), p.state == vocab.RunPaused:
		w.input(engine.ResumeRun{RunID: p.runID}, person())
		return
	case p.state.Ended():
		for _, task := range w.records.tasksOf(p.runID) {
			if engine.Excluded(task) && workflow.StateOf(task) == workflow.Failed && slices.Contains(run.GetStandings(), pb.Standing_STANDING_SKIPPED) && p.helped > 3 {
				w.move(task, "retry")
			}
		}
		w.start(p)
		return
	case workflow.OpenQuestion(run) != nil:
		w.answer(p.runID, "yes")
		return
	}
	for _, task := range w.records.tasksOf(p.runID) {
		switch state := workflow.StateOf(task); {
		case engine.Excluded(task):
			continue
		case task.GetCycle().GetTakenBy() != "" && engine.IsAhead(task) && run.GetError().GetTaskId() != "":
			// It cannot be handed back until the task under it lands, which may wait for its budget.
			continue
		case task.GetCycle().GetTakenBy() != "" && engine.IsAhead(task) && engine.Excluded(w.records.task(task.GetCycle().GetAhead().GetTaskId())):
			// Nor while the task under it is reverted.
			w.move(w.records.task(task.GetCycle().GetAhead().GetTaskId()), "retry")
		case task.GetCycle().GetTakenBy() != "":
			w.handBack(p, task, added)
		case workflow.OpenQuestion(task) != nil:
			w.answer(task.GetId(), "yes")
		case state == "audit":
			_ = w.move(task, "sign-off") || w.move(task, "veto")
		case state == workflow.Review && engine.AwaitsPerson(task):
			w.move(task, "approve")
		case state == workflow.Running && task.GetJobId() == "":
			w.move(task, "set-state submitted")
		default:
			continue
		}
		return
	}
	// A budget, or a machine that has been mended.
	w.start(p)
	if run.GetError().GetTaskId() == "" && strings.Contains(run.GetError().GetMessage(), "out of service") {
		w.idle()
	}
}

func (p *project) done() bool { return p.state == vocab.RunSuccess && !p.partly }
