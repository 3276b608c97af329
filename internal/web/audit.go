package web

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/report"
)

type auditView struct {
	frame
	Filters     []auditFilter
	RefusedOnly bool
	Entries     []auditRow
	// Older is the address of the next page, if there is one.
	Older string
}

// auditFilter is a field of the form. It also takes a value that it does not offer.
type auditFilter struct {
	Label, Name, Hint, Value string
	Choices                  []auditChoice
}

type auditChoice struct{ Value, About string }

type auditRow struct{ *pb.AuditEntry }

// Why is the reason without the decision, which the row shows by itself.
func (row auditRow) Why() string {
	if row.GetDecision() == "" {
		return row.GetReason()
	}
	_, why, _ := strings.Cut(row.GetReason(), ": ")
	return why
}

func loadAudit(ctx context.Context, v *visit) (view, error) {
	query := v.r.URL.Query()
	field := func(name string) string { return strings.TrimSpace(query.Get(name)) }
	known, err := v.auditedIn(ctx, field("run"))
	if err != nil {
		return nil, err
	}
	req := &pb.ListAuditRequest{
		RunId: field("run"), TaskId: known.taskID(field("task")), Actor: field("actor"), Operation: field("operation"), RefusedOnly: query.Has("refused"),
		NewestFirst: true, PageSize: maxRows, PageToken: field("page"),
	}
	res, err := v.hub.ListAudit(ctx, req)
	if status.Code(err) == codes.NotFound && req.GetTaskId() != "" {
		req.TaskId, req.TaskKey = "", req.GetTaskId()
		res, err = v.hub.ListAudit(ctx, req)
	}
	// A filter that names no run matches nothing, and its form stays.
	if err != nil && status.Code(err) != codes.NotFound {
		return nil, err
	}
	shown := &auditView{frame: v.frame("audit", "audit", "Audit log"), Filters: known.filters(field), RefusedOnly: req.GetRefusedOnly()}
	for _, entry := range res.GetEntries() {
		shown.Entries = append(shown.Entries, auditRow{entry})
	}
	if next := res.GetNextPageToken(); next != "" {
		query.Set("page", next)
		shown.Older = v.home + "/audit?" + query.Encode()
	}
	return shown, nil
}

// audited is what the filters take their choices from. The runs and the entries are one page each, however long the hub's history.
type audited struct {
	runs []*pb.Run
	// tasks are those of the chosen run, and so are the entries if one is chosen.
	tasks  []*pb.Task
	latest []*pb.AuditEntry
}

func (v *visit) auditedIn(ctx context.Context, runID string) (audited, error) {
	runs, err := v.hub.ListRuns(ctx, &pb.ListRunsRequest{})
	if err != nil {
		return audited{}, err
	}
	known := audited{runs: runs.GetRuns()}
	if runID != "" {
		if known.tasks, err = v.hub.AllTasks(ctx, runID, ""); status.Code(err) == codes.NotFound {
			runID = ""
		} else if err != nil {
			return audited{}, err
		}
	}
	latest, err := v.hub.ListAudit(ctx, &pb.ListAuditRequest{RunId: runID, NewestFirst: true})
	known.latest = latest.GetEntries()
	return known, err
}

// taskID returns the hub's id for a task that is named as in the chosen run's plan, and any other name as it is.
func (a audited) taskID(name string) string {
	if i := slices.IndexFunc(a.tasks, func(task *pb.Task) bool { return task.GetPlacement().GetKey() == name }); i >= 0 {
		return a.tasks[i].GetId()
	}
	return name
}

func (a audited) filters(value func(name string) string) []auditFilter {
	var runs, tasks []auditChoice
	for _, run := range a.runs {
		runs = append(runs, auditChoice{run.GetId(), run.GetPlanName()})
	}
	for _, task := range a.tasks {
		tasks = append(tasks, auditChoice{task.GetPlacement().GetKey(), task.GetTitle()})
	}
	actors, operations := []string{engine.HubName}, report.AuditOperations()
	for _, entry := range a.latest {
		actors, operations = append(actors, entry.GetActor()), append(operations, entry.GetOperation())
	}
	return []auditFilter{
		{"Run", "run", "such as r1", value("run"), runs},
		{"Task", "task", "2, or r1-2", value("task"), tasks},
		{"Actor", "actor", "a name", value("actor"), distinctChoices(actors)},
		{"Operation", "operation", "such as reject", value("operation"), distinctChoices(operations)},
	}
}

func distinctChoices(values []string) (choices []auditChoice) {
	for _, value := range slices.Compact(slices.Sorted(slices.Values(values))) {
		choices = append(choices, auditChoice{Value: value})
	}
	return choices
}
