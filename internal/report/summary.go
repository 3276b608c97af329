package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// Summary returns the lines with which a run ends in a terminal.
func Summary(a Account) string {
	run, tasks := a.Run, a.Tasks
	var text strings.Builder
	line := func(format string, args ...any) {
		text.WriteString(Clip(fmt.Sprintf(format, args...), lineWidth) + "\n")
	}
	item := func(format string, args ...any) { text.WriteString("  "); line("- "+format, args...) }
	line("Run %s of %s: %s", run.GetId(), run.GetPlanName(), RunWord(run, nil))
	completed, total := tally(run, tasks)
	line("- Completed tasks: %d/%d", completed, total)
	if kept := int(run.GetTotalTasks()) - total; kept > 0 {
		line("- Tasks that the plan keeps back: %d", kept)
	}
	if added := slices.DeleteFunc(slices.Clone(tasks), planned); len(added) > 0 {
		total := len(added)
		done := slices.DeleteFunc(added, func(task *pb.Task) bool { return workflow.StateOf(task) != workflow.Completed })
		line("- Added tasks completed: %d/%d", len(done), total)
	}
	for _, group := range leftOut(a) {
		line("- %s", group)
	}
	blocked := slices.DeleteFunc(slices.Clone(tasks), func(task *pb.Task) bool {
		return workflow.StateOf(task) != workflow.Failed || engine.Excluded(task) || engine.Cancelled(task)
	})
	line("- Blocked tasks: %d", len(blocked))
	for _, task := range blocked {
		item("task %s, %s: %s", task.GetPlacement().GetPlanId(), task.GetTitle(), task.GetReason())
	}
	current, gone := Alarms(a.everyTask()...)
	if len(current) > 0 {
		line("- ALARMS, to read before you merge: %d", len(current))
	}
	for _, alarm := range current {
		item("task %s, %s", alarm.Task.GetPlacement().GetPlanId(), alarm.Found())
		text.WriteString("    ")
		line("%s", alarm.Fate())
	}
	if len(gone) > 0 {
		line("- Alarms that were mended: %d", len(gone))
	}
	parked := findingsOf(tasks, (*pb.Cycle).GetParked)
	line("- Parked findings: %d", len(parked))
	for _, finding := range parked {
		item("task %s: %s", finding.taskID, finding.GetDescription())
	}
	if left := todo(a); len(left) > 0 {
		line("- Left for you: %d", len(left))
		for _, entry := range left {
			item("%s", ofTask("task %s: ", entry))
		}
	}
	if unchecked(run) {
		line("- Warning: %s", noChecks)
	}
	if notRun := checksNotRun(run, tasks); len(notRun) > 0 {
		line("- Checks that were not run: %d", len(notRun))
		for _, check := range notRun {
			item("%s", check)
		}
	}
	if skipped := probesSkipped(tasks); len(skipped) > 0 {
		const most = 3
		line("- Skipped by the probes: %d", len(skipped))
		for _, what := range skipped[:min(len(skipped), most)] {
			item("%s", what)
		}
		if len(skipped) > most {
			item(`and %d more, which "hub report" lists`, len(skipped)-most)
		}
	}
	if len(run.GetWarnings()) > 0 {
		line("- Warnings: %d", len(run.GetWarnings()))
		for _, warning := range run.GetWarnings() {
			item("%s", warning)
		}
	}
	if shared := sharedFiles(tasks); run.GetSettings().GetParallel() || len(shared) > 0 {
		line("- Files changed by several tasks: %s", cmp.Or(strings.Join(slices.Sorted(maps.Keys(shared)), ", "), "none"))
	}
	line("- Final review: %s", finalVerdict(run))
	if usage := run.GetUsage(); usage.GetInputTokens()+usage.GetOutputTokens()+usage.GetCostUsd() > 0 {
		line("- Cost: %s (%.0f tokens in, %.0f out)", Cost(usage), usage.GetInputTokens(), usage.GetOutputTokens())
	}
	return text.String()
}

// checksNotRun says which checks the run dropped, and which did not apply to some of its tasks.
func checksNotRun(run *pb.Run, tasks []*pb.Task) (notRun []string) {
	for _, dropped := range run.GetDetected().GetDropped() {
		notRun = append(notRun, joined(": ", job.CheckName(dropped.GetCheck())+" fails on the base", dropped.GetReason()))
	}
	return append(notRun, skippedFor(tasks, func(c *pb.Cycle) []string { return c.GetChecks().GetSkipped() })...)
}

// skippedFor gives each thing that was skipped for some tasks once, with their ids.
func skippedFor(tasks []*pb.Task, which func(*pb.Cycle) []string) (lines []string) {
	ids := map[string][]string{}
	for _, task := range tasks {
		for _, what := range which(task.GetCycle()) {
			ids[what] = append(ids[what], task.GetPlacement().GetPlanId())
		}
	}
	for _, what := range slices.Sorted(maps.Keys(ids)) {
		lines = append(lines, fmt.Sprintf("%s (skipped for task %s)", what, strings.Join(ids[what], ", ")))
	}
	return lines
}

// warnings adds to a run's own those that the summary and the closing report give under other headings.
func warnings(a Account) []string {
	run, tasks := a.Run, a.Tasks
	all := slices.Concat(run.GetWarnings(), stillFailing(run))
	if unchecked(run) {
		all = append(all, noChecks)
	}
	for _, check := range checksNotRun(run, tasks) {
		all = append(all, "a check was not run: "+check)
	}
	for _, skipped := range probesSkipped(tasks) {
		all = append(all, "probes: "+skipped)
	}
	// A result lists only the plan's tasks, so the alarms of any other have no place but this.
	current, _ := Alarms(slices.DeleteFunc(a.everyTask(), planned)...)
	for _, alarm := range current {
		all = append(all, fmt.Sprintf("task %s: alarm %s (%s)", alarm.Task.GetPlacement().GetPlanId(), alarm.Found(), alarm.Fate()))
	}
	for _, task := range tasks {
		for _, entry := range task.GetCycle().GetEverLeftOut() {
			all = append(all, fmt.Sprintf("task %s: %s %s", task.GetPlacement().GetPlanId(), entry.GetPath(), engine.Fate(entry)))
		}
	}
	return all
}

// tally counts the completed tasks and all tasks, less those that the plan keeps back.
func tally(run *pb.Run, tasks []*pb.Task) (completed, total int) {
	completed, total = schedule.Count(run, pb.Standing_STANDING_COMPLETED), int(run.GetTotalTasks())
	for _, task := range tasks {
		if task.GetPlacement().GetSkipReason() != "" && workflow.StateOf(task) == workflow.Completed {
			completed, total = completed-1, total-1
		}
	}
	return completed, total
}

// Cost returns a usage's cost, or "unknown".
func Cost(usage *pb.Usage) string {
	if usage == nil || usage.CostUsd == nil {
		return "unknown"
	}
	if usage.GetCostIsPartial() {
		return fmt.Sprintf("$%.2f + unknown", usage.GetCostUsd())
	}
	return fmt.Sprintf("$%.2f", usage.GetCostUsd())
}

// currentFinal returns the final review, unless it judged another commit than the tip, or a task has been taken up again since.
// A run that ended as partial has had none taken up, whatever its record counts.
func currentFinal(run *pb.Run) *pb.FinalReview {
	if run.GetFinalCommit() != run.GetTip() || engine.Missing(run) > run.GetFinalMissing() && vocab.RunState(run.GetState()) != vocab.RunPartial {
		return nil
	}
	return run.GetFinalReview()
}

// Final returns the final review of a run's tip, or nil, and whether the run passed it.
func Final(run *pb.Run) (review *pb.FinalReview, passed bool) {
	return currentFinal(run), selfReview(run).GetPassed()
}

func finalVerdict(run *pb.Run) string {
	final, passed := Final(run)
	if final == nil {
		return "not done"
	}
	met := slices.DeleteFunc(slices.Clone(final.GetCriteria()), func(v *pb.CriterionVerdict) bool { return !v.GetMet() })
	word := "failed"
	if passed {
		word = "passed"
	}
	return fmt.Sprintf("%s, %d of %d criteria met", word, len(met), len(final.GetCriteria()))
}

type taskFinding struct {
	*pb.Finding
	taskID string
}

func findingsOf(tasks []*pb.Task, which func(*pb.Cycle) []*pb.Finding) []taskFinding {
	var all []taskFinding
	for _, task := range tasks {
		for _, finding := range which(task.GetCycle()) {
			all = append(all, taskFinding{finding, task.GetPlacement().GetPlanId()})
		}
	}
	return all
}

// sharedFiles maps each file that several landed tasks really changed to their ids.
func sharedFiles(tasks []*pb.Task) map[string][]string {
	changedBy := map[string][]string{}
	for _, task := range tasks {
		for _, change := range landedChanges(task) {
			changedBy[change.GetPath()] = append(changedBy[change.GetPath()], task.GetPlacement().GetPlanId())
		}
	}
	maps.DeleteFunc(changedBy, func(_ string, ids []string) bool { return len(ids) < 2 })
	return changedBy
}

// Standing says in a few words where a run's task is.
func Standing(run *pb.Run, task *pb.Task) string {
	placement := task.GetPlacement()
	switch {
	case reverted(task) && len(engine.OnBranch(task)) > 0:
		return "to be reverted"
	case reverted(task):
		return "reverted"
	case leftPlan(task):
		return "no longer planned"
	case engine.Excluded(task):
		return "not selected"
	case task.GetCycle().GetTakenBy() != "":
		return "taken by " + task.GetCycle().GetTakenBy()
	}
	switch standing := run.GetStandings()[placement.GetPosition()]; {
	case schedule.Unstarted(standing) && engine.IsAhead(task):
		return "ran ahead, not landed"
	case standing == pb.Standing_STANDING_SKIPPED:
		return "skipped"
	case standing == pb.Standing_STANDING_HELD && vocab.RunState(run.GetState()).Ended():
		return "not started"
	case placement.GetDoneBy() != "" && placement.GetSkipReason() != "":
		return "not run: " + placement.GetSkipReason()
	case closedUnlanded(task):
		return "closed, not landed"
	case placement.GetDoneBy() != "":
		return "done, by the " + placement.GetDoneBy()
	case engine.Cancelled(task):
		return "cancelled"
	case standing == pb.Standing_STANDING_FAILED:
		return "blocked"
	}
	return task.GetState()
}
