package workflow

import (
	"embed"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// The pipelines that are built in.
const (
	DefaultPipeline = "default"
	SDLC            = "sdlc"
)

//go:embed stages/*.md
var stagePrompts embed.FS

var stageRoles = []Role{Requirement, Design, Develop, Test, Deploy}

// gatedStage is the built-in stage that brings a gate with it.
const gatedStage = "deploy"

// builtInStage returns nil for a name that no built-in stage has.
func builtInStage(name string) *pb.Stage {
	for _, role := range stageRoles {
		if string(role) == "agent."+name {
			prompt, _ := stagePrompts.ReadFile("stages/" + name + ".md") // The plain stage has none.
			return &pb.Stage{Name: name, Role: string(role), Prompt: strings.TrimSpace(string(prompt))}
		}
	}
	return nil
}

// BuiltInPipelines names the pipelines that every hub has.
func BuiltInPipelines() []string { return []string{DefaultPipeline, SDLC} }

// builtIn returns the bottom layer for a pipeline. Any but "sdlc" builds on "default".
func builtIn(pipeline string) *pb.Workflow {
	w := &pb.Workflow{States: texts(builtInStates...), Stages: []*pb.Stage{builtInStage(PlainStage)}}
	for _, row := range []struct {
		op       Operation
		from, to State
		roles    []Role
	}{
		{Claim, Submitted, Running, []Role{assignee}},
		{Submit, Running, Review, []Role{holder}},
		{Approve, Review, Approved, []Role{PM}},
		{Reject, Review, Submitted, []Role{PM}},
		{Advance, Approved, Submitted, []Role{PM}},
		{Complete, Approved, Completed, []Role{PM}},
		{Suspend, Running, Waiting, []Role{holder}},
		{Revive, Waiting, Submitted, []Role{MainAgent, Operator}},
		{Fail, unfinished, Failed, []Role{holder, Operator}},
		{Retry, Failed, Submitted, []Role{Operator}},
	} {
		w.Transitions = append(w.Transitions, &pb.TransitionRule{Operation: string(row.op), From: texts(row.from), To: string(row.to)})
		w.Permissions = append(w.Permissions, &pb.Permission{Operation: string(row.op), Roles: texts(row.roles...)})
	}
	if pipeline == SDLC {
		var stages []*pb.Stage
		for _, role := range stageRoles {
			stages = append(stages, &pb.Stage{Name: strings.TrimPrefix(string(role), "agent.")})
		}
		layStages(w, stages)
	}
	return w
}

// BuiltIn returns the default pipeline, with no layer over it.
func BuiltIn() Machine { return seal(DefaultPipeline, builtIn(DefaultPipeline)) }
