package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// Phase is what a live run needs next.
type Phase int

// The phases of a run.
const (
	// CheckBase runs the checks on the tip before any agent is paid, and at the end if it has yet to pass new ones.
	CheckBase Phase = iota
	// Work leaves it to the tasks.
	Work
	// AwaitAnswer means that only a person can move the run.
	AwaitAnswer
	// ReviewAll asks for the final review.
	ReviewAll
	// FixAll makes the one task that a failed final review earns.
	FixAll
	// Tick ticks the plan's boxes.
	Tick
	// WritePlan is the only phase of a draft.
	WritePlan
	// Succeed, EndPartly, EndBlocked and EndRejected end the run.
	Succeed
	EndPartly
	EndBlocked
	EndRejected
)

// PhaseOf decides what a live run needs next.
func PhaseOf(run *pb.Run) Phase {
	has := func(s pb.Standing) bool { return slices.Contains(run.GetStandings(), s) }
	completed := schedule.Count(run, pb.Standing_STANDING_COMPLETED)
	whole := Missing(run) == 0
	addedFailed := slices.Contains(run.GetStandings()[run.GetTotalTasks():], pb.Standing_STANDING_FAILED)
	switch {
	case run.GetDraft():
		return WritePlan
	case whole && run.GetJobs() == 0 && len(run.GetStandings()) == int(run.GetTotalTasks()):
		// The plan was all done before the run, so there is nothing to judge.
		return Succeed
	case !run.GetBaseChecked() && len(run.GetQueue()) == 0:
		// The queue goes first, since it may hold the very commit that mends a red tip.
		return CheckBase
	case has(pb.Standing_STANDING_READY) || has(pb.Standing_STANDING_ACTIVE):
		return Work
	case has(pb.Standing_STANDING_WAITING):
		return AwaitAnswer
	case addedFailed || !whole && (!run.GetSettings().GetAllowPartial() || completed == 0):
		return EndBlocked
	case run.GetTipUnproven():
		return CheckBase
	case run.GetFinalCommit() != run.GetTip() || Missing(run) != run.GetFinalMissing():
		return ReviewAll
	case whole && !Passes(run.GetFinalReview()) && !run.GetFinalFixSpent():
		return FixAll
	case whole && !Passes(run.GetFinalReview()):
		return EndRejected
	case !run.GetSettings().GetNoTick() && run.GetTickedCommit() != run.GetTip():
		return Tick
	case whole:
		return Succeed
	}
	return EndPartly
}

// Missing counts the plan's tasks that are neither completed nor excluded.
func Missing(run *pb.Run) int32 {
	return run.GetTotalTasks() - int32(schedule.Count(run, pb.Standing_STANDING_COMPLETED)+schedule.Count(run, pb.Standing_STANDING_EXCLUDED))
}

// needOfRun returns the job of a run's own that a phase calls for.
func needOfRun(run *pb.Run, phase Phase) Need {
	switch phase {
	case CheckBase:
		if run.GetBaseChecked() && run.GetSettings().GetAllowRedBase() && len(run.GetStillFailing()) > 0 && run.GetTip() != run.GetBase() {
			// At the end, as for each task, the tests that failed before the run do not count.
			return Need{Kind: job.Check, Commit: run.GetTip(), Base: run.GetBase()}
		}
		return Need{Kind: job.Check, Commit: run.GetTip()}
	case WritePlan:
		return Need{Kind: job.Plan, Commit: run.GetTip()}
	case ReviewAll:
		return Need{Kind: job.Final, Commit: run.GetTip(), Base: run.GetBase()}
	case Tick:
		if run.GetTickDraft() != "" {
			return Need{Kind: job.Commit, Commit: run.GetTickDraft(), Base: run.GetTip()}
		}
	}
	return Need{}
}

// Criteria returns what the final review judges: the plan's criteria, or else that each task does what it says.
// A run that goes on without some tasks is judged by the others' own criteria, since the plan's may ask for what is left out.
func Criteria(run *pb.Run, plan *pb.Plan) []*pb.Criterion {
	var criteria []*pb.Criterion
	if schedule.Count(run, pb.Standing_STANDING_EXCLUDED) == 0 {
		criteria = slices.Clip(plan.GetCriteria())
	}
	if len(criteria) > 0 && !plan.GetCriteriaOnlyVerify() {
		return criteria
	}
	listed := map[string]bool{}
	for position, task := range plan.GetTasks() {
		if task.GetDone() || position < len(run.GetStandings()) && run.GetStandings()[position] == pb.Standing_STANDING_EXCLUDED {
			continue
		}
		own := task.GetCriteria()
		if len(own) == 0 {
			own = []*pb.Criterion{{Id: standInCriterion(task), Text: fmt.Sprintf("Task %s (%s) is implemented as the plan describes it.", task.GetId(), task.GetTitle())}}
		}
		for _, criterion := range own {
			if !listed[criterion.GetId()] {
				listed[criterion.GetId()], criteria = true, append(criteria, criterion)
			}
		}
	}
	return criteria
}

// WaivedCriteria returns those of the plan that the final review does not judge, since the run goes on without some tasks.
func WaivedCriteria(run *pb.Run, plan *pb.Plan) []*pb.Criterion {
	judged := map[string]bool{}
	for _, criterion := range Criteria(run, plan) {
		judged[criterion.GetId()] = true
	}
	return slices.DeleteFunc(slices.Clone(plan.GetCriteria()), func(criterion *pb.Criterion) bool { return judged[criterion.GetId()] })
}

func standInCriterion(task *pb.PlanTask) string { return "task-" + schedule.Key(task) }

// leftOver returns what the reviews of completed tasks left for the final one, under ids that are unique in the run.
func leftOver(tasks []*pb.Task) (findings []*pb.Finding, cannotVerify []string) {
	for _, task := range tasks {
		if workflow.StateOf(task) != workflow.Completed {
			continue
		}
		c, key := task.GetCycle(), task.GetPlacement().GetKey()
		for _, left := range slices.Concat(c.GetParked(), c.GetDeferred()) {
			finding := proto.CloneOf(left)
			finding.Id = key + "/" + left.GetId()
			findings = append(findings, finding)
		}
		for _, item := range c.GetCannotVerify() {
			cannotVerify = append(cannotVerify, "Task "+key+": "+item)
		}
	}
	return findings, cannotVerify
}

// Passes reports whether there is a final review, with every criterion met and no serious finding open.
func Passes(final *pb.FinalReview) bool {
	return final != nil && len(Shortfalls(final, nil)) == 0
}

// Shortfalls returns what keeps a final review from passing, as findings. criteria lend them their text.
func Shortfalls(final *pb.FinalReview, criteria []*pb.Criterion) []*pb.Finding {
	texts := make(map[string]string, len(criteria))
	for _, criterion := range criteria {
		texts[criterion.GetId()] = "\nThe criterion: " + criterion.GetText()
	}
	var findings []*pb.Finding
	for _, verdict := range final.GetCriteria() {
		if !verdict.GetMet() {
			findings = append(findings, unmet(verdict, texts[verdict.GetId()]))
		}
	}
	for _, finding := range final.GetFindings() {
		if job.Serious(finding) && !finding.GetAddressed() {
			findings = append(findings, finding)
		}
	}
	return findings
}

func unmet(verdict *pb.CriterionVerdict, more string) *pb.Finding {
	return &pb.Finding{
		Severity:    string(vocab.Critical),
		Description: fmt.Sprintf("criterion %s is not met: %s%s", verdict.GetId(), cmp.Or(verdict.GetEvidence(), "no evidence given"), more),
	}
}

// finalFixCycle returns the cycle of the task that mends what a final review found.
func finalFixCycle(run *pb.Run, criteria []*pb.Criterion) *pb.Cycle {
	c := &pb.Cycle{Base: run.GetTip()}
	for _, finding := range Shortfalls(run.GetFinalReview(), criteria) {
		c.Open = append(c.Open, adopt(c, finding, fromFinal))
	}
	return c
}

// redBaseError explains a run that stops before any agent is paid.
func redBaseError(checks *pb.CheckRun) *pb.RunError {
	if checks.GetUnchecked() {
		return Stopped(vocab.CodeNoChecks, `the base has code but no check that Felloe could find and use, so no agent ran.

Run the same command again with one of these:
  name the checks              --check CMD, or "checks:" in felloe.yaml
  if the plan adds the tests   --allow-red-base
  let review alone judge       --no-checks`)
	}
	failed := job.FailedCheck(checks)
	seen := strings.TrimSpace(failed.GetOutput())
	if len(checks.GetDifferences()) > 0 {
		seen += "\n\nIf it passes for you, this is what differs from your own shell and checkout:"
	}
	for _, difference := range checks.GetDifferences() {
		seen += "\n  - " + oneLine(difference)
	}
	return Stopped(vocab.CodeRedBase, fmt.Sprintf(`%s on the base, before any agent ran:

%s

Commit a fix and run the same command again, or change the checks:
  correct or narrow them    --check CMD, or "checks:" and "setup:" in felloe.yaml
  if the plan mends this    --allow-red-base
  skip them                 --no-checks`, describeCheck(failed), seen))
}

// redTipError explains a run whose landed work fails the checks that a resume gave it.
func redTipError(run *pb.Run, checks *pb.CheckRun) *pb.RunError {
	if checks.GetUnchecked() {
		return Stopped(vocab.CodeNoChecks, "the result branch has code but no check that Felloe could find and use: run the same command again with --check CMD, or --no-checks")
	}
	failed := job.FailedCheck(checks)
	return Stopped(vocab.CodeRedBase, fmt.Sprintf(`the branch or the checks changed, and %s on the work that has landed on %s:

%s

Run the same command again after one of these:
  have an agent mend it   add a task for it to the plan, and give --allow-red-base
  mend it yourself        commit a fix on that branch, and give --update
  correct the checks      --check CMD, or "checks:" and "setup:" in felloe.yaml`, describeCheck(failed), run.GetBranch(), strings.TrimSpace(failed.GetOutput())))
}

// blockedError explains a run by the first of its tasks that failed.
func blockedError(task *pb.Task) *pb.RunError {
	id, cause, reason := task.GetPlacement().GetPlanId(), workflow.Cause(task.GetCause()), oneLine(task.GetReason())
	failure := Stopped(vocab.CodeBlocked, fmt.Sprintf("task %s is blocked: %s", id, reason))
	failure.TaskId = id
	origin := vocab.Origin(task.GetPlacement().GetOrigin())
	switch {
	case cause == workflow.Exhausted:
		failure.Code = string(vocab.CodeRetriesExhausted)
	case cause == workflow.Infeasible && origin == vocab.FromPlan:
		failure.Suggestion = proto.String(fmt.Sprintf("Revise task %s (%s) in the plan: %s", id, task.GetTitle(), reason))
	}
	switch own := vocab.ShellWord(task.GetId()); origin {
	case vocab.FromFinal:
		failure.Suggestion = proto.String(fmt.Sprintf(`Try it again with "hub task retry %s --reason ADVICE".`, own))
	case vocab.FromRevise:
		failure.Suggestion = proto.String(fmt.Sprintf(`Advise its agent with "hub tell --task %s", or withdraw it with "hub revert %[1]s".`, own))
	case vocab.FromUpdate:
		if Merging(task) {
			failure.Suggestion = proto.String(fmt.Sprintf(`Push a resolution to the pull request's branch, advise its agent with "hub tell --task %s", or withdraw it with "hub revert %[1]s".`, own))
		}
	case vocab.FromRevert:
		failure.Suggestion = proto.String(fmt.Sprintf(`Advise its agent with "hub tell --task %s", or keep the task after all with "hub task retry %s".`, own, vocab.ShellWord(task.GetPurpose().GetTaskId())))
	}
	return failure
}

// rejectedError explains a run whose final review failed twice.
func rejectedError(final *pb.FinalReview) *pb.RunError {
	return Stopped(vocab.CodeFinalReview, "the final review failed, also after a fix: "+Summaries(Shortfalls(final, nil)))
}

// Stopped returns an error from which a run can be resumed.
func Stopped(code vocab.ErrorCode, message string) *pb.RunError {
	return &pb.RunError{Code: string(code), Message: message, Recoverable: true}
}
