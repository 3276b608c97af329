package store

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/report"
)

// table repeats some records in plain columns, for the views of docs/postgres.md. A row has the key of its record.
type table struct {
	name string
	of   space
	// columns are "name type", in the order of the values that project gives.
	columns []string
}

const (
	runRows = iota
	taskRows
	costRows
	auditRows
)

const usageColumns = "input_tokens float8, output_tokens float8, cost_usd float8"

var tables = [...]table{
	runRows: newTable("felloe_rows_runs", runs, "id text, project text, branch text, owner text, plan_name text, state text, error_code text, error_message text, "+
		"base text, tip text, total_tasks int, created_at timestamptz, updated_at timestamptz, "+usageColumns),
	taskRows: newTable("felloe_rows_tasks", tasks, "id text, run_id text, project text, plan_key text, title text, state text, stage text, holder text, cause text, reason text, "+
		"jobs int, created_at timestamptz, updated_at timestamptz, "+usageColumns),
	costRows: newTable("felloe_rows_costs", events, "seq bigint, run_id text, task_id text, job_id text, attempt int, kind text, tier text, agent text, worker text, "+
		"failed boolean, started_at timestamptz, ended_at timestamptz, "+usageColumns),
	auditRows: newTable("felloe_rows_audit", events, "seq bigint, at timestamptz, actor text, token_name text, role text, operation text, project text, run_id text, task_id text, "+
		"subject text, from_state text, to_state text, reason text, refused boolean, decision text"),
}

func newTable(name string, of space, columns string) table {
	return table{name, of, strings.Split("key bytea, "+columns, ", ")}
}

func (t table) names() (names []string) {
	for _, column := range t.columns {
		names = append(names, strings.Fields(column)[0])
	}
	return names
}

// A project is joined and not stored, since "hub audit" too takes it from the run or the task for as long as that is kept.
const (
	usageShown = "x.input_tokens::numeric, x.output_tokens::numeric, x.cost_usd::numeric"
	views      = `
CREATE INDEX IF NOT EXISTS felloe_rows_runs_id ON felloe_rows_runs (id);
CREATE INDEX IF NOT EXISTS felloe_rows_tasks_id ON felloe_rows_tasks (id);
CREATE INDEX IF NOT EXISTS felloe_rows_tasks_run ON felloe_rows_tasks (run_id);
CREATE INDEX IF NOT EXISTS felloe_rows_costs_run ON felloe_rows_costs (run_id);
CREATE INDEX IF NOT EXISTS felloe_rows_audit_seq ON felloe_rows_audit (seq);
CREATE INDEX IF NOT EXISTS felloe_rows_audit_run ON felloe_rows_audit (run_id);
CREATE OR REPLACE VIEW felloe_runs AS
	SELECT id, project, branch, owner, plan_name, state, error_code, error_message, base, tip, total_tasks, created_at, updated_at, ` + usageShown + `
	FROM felloe_rows_runs x;
CREATE OR REPLACE VIEW felloe_tasks AS
	SELECT x.id, run_id, coalesce(r.project, x.project) AS project, plan_key, title, x.state, stage, holder, cause, reason, jobs, x.created_at, x.updated_at, ` + usageShown + `
	FROM felloe_rows_tasks x LEFT JOIN felloe_rows_runs r ON r.id = run_id;
CREATE OR REPLACE VIEW felloe_costs AS
	SELECT seq, project, run_id, task_id, job_id, attempt, kind, tier, agent, worker, failed, started_at, ended_at, ` + usageShown + `
	FROM felloe_rows_costs x LEFT JOIN felloe_rows_runs r ON r.id = run_id;
CREATE OR REPLACE VIEW felloe_audit AS
	SELECT seq, at, actor, token_name, role, operation, coalesce(r.project, t.project, x.project) AS project, x.run_id, task_id, subject, from_state, to_state, x.reason, refused, decision
	FROM felloe_rows_audit x LEFT JOIN felloe_rows_runs r ON r.id = x.run_id LEFT JOIN felloe_rows_tasks t ON x.run_id IS NULL AND t.id = task_id`
)

// row holds a value for each column of a table.
type row = []any

// rows are those of each table.
type rows [len(tables)][]row

// project adds the rows that show a record. A damaged record has none, and holds up nothing.
func (all *rows) project(e entry, text charset) {
	tx := &Tx{}
	add := func(to int, values ...any) {
		if !tx.Failed() {
			all[to] = append(all[to], append(row{e.key}, text.fit(values)...))
		}
	}
	billed := func(to int, usage *pb.Usage, values ...any) {
		if usage == nil {
			usage = &pb.Usage{}
		}
		add(to, append(values, usage.GetInputTokens(), usage.GetOutputTokens(), usage.CostUsd)...)
	}
	switch spaceOf(e.key) {
	case runs:
		r := decode[pb.Run](tx, e.value)
		billed(runRows, r.GetUsage(), r.GetId(), r.GetProject(), r.GetBranch(), r.GetOwner(), r.GetPlanName(), r.GetState(), r.GetError().GetCode(), r.GetError().GetMessage(),
			r.GetBase(), r.GetTip(), r.GetTotalTasks(), r.GetCreatedAt(), r.GetUpdatedAt())
	case tasks:
		t := decode[pb.Task](tx, e.value)
		billed(taskRows, t.GetUsage(), t.GetId(), t.GetRunId(), t.GetProject(), t.GetPlacement().GetKey(), t.GetTitle(), t.GetState(), t.GetStage(), t.GetHolder(), t.GetCause(), t.GetReason(),
			t.GetJobs(), t.GetCreatedAt(), t.GetUpdatedAt())
	case events:
		event := decode[pb.Event](tx, e.value)
		if job, outcome := event.GetJobFinished().GetJob(), event.GetJobFinished().GetOutcome(); job != nil {
			billed(costRows, outcome.GetUsage(), int64(event.GetSeq()), event.GetRunId(), event.GetTaskId(), job.GetId(), job.GetAttempt(), job.GetKind(), job.GetTier(),
				cmp.Or(outcome.GetAgent(), job.GetAgent()), job.GetWorkerName(), outcome.GetFailure() != nil, job.GetStartedAt(), event.GetTime())
		}
		if a := report.AuditEntry(event); a != nil {
			add(auditRows, int64(a.GetSeq()), a.GetTime(), a.GetActor(), a.GetTokenName(), a.GetRole(), a.GetOperation(), a.GetProject(), a.GetRunId(), a.GetTaskId(),
				a.GetSubject(), a.GetFrom(), a.GetTo(), a.GetReason(), a.GetRefused(), a.GetDecision())
		}
	default:
	}
}

// charset is the encoding of a database's text.
type charset string

func charsetOf(conn *pgx.Conn) charset {
	return charset(conn.PgConn().ParameterStatus("server_encoding"))
}

// fit turns values into ones that PostgreSQL cannot refuse, since that would refuse the whole commit. What is empty becomes NULL.
func (c charset) fit(values row) row {
	for i, value := range values {
		switch v := value.(type) {
		case string:
			if values[i] = strings.Map(c.fitRune, v); v == "" {
				values[i] = nil
			}
		case *timestamppb.Timestamp:
			if values[i] = v.AsTime(); !v.IsValid() {
				values[i] = nil
			}
		}
	}
	return values
}

func (c charset) fitRune(r rune) rune {
	switch {
	case r != 0 && r <= unicode.MaxASCII:
		return r
	case c != "UTF8" && c != "SQL_ASCII":
		return '?'
	case r == 0:
		return unicode.ReplacementChar
	}
	return r
}

// keep returns the part of fencedWrite that keeps a table in step, and adds an array for each column to that statement's arguments.
// It leaves out what has nothing to do, since every part takes time to set up.
func (t table) keep(changed []row, deleted [][]byte, args []any) (sql string, _ []any) {
	if slices.ContainsFunc(deleted, func(at []byte) bool { return spaceOf(at) == t.of }) {
		sql = fmt.Sprintf(`, %[1]s_gone AS (DELETE FROM %[1]s WHERE key = ANY ($5::bytea[]) AND EXISTS (SELECT FROM fence))`, t.name)
	}
	if len(changed) == 0 {
		return sql, args
	}
	var arrays []string
	for i, column := range t.columns {
		array := make([]any, len(changed))
		for n, values := range changed {
			array[n] = values[i]
		}
		args = append(args, array)
		arrays = append(arrays, fmt.Sprintf("$%d::%s[]", len(args), strings.Fields(column)[1]))
	}
	names := t.names()[1:]
	return sql + fmt.Sprintf(`, %[1]s_put AS (INSERT INTO %[1]s SELECT changed.* FROM fence, unnest(%s) AS changed ON CONFLICT (key) DO UPDATE SET (%s) = (excluded.%s))`,
		t.name, strings.Join(arrays, ", "), strings.Join(names, ", "), strings.Join(names, ", excluded.")), args
}

func spaceOf(key []byte) space {
	in, _, _ := bytes.Cut(key, []byte(separator))
	return space(in)
}
