package e2e

import (
	"strings"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

func TestFiveStagesWithOneRejectionAndOneHumanApproval(t *testing.T) {
	slow(t)
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) echo "$FELLOE_STAGE" >"$FELLOE_STAGE.txt"; result "{\"status\": \"done\", \"notes\": \"Word from $FELLOE_STAGE.\"}" ;;
		review:1) if [ "$FELLOE_STAGE" = design ]; then reject F1 "it forgets errors"; else approve; fi ;;`)
	waiting := w.run("--pipeline", "sdlc").result(4)
	wantText(t, waiting.GetError().GetMessage(), "May stage deploy begin?", "hub answer q1 --approve")
	wantText(t, w.hub("questions").ok(), "approval for owner.superuser")
	wantText(t, w.hub("why", "1").ok(), "gate before deploy", "To move it: hub answer q1 --approve")
	w.hub("answer", "1", "perhaps").exit(2)
	wantText(t, w.hub("answer", "1", "--approve", "Start with staging.").ok(), "approved at the gate before deploy")
	wantStates(t, w.run("--pipeline", "sdlc").result(0), "completed")

	w.wantWork(branch, "deploy.txt", "design.txt", "develop.txt", "requirement.txt", "task-1.txt", "test.txt")
	var moves []string
	for _, event := range w.events() {
		if move := event.GetTransition(); move != nil && move.GetOperation() != "submit" {
			moves = append(moves, move.GetOperation()+" "+strings.TrimPrefix(move.GetRole(), "agent."))
		}
	}
	wantEqual(t, "the moves", strings.Join(moves[1:], ", "), "claim requirement, approve pm, advance pm, claim design, reject pm, claim design, approve pm, advance pm, "+
		"claim develop, approve pm, advance pm, claim test, approve pm, advance pm, claim deploy, approve pm, complete pm")
	wantText(t, w.read(outDir+"/task-1-deploy-brief.md"), "ready to release", "design.txt", "Word from requirement.", "Word from test.")
	wantText(t, w.read(outDir+"/task-1-design-review.json"), "it forgets errors")
	wantText(t, w.last("implement:1").saw("prompt"), "only the `deploy` stage", "approve: Start with staging.")
}

func TestAQuestionSurvivesAKilledHubAndIsPassedUp(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) if first ask; then report needs_context "Which greeting?"; else behave; fi ;;`)
	hub := w.serve()
	router := w.as("router", "agent.main_agent")
	w.worker("one")
	w.run().result(4)
	router.hub("escalate", "q1", "--reason", "A matter of taste.").ok()
	hub.kill()

	w.serve("--listen", hub.address)
	wantText(t, router.hub("questions").ok(), "Which greeting?", "for owner.superuser", "A matter of taste.")
	router.hub("answer", "q1", "Hi.").exit(1)
	w.hub("answer", "q1", "Good morning.").ok()
	w.run().result(0)
	wantText(t, w.calls("implement:1")[1].saw("prompt"), "Which greeting?", "Good morning.")
}

func TestAPersonMendsABlockedTaskAndHandsItBack(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello", "Goodbye")
	w.agent(`implement:1) echo oops >broken; behave ;;`)
	w.run("--max-fix-rounds", "0").result(1)
	wantText(t, w.hub("why", "1").ok(), "hub fetch r1-1", "hub hand-back r1-1")
	w.hub("fetch", "1").ok()
	w.hub("hand-back", "1").exit(2)

	w.Git("switch", "--quiet", "--detach", "refs/felloe/tasks/r1-1")
	w.Git("rm", "--quiet", "broken")
	w.Git("commit", "--quiet", "--message", "Mend")
	w.hub("hand-back", "1", "--reason", "Removed the leftover.").ok()
	w.Git("switch", "--quiet", "-")
	wantStates(t, w.run("--max-fix-rounds", "0").result(0), "completed", "completed")
	wantEqual(t, "calls of the first implementer", len(w.calls("implement:1")), 1)
	wantText(t, w.calls("review:1")[0].saw("prompt"), "Removed the leftover.", "task-1.txt")
}

func TestWorkflowsComeFromTheProjectThePipelineAndWhatIsBuiltIn(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.Write(files{"careful.yaml": "gates: [land]\n", "bad.yaml": "permissions: {approve: agent.qa}\n"})
	w.hub("workflow", "put", "careful", "careful.yaml").ok()
	w.hub("workflow", "put", "careful", "bad.yaml").exit(2)
	wantText(t, w.hub("workflow", "list").ok(), "careful", "stored", "requirement, design, develop, test, deploy")

	w.Write(files{"felloe.yaml": "pipeline: careful\nworkflow: bad.yaml\n"})
	wantText(t, w.run().result(2).GetError().GetMessage(), `unknown role "agent.qa"`)
	w.Write(files{"felloe.yaml": "pipeline: careful\nworkflow:\n  gates: [finish]\n"})
	wantText(t, w.hub("workflow", "show").ok(), "before: land", "before: finish", "claim: {from: [submitted], to: running}")
	wantText(t, w.hub("workflow", "show", "--mermaid").ok(), "stateDiagram-v2", "submitted --> running: claim")
	shown := decode(t, w.hub("workflow", "show", "--json").ok(), &pb.Workflow{})
	wantEqual(t, "a new task's workflow", w.task(w.hub("task", "create", "--title", "By hand").ok()).GetWorkflow(), shown.GetVersion())
}
