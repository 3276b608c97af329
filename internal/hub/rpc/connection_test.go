package rpc

import (
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/client"
	"github.com/felloe-hq/felloe/internal/expect"
)

func TestOnlyAPageThatWasOpenWhileItsTokenWorkedIsRefusedWithoutARecord(t *testing.T) {
	w := newWorld(t)
	open := w.as("dana", "owner.reader")
	expect.Must(open.GetIdentity(w.ctx, &pb.GetIdentityRequest{}))
	expect.Must(w.admin.RevokeToken(w.ctx, &pb.RevokeTokenRequest{Name: "dana"}))
	for _, try := range []struct {
		over     *client.Client
		header   string
		recorded int
	}{{open, auth.PageHeader, 0}, {w.dial(open.Token), auth.PageHeader, 1}, {open, "other", 2}} {
		w.refused(second(try.over.ListRuns(metadata.AppendToOutgoingContext(w.ctx, try.header, "open"), &pb.ListRunsRequest{})), codes.Unauthenticated, "revoked")
		if got := w.audit(&pb.ListAuditRequest{RefusedOnly: true}); len(got) != try.recorded {
			t.Errorf("got %v, want %d refusals", got, try.recorded)
		}
	}
}
