package report

import (
	"fmt"
	"maps"
	"slices"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

const (
	maxObstacles = 100
	// maxReason is in characters. An agent's question or reason may be a megabyte.
	maxReason = 8000
)

// Outlook says whether a run can move, and what holds it up, in the words of Explain. Every view shows this, and none works it out again.
// jobs are the run's open ones.
func Outlook(s Surroundings, jobs []*pb.Job) *pb.Outlook {
	run, outlook := s.Run, &pb.Outlook{}
	state, moving := vocab.RunState(run.GetState()), false
	switch {
	case state == vocab.RunSuccess:
		return outlook
	case run.GetSetAside():
		// Its tasks' records may be what is wrong.
		return &pb.Outlook{Stalled: true, Obstacles: []*pb.Obstacle{obstacle(nil, s.explainStop())}}
	case state.Live():
		outlook.Obstacles, moving = s.holdups(jobs)
		// The hub itself drafts the commit that ticks the plan.
		moving = moving || len(jobs) == 0 && engine.PhaseOf(run) == engine.Tick
	case !s.endedByTask():
		outlook.Obstacles = append(outlook.Obstacles, obstacle(nil, s.explainStop()))
	}
	if gate := workflow.OpenQuestion(run); gate != nil {
		outlook.Obstacles = append(outlook.Obstacles, obstacle(nil, s.explainQuestion(nil, gate)))
	}
	for position, standing := range run.GetStandings() {
		if standing != pb.Standing_STANDING_WAITING && standing != pb.Standing_STANDING_FAILED && standing != pb.Standing_STANDING_ACTIVE {
			continue
		}
		switch task := s.TaskAt(position); {
		case s.stoppedWithRun(task), standing == pb.Standing_STANDING_ACTIVE && !claimedByHand(task):
		case len(outlook.GetObstacles()) >= maxObstacles:
			if workflow.OpenQuestion(task) == nil {
				outlook.More++
			}
		default:
			outlook.Obstacles = append(outlook.Obstacles, obstacle(task, Explain(task, s)))
		}
	}
	outlook.Stalled = !moving && len(outlook.GetObstacles()) > 0
	return outlook
}

// OutlookOfDamaged is for a listed run whose own record cannot be read, and so has nothing but its error. It is nil for any other.
func OutlookOfDamaged(listed *pb.Run) *pb.Outlook {
	if listed.GetUpdatedAt() != nil {
		return nil
	}
	why := byPerson(vocab.ForPerson, "hub restore FILE --data DIR", "Run %s cannot be read, since %s.", listed.GetId(), listed.GetError().GetMessage())
	return &pb.Outlook{Stalled: true, Obstacles: []*pb.Obstacle{obstacle(nil, why)}}
}

// holdups returns each thing that stops some of a run's jobs once, and whether any job is free of them.
func (s Surroundings) holdups(jobs []*pb.Job) (obstacles []*pb.Obstacle, moving bool) {
	// Queued jobs of one kind wait alike, but for a task's own budget. There may be thousands.
	perTask, seenKinds := s.Run.GetSettings().GetTaskBudget() != nil, map[string]bool{}
	var ofTasks []*pb.Obstacle
	for _, j := range jobs {
		if queued := j.GetWorkerId() == ""; UnderWay(j) || queued && !perTask && seenKinds[j.GetKind()] {
			moving = moving || !queued
			continue
		} else if queued {
			seenKinds[j.GetKind()] = true
		}
		task := s.Task(j.GetTaskId())
		switch holdup, alone := s.holdup(task, j); {
		case holdup == nil:
			moving = true
		case alone:
			ofTasks = append(ofTasks, obstacle(task, holdup))
		case !slices.ContainsFunc(obstacles, func(o *pb.Obstacle) bool { return o.GetExplanation().GetReason() == holdup.GetReason() }):
			obstacles = append(obstacles, obstacle(nil, holdup))
		}
	}
	obstacles = append(obstacles, ofTasks...)
	return obstacles[:min(len(obstacles), maxObstacles-1)], moving
}

func obstacle(task *pb.Task, explanation *pb.Explanation) *pb.Obstacle {
	if short := fmt.Sprintf("%.*s", maxReason, explanation.GetReason()); short != explanation.GetReason() {
		explanation.Reason = short + "…"
	}
	return &pb.Obstacle{TaskId: task.GetId(), TaskKey: task.GetPlacement().GetKey(), TaskTitle: Clip(task.GetTitle(), lineWidth), TaskAttempt: task.GetAttempt(), Explanation: explanation}
}

// Headline says in a line where a run stands, in the words that its tasks are listed with.
func Headline(run *pb.Run, outlook *pb.Outlook, tasks []*pb.Task) string {
	line := fmt.Sprintf("%s: %d of %d tasks completed", RunWord(run, outlook), schedule.Count(run, pb.Standing_STANDING_COMPLETED), run.GetTotalTasks())
	counts := map[string]int{}
	for _, task := range tasks {
		switch {
		case engine.Excluded(task):
			counts["left out"]++
		case workflow.StateOf(task) == workflow.Failed:
			counts[Standing(run, task)]++
		case !planned(task) && workflow.StateOf(task) != workflow.Completed:
			counts["added and not done"]++
		}
	}
	for _, word := range slices.Sorted(maps.Keys(counts)) {
		line += fmt.Sprintf(", %d %s", counts[word], word)
	}
	return line
}

// AlsoGoesOn warns that work which is added to a run takes up all of it. It is empty unless the run ended with tasks to do.
func AlsoGoesOn(run *pb.Run) string {
	done := schedule.Count(run, pb.Standing_STANDING_COMPLETED) + schedule.Count(run, pb.Standing_STANDING_EXCLUDED)
	if vocab.RunState(run.GetState()) != vocab.RunError || done == int(run.GetTotalTasks()) {
		return ""
	}
	return "This takes up the whole run, so its other tasks go on too, unless they are blocked."
}

// RunWord is a run's state as people are told it. outlook may be nil.
func RunWord(run *pb.Run, outlook *pb.Outlook) string {
	switch {
	case engine.WasCancelled(run):
		return "cancelled"
	case vocab.RunState(run.GetState()) == vocab.RunRunning && outlook.GetStalled():
		return "stalled"
	}
	return run.GetState()
}
