package report

import (
	"fmt"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/dispatch"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// Surroundings are what a task's explanation may look at. Run is nil for a task of its own.
type Surroundings struct {
	Run     *pb.Run
	Machine func(*pb.Task) workflow.Machine
	// Task and TaskAt find another task of the run, by its id or its position.
	Task   func(id string) *pb.Task
	TaskAt func(position int) *pb.Task
	Job    func(id string) *pb.Job
	Fleet  dispatch.Fleet
	// Unattended means that the hub is a local one, and that no "hub run" lends it a worker for this run.
	Unattended bool
	// Caller, if set, is advised only of commands that it may use. CallerOwns is the owner of the runs that it starts.
	Caller     *pb.Identity
	CallerOwns string
}

func byItself(what vocab.WaitsFor, command, format string, args ...any) *pb.Explanation {
	return &pb.Explanation{WaitsFor: string(what), Reason: fmt.Sprintf(format, args...), Command: command}
}

func byPerson(what vocab.WaitsFor, command, format string, args ...any) *pb.Explanation {
	explanation := byItself(what, command, format, args...)
	explanation.NeedsPerson = true
	return explanation
}

const sameFlags = "with the flags that it had"

// Explain says what a task waits for, and the command that moves it.
func Explain(task *pb.Task, s Surroundings) *pb.Explanation {
	run, id, state := s.Run, vocab.ShellWord(task.GetId()), workflow.StateOf(task)
	runState := vocab.RunState(run.GetState())
	switch question := workflow.OpenQuestion(task); {
	case run.GetSetAside() && !runState.Ended():
		return s.explainStop()
	case task.GetPlacement().GetRemoved() != nil && task.GetPlacement().GetPosition() < 0 && len(engine.OnBranch(task)) > 0 && !engine.Excluded(task):
		return s.byOperator(vocab.ForNothing, "hub revert "+id, "It left the plan after it had landed, so its code stays on %s until it is reverted.", run.GetBranch())
	case engine.Excluded(task) && workflow.Cause(task.GetCause()) == workflow.Reverted:
		return s.explainReverted(task)
	case state == workflow.Completed && task.GetCycle().GetLandedCommit() != "":
		return byItself(vocab.ForNothing, "hub fetch "+run.GetId(), "It is completed, and landed on %s as %s.", run.GetBranch(), short(task.GetCycle().GetLandedCommit()))
	case closedUnlanded(task):
		return byItself(vocab.ForNothing, "hub task show "+id, "%s", joined(": ", "A person closed it without landing it", task.GetReason()))
	case state == workflow.Completed:
		return byItself(vocab.ForNothing, "hub task show "+id, "%s", joined(": ", "It is completed", task.GetReason()))
	case task.GetPlacement().GetPosition() < 0 && vocab.Origin(task.GetPlacement().GetOrigin()) != vocab.FromPlan:
		return byItself(vocab.ForNothing, "hub task show "+id, "The plan has changed since the final review that called for it, so it is no longer needed.")
	case task.GetPlacement().GetPosition() < 0:
		return s.byOperator(vocab.ForResume, s.runAgain(), "It is no longer in the plan. Put it back, and give the run's command again, %s.", sameFlags)
	case engine.Excluded(task):
		return s.byOperator(vocab.ForResume, s.runAgain(), "The run was told with --tasks to leave it out. Give the run's command again without that flag.")
	case task.GetCycle().GetTakenBy() != "":
		var first string
		if s.footingIsToLand(task) {
			first = fmt.Sprintf(" It is built on task %s, which must land first.", s.footingOf(task))
		}
		return s.byOperator(vocab.ForPerson, "hub hand-back "+id, "%s has taken it from its agents. It goes on when it is handed back, from the folder that has its work.%s", task.GetCycle().GetTakenBy(), first)
	case question != nil:
		return s.explainQuestion(task, question)
	case state == workflow.Failed && !s.stoppedWithRun(task):
		return s.explainFailure(task)
	case run == nil || engine.AwaitsPerson(task) || claimedByHand(task):
		return s.explainMove(task)
	case runState.Ended() && s.lacking(task) != nil:
		return s.behind(s.lacking(task), vocab.ForTasks, "It is skipped, since it needs")
	case runState.Ended() && engine.Cancelled(task):
		return s.offering(s.explainStop(), task, retry())
	case !runState.Live():
		return s.explainStop()
	case task.GetJobId() != "":
		j := s.Job(task.GetJobId())
		explanation := s.explainJob(task, j)
		if s.footingIsToLand(task) {
			explanation.Reason = fmt.Sprintf("It runs ahead, on the green commit of task %s, and lands only after that. %s", s.footingOf(task), explanation.GetReason())
		}
		if job.KindOf(j) == job.Commit {
			explanation.Reason = fmt.Sprintf("It is in the merge queue, where a worker makes its commit on top of %s. %s", short(j.GetBase()), explanation.GetReason())
		}
		return explanation
	case engine.IsAhead(task):
		explanation := s.explainOrder(task)
		explanation.Reason = fmt.Sprintf("It ran ahead on task %s, and its work is kept. %s", s.footingOf(task), explanation.GetReason())
		return explanation
	case state == workflow.Approved:
		if front := s.Task(run.GetQueue()[0].GetTaskId()); front.GetId() != task.GetId() {
			return s.behind(front, vocab.ForQueue, "It is in the merge queue, behind")
		}
		return byItself(vocab.ForQueue, "hub watch "+run.GetId(), "It is first in the merge queue, and is being merged.")
	}
	return s.explainOrder(task)
}

func claimedByHand(task *pb.Task) bool {
	return workflow.StateOf(task) == workflow.Running && task.GetJobId() == ""
}

// explainQuestion takes a nil task for the gate at the end of a run.
func (s Surroundings) explainQuestion(task *pb.Task, question *pb.Question) *pb.Explanation {
	if question.GetGate() != "" {
		return s.unless(s.MayAnswer(task, question), string(workflow.Superuser),
			byPerson(vocab.ForGate, workflow.AnswerCommand(question), "The gate before %s waits for %s: %s", question.GetGate(), workflow.Superuser, question.GetText()))
	}
	return s.byMove(workflow.Revive, task,
		byPerson(vocab.ForAnswer, workflow.AnswerCommand(question), "It waits for an answer from %s: %s", s.Machine(task).Entitled(task, workflow.Revive), question.GetText()))
}

// explainStop is for a run that is set aside, paused, or has ended without success.
func (s Surroundings) explainStop() *pb.Explanation {
	run := s.Run
	switch ended := vocab.RunState(run.GetState()).Ended(); {
	case run.GetSetAside() && !ended:
		return s.byOperator(vocab.ForResume, "hub resume "+run.GetId(), "The %s.", run.GetError().GetMessage())
	case s.endedByTask():
		return s.behind(s.blocked(), vocab.ForTasks, "The run has ended because of")
	case ended:
		return s.byOperator(vocab.ForResume, s.runAgain(), "Run %s has ended: %s\nTo go on, give its command again, %s.", run.GetId(), run.GetError().GetMessage(), sameFlags)
	case s.Unattended:
		return s.byOperator(vocab.ForResume, s.runAgain(), "Run %s is paused. Give its command again, %s.", run.GetId(), sameFlags)
	}
	return s.byOperator(vocab.ForResume, "hub resume "+run.GetId(), "Run %s is paused.", run.GetId())
}

// endedByTask reports whether a run's error only repeats that one of its tasks is blocked.
func (s Surroundings) endedByTask() bool {
	code := vocab.ErrorCode(s.Run.GetError().GetCode())
	return (code == vocab.CodeBlocked || code == vocab.CodeRetriesExhausted) && !s.Run.GetSetAside() && s.blocked() != nil
}

// blocked returns the first task that has failed and holds the run up, or nil.
func (s Surroundings) blocked() *pb.Task {
	for position, standing := range s.Run.GetStandings() {
		if standing != pb.Standing_STANDING_FAILED {
			continue
		}
		if task := s.TaskAt(position); !s.stoppedWithRun(task) {
			return task
		}
	}
	return nil
}

// stoppedWithRun reports whether a task has no trouble of its own, but for its run having ended.
func (s Surroundings) stoppedWithRun(task *pb.Task) bool {
	return engine.Cancelled(task) && vocab.RunState(s.Run.GetState()).Ended()
}

func (s Surroundings) footingIsToLand(task *pb.Task) bool {
	return engine.IsAhead(task) && s.Task(task.GetCycle().GetAhead().GetTaskId()).GetCycle().GetLandedCommit() == ""
}

func (s Surroundings) footingOf(task *pb.Task) string {
	return s.Task(task.GetCycle().GetAhead().GetTaskId()).GetPlacement().GetKey()
}

// explainReverted leads to the commit that takes the task out, as long as that has not landed.
func (s Surroundings) explainReverted(task *pb.Task) *pb.Explanation {
	for position := int(s.Run.GetTotalTasks()); position < len(s.Run.GetStandings()); position++ {
		other := s.TaskAt(position)
		if purpose := other.GetPurpose(); purpose.GetReverts() != "" && purpose.GetTaskId() == task.GetId() && workflow.StateOf(other) != workflow.Completed {
			return s.behind(other, vocab.ForTasks, "It is being reverted by")
		}
	}
	if len(engine.OnBranch(task)) > 0 {
		return byItself(vocab.ForNothing, "hub status "+s.Run.GetId(), "Its revert was closed without landing, so its code is still on %s.", s.Run.GetBranch())
	}
	if task.GetPlacement().GetPosition() < 0 {
		return byItself(vocab.ForNothing, "hub task show "+vocab.ShellWord(task.GetId()), "It has left the plan, and was reverted: %s", task.GetReason())
	}
	explanation := byPerson(vocab.ForRetry, moveCommand(workflow.Retry, task), "It was reverted, and stays out until it is retried: %s", task.GetReason())
	return s.offering(s.byMove(workflow.Retry, task, explanation), task, retry())
}

func (s Surroundings) explainFailure(task *pb.Task) *pb.Explanation {
	own := slices.DeleteFunc(s.Machine(task).Onward(task), func(op workflow.Operation) bool { return !op.Added() })
	moves := append([]*pb.OfferedMove{retry()}, s.legalMoves(task, own)...)
	advised := s.advised(task, moves)
	explanation := byPerson(vocab.ForRetry, moveCommand(advised, task), "%s", joined("\n", joined(": ", "It has failed", task.GetReason()), suggestionFor(s.Run, task)))
	if engine.HasWork(task.GetCycle()) && s.operates() {
		explanation.Reason += fmt.Sprintf("\nA retry goes on from its commits, with fresh budgets. Or mend them yourself: \"hub fetch %s\", commit, and \"hub hand-back %[1]s\".", vocab.ShellWord(task.GetId()))
	}
	return s.offering(s.byMove(advised, task, explanation), task, moves...)
}

// suggestionFor returns what a run's error suggests for a task, less the task's reason, which the reader has had.
func suggestionFor(run *pb.Run, task *pb.Task) string {
	if run.GetError().GetTaskId() != task.GetPlacement().GetPlanId() {
		return ""
	}
	return strings.TrimSuffix(run.GetError().GetSuggestion(), ": "+OneLine(task.GetReason()))
}

// explainOrder is for a task that the schedule holds or skips.
func (s Surroundings) explainOrder(task *pb.Task) *pb.Explanation {
	run, standings := s.Run, s.Run.GetStandings()
	blocked := s.blocked()
	if blocked != nil && !run.GetSettings().GetAllowPartial() {
		return s.behind(blocked, vocab.ForTasks, "Nothing new starts because of")
	}
	if !run.GetBaseChecked() && run.GetJobId() != "" {
		explanation := s.explainJob(nil, s.Job(run.GetJobId()))
		explanation.WaitsFor, explanation.Reason = string(vocab.ForBase), "No task starts before the checks have run on the base. "+explanation.GetReason()
		return explanation
	}
	skipped := standings[task.GetPlacement().GetPosition()] == pb.Standing_STANDING_SKIPPED
	if other := s.hindrance(task, skipped, map[string]bool{}); other != nil {
		return s.behind(other, vocab.ForTasks, "It waits for")
	}
	if skipped && blocked != nil {
		return s.behind(blocked, vocab.ForTasks, "It is skipped, since half or more of an earlier layer failed, beginning with")
	}
	// What is left is work that moves the tip which the task is to start from: an update, a final fix, a revision, a revert, or the mending of a red base.
	if added := slices.Index(standings[run.GetTotalTasks():], pb.Standing_STANDING_ACTIVE); added >= 0 {
		return s.behind(s.TaskAt(int(run.GetTotalTasks())+added), vocab.ForTasks, "It is to start from the work of")
	}
	if len(run.GetQueue()) > 0 {
		return s.behind(s.Task(run.GetQueue()[0].GetTaskId()), vocab.ForBase, "The base is checked after the merge queue has decided on")
	}
	return byItself(vocab.ForTasks, "hub status "+run.GetId(), "The schedule has yet to admit it.")
}

// lacking returns the task, reverted or not selected, for want of which a task is skipped.
func (s Surroundings) lacking(task *pb.Task) *pb.Task {
	if s.Run.GetStandings()[task.GetPlacement().GetPosition()] != pb.Standing_STANDING_SKIPPED {
		return nil
	}
	if other := s.hindrance(task, true, map[string]bool{}); engine.Excluded(other) {
		return other
	}
	return nil
}

// behind explains a task by another, since what moves that one moves both.
func (s Surroundings) behind(other *pb.Task, what vocab.WaitsFor, lead string) *pb.Explanation {
	explanation := Explain(other, s)
	explanation.WaitsFor, explanation.Moves = string(what), nil
	explanation.Reason = fmt.Sprintf("%s task %s, %s. As for that one:\n%s", lead, other.GetPlacement().GetKey(), OneLine(other.GetTitle()), explanation.GetReason())
	return explanation
}

// hindrance follows a task's edges to one that holds it up and is not itself merely held.
func (s Surroundings) hindrance(task *pb.Task, skipped bool, seen map[string]bool) *pb.Task {
	for _, edge := range task.GetPlacement().GetEdges() {
		if seen[edge.GetKey()] || skipped && !edge.GetNeeded() {
			continue
		}
		seen[edge.GetKey()] = true
		other := s.Task(schedule.TaskID(s.Run, edge.GetKey()))
		switch standing := s.Run.GetStandings()[other.GetPlacement().GetPosition()]; {
		case (standing == pb.Standing_STANDING_FAILED || standing == pb.Standing_STANDING_EXCLUDED) && skipped:
			return other
		case skipped && standing != pb.Standing_STANDING_SKIPPED:
		case standing == pb.Standing_STANDING_READY, !schedule.Unstarted(standing) && !workflow.StateOf(other).Finished() && !engine.Excluded(other):
			return other
		default:
			if further := s.hindrance(other, skipped, seen); further != nil {
				return further
			}
		}
	}
	return nil
}
