package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// Revise adds a task that changes landed work. With Deferred it mends the findings that were deferred or parked.
type Revise struct {
	RunID, TaskID, Text string
	Deferred            bool
}

func (in Revise) apply(s *step) error {
	run, target, err := s.target(in.RunID, in.TaskID)
	if err != nil {
		return err
	}
	about := []*pb.Task{target}
	if target == nil {
		about = s.records.TasksOf(run.GetId())
	}
	purpose := &pb.Purpose{AskedBy: s.by.Name, TaskId: target.GetId()}
	if in.Deferred {
		purpose.Mends = s.unmended(run, about)
	}
	switch {
	case blank(in.Text) && !in.Deferred || len(in.Text) > refuse.MaxText:
		return refuse.Invalid.Errorf("say what should change, in 1 MiB at most, or give --deferred")
	case target != nil && len(OnBranch(target)) == 0 && workflow.StateOf(target) != workflow.Completed:
		return refuse.Illegal.Errorf(`task %s has not landed, so there is nothing to revise: "hub tell --task %s" corrects it`, target.GetId(), vocab.ShellWord(target.GetId()))
	case in.Deferred && len(purpose.GetMends()) == 0:
		return refuse.Illegal.Errorf("no finding of landed work is deferred or parked, that another revision is not mending already")
	}
	s.steered(run, target, vocab.Revise, cmp.Or(in.Text, "the deferred and parked findings"))
	s.decide(run, target, &pb.Decision{Kind: string(vocab.Revise), Text: in.Text})
	s.Added = s.addTask(run, vocab.FromRevise, revision(in.Text, target, purpose.GetMends()), &pb.Cycle{Base: run.GetTip()})
	s.Added.Purpose = purpose
	s.reopenRun(run, s.Added)
	return nil
}

// reopenRun lets a run carry out what a person has added, and earn a fix for its final review again.
func (s *step) reopenRun(run *pb.Run, changed ...*pb.Task) {
	if run.FinalFixSpent = false; vocab.RunState(run.GetState()).Ended() {
		s.revive(run, changed...)
	} else {
		s.settle(run, changed...)
	}
}

// unmended returns the deferred and parked findings of some tasks that no revision has taken on.
func (s *step) unmended(run *pb.Run, tasks []*pb.Task) (findings []*pb.Finding) {
	var taken []*pb.Finding
	for _, added := range s.addedTasks(run) {
		if !workflow.StateOf(added).Finished() {
			taken = append(taken, added.GetPurpose().GetMends()...)
		}
	}
	for _, task := range tasks {
		for _, finding := range slices.Concat(task.GetCycle().GetParked(), task.GetCycle().GetDeferred()) {
			if landed(task) && !amongFindings(taken, finding) {
				findings = append(findings, finding)
			}
		}
	}
	return findings
}

func amongFindings(findings []*pb.Finding, finding *pb.Finding) bool {
	return slices.ContainsFunc(findings, func(other *pb.Finding) bool { return proto.Equal(other, finding) })
}

func (s *step) addedTasks(run *pb.Run) (added []*pb.Task) {
	for position := int(run.GetTotalTasks()); position < len(run.GetStandings()); position++ {
		added = append(added, s.taskAt(run, position))
	}
	return added
}

// revision writes the task that a person's wish becomes. target may be nil.
func revision(text string, target *pb.Task, mends []*pb.Finding) *pb.PlanTask {
	const titleWidth = 72
	written := &pb.PlanTask{Id: "revise", Title: "Mend the deferred findings", Tier: string(vocab.Standard)}
	var parts []string
	if !blank(text) {
		first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
		if written.Title = oneLine(first); utf8.RuneCountInString(written.GetTitle()) > titleWidth {
			written.Title = fmt.Sprintf("%.*s…", titleWidth-1, written.GetTitle())
		}
		parts = append(parts, "A person asks for this change to work that has landed. Do it, with tests, and nothing more.", text)
	}
	if target != nil {
		about := fmt.Sprintf("It is about task %s, %s.", target.GetPlacement().GetPlanId(), oneLine(target.GetTitle()))
		for _, part := range OnBranch(target) {
			about += fmt.Sprintf(" Commit %.7s changed: %s.", part.GetLandedCommit(), paths(part.GetChanges(), maxDeliveredFiles))
		}
		parts = append(parts, about)
	}
	var findings []string
	for _, finding := range mends {
		line := finding.GetDescription()
		if finding.GetFile() != "" {
			line = fmt.Sprintf("%s: %s", finding.GetFile(), line)
		}
		findings = append(findings, line)
	}
	if len(findings) > 0 {
		parts = append(parts, "Reviews of landed work left these findings open. Mend each, or say in your report why it no longer applies.", bullets(findings))
	}
	written.Description = strings.Join(parts, "\n\n")
	return written
}

// fulfil updates the tasks that a revision or a revert was about, once it has landed.
func (s *step) fulfil(run *pb.Run, task *pb.Task) {
	purpose := task.GetPurpose()
	run.Base = cmp.Or(purpose.GetFeedback().GetBase(), run.GetBase())
	target := s.task(purpose.GetTaskId())
	for _, part := range target.GetEarlierParts() {
		part.Reverted = part.GetReverted() || part.GetLandedCommit() == purpose.GetReverts()
	}
	if purpose.GetReverts() != "" && target.GetPurpose() != nil {
		s.unmend(target.GetPurpose())
	}
	if len(purpose.GetMends()) == 0 {
		return
	}
	mended := func(finding *pb.Finding) bool { return amongFindings(purpose.GetMends(), finding) }
	run.InheritedDoubts = slices.DeleteFunc(run.InheritedDoubts, func(doubt *pb.Doubt) bool { return mended(doubt.GetParked()) })
	for position := range run.GetStandings() {
		if other := s.taskAt(run, position); other != task {
			c := other.GetCycle()
			for _, finding := range slices.Concat(c.GetParked(), c.GetDeferred()) {
				if mended(finding) {
					purpose.Mended = append(purpose.Mended, &pb.Doubt{TaskId: other.GetId(), Subject: &pb.Doubt_Parked{Parked: finding}})
				}
			}
			c.Parked, c.Deferred = slices.DeleteFunc(c.Parked, mended), slices.DeleteFunc(c.Deferred, mended)
		}
	}
}

// unmend opens again the findings that a revision had mended, where the code that they are about stays.
func (s *step) unmend(revision *pb.Purpose) {
	for _, doubt := range revision.GetMended() {
		switch task, finding := s.task(doubt.GetTaskId()), doubt.GetParked(); {
		case len(OnBranch(task)) == 0 || reverted(task):
		case job.Serious(finding):
			task.Cycle.Parked = append(task.Cycle.Parked, finding)
		default:
			task.Cycle.Deferred = append(task.Cycle.Deferred, finding)
		}
	}
	revision.Mended = nil
}
