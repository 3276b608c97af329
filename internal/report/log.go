package report

import (
	"cmp"
	"iter"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// The results of a log entry.
const (
	succeeded = "success"
	failed    = "fail"
	skipped   = "skipped"
)

func resultWord(ok bool) string {
	if ok {
		return succeeded
	}
	return failed
}

// executionLog has an entry for each attempt, and for a check job one for each check.
func executionLog(tasks []*pb.Task, events iter.Seq[*pb.Event]) []*pb.LogEntry {
	planIDs := make(map[string]string, len(tasks))
	for _, task := range tasks {
		planIDs[task.GetId()] = task.GetPlacement().GetPlanId()
	}
	var log []*pb.LogEntry
	for event := range Entries(events) {
		finished := event.GetJobFinished()
		add := func(action, result, detail string) {
			log = append(log, &pb.LogEntry{
				TaskId: cmp.Or(planIDs[event.GetTaskId()], event.GetTaskKey()), StepIndex: finished.GetJob().GetStepIndex(),
				Action: action, Result: result, Detail: detail, Timestamp: event.GetTime(),
			})
		}
		checks := finished.GetOutcome().GetChecks().GetResults()
		switch {
		case event.GetTaskSkipped() != nil:
			add("skip", skipped, event.GetTaskSkipped().GetReason())
		case len(checks) > 0:
			for _, check := range checks {
				detail := checkVerdict(check)
				if !check.GetPassed() {
					detail += "\n" + check.GetOutput()
				}
				add("check: "+check.GetName(), resultWord(check.GetPassed()), detail)
			}
		case finished != nil && !routine(finished.GetOutcome()):
			verdict := event.Verdict()
			add(finished.GetJob().GetKind(), resultWord(verdict.Effect == Passed || verdict.Effect == Unruled), verdict.Detail)
		}
	}
	return log
}

// routine reports whether an outcome is only a commit that was made, which the landing tells of.
func routine(outcome *pb.Outcome) bool {
	return outcome.GetCommitted() != nil && outcome.GetCommit() != ""
}
