package web

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// How long lists are until the reader asks for all of them.
const (
	maxRows     = 100
	maxCardRows = 6
)

type runView struct {
	frame
	Run      *pb.Run
	Progress progress
	Ended    bool
	Badge    badge
	Steers   bool
	// Mendable says that a landed task has a parked finding.
	Mendable  bool
	Checks    []string
	Attention attention
	Jobs      list[jobRow]
	Queue     list[queueRow]
	Graph     graph
	Timeline  timeline
	Criteria  list[criterionRow]
	finalReview
	Tasks list[taskRow]
	// Only is the tone that Tasks is narrowed to, if any.
	Only    tone
	Filters []filter
	Moments []moment
	Offers  []offer
	// Decisions are newest first, and Removed are the tasks that left the plan after they had landed.
	Decisions list[*pb.Decision]
	Removed   []taskRow
}

// list is the start of a list, and how much of it is left out.
type list[T any] struct {
	Rows []T
	More int
}

func head[T any](rows []T, most int) list[T] {
	shown := min(len(rows), most)
	return list[T]{rows[:shown], len(rows) - shown}
}

type taskRow struct {
	*pb.Task
	Badge badge
	// Left counts its leftovers.
	Left tally
}

type jobRow struct {
	*pb.Job
	// Task is nil for the run's own job.
	Task *pb.Task
	Tone tone
}

type queueRow struct {
	Task  *pb.Task
	Badge badge
}

type criterionRow struct {
	*pb.Criterion
	Badge    badge
	Evidence string
}

// filter is one tone that tasks have, and how many do.
type filter struct {
	badge
	Count int
}

func loadRun(ctx context.Context, v *visit) (view, error) {
	res, err := v.hub.GetRun(ctx, &pb.GetRunRequest{RunId: v.r.PathValue("id")})
	if err != nil {
		return nil, err
	}
	run := res.GetRun()
	known, err := v.digestOf(ctx, run)
	if err != nil {
		return nil, err
	}
	questions, err := v.hub.ListQuestions(ctx, &pb.ListQuestionsRequest{RunId: run.GetId()})
	if err != nil {
		return nil, err
	}
	shown := &runView{
		frame: v.frame("run", "runs", run.GetPlanName()), Run: run, Progress: progressOf(run), Ended: vocab.RunState(run.GetState()).Ended(),
		Badge: runBadge(run, res.GetOutlook()), Steers: v.steers(), Checks: checkNames(run),
		Only: tone(v.r.FormValue("only")), Moments: known.moments,
	}
	shown.watch = &pb.WatchEventsRequest{RunId: run.GetId(), AfterSeq: run.GetLastEvent(), WithActivity: true}
	shown.log = &pb.ReadLogRequest{RunId: run.GetId(), Follow: true}
	long, short := maxRows, maxCardRows
	if v.r.FormValue("all") != "" {
		long, short = math.MaxInt, math.MaxInt
	}
	account := report.Account{Run: run, Tasks: known.tasks, Removed: res.GetRemoved(), Decisions: res.GetDecisions()}
	left := report.Leftovers(account)
	shown.Attention = v.attend(run, res.GetOutlook(), questions.GetQuestions(), left, short)
	shown.Needs = shown.Attention.Needs
	shown.Mendable = slices.ContainsFunc(left, func(item report.Leftover) bool { return item.Kind == report.ParkedLeftover && !item.Unlanded })
	shown.showTasks(taskRows(run, known.tasks, res.GetJobs(), left), long)
	shown.Offers = v.offers(run, nil)
	decisions := account.Decided()
	slices.Reverse(decisions)
	shown.Decisions = head(decisions, long)
	for _, task := range res.GetRemoved() {
		shown.Removed = append(shown.Removed, taskRow{Task: task, Badge: badgeOf(run, task)})
	}
	shown.showWork(known, res.GetJobs(), short)
	shown.showCriteria(known.plan, long)
	return shown, nil
}

func checkNames(run *pb.Run) (names []string) {
	for _, check := range engine.Effective(run, nil).GetChecks() {
		names = append(names, job.CheckName(check))
	}
	return names
}

func taskRows(run *pb.Run, tasks []*pb.Task, jobs []*pb.Job, left []report.Leftover) []taskRow {
	leftBy, lost := map[string][]report.Leftover{}, map[string]bool{}
	for _, item := range left {
		leftBy[item.TaskID] = append(leftBy[item.TaskID], item)
	}
	for _, j := range jobs {
		lost[j.GetTaskId()] = j.GetLostUntil() != nil
	}
	rows := make([]taskRow, len(tasks))
	for i, task := range tasks {
		if rows[i] = (taskRow{task, badgeOf(run, task), tallyOf(leftBy[task.GetId()])}); lost[task.GetId()] {
			rows[i].Badge = lostBadge
		}
	}
	return rows
}

func (shown *runView) showTasks(rows []taskRow, most int) {
	byTone := map[tone][]taskRow{}
	for _, row := range rows {
		byTone[row.Badge.Tone] = append(byTone[row.Badge.Tone], row)
	}
	shown.Graph = drawGraph(rows)
	for _, kind := range []badge{{good, "done"}, {busy, "running"}, {judging, "in review"}, {asking, "waiting"}, {bad, "blocked"}, {stopped, "cancelled"}, {idle, "to do"}, {out, "left out"}} {
		if n := len(byTone[kind.Tone]); n > 0 || kind.Tone == shown.Only {
			shown.Filters = append(shown.Filters, filter{kind, n})
		}
	}
	if shown.Only != "" {
		rows = byTone[shown.Only]
	}
	shown.Tasks = head(rows, most)
}

func (shown *runView) showWork(known digest, jobs []*pb.Job, most int) {
	tasks := make(map[string]*pb.Task, len(known.tasks))
	for _, task := range known.tasks {
		tasks[task.GetId()] = task
	}
	var running, queued []jobRow
	attempts, now := slices.Clone(known.attempts), time.Now()
	for _, job := range jobs {
		task := tasks[job.GetTaskId()]
		if job.GetWorkerId() == "" {
			queued = append(queued, jobRow{job, task, idle})
			continue
		}
		row := jobRow{job, task, jobTone(job)}
		if job.GetLostUntil() != nil {
			row.Tone = lostBadge.Tone
		}
		running = append(running, row)
		attempts = append(attempts, openAttempt(job, task, now))
	}
	shown.Jobs, shown.Timeline = head(append(running, queued...), most), drawTimeline(attempts)

	verdicts := map[pb.Verdict]badge{
		pb.Verdict_VERDICT_UNCHECKED: {judging, "checking"}, pb.Verdict_VERDICT_GREEN: {good, "green"},
		pb.Verdict_VERDICT_RED: {bad, "red"}, pb.Verdict_VERDICT_CONFLICT: {bad, "conflict"},
	}
	var queue []queueRow
	for _, candidate := range shown.Run.GetQueue() {
		queue = append(queue, queueRow{tasks[candidate.GetTaskId()], cmp.Or(verdicts[candidate.GetVerdict()], badge{idle, "queued"})})
	}
	shown.Queue = head(queue, most)
}

// finalReview is that of a run's tip.
type finalReview struct {
	// Final is nil until there is one.
	Final   *pb.FinalReview
	Verdict badge
}

func finalReviewOf(run *pb.Run) finalReview {
	switch final, passed := report.Final(run); {
	case final == nil:
		return finalReview{nil, badge{idle, "no final review yet"}}
	case passed:
		return finalReview{final, badge{good, "final review passed"}}
	default:
		return finalReview{final, badge{bad, "final review failed"}}
	}
}

// showCriteria puts those that are not met first.
func (shown *runView) showCriteria(plan *pb.Plan, most int) {
	shown.finalReview = finalReviewOf(shown.Run)
	verdicts := map[string]*pb.CriterionVerdict{}
	for _, verdict := range shown.Final.GetCriteria() {
		verdicts[verdict.GetId()] = verdict
	}
	var unmet, others []criterionRow
	for _, criterion := range engine.Criteria(shown.Run, plan) {
		switch verdict := verdicts[criterion.GetId()]; {
		case verdict == nil:
			others = append(others, criterionRow{criterion, badge{idle, "open"}, ""})
		case verdict.GetMet():
			others = append(others, criterionRow{criterion, badge{good, "met"}, verdict.GetEvidence()})
		default:
			unmet = append(unmet, criterionRow{criterion, badge{bad, "not met"}, verdict.GetEvidence()})
		}
	}
	for _, criterion := range engine.WaivedCriteria(shown.Run, plan) {
		others = append(others, criterionRow{criterion, badge{out, "not judged"}, ""})
	}
	shown.Criteria = head(append(unmet, others...), most)
}
