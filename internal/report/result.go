// Package report renders a run from its records and events: the result, the ledger,
// progress lines, the summary and the closing report. It does no I/O.
package report

import (
	"cmp"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// Account is the records that the result, the summary and the closing report are made from.
type Account struct {
	Run *pb.Run
	// Tasks are all that the run has, in order. Removed are those that left its plan after they had landed.
	Tasks, Removed []*pb.Task
	Decisions      []*pb.Decision
	// Outlook is for the closing report, which may be asked for while the run is held up.
	Outlook *pb.Outlook
}

func (a Account) everyTask() []*pb.Task { return slices.Concat(a.Tasks, a.Removed) }

// Result renders the account of a run for programs.
func Result(a Account, events iter.Seq[*pb.Event]) *pb.RunResult {
	run, tasks := a.Run, a.Tasks
	result := &pb.RunResult{
		Status: run.GetState(), Error: run.GetError(), Run: run.GetId(), Branch: run.GetBranch(), Commit: run.GetTip(),
		Progress: Progress(run, tasks[Current(run)]), SelfReview: selfReview(run), Usage: job.AddUsage(run.GetUsage(), nil),
		ExecutionLog: executionLog(tasks, events), Warnings: warnings(a), Todo: todo(a),
	}
	if !vocab.RunState(run.GetState()).Ended() {
		result.Status, result.Error = string(vocab.RunError), cmp.Or(run.GetError(), unfinished(run, tasks))
	}
	for _, decision := range a.Decided() {
		result.Decisions = append(result.Decisions, &pb.DecisionSummary{TaskId: decision.GetTaskPlanId(), Text: decision.GetText()})
	}
	for _, task := range a.everyTask() {
		if placement := task.GetPlacement(); planned(task) {
			summary := summarize(placement.GetPlanId(), task.GetTitle(), workflow.StateOf(task), placement.GetSkipReason())
			if summary.Alarms = summarizeAlarms(task); engine.Excluded(task) {
				summary.Excluded = new(placement.GetExcluded())
			}
			result.Tasks = append(result.Tasks, summary)
		}
		for _, change := range landedChanges(task) {
			if change.GetStatus() != "deleted" {
				result.Deliverables = append(result.Deliverables, &pb.Deliverable{
					Type: deliverableType(change.GetPath()), Path: change.GetPath(), TaskId: task.GetPlacement().GetPlanId(),
					Description: fmt.Sprintf("%s by task %s: %s", change.GetStatus(), task.GetPlacement().GetPlanId(), task.GetTitle()),
				})
			}
		}
	}
	return result
}

func planned(task *pb.Task) bool { return originOf(task) == vocab.FromPlan && !leftPlan(task) }

func summarize(id, title string, state workflow.State, skipReason string) *pb.TaskSummary {
	summary := &pb.TaskSummary{Id: id, Title: title, State: string(state)}
	if skipReason != "" {
		summary.SkipReason = &skipReason
	}
	return summary
}

// landedChanges returns a task's latest change to each file on the branch. What an update brought in or a revert put back is not the run's work.
func landedChanges(task *pb.Task) (changes []*pb.FileChange) {
	if origin := originOf(task); origin == vocab.FromUpdate || origin == vocab.FromRevert {
		return nil
	}
	seen := map[string]bool{}
	for _, part := range slices.Backward(engine.OnBranch(task)) {
		for _, change := range part.GetChanges() {
			if !seen[change.GetPath()] {
				seen[change.GetPath()], changes = true, append(changes, change)
			}
		}
	}
	return changes
}

// unfinished names the first thing that a waiting run needs of a person.
func unfinished(run *pb.Run, tasks []*pb.Task) *pb.RunError {
	if state := vocab.RunState(run.GetState()); state != vocab.RunWaiting {
		return engine.Stopped(vocab.CodeUnfinished, fmt.Sprintf("the run is %s, and its work so far is kept", state))
	}
	failure := engine.Stopped(vocab.CodeWaiting, "the run waits for a person, and its work so far is kept")
	asker, question := "the run", workflow.OpenQuestion(run)
	if i := slices.IndexFunc(tasks, engine.AwaitsPerson); i >= 0 {
		failure.TaskId = tasks[i].GetPlacement().GetPlanId()
		asker, question = "task "+failure.GetTaskId(), workflow.OpenQuestion(tasks[i])
		failure.Message = fmt.Sprintf("%s is in state %s until a person moves it.\nSee who, and how, with: hub why %s", asker, tasks[i].GetState(), vocab.ShellWord(tasks[i].GetId()))
	}
	if question != nil {
		failure.Message = fmt.Sprintf("%s asks: %s\nAnswer with: %s", asker, question.GetText(), workflow.AnswerCommand(question))
	}
	return failure
}

// Current returns the position of the task that best shows where a run is: the first that
// is under way, else the first that failed, else the next to start, else the last.
func Current(run *pb.Run) int {
	standings := run.GetStandings()[:run.GetTotalTasks()]
	for _, standing := range []pb.Standing{
		pb.Standing_STANDING_ACTIVE, pb.Standing_STANDING_WAITING, pb.Standing_STANDING_READY, pb.Standing_STANDING_FAILED, pb.Standing_STANDING_HELD,
	} {
		if position := slices.Index(standings, standing); position >= 0 {
			return position
		}
	}
	return len(standings) - 1
}

// Progress counts a run's tasks. current is the task at the position that Current gives.
func Progress(run *pb.Run, current *pb.Task) *pb.RunProgress {
	total := run.GetTotalTasks()
	completed, failed := int32(schedule.Count(run, pb.Standing_STANDING_COMPLETED)), int32(schedule.Count(run, pb.Standing_STANDING_FAILED))
	message := fmt.Sprintf("%s: %d of %d tasks completed", run.GetState(), completed, total)
	if failed > 0 {
		message += fmt.Sprintf(", %d failed", failed)
	}
	var excluded *int32
	if n := int32(schedule.Count(run, pb.Standing_STANDING_EXCLUDED)); n > 0 {
		excluded, message = &n, message+fmt.Sprintf(", %d left out", n)
	}
	return &pb.RunProgress{
		ExcludedTasks: excluded, TotalTasks: total, CompletedTasks: completed, FailedTasks: failed, Percentage: percentage(completed, total),
		CurrentTaskId: current.GetPlacement().GetPlanId(), LastUpdated: run.GetUpdatedAt(), Message: message,
	}
}

func selfReview(run *pb.Run) *pb.SelfReview {
	final := run.GetFinalReview()
	switch {
	case final == nil && vocab.RunState(run.GetState()) == vocab.RunSuccess && schedule.Count(run, pb.Standing_STANDING_EXCLUDED) > 0:
		return &pb.SelfReview{Passed: true, Summary: "Every task was left out or already marked done, so nothing was reviewed."}
	case final == nil && vocab.RunState(run.GetState()) == vocab.RunSuccess:
		return &pb.SelfReview{Passed: true, Summary: "Every task was already marked done, so nothing was run or reviewed."}
	case final == nil || run.GetFinalCommit() != run.GetTip():
		return &pb.SelfReview{Summary: "The final review has not judged this commit."}
	}
	review := &pb.SelfReview{Passed: engine.Passes(final) && engine.Missing(run) == 0, Summary: final.GetSummary()}
	for _, verdict := range final.GetCriteria() {
		review.AcChecked = append(review.AcChecked, verdict.GetId())
	}
	return review
}

// Refused is the result of a run that could not be started or followed.
func Refused(code vocab.ErrorCode, cause error, now time.Time) *pb.RunResult {
	message := strings.ToValidUTF8(cause.Error(), "\uFFFD")
	return &pb.RunResult{
		Status: string(vocab.RunError), Error: &pb.RunError{Code: string(code), Message: message, Recoverable: code != vocab.CodeInvalidInput},
		Progress: &pb.RunProgress{LastUpdated: timestamppb.New(now), Message: message}, SelfReview: &pb.SelfReview{}, Usage: &pb.Usage{},
	}
}

// DryRun is the result of reading a plan and running nothing.
func DryRun(plan *pb.Plan, graph *schedule.Graph, now time.Time) *pb.RunResult {
	const summary = "dry run: the plan was read, and nothing was run"
	result := &pb.RunResult{
		Status: string(vocab.RunSuccess), SelfReview: &pb.SelfReview{Summary: summary}, Usage: &pb.Usage{},
		Progress: &pb.RunProgress{TotalTasks: int32(len(plan.GetTasks())), LastUpdated: timestamppb.New(now), Message: summary},
	}
	for position, task := range plan.GetTasks() {
		state, node := workflow.Submitted, graph.Nodes[position]
		remark := fmt.Sprintf("layer %d, %s tier", node.Layer, node.Tier)
		if task.GetDone() {
			state, remark = workflow.Completed, "not run: "+cmp.Or(task.GetSkipReason(), "it is done")
			result.Progress.CompletedTasks++
		}
		result.Tasks = append(result.Tasks, summarize(task.GetId(), task.GetTitle(), state, task.GetSkipReason()))
		result.ExecutionLog = append(result.ExecutionLog, &pb.LogEntry{
			TaskId: task.GetId(), Action: "plan", Result: skipped, Timestamp: timestamppb.New(now),
			Detail: fmt.Sprintf("%s (%s)", task.GetTitle(), remark),
		})
	}
	result.Progress.Percentage = percentage(result.GetProgress().GetCompletedTasks(), result.GetProgress().GetTotalTasks())
	return result
}

// percentage rounds to the nearest whole number, but says 100 only when all is done.
func percentage(completed, total int32) int32 {
	if completed == total {
		return 100
	}
	return min(99, (200*completed+total)/(2*total))
}

// deliverableType goes by a file's name, and takes what it does not know for code.
func deliverableType(file string) string {
	name := strings.ToLower(path.Base(file))
	switch cmp.Or(path.Ext(name), name) {
	case ".md", ".mdx", ".markdown", ".rst", ".adoc", ".txt", ".pdf", ".doc", ".docx", ".tex", "readme", "license", "changelog":
		return "document"
	case ".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".toml", ".xml", ".csv", ".tsv", ".parquet", ".xlsx", ".sqlite", ".db":
		return "data"
	case ".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".ico", ".mp3", ".mp4", ".woff", ".woff2", ".ttf",
		".zip", ".tar", ".gz", ".tgz", ".jar", ".whl", ".wasm", ".bin", ".exe", ".so", ".lock", ".sum":
		return "artifact"
	}
	return "code"
}
