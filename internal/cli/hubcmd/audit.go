package hubcmd

import (
	"cmp"
	"context"
	"math"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/engine"
)

// auditScreen is how many entries the table shows unless told otherwise.
const auditScreen = 100

type auditFlags struct {
	req           *pb.ListAuditRequest
	run, task     string
	since, until  cli.Moment
	limit         uint
	array, export bool
}

func auditCommand() *cobra.Command {
	f := auditFlags{req: &pb.ListAuditRequest{}}
	cmd := &cobra.Command{
		Use: "audit [TASK]", Short: "Show who did what, when and why, refusals included",
		Long: `Show who did what to which task, when and why, refusals included, oldest first.
The table holds the latest 100 entries that match; --json and --jsonl hold them all.
TASK is an id on the hub, such as r1-2, or in the plan of --run or of the latest run, such as 2.`,
		Example: `  hub audit r1-2
  hub audit --refused --since 24h
  hub audit --actor dana --operation approve
  hub audit --jsonl --after 5120 >> audit.jsonl`,
		Args: cobra.MaximumNArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.task, "task", "", "only this `TASK`, in place of the argument")
	flags.StringVar(&f.run, "run", "", "only this `RUN`")
	flags.StringVar(&f.req.Project, "project", "", "only this `PROJECT`; \".\" is this repository's")
	flags.StringVar(&f.req.Actor, "actor", "", "only what `NAME` did: a token with its workers, a worker, or hub")
	flags.StringVar(&f.req.Operation, "operation", "", "only this `OPERATION`, such as approve, reject, run-start or token-revoke")
	flags.BoolVar(&f.req.RefusedOnly, "refused", false, "only refusals")
	flags.Var(&f.since, "since", "from a time such as 2030-01-31, or a span such as 12h or 7d ago")
	flags.Var(&f.until, "until", "before such a time")
	flags.UintVar(&f.limit, "limit", 0, "only the latest `N` entries or, with --after, the next N")
	flags.Uint64Var(&f.req.BeforeSeq, "before", 0, "only entries before number `SEQ`: the page before")
	flags.Uint64Var(&f.req.AfterSeq, "after", 0, "only entries after number `SEQ`: the next page, or what is new since an export")
	flags.BoolVar(&f.array, "json", false, "print JSON")
	flags.BoolVar(&f.export, "jsonl", false, "print JSON Lines, one entry a line")
	cmd.MarkFlagsMutuallyExclusive("json", "jsonl")
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		f.task = cmp.Or(first(args), f.task)
		if !f.array && !f.export && !flags.Changed("limit") {
			f.limit = auditScreen
		}
		f.req.NewestFirst = f.limit > 0 && !flags.Changed("after")
		if err := f.resolve(ctx, hub); err != nil {
			return err
		}
		return f.print(ctx, hub)
	})
}

// resolve turns what people type into the request's ids and times.
func (f *auditFlags) resolve(ctx context.Context, hub *connection) (err error) {
	if f.since.Given() {
		f.req.Since = timestamppb.New(f.since.Before(time.Now()))
	}
	if f.until.Given() {
		f.req.Until = timestamppb.New(f.until.Before(time.Now()))
	}
	if f.req.Project, err = projectNamed(ctx, f.req.GetProject()); err != nil {
		return err
	}
	if f.task != "" {
		task, err := hub.findTask(ctx, f.run, f.task)
		f.req.TaskId = task.GetId()
		return err
	}
	run, err := hub.findRunIfNamed(ctx, f.run)
	f.req.RunId = run.GetId()
	return err
}

func (f *auditFlags) print(ctx context.Context, hub *connection) error {
	if f.export && f.limit == 0 {
		// A page at a time, since the whole trail may not fit in memory.
		return hub.auditPages(ctx, f.req, func(page []*pb.AuditEntry) (bool, error) { return true, printJSONLines(os.Stdout, page...) })
	}
	var entries []*pb.AuditEntry
	limit := int(min(cmp.Or(f.limit, math.MaxUint), math.MaxInt32-1))
	// One more than is shown tells whether there is another page.
	f.req.PageSize = int32(limit + 1)
	if err := hub.auditPages(ctx, f.req, func(page []*pb.AuditEntry) (bool, error) {
		entries = append(entries, page...)
		return len(entries) <= limit, nil
	}); err != nil {
		return err
	}
	if len(entries) > limit {
		entries = entries[:limit]
		flag := "--after"
		if f.req.GetNewestFirst() {
			flag = "--before"
		}
		defer cli.Say("there are more: give %s %d", flag, entries[limit-1].GetSeq())
	}
	slices.SortFunc(entries, func(a, b *pb.AuditEntry) int { return cmp.Compare(a.GetSeq(), b.GetSeq()) })
	switch {
	case f.export:
		return printJSONLines(os.Stdout, entries...)
	case f.array:
		return cli.PrintJSON(cli.Messages(entries))
	}
	cli.PrintTable(auditRows(entries))
	return nil
}

func (c *connection) auditPages(ctx context.Context, req *pb.ListAuditRequest, each func([]*pb.AuditEntry) (more bool, err error)) error {
	for {
		res, err := c.ListAudit(ctx, req)
		if err != nil {
			return err
		}
		req.PageToken = res.GetNextPageToken()
		if more, err := each(res.GetEntries()); err != nil || !more || req.GetPageToken() == "" {
			return err
		}
	}
}

func auditRows(entries []*pb.AuditEntry) [][]string {
	rows := [][]string{{"SEQ", "TIME", "ACTOR", "OPERATION", "ON", "RESULT", "REASON"}}
	for _, entry := range entries {
		result := entry.GetTo()
		if entry.GetRefused() {
			result = "refused"
		} else if entry.GetFrom() != "" {
			result = entry.GetFrom() + " -> " + result
		}
		actor := entry.GetActor()
		if token := entry.GetTokenName(); token != "" && actor != engine.WorkerPrefix+token {
			actor += " (" + token + ")"
		}
		rows = append(rows, []string{
			strconv.FormatUint(entry.GetSeq(), 10), cli.When(entry.GetTime()), actor, entry.GetOperation(),
			cmp.Or(entry.GetTaskId(), entry.GetRunId(), entry.GetSubject(), entry.GetProject()), result, entry.GetReason(),
		})
	}
	return rows
}
