package engine

import (
	"cmp"
	"fmt"
	"slices"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// afterChecks decides what the checks of a task's own commit lead to. Red ones spend no review.
// Every commit that is submitted comes this way, whoever made it, so this is where its files are recorded.
func afterChecks(run *pb.Run, task *pb.Task, checks *pb.CheckRun, evidence Evidence) consequence {
	var d consequence
	c, settings := task.GetCycle(), run.GetSettings()
	c.Evidence = nil
	c.Checks, c.Detected, c.Changes, c.StageChanges = checks, checks.GetDetected(), evidence.Changes, evidence.StageChanges
	if failed := job.FailedCheck(checks); failed != nil {
		merging := len(c.GetOpen())
		c.Open = slices.DeleteFunc(c.Open, func(f *pb.Finding) bool { return source(f.GetSource()) == fromMerge })
		// A repair that is still red is another repair, not a fix round.
		if len(c.GetOpen()) < merging && c.GetRepairs() > 0 {
			raiseRed(c, fromMerge, onceMerged, failed)
			d.repair(c, settings)
			return d
		}
		raiseRed(c, fromCheck, "", failed)
		d.conclude(c, settings)
		return d
	}
	c.GreenCommit = c.GetHead()
	c.Open = slices.DeleteFunc(c.Open, mechanical)
	d.afterGreen(run, task)
	return d
}

// afterReview decides what a full review leads to. Its findings count, whatever its verdict says.
func afterReview(task *pb.Task, review *pb.Review, settings *pb.RunSettings) consequence {
	var d consequence
	c := task.GetCycle()
	if c.GetStageBase() == "" {
		c.CannotVerify = nil
	}
	c.ReviewedCommit, c.CannotVerify, c.Open = c.GetHead(), append(c.CannotVerify, review.GetCannotVerify()...), nil
	for _, raised := range review.GetFindings() {
		d.sort(c, adopt(c, raised, fromReview))
	}
	d.takeRulings(c, review.GetRulings())
	d.conclude(c, settings)
	return d
}

// afterRereview decides what the review of a fix leads to. A new finding counts in any file, since a fix can break its callers.
func afterRereview(task *pb.Task, rereview *pb.Rereview, settings *pb.RunSettings) consequence {
	var d consequence
	c := task.GetCycle()
	c.ReviewedCommit = c.GetHead()
	wasOpen := ids(c.GetOpen())
	addressed, whyMistaken := map[string]bool{}, map[string]string{}
	for _, marked := range rereview.GetFindings() {
		if i := slices.Index(wasOpen, marked.GetId()); i >= 0 && !another(c.GetOpen()[i], marked, addressed) {
			closes := marked.GetAddressed()
			if marked.GetMistaken() {
				closes, whyMistaken[marked.GetId()] = fallible(c.GetOpen()[i]), cmp.Or(oneLine(marked.GetDescription()), "no reason given")
			} else {
				aggravate(c.GetOpen()[i], marked)
				relocate(c.GetOpen()[i], marked)
			}
			soFar, seen := addressed[marked.GetId()]
			addressed[marked.GetId()] = closes && (soFar || !seen)
			continue
		}
		if marked.GetAddressed() || marked.GetMistaken() || blank(marked.GetDescription()) {
			continue
		}
		d.sort(c, adopt(c, marked, fromReview))
	}
	for _, finding := range c.GetOpen() {
		if why := whyMistaken[finding.GetId()]; why != "" && addressed[finding.GetId()] {
			finding.Ruling, c.Mistaken = why, append(c.Mistaken, finding)
		}
	}
	d.closed = slices.Clone(c.GetOpen())
	c.Open = slices.DeleteFunc(c.Open, func(f *pb.Finding) bool { return addressed[f.GetId()] })
	d.takeRulings(c, rereview.GetRulings())
	stillOpen := ids(c.GetOpen())
	d.closed = slices.DeleteFunc(d.closed, func(f *pb.Finding) bool { return slices.Contains(stillOpen, f.GetId()) })
	d.conclude(c, settings)
	return d
}

// fallible reports whether a finding is an agent's, so that another may call it mistaken. No agent overrules a person or a check, and an alarm takes a ruling.
func fallible(finding *pb.Finding) bool {
	return source(finding.GetSource()) != fromPerson && source(finding.GetSource()) != fromAlarm && !mechanical(finding)
}

// another reports whether a re-review has given an open finding's id to a new one: it describes a fault
// in another file, or one after it has called the first addressed.
func another(open, marked *pb.Finding, addressed map[string]bool) bool {
	elsewhere := marked.GetFile() != "" && open.GetFile() != "" && marked.GetFile() != open.GetFile()
	described := !blank(marked.GetDescription()) && marked.GetDescription() != open.GetDescription()
	return !marked.GetAddressed() && !marked.GetMistaken() && job.Serious(marked) && described && (elsewhere || addressed[open.GetId()])
}

// aggravate takes a re-review's word that an open finding is worse than was thought, and never that it is less.
func aggravate(open, marked *pb.Finding) {
	if critical(marked) {
		open.Severity = marked.GetSeverity()
	}
	if marked.GetIsLoadBearing() {
		open.IsLoadBearing = marked.IsLoadBearing
	}
}

// relocate takes the line that a re-review gives for an open finding, since a fix moves lines. Its description stays the first.
func relocate(open, marked *pb.Finding) {
	file := cmp.Or(open.GetFile(), marked.GetFile())
	if marked.GetLine() > 0 && cmp.Or(marked.GetFile(), file) == file {
		open.File, open.Line = file, marked.GetLine()
	}
}

func (d *consequence) sort(c *pb.Cycle, finding *pb.Finding) {
	if job.Serious(finding) {
		c.Open = append(c.Open, finding)
	} else {
		d.deferFinding(c, finding, "minor")
	}
}

// conclude closes the round, and then passes the commit, starts another round or trips the breaker.
func (d *consequence) conclude(c *pb.Cycle, settings *pb.RunSettings) {
	d.closeRound(c, settings)
	switch {
	case len(c.GetOpen()) == 0:
		c.PassedCommit = c.GetHead()
	case c.GetRound() < settings.GetMaxFixRounds():
		startRound(c)
		d.move(workflow.Reject, workflow.PM, Summaries(c.GetOpen()))
	default:
		d.trip(c)
	}
}

func startRound(c *pb.Cycle) {
	c.Round++
	c.RoundsSpent++
	c.RoundBase, c.RoundFindingIds, c.HeadStands = c.GetHead(), ids(c.GetOpen()), false
}

func (d *consequence) closeRound(c *pb.Cycle, settings *pb.RunSettings) {
	if c.GetRoundBase() == "" {
		return
	}
	stillOpen := ids(c.GetOpen())
	addressed := slices.DeleteFunc(c.RoundFindingIds, func(id string) bool { return slices.Contains(stillOpen, id) })
	d.Events = append(d.Events, &pb.Event{Kind: &pb.Event_RoundClosed{RoundClosed: &pb.RoundClosed{
		Round: c.GetRound(), MaxRounds: settings.GetMaxFixRounds(), Addressed: int32(len(addressed)),
		Open: slices.Clone(c.GetOpen()), Closed: d.closed, Base: c.GetRoundBase(), Head: c.GetHead(),
	}}})
	c.RoundBase, c.RoundFindingIds = "", nil
}

// trip is the breaker: what is load-bearing blocks the task, and the rest is parked.
func (d *consequence) trip(c *pb.Cycle) {
	var blocking []*pb.Finding
	for _, finding := range c.GetOpen() {
		if loadBearing(finding) {
			blocking = append(blocking, finding)
			continue
		}
		finding.Ruling = fmt.Sprintf("not load-bearing, and still open after fix round %d; left for the final review", c.GetRound())
		c.Parked = append(c.Parked, finding)
		d.Events = append(d.Events, &pb.Event{Kind: &pb.Event_FindingParked{FindingParked: finding}})
	}
	c.Open = blocking
	if len(blocking) == 0 {
		c.PassedCommit = c.GetHead()
		return
	}
	c.HeadStands = false
	d.fail(workflow.Blocked, fmt.Sprintf("still open after fix round %d: %s", c.GetRound(), Summaries(blocking)))
}

func ids(findings []*pb.Finding) []string {
	list := make([]string, len(findings))
	for i, finding := range findings {
		list[i] = finding.GetId()
	}
	return list
}
