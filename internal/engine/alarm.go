package engine

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// AlarmsOf returns a task's alarms, with those of its earlier parts that are still on the branch.
func AlarmsOf(task *pb.Task) (alarms []*pb.Alarm) {
	for _, part := range task.GetEarlierParts() {
		if !part.GetReverted() {
			alarms = append(alarms, part.GetAlarms()...)
		}
	}
	return append(alarms, task.GetCycle().GetAlarms()...)
}

type landedAlarm struct {
	*pb.Alarm
	task *pb.Task
}

// landedAlarms returns the alarms of all work on the branch, also of tasks that have left the plan. A change to one is stored.
func (s *step) landedAlarms(run *pb.Run, tasks []*pb.Task) (alarms []landedAlarm) {
	var ids []string
	for _, task := range tasks {
		if len(AlarmsOf(task)) > 0 {
			ids = append(ids, task.GetId())
		}
	}
	for _, id := range append(ids, run.GetRemovedTaskIds()...) {
		for _, part := range OnBranch(s.task(id)) {
			for _, alarm := range part.GetAlarms() {
				alarms = append(alarms, landedAlarm{alarm, s.task(id)})
			}
		}
	}
	return alarms
}

// alarmsForFinal are the landed alarms as a final review is given them.
func (s *step) alarmsForFinal(run *pb.Run, tasks []*pb.Task) (alarms []*pb.Alarm) {
	for _, found := range s.landedAlarms(run, tasks) {
		alarm := proto.CloneOf(found.Alarm)
		alarm.TaskId, alarms = found.task.GetPlacement().GetPlanId(), append(alarms, alarm)
	}
	return alarms
}

func rejected(alarm *pb.Alarm) bool { return vocab.Ruling(alarm.GetRuling()) == vocab.Rejected }

func (d *consequence) noteAlarm(alarm *pb.Alarm) {
	d.Events = append(d.Events, &pb.Event{Kind: &pb.Event_AlarmChanged{AlarmChanged: proto.CloneOf(alarm)}})
}

// takeAlarms makes some alarms a task's current ones. One that it has had before keeps its id and its ruling.
func (d *consequence) takeAlarms(run *pb.Run, c *pb.Cycle, raised []*pb.Alarm) {
	like := func(a *pb.Alarm) func(*pb.Alarm) bool {
		return func(b *pb.Alarm) bool { return a.GetKind() == b.GetKind() && a.GetText() == b.GetText() }
	}
	for _, alarm := range c.GetAlarms() {
		if mended := !slices.ContainsFunc(raised, like(alarm)); mended != alarm.GetMended() {
			alarm.Mended = mended
			d.noteAlarm(alarm)
		}
	}
	for _, found := range raised {
		if !slices.ContainsFunc(c.GetAlarms(), like(found)) {
			run.Alarms++
			alarm := &pb.Alarm{Id: fmt.Sprint("A", run.GetAlarms()), Kind: found.GetKind(), Text: found.GetText(), Ruling: string(vocab.Unruled)}
			c.Alarms = append(c.Alarms, alarm)
			d.noteAlarm(alarm)
		}
	}
	syncAlarmFindings(c)
	if c.GetPassedCommit() == c.GetHead() && len(workflow.Unaccepted(c)) > 0 {
		// The checks have changed since the review, which may not have seen these.
		c.ReviewedCommit, c.PassedCommit = "", ""
	}
}

func findingID(alarm *pb.Alarm) string { return "felloe-" + alarm.GetId() }

// syncAlarmFindings gives a task one open finding for each current alarm that is rejected, and none for any other.
func syncAlarmFindings(c *pb.Cycle) {
	c.Open = slices.DeleteFunc(c.Open, func(f *pb.Finding) bool { return source(f.GetSource()) == fromAlarm })
	for _, alarm := range workflow.Unaccepted(c) {
		if !rejected(alarm) {
			continue
		}
		c.Open = append(c.Open, alarmFinding(alarm, cmp.Or(alarm.GetRuledBy(), "the reviewer"), alarm.GetReason()))
		if !slices.Contains(c.GetFindingIds(), findingID(alarm)) {
			c.FindingIds = append(c.FindingIds, findingID(alarm))
		}
	}
}

func alarmFinding(alarm *pb.Alarm, by, reason string) *pb.Finding {
	return &pb.Finding{
		Id: findingID(alarm), Source: string(fromAlarm), Severity: string(vocab.Important), IsLoadBearing: proto.Bool(true),
		Description: fmt.Sprintf("alarm %s: %s (%s rejected it: %s)", alarm.GetId(), alarm.GetText(), by, cmp.Or(reason, "no reason given")),
	}
}

// rulingFor returns the ruling on an id, or nil. A rejection outweighs an acceptance.
func rulingFor(rulings []*pb.Ruling, id string, needsReason bool) (found *pb.Ruling) {
	for _, ruling := range rulings {
		switch {
		case ruling.GetId() != id || ruling.Accepted == nil:
		case !ruling.GetAccepted():
			return ruling
		case !blank(ruling.GetReason()) || !needsReason:
			found = ruling
		}
	}
	return found
}

// dropStrayRulings takes out of a review the rulings on what it was not given, so that all who read it come to one verdict.
func dropStrayRulings(outcome *pb.Outcome, c *pb.Cycle) {
	asked := workflow.Unaccepted(c)
	stray := func(ruling *pb.Ruling) bool {
		return !slices.ContainsFunc(asked, func(alarm *pb.Alarm) bool { return alarm.GetId() == ruling.GetId() })
	}
	if review := outcome.GetReview(); review != nil {
		review.Rulings = slices.DeleteFunc(review.Rulings, stray)
	} else if rereview := outcome.GetRereview(); rereview != nil {
		rereview.Rulings = slices.DeleteFunc(rereview.Rulings, stray)
	}
}

// takeRulings records a review's word on the alarms that it was given. It is called once the review's findings are in.
func (d *consequence) takeRulings(c *pb.Cycle, rulings []*pb.Ruling) {
	for _, alarm := range workflow.Unaccepted(c) {
		switch ruling := rulingFor(rulings, alarm.GetId(), true); {
		case ruling == nil && slices.Contains(ids(c.GetOpen()), findingID(alarm)):
			// It leaves the finding open, so the rejection stands.
		case ruling == nil, ruling.GetAccepted() && alarm.GetRuledBy() != "":
			// To call the finding addressed is no acceptance, and what a person rejected goes back to a person.
			d.rule(alarm, vocab.Unruled, "")
		case ruling.GetAccepted():
			d.rule(alarm, vocab.Accepted, ruling.GetReason())
		case alarm.GetRuledBy() != "":
			d.rule(alarm, vocab.Rejected, cmp.Or(alarm.GetReason(), ruling.GetReason()))
		default:
			d.rule(alarm, vocab.Rejected, ruling.GetReason())
		}
	}
	syncAlarmFindings(c)
}

func (d *consequence) rule(alarm *pb.Alarm, ruling vocab.Ruling, reason string) {
	reason = fmt.Sprintf("%.*s", maxOthersRunes, reason)
	if string(ruling) != alarm.GetRuling() || reason != alarm.GetReason() {
		alarm.Ruling, alarm.Reason = string(ruling), reason
		d.noteAlarm(alarm)
	}
}

// afterAnswer takes a person's decision at a gate as the ruling on the alarms that it asked about.
func afterAnswer(task *pb.Task, gate *pb.Question) consequence {
	var d consequence
	ruling := vocab.Rejected
	if workflow.Decision(gate.GetDecision()) == workflow.Yes {
		ruling = vocab.Accepted
	}
	for _, alarm := range task.GetCycle().GetAlarms() {
		if slices.Contains(gate.GetAlarmIds(), alarm.GetId()) {
			alarm.RuledBy = gate.GetAnsweredBy()
			d.rule(alarm, ruling, cmp.Or(gate.GetAnswer(), "no reason given"))
		}
	}
	return d
}

// overturn records a final review's word on the landed alarms, and fails it for each that then stands rejected.
// One that it leaves out keeps its ruling, so a rejection holds until a later final review accepts the alarm.
func (s *step) overturn(run *pb.Run, tasks []*pb.Task, final *pb.FinalReview) {
	for _, found := range s.landedAlarms(run, tasks) {
		alarm := found.Alarm
		if alarm.GetMended() || alarm.GetRuledBy() != "" {
			continue
		}
		var d consequence
		switch ruling := rulingFor(final.GetRulings(), alarm.GetId(), true); {
		case job.Rejects(ruling):
			alarm.ByFinalReview = true
			d.rule(alarm, vocab.Rejected, ruling.GetReason())
		case ruling != nil && rejected(alarm):
			d.rule(alarm, vocab.Accepted, ruling.GetReason())
		}
		if s.carryOut(run, found.task, d); rejected(alarm) {
			final.Findings = append(final.Findings, alarmFinding(alarm, "the final review", alarm.GetReason()))
		}
	}
}
