package workflow

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// Role is "agent.<name>" for a program, or "<organisation>.<name>" for a person.
type Role string

// The roles of the built-in stages.
const (
	Requirement Role = "agent.requirement"
	Design      Role = "agent.design"
	Develop     Role = "agent.develop"
	Test        Role = "agent.test"
	Deploy      Role = "agent.deploy"
)

// The roles that the hub gives a meaning.
const (
	PM        Role = "agent.pm"
	MainAgent Role = "agent.main_agent"
	// Worker takes jobs. The hub makes the moves that their results call for.
	Worker    Role = "agent.worker"
	Superuser Role = "owner.superuser"
	// Operator starts and steers runs.
	Operator Role = "owner.operator"
	// Reader may look, and change nothing.
	Reader Role = "owner.reader"
	// AnyAgent stands for every role of a program but Worker. No token can have it: the hub gives it to a model that is lent the superuser's.
	AnyAgent Role = "agent.*"
	// Hub is the role of the moves that the hub makes on its own account.
	Hub Role = "hub"
)

// BuiltIn reports whether the role has a meaning with no workflow of a project's.
func (r Role) BuiltIn() bool {
	return slices.Contains(stageRoles, r) || slices.Contains([]Role{PM, MainAgent, Worker, Superuser, Operator, Reader}, r)
}

var rolePattern = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,39}\.[a-z][a-z0-9_-]{0,39}$`)

// ParseRole reads a role's name. "worker" is short for Worker.
func ParseRole(name string) (Role, error) {
	if name == "worker" {
		return Worker, nil
	}
	if !rolePattern.MatchString(name) {
		return "", fmt.Errorf("%q is not a role: use worker, or a name such as %s, %s or %s", name, Develop, Operator, Superuser)
	}
	return Role(name), nil
}

// Holds reports whether who has one of the roles. A superuser has them all.
func Holds(who *pb.Identity, roles ...Role) bool {
	return slices.ContainsFunc(who.GetRoles(), func(held string) bool {
		return Role(held) == Superuser || slices.ContainsFunc(roles, Role(held).standsFor)
	})
}

func (r Role) standsFor(other Role) bool {
	return r == other || r == AnyAgent && other != Worker && strings.HasPrefix(string(other), "agent.")
}

// Reaches reports whether who's token is good for a project.
func Reaches(who *pb.Identity, project string) bool {
	return len(who.GetProjects()) == 0 || slices.Contains(who.GetProjects(), project)
}
