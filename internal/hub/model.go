package hub

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// modelPrefix has a colon, so that no token can have such a name.
const modelPrefix = "mcp:"

// LentToModel returns who a model is that calls with a person's token. It acts under a name of its own, and never as the superuser.
func LentToModel(person *pb.Identity) *pb.Identity {
	model := proto.CloneOf(person)
	model.Name, model.Roles = modelPrefix+person.GetName(), nil
	for _, role := range person.GetRoles() {
		if workflow.Role(role) == workflow.Superuser {
			model.Roles = append(model.Roles, string(workflow.Operator), string(workflow.AnyAgent))
		} else {
			model.Roles = append(model.Roles, role)
		}
	}
	model.Roles = slices.Compact(slices.Sorted(slices.Values(model.GetRoles())))
	return model
}

// tokenOf returns the name of the token that a caller presents. Runs and streams belong to that, whoever makes the calls.
func tokenOf(caller string) string { return strings.TrimPrefix(caller, modelPrefix) }
