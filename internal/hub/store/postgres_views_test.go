//go:build postgres

package store

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/hub/store/pgtest"
)

func history(tx *Tx) {
	usage := &pb.Usage{InputTokens: 100, OutputTokens: 20, CostUsd: new(0.25)}
	tx.PutRun(&pb.Run{Id: "r1", Project: "shop", State: "success", Usage: usage, CreatedAt: &timestamppb.Timestamp{Seconds: 86400}})
	tx.PutTask(&pb.Task{Id: "r1-1", RunId: "r1", Title: "a\x00b '\\ é", Usage: usage})
	tx.PutTask(&pb.Task{Id: "t1", Project: "own", CreatedAt: &timestamppb.Timestamp{Seconds: math.MaxInt64}, Usage: &pb.Usage{InputTokens: math.NaN()}})
	tx.set(key(tasks, "t2"), []byte("\xff"))
	tx.Append(&pb.Event{RunId: "r1", TaskId: "r1-1", Kind: &pb.Event_JobFinished{JobFinished: &pb.JobFinished{
		Job: &pb.Job{Id: "j1", Kind: "implement"}, Outcome: &pb.Outcome{Agent: "claude", Usage: usage},
	}}})
	tx.Append(&pb.Event{RunId: "r1", TaskId: "r1-1", Kind: &pb.Event_Transition{Transition: &pb.Transition{Operation: "claim", From: "pending", To: "running"}}})
	tx.Append(&pb.Event{TaskId: "t1", Kind: &pb.Event_Refusal{Refusal: &pb.Refusal{Operation: "claim", Reason: "\x00"}}})
}

func (c cluster) wantHistory() {
	c.t.Helper()
	for query, want := range map[string]string{
		"SELECT concat_ws('|', id, project, state, created_at AT TIME ZONE 'UTC', input_tokens, cost_usd) FROM felloe_runs": "[[r1|shop|success|1970-01-02 00:00:00|100|0.25]]",
		"SELECT concat_ws('|', id, project, title, created_at, cost_usd) FROM felloe_tasks ORDER BY id":                     "[[r1-1|shop|a\uFFFDb '\\ é|0.25] [t1|own]]",
		"SELECT concat_ws('|', project, task_id, job_id, kind, agent, failed, output_tokens, cost_usd) FROM felloe_costs":   "[[shop|r1-1|j1|implement|claude|f|20|0.25]]",
		"SELECT concat_ws('|', seq, project, operation, to_state, reason, refused) FROM felloe_audit ORDER BY seq":          "[[2|shop|claim|running|f] [3|own|claim|\uFFFD|t]]",
	} {
		same(c.t, c.sql(query), want)
	}
}

func TestPostgresViewsFollowTheRecords(t *testing.T) {
	c := newCluster(t)
	s := c.lead(c.candidate())
	update(t, s, func(tx *Tx) { tx.PutRun(&pb.Run{Id: "r1", State: "running"}) })
	update(t, s, history)
	update(t, s, func(tx *Tx) {
		_ = tx.Try(func() error { tx.PutTask(&pb.Task{Id: "t9"}); return errors.New("refused") })
		tx.PutBrief("t1", "something else")
	})
	c.wantHistory()
	update(t, s, func(tx *Tx) { same(t, tx.Task("r1-1").GetTitle(), "a\x00b '\\ é") })

	// A row that is refused takes its record with it.
	c.sql("ALTER TABLE felloe_rows_tasks ADD CHECK (id <> 't8')")
	wantError(t, s.Update(func(tx *Tx) error { tx.PutTask(&pb.Task{Id: "t8"}); return nil }), "violates")
	same(t, c.sql(`SELECT count(*) FROM felloe_records WHERE key = 'task\000t8'`), "[[0]]")

	update(t, s, func(tx *Tx) { tx.DeleteRun(&pb.PrunedRun{Id: "r1"}); tx.DeleteEvents("r1", 10) })
	same(t, c.sql("SELECT id FROM felloe_runs UNION ALL SELECT id FROM felloe_tasks UNION ALL SELECT job_id FROM felloe_costs UNION ALL SELECT task_id FROM felloe_audit"), "[[t1] [t1]]")
}

func TestPostgresOfAnotherEncodingTakesAnyText(t *testing.T) {
	c := newCluster(t)
	c.url = c.Database("ENCODING 'EUC_JP' TEMPLATE template0")
	update(t, c.lead(c.candidate()), func(tx *Tx) { tx.PutTask(&pb.Task{Id: "t1", Title: "a\x00🙂"}) })
	same(t, c.sql("SELECT title FROM felloe_tasks"), "[[a??]]")
}

// released returns a database as a hub without views left it, with more events than one page of the migration.
func released(t *testing.T) cluster {
	c := newCluster(t)
	s := c.lead(c.candidate())
	update(t, s, func(tx *Tx) {
		history(tx)
		for range 2500 {
			tx.Append(&pb.Event{})
		}
		tx.Append(&pb.Event{Kind: &pb.Event_Steered{Steered: &pb.Steered{Operation: "last"}}})
	})
	s.Close()
	c.sql("DROP TABLE felloe_rows_runs, felloe_rows_tasks, felloe_rows_costs, felloe_rows_audit CASCADE")
	c.sql(`UPDATE felloe_records SET value = '1' WHERE key = 'format\000'`)
	return c
}

func (c cluster) storedFormat() []byte {
	return []byte(strings.Trim(c.sql(`SELECT encode(value, 'escape') FROM felloe_records WHERE key = 'format\000'`), "[]"))
}

func TestPostgresStoreWithoutViewsIsMigratedWhollyOrNotAtAll(t *testing.T) {
	c := released(t)
	untouched := func() {
		t.Helper()
		same(t, fmt.Sprint(string(c.storedFormat()), c.sql("SELECT to_regclass('felloe_rows_runs') IS NULL")), "1[[true]]")
	}
	cut := c
	cut.url = c.Cutting(c.url, "FOR SHARE", pgtest.BeforeCommit)
	_, err := cut.candidate().Lead(t.Context())
	wantNotLeading(t, "a migration that was cut off", err)
	untouched()

	deposed, _, err := c.candidate().claim(t.Context())
	expect.OK(t, err)
	wantNotLeading(t, "the migration of a deposed hub", c.database().addViews(&term{ctx: t.Context(), epoch: deposed.epoch - 1}))
	expect.OK(t, deposed.close())
	untouched()

	c.sql("CREATE TABLE felloe_audit ()")
	_, err = c.candidate().Lead(t.Context())
	wantError(t, err, "nothing was changed")
	untouched()
	c.sql("DROP TABLE felloe_audit")

	s := c.lead(c.candidate())
	expect.OK(t, c.database().addViews(s.db.(*leader).term))
	same(t, string(c.storedFormat()), "1+views")
	same(t, c.sql("SELECT seq FROM felloe_audit WHERE operation = 'last'"), "[[2504]]")
	update(t, s, func(tx *Tx) { tx.set(key(events, number(2504)), nil) })
	c.wantHistory()
	// This is all that a hub without views does before it claims the lead.
	_, err = checkFormat(c.storedFormat(), "it", nil)
	wantError(t, err, "upgrade the hub")
}

func TestPostgresAuditViewHasAnAnswersDecision(t *testing.T) {
	c := newCluster(t)
	update(t, c.lead(c.candidate()), func(tx *Tx) {
		tx.Append(&pb.Event{Actor: "dana", Kind: &pb.Event_QuestionAnswered{QuestionAnswered: &pb.Question{Decision: "reject"}}})
	})
	same(t, c.sql("SELECT actor, operation FROM felloe_audit WHERE decision = 'reject'"), "[[dana answer]]")
}
