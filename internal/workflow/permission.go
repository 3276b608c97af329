package workflow

import (
	"fmt"
	"slices"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// In a permission, these stand for the task's own role and for whoever claimed it.
const (
	assignee Role = "assignee"
	holder   Role = "holder"
)

// MovesTasks reports whether a workflow or a task may give the role anything to do.
func (r Role) MovesTasks() bool { return r != Worker && r != Reader }

func (m Machine) permitted(op Operation) []string {
	return find(m.GetPermissions(), (*pb.Permission).GetOperation, string(op)).GetRoles()
}

// Permits reports whether the workflow gives an operation to a role.
func (m Machine) Permits(op Operation, role Role) bool {
	return slices.Contains(m.permitted(op), string(role))
}

// entitled returns the roles that may make op on task, besides its holder.
func (m Machine) entitled(task *pb.Task, op Operation) []Role {
	if question := OpenQuestion(task); op == Revive && Role(question.GetAddressee()) == Superuser {
		return []Role{Superuser}
	}
	var roles []Role
	for _, name := range m.permitted(op) {
		switch role := Role(name); role {
		case holder:
		case assignee:
			roles = append(roles, Role(task.GetRole()))
		default:
			roles = append(roles, role)
		}
	}
	// What is the holder's alone is its word on its own work, which nobody else can give.
	if len(roles) == 0 && m.Permits(op, holder) || slices.Contains(roles, Superuser) {
		return roles
	}
	return append(roles, Superuser)
}

// Entitled says who may make op on task.
func (m Machine) Entitled(task *pb.Task, op Operation) string {
	names := texts(m.entitled(task, op)...)
	if m.Permits(op, holder) && task.GetHolder() != "" {
		names = slices.Insert(names, 0, "its holder "+task.GetHolder())
	}
	return list(names)
}

// Authorize returns the role in which who may make op on task.
func (m Machine) Authorize(task *pb.Task, op Operation, who *pb.Identity) (Role, error) {
	if m.Permits(op, holder) && task.GetHolder() != "" && task.GetHolder() == who.GetName() {
		return Role(task.GetRole()), nil
	}
	for _, role := range m.entitled(task, op) {
		if slices.ContainsFunc(who.GetRoles(), func(held string) bool { return Role(held).standsFor(role) }) {
			return role, nil
		}
	}
	return "", fmt.Errorf("%s may not %s task %s: that is for %s", who.GetName(), op, task.GetId(), m.Entitled(task, op))
}
