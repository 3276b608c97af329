// Package vocab gives types to the words that the API and the agent protocol carry as strings.
package vocab

// Tier is how capable a model a job deserves.
type Tier string

// The tiers, from the lowest.
const (
	Cheap    Tier = "cheap"
	Standard Tier = "standard"
	Capable  Tier = "capable"
)

// Known reports whether t is one of the tiers.
func (t Tier) Known() bool { return t == Cheap || t == Standard || t == Capable }

// Up returns the next tier, or the highest.
func (t Tier) Up() Tier {
	if t == Cheap {
		return Standard
	}
	return Capable
}

// ReportStatus is what an implementer claims of its work.
type ReportStatus string

// The statuses of a report.
const (
	Done             ReportStatus = "done"
	DoneWithConcerns ReportStatus = "done_with_concerns"
	NeedsContext     ReportStatus = "needs_context"
	Blocked          ReportStatus = "blocked"
	InProgress       ReportStatus = "in_progress"
)

// Severity is how much a finding matters.
type Severity string

// The severities of a finding.
const (
	Critical  Severity = "critical"
	Important Severity = "important"
	Minor     Severity = "minor"
)

// Serious reports whether a finding of this severity starts a fix round.
func (s Severity) Serious() bool { return s == Critical || s == Important }

// RunState is where a run stands.
type RunState string

// The states of a run.
const (
	RunRunning RunState = "running"
	RunPaused  RunState = "paused"
	RunWaiting RunState = "waiting"
	RunSuccess RunState = "success"
	RunPartial RunState = "partial"
	RunError   RunState = "error"
)

// Ended reports whether the run has a result.
func (s RunState) Ended() bool { return s == RunSuccess || s == RunPartial || s == RunError }

// AtRest reports whether the run has ended or waits for a person, so that following it is over.
func (s RunState) AtRest() bool { return s.Ended() || s == RunWaiting }

// Live reports whether the run takes work as soon as it has any.
func (s RunState) Live() bool { return s == RunRunning || s == RunWaiting }

// ErrorCode says why a run did not succeed.
type ErrorCode string

// The codes of a run's error.
const (
	CodeBlocked          ErrorCode = "blocked"
	CodeRetriesExhausted ErrorCode = "retries_exhausted"
	CodeRedBase          ErrorCode = "red_base"
	CodeNoChecks         ErrorCode = "no_checks"
	CodeFinalReview      ErrorCode = "final_review_failed"
	CodeTimeout          ErrorCode = "timeout"
	CodeCancelled        ErrorCode = "cancelled"
	CodeWaiting          ErrorCode = "waiting"
	CodeSetAside         ErrorCode = "set_aside"
	CodeUnfinished       ErrorCode = "unfinished"
	CodeInvalidInput     ErrorCode = "invalid_input"
	CodeFailed           ErrorCode = "failed"
)

// Origin is where a run's task came from.
type Origin string

// The origins of a task.
const (
	FromPlan   Origin = "plan"
	FromFinal  Origin = "final"
	FromUpdate Origin = "update"
	FromRevise Origin = "revise"
	FromRevert Origin = "revert"
)

// Exclusion is why a run goes on without one of its tasks.
type Exclusion string

// The exclusions.
const (
	Unselected Exclusion = "unselected"
	Reverted   Exclusion = "reverted"
)

// EditKind is what a resume makes of a task.
type EditKind string

// The kinds of edit.
const (
	Kept    EditKind = "kept"
	Changed EditKind = "changed"
	New     EditKind = "new"
	Removed EditKind = "removed"
)

// Steering is a person's command that is no move of a task. With the operations of moves, these are also the kinds of decision.
type Steering string

// The steering commands.
const (
	Tell     Steering = "tell"
	Answer   Steering = "answer"
	Revise   Steering = "revise"
	Revert   Steering = "revert"
	Take     Steering = "take"
	HandBack Steering = "hand-back"
	Adopt    Steering = "run-adopt"
	Dismiss  Steering = "run-dismiss"
)

// WaitsFor is a value of Explanation.waits_for.
type WaitsFor string

// What a task or a run waits for.
const (
	ForNothing WaitsFor = "nothing"
	ForAnswer  WaitsFor = "answer"
	ForGate    WaitsFor = "gate"
	ForPerson  WaitsFor = "person"
	ForRetry   WaitsFor = "retry"
	ForResume  WaitsFor = "resume"
	ForTasks   WaitsFor = "tasks"
	ForBase    WaitsFor = "base"
	ForWorker  WaitsFor = "worker"
	ForLost    WaitsFor = "lost"
	ForSlot    WaitsFor = "slot"
	ForRest    WaitsFor = "rest"
	ForBackoff WaitsFor = "backoff"
	ForBudget  WaitsFor = "budget"
	ForJob     WaitsFor = "job"
	ForQueue   WaitsFor = "queue"
)

// MaxMessage is the largest message of the API, in bytes. It is set by the largest plan.
const MaxMessage = 64 << 20

// MaxSlots is the most jobs that one worker may take at once.
const MaxSlots = 256
