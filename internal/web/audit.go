package web

import (
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

type auditView struct {
	frame
	Filter  *pb.ListAuditRequest
	Entries []*pb.AuditEntry
	// Older is the address of the next page, if there is one.
	Older string
}

func loadAudit(ctx context.Context, v *visit) (view, error) {
	query := v.r.URL.Query()
	field := func(name string) string { return strings.TrimSpace(query.Get(name)) }
	req := &pb.ListAuditRequest{
		RunId: field("run"), TaskId: field("task"), Actor: field("actor"), Operation: field("operation"), RefusedOnly: query.Has("refused"),
		NewestFirst: true, PageSize: maxRows, PageToken: field("page"),
	}
	res, err := v.hub.ListAudit(ctx, req)
	// A filter that names no run or task matches nothing, and its form stays.
	if err != nil && status.Code(err) != codes.NotFound {
		return nil, err
	}
	shown := &auditView{frame: v.frame("audit", "audit", "Audit log"), Filter: req, Entries: res.GetEntries()}
	if next := res.GetNextPageToken(); next != "" {
		query.Set("page", next)
		shown.Older = v.home + "/audit?" + query.Encode()
	}
	return shown, nil
}
