package web

import (
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// offer is a form that tells, revises or reverts.
type offer struct {
	Kind                 vocab.Steering
	Verb, Effect, Prompt string
	// Page is the path of the run or task, and Subject its name.
	Page, Subject string
}

// steers reports whether the person has the role that pauses, resumes, cancels, dismisses, tells, revises and reverts.
func (v *visit) steers() bool { return workflow.Holds(v.who, workflow.Operator) }

// offers returns what a person can do to a task or, with a nil task, to its run. The hub rules on each.
func (v *visit) offers(run *pb.Run, task *pb.Task) (offers []offer) {
	if run == nil || run.GetDraft() || !v.steers() {
		return nil
	}
	page, subject := v.home+runPath(run.GetId()), run.GetPlanName()
	if task != nil {
		page, subject = v.home+taskPath(task.GetId()), task.GetTitle()
	}
	add := func(possible bool, kind vocab.Steering, verb, prompt, effect string) {
		if kind != vocab.Tell {
			effect = strings.TrimSpace(effect + " " + report.AlsoGoesOn(run))
		}
		if possible {
			offers = append(offers, offer{kind, verb, effect, prompt, page, subject})
		}
	}
	const tell, revise = "What the agents should know", "What should change"
	const revision = "A new task makes the change, and is checked and reviewed like any other."
	if task == nil {
		add(vocab.RunState(run.GetState()) != vocab.RunSuccess || progressOf(run).Excluded > 0, vocab.Tell, "Tell", tell,
			"It outranks the plan, and reaches every job that starts from now on. To interrupt a task, tell it on its own page.")
		add(run.GetTip() != run.GetBase(), vocab.Revise, "Revise", revise, revision)
		return offers
	}
	placement, completed := task.GetPlacement(), workflow.StateOf(task) == workflow.Completed
	origin, reverted := vocab.Origin(placement.GetOrigin()), vocab.Exclusion(placement.GetExcluded()) == vocab.Reverted
	landed := len(engine.OnBranch(task)) > 0 && !reverted
	add(!completed && !reverted && placement.GetPosition() >= 0, vocab.Tell, "Tell", tell,
		"It outranks the plan. An agent that is at work on this task is interrupted, and goes on from its work.")
	add(completed || landed, vocab.Revise, "Revise", revise, revision)
	add(landed && origin != vocab.FromRevert && origin != vocab.FromUpdate, vocab.Revert, "Revert", "A reason, for the commit and the report",
		"A new commit takes it and its revisions out, through the checks. It stays out until it is retried.")
	return offers
}
