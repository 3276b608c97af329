package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/vocab"
)

const mended = "mended: the probes no longer raise it"

// TaskAlarm is an alarm with its task.
type TaskAlarm struct {
	*pb.Alarm
	Task *pb.Task
}

// Alarms returns the alarms of some tasks: those that still hold, and those that were mended.
func Alarms(tasks ...*pb.Task) (current, gone []TaskAlarm) {
	for _, task := range tasks {
		for _, alarm := range engine.AlarmsOf(task) {
			if alarm.GetMended() {
				gone = append(gone, TaskAlarm{alarm, task})
			} else {
				current = append(current, TaskAlarm{alarm, task})
			}
		}
	}
	return current, gone
}

// Found says what the alarm is about.
func (a TaskAlarm) Found() string {
	return fmt.Sprintf("%s (%s): %s", a.GetId(), a.GetKind(), a.GetText())
}

// Fate says what became of the alarm.
func (a TaskAlarm) Fate() string {
	var ruling string
	if vocab.Ruling(a.GetRuling()) != vocab.Unruled {
		by := cmp.Or(a.GetRuledBy(), "the reviewer")
		if a.GetByFinalReview() {
			by = "the final review"
		}
		ruling = joined(": ", a.GetRuling()+" by "+by, a.GetReason())
	}
	if a.GetMended() {
		return joined("; it was ", mended, ruling)
	}
	return cmp.Or(ruling, "not ruled on")
}

func narrateAlarm(alarm *pb.Alarm) string {
	switch a := (TaskAlarm{Alarm: alarm}); {
	case alarm.GetMended():
		return "alarm " + alarm.GetId() + " is " + mended
	case vocab.Ruling(alarm.GetRuling()) == vocab.Unruled:
		return "ALARM " + a.Found()
	default:
		return "alarm " + alarm.GetId() + " is " + a.Fate()
	}
}

func summarizeAlarms(task *pb.Task) (all []*pb.AlarmSummary) {
	for _, alarm := range engine.AlarmsOf(task) {
		reason := alarm.GetReason()
		if alarm.GetMended() {
			reason = joined("; ", reason, mended)
		}
		all = append(all, &pb.AlarmSummary{Id: alarm.GetId(), Kind: alarm.GetKind(), Text: alarm.GetText(), Ruling: alarm.GetRuling(), Reason: reason})
	}
	return all
}

func (d *document) alarms(a Account) {
	var items []string
	current, gone := Alarms(a.everyTask()...)
	for _, alarm := range slices.Concat(current, gone) {
		items = append(items, fmt.Sprintf("Task %s, %s (%s): %s\n  - **%s**", d.inline(alarm.Task.GetPlacement().GetPlanId()),
			alarm.GetId(), d.code(alarm.GetKind()), d.inline(alarm.GetText()), d.inline(alarm.Fate())))
	}
	d.list("Alarms", items)
}

// probesSkipped gives each thing that the probes skipped once, with its tasks.
func probesSkipped(tasks []*pb.Task) []string {
	return skippedFor(tasks, func(c *pb.Cycle) []string { return c.GetEvidence().GetSkipped() })
}

func evidenceVerdict(found *pb.Evidence) string {
	alarms := fmt.Sprint(len(found.GetAlarms()), " alarms")
	if len(found.GetAlarms()) == 1 {
		alarms = "1 alarm"
	}
	parts := append([]string{alarms}, found.GetShown()...)
	for _, skipped := range found.GetSkipped() {
		parts = append(parts, "skipped: "+skipped)
	}
	return strings.Join(parts, "; ")
}

// stillFailing names the tests that fail on the branch, which --allow-red-base lets pass.
func stillFailing(run *pb.Run) (lines []string) {
	for _, check := range run.GetStillFailing() {
		names := strings.Join(check.GetFailedBefore(), ", ")
		if len(check.GetFailedBefore()) >= job.MaxFailedTests {
			names += ", and perhaps more"
		}
		lines = append(lines, fmt.Sprintf("tests that failed before still fail in check `%s`: %s", check.GetName(), names))
	}
	return lines
}
