package query

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/hub/access"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// A page ends at either of these, so that a filter which matches little keeps no read open long.
const (
	maxAuditPage     = 1000
	maxAuditExamined = 5000
)

// ListAudit reads a page of the audit trail, which is a view of the events.
func (v *Views) ListAudit(ctx context.Context, req *pb.ListAuditRequest) (*pb.ListAuditResponse, error) {
	res, size := &pb.ListAuditResponse{}, maxAuditPage
	if req.GetPageSize() > 0 {
		size = min(size, int(req.GetPageSize()))
	}
	return res, v.Store.View(func(tx *store.Tx) error {
		if _, err := access.ProjectsOf(tx, access.Subject{RunID: req.GetRunId(), TaskID: req.GetTaskId()}); err != nil {
			return err
		}
		events, err := auditedEvents(tx, req)
		if err != nil {
			return err
		}
		projectOf, examined, bytes := projectFinder(tx), 0, 0
		var last uint64
		for event := range events {
			if len(res.GetEntries()) == size || bytes >= maxPageBytes || examined == maxAuditExamined {
				res.NextPageToken = strconv.FormatUint(last, 10)
				break
			}
			last, examined = event.GetSeq(), examined+1
			entry := report.AuditEntry(event)
			if entry == nil || !selects(req, entry) || !either(req.GetTaskKey(), event.GetTaskKey()) {
				continue
			}
			entry.Project = cmp.Or(projectOf(event), entry.GetProject())
			if either(req.GetProject(), entry.GetProject()) && workflow.Reaches(access.Caller(ctx), entry.GetProject()) {
				res.Entries, bytes = append(res.Entries, entry), bytes+proto.Size(entry)
			}
		}
		return nil
	})
}

// auditedEvents yields the events between the request's bounds, in its order. A page token is the last event examined.
func auditedEvents(tx *store.Tx, req *pb.ListAuditRequest) (iter.Seq[*pb.Event], error) {
	after, before := req.GetAfterSeq(), cmp.Or(req.GetBeforeSeq(), math.MaxUint64)
	if req.GetSince() != nil {
		after = max(after, tx.LastSeqBefore(req.GetSince().AsTime()))
	}
	if req.GetUntil() != nil {
		before = min(before, tx.LastSeqBefore(req.GetUntil().AsTime())+1)
	}
	if req.GetPageToken() != "" {
		examined, err := strconv.ParseUint(req.GetPageToken(), 10, 64)
		switch {
		case err != nil:
			return nil, errPageToken
		case req.GetNewestFirst():
			before = min(before, examined)
		default:
			after = max(after, examined)
		}
	}
	events := tx.Events(req.GetRunId(), req.GetTaskId(), after)
	if req.GetNewestFirst() {
		events = tx.EventsBefore(req.GetRunId(), req.GetTaskId(), before)
	}
	return func(yield func(*pb.Event) bool) {
		for event := range events {
			if event.GetSeq() <= after || event.GetSeq() >= before || !yield(event) {
				return
			}
		}
	}, nil
}

func selects(req *pb.ListAuditRequest, entry *pb.AuditEntry) bool {
	actor := entry.GetActor()
	return either(req.GetActor(), actor, strings.TrimPrefix(actor, engine.WorkerPrefix), entry.GetTokenName()) &&
		either(req.GetOperation(), entry.GetOperation(), entry.GetDecision()) &&
		either(req.GetRunId(), entry.GetRunId()) && (entry.GetRefused() || !req.GetRefusedOnly())
}

// either reports whether a filter is empty, or is one of the values.
func either(filter string, values ...string) bool {
	return filter == "" || slices.Contains(values, filter)
}

// projectFinder returns a function that reads each run, or task of its own, once.
func projectFinder(tx *store.Tx) func(*pb.Event) string {
	found := map[string]string{"": ""}
	return func(event *pb.Event) string {
		id := cmp.Or(event.GetRunId(), event.GetTaskId())
		if _, known := found[id]; !known {
			run, _ := store.Readable(tx, tx.Run, id)
			found[id] = cmp.Or(run.GetProject(), tx.Task(id).GetProject())
		}
		return found[id]
	}
}
