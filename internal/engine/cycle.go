package engine

import (
	"cmp"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/mergeq"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// consequence is what must happen to a task. The rules that return one have already updated its record.
type consequence struct {
	// Events have only their kind set. They come before the moves.
	Events []*pb.Event
	Moves  []workflow.Move
	// closed are the findings that a re-review has just closed, for the record of its round.
	closed []*pb.Finding
}

func (d *consequence) move(op workflow.Operation, role workflow.Role, reason string) {
	d.Moves = append(d.Moves, workflow.Move{Op: op, Role: role, Reason: reason})
}

func (d *consequence) warn(text string) { d.Events = append(d.Events, Warning(text)) }

func (d *consequence) fail(cause workflow.Cause, reason string) {
	d.Moves = append(d.Moves, workflow.Move{Op: workflow.Fail, Role: workflow.Hub, Cause: cause, Reason: reason})
}

// sendBack returns a task to the queue from wherever it is.
func (d *consequence) sendBack(reason string) {
	d.fail(workflow.Unexplained, reason)
	d.move(workflow.Retry, workflow.Hub, reason)
}

// started reports whether a run's task has been claimed, or set to run ahead, since it was last returned to the schedule.
func started(task *pb.Task) bool {
	return task.GetCycle().GetBase() != "" && !task.GetCycle().GetRequeued() && !heldAhead(task)
}

// requeue makes a retried task that still needs an implementer wait for the tasks before it, which a resume retries too.
func requeue(task *pb.Task) {
	task.Cycle.Requeued = !task.GetCycle().GetHeadStands() && task.GetPlacement().GetOrigin() == string(vocab.FromPlan)
}

// Need is the job that a task or a run needs next. The zero Need is none.
type Need struct {
	Kind  job.Kind
	Round int32
	// Commit and Base are empty for jobs that write code, which get theirs from claim.
	Commit, Base string
}

// MetBy reports whether an open job is the one needed.
func (n Need) MetBy(j *pb.Job, task *pb.Task) bool {
	return n.Kind == job.KindOf(j) && n.Round == j.GetRound() && subjectOf(n.Kind, task) == job.SubjectOf(j) &&
		(n.Kind.Writes() || n.Commit == j.GetCommit() && n.Base == j.GetBase())
}

// needOf returns the job that an admitted task needs. candidate is its entry in the merge queue, if any.
func needOf(task *pb.Task, candidate *pb.Candidate, settings *pb.RunSettings) Need {
	c := task.GetCycle()
	need := Need{Round: c.GetRound()}
	switch workflow.StateOf(task) {
	case workflow.Submitted, workflow.Running:
		need.Kind = job.Implement
		if len(c.GetOpen()) > 0 && implemented(task) {
			need.Kind = job.Fix
		}
	case workflow.Review:
		need.Commit, need.Base = c.GetHead(), c.GetBase()
		switch {
		case c.GetGreenCommit() != c.GetHead():
			need.Kind = job.Check
		case probeDue(c):
			need.Kind = job.Probe
		case proven(task):
			// The workflow leaves its approval to a person.
			return Need{}
		case c.GetReviewedCommit() == "":
			need.Kind, need.Base = job.Review, cmp.Or(c.GetStageBase(), c.GetBase())
		default:
			need.Kind, need.Base = job.Rereview, c.GetReviewedCommit()
		}
	case workflow.Approved:
		switch {
		case mergeq.ToBuild(candidate):
			need.Kind, need.Commit, need.Base = job.Commit, candidate.GetHead(), candidate.GetOnto()
		case candidate.GetVerdict() == pb.Verdict_VERDICT_UNCHECKED:
			need.Kind, need.Commit, need.Base = job.Check, candidate.GetCommit(), c.GetBase()
			if settings.GetAllowRedBase() {
				// A test that has been mended since the task began is no longer excused.
				need.Base = candidate.GetOnto()
			}
		default:
			return Need{}
		}
	default:
		return Need{}
	}
	return need
}

// implemented reports whether there is work of the task's present stage to mend.
func implemented(task *pb.Task) bool {
	c := task.GetCycle()
	if len(task.GetDeliverables()) > 0 {
		return c.GetReport() != nil || c.GetRound() > 0
	}
	return c.GetHead() != "" || vocab.Origin(task.GetPlacement().GetOrigin()) == vocab.FromFinal
}

// escalatedRounds is how many of the last fix rounds use a model one tier up.
const escalatedRounds = 2

// tierOf returns the tier for one of a task's jobs; task is nil for a run's own.
func tierOf(task *pb.Task, need Need, settings *pb.RunSettings) vocab.Tier {
	tier := cmp.Or(vocab.Tier(task.GetPlacement().GetTier()), vocab.Standard)
	if need.Kind == job.Fix && need.Round > 0 && need.Round > settings.GetMaxFixRounds()-escalatedRounds {
		return tier.Up()
	}
	return need.Kind.Tier(tier)
}

// HasWork reports whether a task has commits of its own, finished or not.
func HasWork(c *pb.Cycle) bool { return c.GetHead() != "" || c.GetCheckpoint() != "" }

// claim builds a task on the tip unless it has commits already or runs ahead, and returns the commit that work goes on from.
func claim(task *pb.Task, tip string) string {
	c := task.GetCycle()
	if !HasWork(c) && !IsAhead(task) {
		c.Base = tip
	}
	c.HeadStands, c.Requeued = false, false
	return cmp.Or(c.GetCheckpoint(), c.GetHead(), c.GetBase())
}

// proven reports whether the checks were green and the review passed, both for the task's exact commit.
func proven(task *pb.Task) bool {
	c := task.GetCycle()
	return c.GetHeadStands() && c.GetGreenCommit() == c.GetHead() && !probeDue(c) && c.GetPassedCommit() == c.GetHead()
}

// proceed makes the next moves that recorded evidence already justifies, so that no finished job runs again.
// The caller asks again until there are none.
func proceed(task *pb.Task, machine workflow.Machine) consequence {
	var d consequence
	switch state := workflow.StateOf(task); {
	case heldAhead(task) || machine.GateAhead(task) != nil:
	case state == workflow.Submitted && unjudged(task):
		reason := "no agent wrote it, so it needs no review; the merge queue checks it"
		d.Moves = []workflow.Move{{Op: workflow.SetState, To: workflow.Approved, Role: workflow.Hub, Reason: reason}}
	case state == workflow.Submitted && task.GetCycle().GetHeadStands():
		d.move(workflow.Claim, workflow.Hub, "its work is already done")
		d.move(workflow.Submit, workflow.Hub, "its work is already done")
	case state == workflow.Review && proven(task) && machine.Permits(workflow.Approve, workflow.PM):
		verdict := "review passed"
		if len(task.GetCycle().GetParked()) > 0 {
			verdict = "review closed with parked findings"
		}
		d.move(workflow.Approve, workflow.PM, "checks green and "+verdict+" on "+task.GetCycle().GetHead())
	case state == workflow.Approved && machine.NextStage(task) != nil:
		reason := "on to stage " + machine.NextStage(task).GetName()
		d.Moves = []workflow.Move{{Op: workflow.Advance, Role: workflow.PM, Reason: reason, Delivered: closeStage(task.GetCycle())}}
	}
	return d
}

// AwaitsPerson reports whether a task that proceed has left alone stays until someone answers it or moves it.
func AwaitsPerson(task *pb.Task) bool {
	state := workflow.StateOf(task)
	return workflow.OpenQuestion(task) != nil || task.GetCycle().GetTakenBy() != "" || state.Added() || state == workflow.Review && proven(task)
}

// refresh gives a failed task fresh budgets, keeping its commits.
func refresh(task *pb.Task, settings *pb.RunSettings) {
	c := task.GetCycle()
	c.Round, c.RoundBase, c.Repairs, c.Asked = 0, "", 0, 0
	if c.GetHead() != "" && len(c.GetOpen()) > 0 && !c.GetHeadStands() && settings.GetMaxFixRounds() > 0 {
		startRound(c)
	}
}
