package engine

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// step is one input at work. The runs and tasks that it loads are stored again when it ends.
type step struct {
	*Engine
	Output
	records Records
	by      Actor
	// author is who the next event is credited to. All that follows from a person's command is the hub's doing.
	author Actor
	now    *timestamppb.Timestamp

	runs  map[string]*pb.Run
	tasks map[string]*pb.Task
	// runID is the run that a fault in this step is charged to.
	runID string
}

func (e *Engine) newStep(records Records, by Actor, now time.Time) *step {
	s := &step{Engine: e, records: records, by: by, author: by, now: timestamppb.New(now), runs: map[string]*pb.Run{}, tasks: map[string]*pb.Task{}}
	if by.Who != nil {
		s.author = Hub()
	}
	return s
}

// act credits the caller with the events of the very thing that they asked for.
func (s *step) act(do func()) { s.credit(s.by, do) }

func (s *step) credit(author Actor, do func()) {
	was := s.author
	s.author = author
	do()
	s.author = was
}

func (s *step) try(in Input) error {
	return Guard(s.records, func() error {
		if err := in.apply(s); err != nil {
			return err
		}
		for _, task := range s.tasks {
			s.records.PutTask(task)
		}
		for _, run := range s.runs {
			s.putRun(run)
		}
		return nil
	})
}

// putRun stores a run, and asks for what follows from its record.
func (s *step) putRun(run *pb.Run) {
	s.records.PutRun(run)
	s.effect(Timer{Due{RunID: run.GetId()}, run.GetDeadline()})
	if !live(run) || run.GetSetAside() {
		delete(s.plans, run.GetId())
	} else if run.GetJobId() == "" && run.GetFinalCommit() == run.GetTip() && PhaseOf(run) == Tick {
		s.effect(DraftTick{run})
	}
}

func (s *step) effect(effect Effect) { s.Effects = append(s.Effects, effect) }

// in returns the time after a span.
func (s *step) in(span time.Duration) *timestamppb.Timestamp {
	return timestamppb.New(s.now.AsTime().Add(span))
}

// run returns a run, or nil.
func (s *step) run(id string) *pb.Run { return load(s, s.runs, id, s.records.Run) }

// task returns a task, or nil.
func (s *step) task(id string) *pb.Task { return load(s, s.tasks, id, s.records.Task) }

func load[Record any](s *step, held map[string]*Record, id string, read func(string) *Record) *Record {
	if held[id] == nil && id != "" {
		// From the id, since the record may be what cannot be read.
		s.runID = cmp.Or(s.runID, schedule.RunID(id))
		if record := read(id); record != nil {
			held[id] = record
		}
	}
	return held[id]
}

func (s *step) taskAt(run *pb.Run, position int) *pb.Task {
	return s.task(s.records.TaskAt(run.GetId(), uint64(position)))
}

// emit appends an event about a task, or with a nil task about a run; a task of its own has a nil run.
func (s *step) emit(run *pb.Run, task *pb.Task, event *pb.Event) {
	author := s.author
	// A worker speaks of its own job only.
	hubs := event.GetRunChanged() != nil || event.GetQuestionAsked().GetGate() != "" || workflow.Role(event.GetTransition().GetRole()) == workflow.Hub
	if author.WorkerToken != "" && hubs {
		author = Hub()
	}
	event.Time, event.Actor, event.TokenName = s.now, author.Name, author.WorkerToken
	event.RunId, event.TaskId, event.TaskKey = run.GetId(), task.GetId(), task.GetPlacement().GetKey()
	s.records.Record(run, task, event)
	s.Events = append(s.Events, Recorded{event, run})
	if run != nil {
		run.LastEvent, run.UpdatedAt = event.GetSeq(), s.now
	}
	if task != nil {
		task.UpdatedAt = s.now
	}
}

// Warning returns the event that warns a run's watchers of something.
func Warning(text string) *pb.Event {
	return &pb.Event{Kind: &pb.Event_Notice{Notice: &pb.Notice{Warning: true, Text: text}}}
}

func (s *step) warn(run *pb.Run, format string, args ...any) {
	s.emit(run, nil, Warning(fmt.Sprintf(format, args...)))
}

// warnOnce is warn for what stays true of a run, and so belongs in its result too.
func (s *step) warnOnce(run *pb.Run, text string) {
	if kept, added := addWarning(run, text); added {
		s.warn(run, "%s", kept)
	}
}

// decline records a refusal in the audit trail and makes it the input's answer.
func (s *step) decline(task *pb.Task, operation string, refusal error) {
	s.declineIn(s.run(task.GetRunId()), task, operation, refusal)
}

func (s *step) declineIn(run *pb.Run, task *pb.Task, operation string, refusal error) {
	if s.Refusal = refusal; refuse.As(refusal) != nil {
		s.Refusal = &refuse.Error{Kind: refuse.As(refusal).Kind, Err: refusal, Audited: true}
	}
	s.act(func() {
		s.emit(run, task, &pb.Event{Kind: &pb.Event_Refusal{Refusal: &pb.Refusal{Operation: operation, Reason: refusal.Error()}}})
	})
}

// Note records an event and changes nothing else.
type Note struct {
	// About is the id of a run, a task or an open question. With none, the event is about the hub.
	About string
	Event *pb.Event
}

func (in Note) apply(s *step) error {
	// The task is not stored again, so a refusal leaves it exactly as it was.
	run, task := Asker(s.records, in.About)
	s.act(func() { s.emit(s.run(cmp.Or(run.GetId(), task.GetRunId())), task, in.Event) })
	return nil
}
