package workflow

import (
	"fmt"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// Mermaid draws the machine as a Mermaid state diagram. Names hold nothing that Mermaid would read as syntax.
func (m Machine) Mermaid() string {
	lines := []string{"stateDiagram-v2"}
	node := func(state string) string {
		if !State(state).Added() {
			return state
		}
		// An added name may be one of Mermaid's keywords, or hold a hyphen.
		return fmt.Sprintf("s%d", slices.Index(m.GetStates(), state))
	}
	for _, state := range m.GetStates() {
		if State(state).Added() {
			lines = append(lines, fmt.Sprintf(`state "%s" as %s`, state, node(state)))
		}
	}
	lines = append(lines, "[*] --> "+string(Submitted))
	for _, rule := range m.GetTransitions() {
		op := Operation(rule.GetOperation())
		for _, from := range m.GetStates() {
			if leaves(rule, State(from)) && (op != Advance || len(m.GetStages()) > 1) {
				lines = append(lines, fmt.Sprintf("%s --> %s: %s (%s)", node(from), node(rule.GetTo()), op, list(m.permitted(op))))
			}
		}
	}
	lines = append(lines, string(Completed)+" --> [*]")
	if route := m.Route(); len(route) > 1 {
		lines = append(lines, "note left of "+string(Submitted), "    "+strings.Join(route, " → "), "end note")
	}
	return strings.Join(lines, "\n    ")
}

// Route lists the stages in order, with the gates between them.
func (m Machine) Route() []string {
	var route []string
	gated := func(point string) bool { return find(m.GetGates(), (*pb.Gate).GetBefore, point) != nil }
	for _, stage := range m.GetStages() {
		if gated(stage.GetName()) {
			route = append(route, "(gate)")
		}
		route = append(route, stage.GetName())
	}
	for _, point := range []string{BeforeLanding, BeforeFinish} {
		if gated(point) {
			route = append(route, "(gate)", point)
		}
	}
	return route
}
