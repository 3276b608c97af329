// Package engine decides the life of a run, and of a task that has none. It does no I/O and reads no clock.
//
// Step takes one Input, changes the records, appends events and returns effects. The caller commits the records and
// events together, and only then performs the effects. What comes of those is an Input in turn.
package engine

import (
	"fmt"
	"runtime/debug"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// Reader is the part of Records that changes nothing. A record that is absent is nil.
type Reader interface {
	Run(id string) *pb.Run
	RunOn(project, branch string) string
	Plan(runID string) *pb.Plan
	Task(id string) *pb.Task
	TaskAt(runID string, position uint64) string
	TasksOf(runID string) []*pb.Task
	Brief(taskID string) string
	Decisions(runID string) []*pb.Decision
	Job(id string) *pb.Job
	JobsOf(runID string) []*pb.Job
	Asker(questionID string) string
	Workflow(version string) *pb.Workflow
	Pipeline(name string) *pb.Workflow
	Issued(counter vocab.Counter, id string) bool

	// Try undoes what step wrote if it returns an error, or if Fail is called during it.
	Try(step func() error) error
	Fail(err error)
	Failed() bool
}

// Records is the state that a step reads and changes: one transaction, which its caller commits.
type Records interface {
	Reader
	NewID(counter vocab.Counter) string
	PlaceRun(run *pb.Run)
	PutRun(run *pb.Run)
	PutPlan(runID string, plan *pb.Plan)
	PlaceTask(runID string, position uint64, id string)
	PutTask(task *pb.Task)
	PutBrief(taskID, text string)
	AddDecision(runID string, decision *pb.Decision)
	PutJob(j *pb.Job)
	DeleteJob(id string)
	// HideJobs keeps a run's jobs from dispatch until each is put again. It reads no record.
	HideJobs(runID string)
	MarkUnbilled(j *pb.Job, withdrawn bool, now time.Time)
	TakeUnbilled(workerID string, fence *pb.Fence) (runID string, withdrawn bool)
	MarkQuestion(question *pb.Question, open bool)
	PutWorkflow(whole *pb.Workflow)
	// Record numbers an event and appends it. The run and the task, either of which may be nil, are as it leaves them.
	Record(run *pb.Run, task *pb.Task, event *pb.Event)
}

// Input is something that has happened: a person's command, a worker's report, a timer, the outcome of an effect, or a word from dispatch.
type Input interface{ apply(*step) error }

// These are all the inputs.
var _ = []Input{
	// From people.
	StartRun{}, PauseRun{}, ResumeRun{}, CancelRun{}, DismissRun{}, CreateTask{}, MoveTask{}, Answer{}, Escalate{}, Tell{}, Revise{}, Revert{}, Take{}, HandBack{},
	// From workers, and from dispatch.
	Result{}, Checkpoint{}, Assign{}, HoldRun{},
	// From the hub.
	Due{}, Abandon{}, Drafted{}, Recover{}, Restored{}, SetAside{}, LoseCommits{}, Note{},
}

// Actor is who an input comes from.
type Actor struct {
	// Name is what the audit trail shows.
	Name string
	// Owner is the name of the caller's token, to which the runs that it starts belong.
	Owner string
	// WorkerToken is the name of a worker's token, since a worker chooses its own name.
	WorkerToken string
	// Who has the roles of a person.
	Who *pb.Identity
}

// HubName is the actor of all that the hub does by itself.
const HubName = "hub"

// WorkerPrefix leads a worker's name in that of its actor.
const WorkerPrefix = "worker:"

// Hub returns that actor.
func Hub() Actor { return Actor{Name: HubName} }

// Output is what a step leads to, beside its changes to the records.
type Output struct {
	Events  []Recorded
	Effects []Effect
	// Refusal is the answer to an input that was turned down, although the step has changes to commit.
	Refusal error
	// Unexpected marks a refused Result that is worth auditing.
	Unexpected bool
	// Run, Task and Question are what the input was about, as the step leaves them.
	Run      *pb.Run
	Task     *pb.Task
	Question *pb.Question
	// ResumedAfter is the last event of a run before StartRun resumed it. It is zero for a new run.
	ResumedAfter uint64
	// Edits and ChangedDocuments are what such a resume found in the plan.
	Edits            []*pb.TaskEdit
	ChangedDocuments []string
	// Added is the task that Revise or Revert added.
	Added *pb.Task
	// Interrupted means that Tell sent its task back to the implementer.
	Interrupted bool
}

// Recorded is an event with its run, if it has one.
type Recorded struct {
	Event *pb.Event
	Run   *pb.Run
}

// Engine takes one step at a time. It remembers only what it could work out again from the records.
type Engine struct {
	grace    time.Duration
	plans    map[string]*Plan
	machines map[string]workflow.Machine
}

// New returns an engine that gives a worker some grace to report, after an attempt's limit and after a restart.
func New(grace time.Duration) *Engine {
	return &Engine{grace: grace, plans: map[string]*Plan{}, machines: map[string]workflow.Machine{}}
}

// Step applies an input. After an error the records are unchanged.
// A fault or a panic in a run's records is no error: the step sets that run aside instead.
func (e *Engine) Step(records Records, in Input, by Actor, now time.Time) (Output, error) {
	s := e.newStep(records, by, now)
	err := s.try(in)
	switch {
	case err == nil:
		return s.Output, nil
	case refuse.As(err) != nil || s.runID == "":
		return Output{}, err
	}
	return e.isolate(s, in, err), nil
}

// Guard runs a function that reads or changes records, undoes it if it fails, and turns a panic into an error.
func Guard(records Reader, use func() error) error {
	return records.Try(func() error { return Recovered(use) })
}

// Recovered turns a function's panic into its error.
func Recovered(use func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &Panic{fmt.Sprint(cause), debug.Stack()}
		}
	}()
	return use()
}

// Panic is a fault in Felloe's own code. Its stack is for the log.
type Panic struct {
	Cause string
	Stack []byte
}

func (p *Panic) Error() string { return "panic: " + p.Cause }
