package web

import (
	"cmp"
	"context"
	"fmt"
	"html/template"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/workflow"
)

type taskView struct {
	frame
	Task *pb.Task
	// Run is nil for a task of its own.
	Run   *pb.Run
	Badge badge
	// Job is the open one, if any.
	Job       *pb.Job
	Why       *pb.Explanation
	Questions []questionCard
	Answered  []*pb.Question
	judgments
	// Retry is set if the person may.
	Retry   *retryForm
	Offers  []offer
	Brief   template.HTML
	Rounds  []*round
	History []moment
	// TestNotes are what the change did to the tests themselves.
	TestNotes []string
	Alarms    []report.TaskAlarm
	// Left are its leftovers, but for findings and alarms.
	Left list[report.Leftover]
}

func loadTask(ctx context.Context, v *visit) (view, error) {
	id := v.r.PathValue("id")
	res, err := v.hub.GetTask(ctx, &pb.GetTaskRequest{TaskId: id})
	if err != nil {
		return nil, err
	}
	task := res.GetTask()
	events, err := v.hub.Events(ctx, &pb.WatchEventsRequest{TaskId: id})
	if err != nil {
		return nil, err
	}
	why, err := v.hub.ExplainTask(ctx, &pb.ExplainTaskRequest{TaskId: id})
	if err != nil {
		return nil, err
	}
	entries := slices.Collect(report.Entries(slices.Values(events)))
	shown := &taskView{frame: v.frame("task", "runs", task.GetTitle()), Task: task, Why: why.GetExplanation(), Rounds: roundsOf(entries)}
	shown.watch = &pb.WatchEventsRequest{TaskId: id}
	if task.GetRunId() != "" {
		if err := shown.addRun(ctx, v); err != nil {
			return nil, err
		}
	}
	shown.Badge, shown.TestNotes = badgeOf(shown.Run, task), engine.TestNotes(task)
	shown.Alarms = slices.Concat(report.Alarms(task))
	shown.Left.Rows = slices.DeleteFunc(report.LeftoversOf(shown.Run, task), func(item report.Leftover) bool {
		return item.Kind == report.ParkedLeftover || item.Kind == report.AlarmLeftover
	})
	if shown.Answered = task.GetQuestions(); workflow.OpenQuestion(task) != nil {
		shown.Answered = shown.Answered[:len(shown.Answered)-1]
		if shown.Questions, err = v.openQuestions(ctx, task.GetRunId(), id); err != nil {
			return nil, err
		}
	}
	if shown.Why.GetNeedsPerson() {
		shown.Needs = 1
	}
	if shown.Job.GetLostUntil() != nil {
		shown.Badge = lostBadge
	}
	shown.Retry, shown.Offers = retryOf(shown.Why, id, task.GetAttempt(), v.home+taskPath(id)), v.offers(shown.Run, task)
	shown.judgments = judgmentsOf(shown.Why)

	brief := task.GetDescription()
	for _, event := range entries {
		if written := event.GetBriefWritten(); written != nil {
			// Its first line is the page's own heading.
			_, brief, _ = strings.Cut(written.GetText(), "\n")
		}
		if text := history(event); text != "" {
			shown.History = append(shown.History, moment{event.Event, text})
		}
	}
	slices.Reverse(shown.History)
	if brief == "" && shown.Run != nil {
		// A brief is written when its task starts. Until then there is the plan's own text.
		known, err := v.digestOf(ctx, shown.Run)
		if err != nil {
			return nil, err
		}
		if position := int(task.GetPlacement().GetPosition()); position >= 0 && position < len(known.written) {
			brief = known.written[position].GetDescription()
		}
	}
	shown.Brief, err = markdown(brief)
	return shown, err
}

func (shown *taskView) addRun(ctx context.Context, v *visit) error {
	task := shown.Task
	res, err := v.hub.GetRun(ctx, &pb.GetRunRequest{RunId: task.GetRunId()})
	if err != nil {
		return err
	}
	shown.Run = res.GetRun()
	// What a task waits for changes with the rest of its run.
	shown.watch = &pb.WatchEventsRequest{RunId: task.GetRunId(), AfterSeq: shown.Run.GetLastEvent(), WithActivity: true}
	shown.log = &pb.ReadLogRequest{TaskId: task.GetId(), Follow: true}
	if i := slices.IndexFunc(res.GetJobs(), func(job *pb.Job) bool { return job.GetTaskId() == task.GetId() }); i >= 0 {
		shown.Job = res.GetJobs()[i]
	}
	for i, r := range shown.Rounds {
		fromEnd := len(shown.Rounds) - i
		r.Open = fromEnd <= unfolded
		if r.Head == "" || r.Head == r.Base && !r.submitted {
			r.Note = "there is no commit yet"
			continue
		}
		r.Patch = v.home + diffPath(shown.Run.GetProject(), r.Base, r.Head)
		if fromEnd > maxDiffs {
			continue
		}
		// Old objects may have been pruned, and the rest of the page is still worth having.
		if changes, err := v.diffOf(ctx, &pb.DiffRequest{Project: shown.Run.GetProject(), Base: r.Base, Head: r.Head}); err != nil {
			r.Note = "the diff cannot be read: " + err.Error()
		} else {
			r.lay(changes)
		}
	}
	return nil
}

// history words an event for a task's own page, where every move counts and the task needs no naming.
func history(event report.Entry) string {
	if move := event.GetTransition(); move != nil {
		text := fmt.Sprintf("%s by %s: %s → %s", move.GetOperation(), event.GetActor(), cmp.Or(move.GetFrom(), "new"), move.GetTo())
		if move.GetReason() != "" {
			text += " (" + reason(move.GetReason()) + ")"
		}
		return text
	}
	return strings.TrimPrefix(report.Narrate(event), "task "+event.GetTaskKey()+": ")
}
