package rpc

import (
	"testing"

	"google.golang.org/grpc/codes"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/client"
	"github.com/felloe-hq/felloe/internal/expect"
)

func TestAModelWithASuperusersTokenAdministersNothingAndEndsWithTheToken(t *testing.T) {
	w := newWorld(t)
	model := expect.Must(client.New(client.Config{Token: w.as("dana", "owner.superuser").Token, LentTo: auth.Model}))
	defer model.Close()
	w.refused(second(model.CreateToken(w.ctx, &pb.CreateTokenRequest{Name: "wider", Roles: []string{"owner.superuser"}})), codes.PermissionDenied, `"mcp:dana" lacks a role`)
	w.refused(second(w.join(model)), codes.PermissionDenied, "lacks a role")

	watch := expect.Must(model.WatchEvents(w.ctx, &pb.WatchEventsRequest{Follow: true}))
	expect.Must(watch.Recv())
	expect.Must(w.admin.RevokeToken(w.ctx, &pb.RevokeTokenRequest{Name: "dana"}))
	w.refused(ending(watch.Recv), codes.Unauthenticated, `"dana" was revoked`)
}
