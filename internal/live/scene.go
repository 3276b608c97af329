package live

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// Only the terminal's own colours are used, which suit its background.
var (
	bold   = ansi.NewStyle().Bold()
	faint  = ansi.NewStyle().Faint()
	red    = ansi.NewStyle().ForegroundColor(ansi.Red)
	green  = ansi.NewStyle().ForegroundColor(ansi.Green)
	yellow = ansi.NewStyle().ForegroundColor(ansi.Yellow)
	cyan   = ansi.NewStyle().ForegroundColor(ansi.Cyan)
)

// scene is what is known of a run.
type scene struct {
	run      *pb.Run
	activity *pb.RunActivity
	// since is when the run last started or resumed.
	since time.Time
	away  bool
	// onlooker says that the person may not steer the run.
	onlooker bool
}

// draw returns at most height lines, each at most width cells wide.
func (s scene) draw(width, height int, now time.Time) []string {
	lines := []string{s.headline(width, now)}
	if note := s.note(); note != "" {
		lines = append(lines, yellow.Styled(report.Clip(note, width)))
	}
	lines = append(lines, table(s.rows(now), width, height-len(lines))...)
	return lines[:max(0, min(len(lines), height))]
}

func (s scene) headline(width int, now time.Time) string {
	const leastBar, mostBar, mostName = 8, 30, 30
	count := func(standing pb.Standing) int { return schedule.Count(s.run, standing) }
	total, done, failed := int(s.run.GetTotalTasks()), count(pb.Standing_STANDING_COMPLETED), count(pb.Standing_STANDING_FAILED)
	facts := []string{fmt.Sprintf("%d/%d tasks", done, total)}
	if failed > 0 {
		facts = append(facts, red.Styled(fmt.Sprintf("%d blocked", failed)))
	}
	if out := count(pb.Standing_STANDING_EXCLUDED); out > 0 {
		facts = append(facts, fmt.Sprintf("%d left out", out))
	}
	facts = append(facts, clock(now.Sub(s.since)))
	if spent := cost(s.run.GetUsage()); spent != "" {
		facts = append(facts, spent)
	}
	tail, head := strings.Join(facts, gap), ""
	if room := width - ansi.StringWidth(tail) - leastBar - 2*len(gap); room >= leastBar {
		head = bold.Styled(report.Clip(s.run.GetId()+" "+s.run.GetPlanName(), min(room, mostName))) + gap
	}
	if room := width - ansi.StringWidth(head+tail) - len(gap); room >= leastBar {
		head += bar(min(room, mostBar), total, done, failed) + gap
	}
	return ansi.Truncate(head+tail, width, "…")
}

// bar is full only when every task is over, and never hides the first that is.
func bar(width, total, done, failed int) string {
	cells := func(tasks int) int { return max(min(tasks, 1), width*tasks/max(total, 1)) }
	bad := cells(failed)
	good := min(cells(done), width-bad)
	return green.Styled(strings.Repeat("█", good)) + red.Styled(strings.Repeat("▓", bad)) + faint.Styled(strings.Repeat("░", width-good-bad))
}

// note says why nothing moves.
func (s scene) note() string {
	switch stall := s.activity.GetStalledBy().GetExplanation(); {
	case s.away:
		return "The hub is away, so this may be out of date."
	case stall != nil && !hasRow(stall):
		return describeStall(stall)
	case len(s.activity.GetTasks())+len(s.activity.GetJobs()) == 0 && schedule.Count(s.run, pb.Standing_STANDING_READY) > 0:
		return "Waiting for a worker to take the next task."
	}
	return ""
}

// hasRow reports whether the table, or the prompt below it, already tells of a wait.
func hasRow(why *pb.Explanation) bool {
	return slices.Contains([]vocab.WaitsFor{vocab.ForAnswer, vocab.ForGate, vocab.ForPerson}, vocab.WaitsFor(why.GetWaitsFor()))
}

// describeStall puts first what to do, or how long to wait, since the line may be cut.
func describeStall(why *pb.Explanation) string {
	switch {
	case why.GetNeedsPerson() && !why.GetForOthers():
		return fmt.Sprintf("Stalled (%s): %s", why.GetCommand(), why.GetReason())
	case why.GetUntil() != nil:
		return fmt.Sprintf("Stalled until %s: %s", why.GetUntil().AsTime().Local().Format(time.TimeOnly), why.GetReason())
	}
	return "Stalled: " + why.GetReason()
}

func (s scene) rows(now time.Time) []row {
	var rows []row
	jobs := map[string]*pb.Job{}
	for _, j := range s.activity.GetJobs() {
		jobs[j.GetTaskId()] = j
	}
	if own := jobs[""]; own != nil {
		r := jobRow(own, now)
		r.cells[taskColumn], r.cells[titleColumn] = "run", s.run.GetBranch()
		rows = append(rows, r)
	}
	for _, task := range s.activity.GetTasks() {
		r := s.idleRow(task, now)
		if j := jobs[task.GetId()]; j != nil {
			r = jobRow(j, now)
		}
		if engine.IsAhead(task) {
			r.cells[stepColumn] += " (ahead)"
		}
		if stage := task.GetStage(); workflow.WorthNaming(stage) {
			r.cells[stepColumn] = stage + ": " + r.cells[stepColumn]
		}
		r.cells[taskColumn], r.cells[titleColumn], r.cells[costColumn] = task.GetPlacement().GetKey(), task.GetTitle(), cost(task.GetUsage())
		r.cells[roundColumn] = fmt.Sprintf("%d/%d", task.GetCycle().GetRound(), s.run.GetSettings().GetMaxFixRounds())
		rows = append(rows, r)
	}
	return rows
}

func jobRow(j *pb.Job, now time.Time) (r row) {
	r.cells[stepColumn] = j.GetKind()
	switch {
	case j.GetLostUntil() != nil:
		r.cells[workerColumn], r.doing = j.GetWorkerName(), "the worker is lost"
	case j.GetWorkerId() != "":
		r.urgency, r.doing = working, j.GetActivity()
		if r.doing == "" && job.KindOf(j) == job.Commit {
			r.doing = "making the commit for the result branch"
		}
		r.cells[workerColumn], r.cells[timeColumn] = j.GetWorkerName(), clock(now.Sub(j.GetStartedAt().AsTime()))
		if j.GetAttempt() > 1 {
			r.doing = strings.TrimSuffix(fmt.Sprintf("attempt %d: %s", j.GetAttempt(), r.doing), ": ")
		}
	case j.GetRateLimits() > 0:
		r.doing = "queued after a rate limit"
	default:
		r.doing = strings.TrimSuffix("queued: "+j.GetLastFailure(), ": ")
	}
	return r
}

// idleRow is for a task with no job.
func (s scene) idleRow(task *pb.Task, now time.Time) (r row) {
	r.cells[stepColumn] = task.GetState()
	questions := s.activity.GetQuestions()
	if i := slices.IndexFunc(questions, func(q *pb.Question) bool { return q.GetTaskId() == task.GetId() }); i >= 0 {
		r.urgency, r.cells[stepColumn], r.doing = needsPerson, string(workflow.Waiting), questions[i].GetId()+": "+questions[i].GetText()
		r.cells[timeColumn] = clock(now.Sub(questions[i].GetAskedAt().AsTime()))
	} else if by := task.GetCycle().GetTakenBy(); by != "" {
		r.urgency, r.cells[stepColumn], r.doing = needsPerson, "taken", "with "+by+", until it is handed back"
	} else if engine.IsAhead(task) {
		r.doing = "waits for the task that it is built on"
	} else if i := slices.IndexFunc(s.run.GetQueue(), func(c *pb.Candidate) bool { return c.GetTaskId() == task.GetId() }); i >= 0 {
		r.cells[stepColumn], r.doing = "merge", fmt.Sprintf("number %d in the merge queue", i+1)
	}
	return r
}

func clock(d time.Duration) string {
	// The hub's clock may be ahead of this one.
	seconds := int(max(d, 0).Seconds())
	if seconds >= 3600 {
		return fmt.Sprintf("%dh%02dm", seconds/3600, seconds/60%60)
	}
	return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
}

// cost falls back on tokens for an agent that reports no price.
func cost(usage *pb.Usage) string {
	switch tokens := usage.GetInputTokens() + usage.GetOutputTokens(); {
	case usage != nil && usage.CostUsd != nil:
		return strings.Replace(report.Cost(usage), " + unknown", "+", 1)
	case tokens >= 1e6:
		return fmt.Sprintf("%.1fm tok", tokens/1e6)
	case tokens > 0:
		return fmt.Sprintf("%.1fk tok", tokens/1e3)
	}
	return ""
}

// subject names what a question is about.
func (s scene) subject(q *pb.Question) string {
	for _, task := range s.activity.GetTasks() {
		if task.GetId() == q.GetTaskId() {
			return "task " + task.GetPlacement().GetKey() + ", " + task.GetTitle()
		}
	}
	if q.GetTaskId() == "" {
		return "run " + q.GetRunId()
	}
	return "task " + q.GetTaskId() + ", " + q.GetTaskTitle()
}
