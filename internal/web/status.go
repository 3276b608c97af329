package web

import (
	"slices"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// tone is a colour with one meaning on every page. A word always goes with it.
type tone string

const (
	good    tone = "good"
	busy    tone = "busy"
	judging tone = "judging"
	asking  tone = "asking"
	bad     tone = "bad"
	idle    tone = "idle"
	// out is for a task that the run goes on without.
	out tone = "out"
	// stopped is for a task that was under way when its run ran out of time, or not done when it was cancelled.
	stopped tone = "stopped"
)

// badge is a state as it is shown.
type badge struct {
	Tone tone
	Word string
}

// lostBadge is for a task whose job a lost worker holds.
var lostBadge = badge{asking, "worker lost"}

// runBadge takes a nil outlook for a run that has ended.
func runBadge(run *pb.Run, outlook *pb.Outlook) badge {
	shown := badge{idle, report.RunWord(run, outlook)}
	switch state := vocab.RunState(run.GetState()); {
	case engine.WasCancelled(run), state == vocab.RunPaused:
	case state == vocab.RunSuccess:
		shown.Tone = good
	case state == vocab.RunError:
		shown.Tone = bad
	case state == vocab.RunRunning && !outlook.GetStalled():
		shown.Tone = busy
	default:
		shown.Tone = asking
	}
	return shown
}

// waitBadge names an explanation of something that is held up.
func waitBadge(run *pb.Run, why *pb.Explanation) badge {
	switch vocab.WaitsFor(why.GetWaitsFor()) {
	case vocab.ForRetry:
		return badge{bad, "Blocked"}
	case vocab.ForLost:
		return badge{bad, "Worker lost"}
	case vocab.ForWorker:
		return badge{asking, "No worker"}
	case vocab.ForBudget:
		return badge{asking, "Budget spent"}
	case vocab.ForResume:
		if run.GetSetAside() {
			return badge{bad, "Set aside"}
		}
		own := runBadge(run, nil)
		return badge{own.Tone, sentence(own.Word)}
	case vocab.ForRest:
		if why.GetNeedsPerson() {
			return badge{bad, "Out of service"}
		}
		return badge{asking, "Resting"}
	}
	return badge{asking, "Your move"}
}

// badgeOf says where a task stands. run is nil for a task of its own.
func badgeOf(run *pb.Run, task *pb.Task) badge {
	position := int(task.GetPlacement().GetPosition())
	if position >= len(run.GetStandings()) {
		return badge{stateTone(task), task.GetState()}
	}
	word := report.Standing(run, task)
	if position < 0 || engine.Excluded(task) {
		return badge{out, word}
	}
	if task.GetCycle().GetTakenBy() != "" {
		return badge{asking, word}
	}
	if standing := run.GetStandings()[position]; engine.WasCancelled(run) && schedule.Unstarted(standing) {
		return badge{stopped, "not started"}
	} else if engine.IsAhead(task) && schedule.Unstarted(standing) {
		return badge{idle, "ran ahead"}
	} else if engine.IsAhead(task) && standing == pb.Standing_STANDING_ACTIVE {
		return badge{stateTone(task), "ahead: " + task.GetState()}
	}
	switch run.GetStandings()[position] {
	case pb.Standing_STANDING_HELD:
		return badge{idle, "not started"}
	case pb.Standing_STANDING_READY:
		return badge{idle, "queued"}
	case pb.Standing_STANDING_SKIPPED:
		return badge{idle, word}
	case pb.Standing_STANDING_WAITING:
		return badge{asking, "waiting"}
	}
	switch {
	case task.GetCycle().GetLandedCommit() != "":
		word = "landed"
	case workflow.StateOf(task) == workflow.Submitted:
		word = "queued"
	}
	return badge{stateTone(task), word}
}

func stateTone(task *pb.Task) tone {
	switch workflow.StateOf(task) {
	case workflow.Completed:
		return good
	case workflow.Running:
		return busy
	case workflow.Review, workflow.Approved:
		return judging
	case workflow.Waiting:
		return asking
	case workflow.Failed:
		if engine.Cancelled(task) {
			return stopped
		}
		return bad
	}
	return idle
}

// progress counts the tasks of a run's plan.
type progress struct{ Total, Done, Active, Waiting, Failed, Excluded int }

func progressOf(run *pb.Run) progress {
	p := progress{
		Total: int(run.GetTotalTasks()), Done: schedule.Count(run, pb.Standing_STANDING_COMPLETED),
		Active: schedule.Count(run, pb.Standing_STANDING_ACTIVE), Waiting: schedule.Count(run, pb.Standing_STANDING_WAITING),
		Excluded: schedule.Count(run, pb.Standing_STANDING_EXCLUDED),
	}
	if !engine.WasCancelled(run) {
		p.Failed = schedule.Count(run, pb.Standing_STANDING_FAILED)
	}
	return p
}

// Begun counts the tasks that are neither done nor yet to start.
func (p progress) Begun() int { return p.Active + p.Waiting + p.Failed }

// stretch is a coloured part of a bar, in percent of its length.
type stretch struct {
	Tone     tone
	X, Width float64
}

// Bar lays the counts end to end.
func (p progress) Bar() []stretch {
	bar := []stretch{{Tone: good, Width: float64(p.Done)}, {Tone: busy, Width: float64(p.Active)}, {Tone: asking, Width: float64(p.Waiting)}, {Tone: bad, Width: float64(p.Failed)}}
	bar = slices.DeleteFunc(bar, func(s stretch) bool { return s.Width == 0 })
	x := 0.0
	for i := range bar {
		bar[i].X, bar[i].Width = x, 100*bar[i].Width/float64(p.Total)
		x += bar[i].Width
	}
	return bar
}
