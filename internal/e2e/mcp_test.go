package e2e

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
)

// assistant is the SDK's own client, on a real "hub mcp". Anything but protocol on its output breaks the session.
type assistant struct {
	*sdk.ClientSession
	t *testing.T
}

type arguments = map[string]any

func (w *world) assistant(args ...string) assistant {
	w.t.Helper()
	cmd := exec.Command(filepath.Join(bin, "hub"), append([]string{"mcp"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = w.Dir, w.env, w.t.Output()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(w.t.Context(), &sdk.CommandTransport{Command: cmd, TerminateDuration: patience}, nil)
	expect.OK(w.t, err)
	w.t.Cleanup(func() { expect.OK(w.t, session.Close()) })
	return assistant{session, w.t}
}

func (a assistant) call(tool string, args arguments, fails bool) (structured, text string) {
	a.t.Helper()
	result, err := a.CallTool(a.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: args})
	expect.OK(a.t, err)
	for _, content := range result.Content {
		text += content.(*sdk.TextContent).Text
	}
	if result.IsError != fails {
		a.t.Fatalf("%s %v: isError is %v, with %s", tool, args, result.IsError, text)
	}
	encoded, err := json.Marshal(result.StructuredContent)
	expect.OK(a.t, err)
	return string(encoded), text
}

func (a assistant) ok(tool string, args arguments) string {
	a.t.Helper()
	structured, _ := a.call(tool, args, false)
	return structured
}

func (a assistant) refused(tool string, args arguments, phrases ...string) {
	a.t.Helper()
	_, text := a.call(tool, args, true)
	wantText(a.t, text, phrases...)
}

// moves calls a tool on t1, and checks the state that it comes to.
func (a assistant) moves(tool, state string, more ...string) {
	a.t.Helper()
	args := arguments{"task_id": "t1", "reason": "Because of " + tool}
	for i := 0; i < len(more); i += 2 {
		args[more[i]] = more[i+1]
	}
	wantEqual(a.t, "the state after "+tool, decode(a.t, a.ok(tool, args), &pb.TransitionTaskResponse{}).GetTask().GetState(), state)
}

func TestMCPClientsTakeATaskFromClaimToCompleteWithinTheirRoles(t *testing.T) {
	w := newWorld(t)
	w.serve()
	developer, pm, owner := w.as("dev", "agent.develop").assistant(), w.as("pm", "agent.pm").assistant(), w.assistant()
	t1 := arguments{"task_id": "t1"}
	wantText(t, developer.ok("get_identity", nil), `"agent.develop"`)
	developer.refused("create_task", arguments{"title": "Mine"}, "role")
	pm.ok("create_task", arguments{"title": "Rotate the key"})
	wantText(t, developer.ok("list_tasks", arguments{"state": "submitted"}), `"t1"`, "Rotate the key")

	pm.refused("claim_task", t1, "agent.develop")
	developer.refused("claim_task", arguments{"task": "t1"}, "task")
	developer.refused("claim_task", arguments{"task_id": "t1", "expected_state": "review"}, "submitted")
	developer.moves("claim_task", "running")
	developer.moves("suspend_task", "waiting")
	wantText(t, owner.ok("list_questions", nil), "Because of suspend_task")
	developer.refused("answer_question", arguments{"question_id": "q1", "answer": "Yes"}, "agent.main_agent")
	owner.moves("revive_task", "submitted")
	developer.moves("claim_task", "running")
	owner.moves("mark_failed", "failed")
	owner.moves("retry_task", "submitted")
	developer.refused("set_task_state", arguments{"task_id": "t1", "state": "completed", "reason": "Quicker"}, "owner.superuser")
	owner.moves("set_task_state", "review", "state", "review")
	pm.refused("reject_task", t1, "reason")
	pm.moves("reject_task", "submitted")

	developer.moves("claim_task", "running")
	developer.moves("submit_task", "review")
	developer.refused("approve_task", t1, "agent.pm")
	pm.moves("approve_task", "approved")
	pm.moves("complete_task", "completed")
	wantText(t, developer.ok("get_task", t1), `"completed"`)
	wantText(t, w.hub("task", "show", "t1").ok(), "dev", "Because of submit_task", "(refused)")

	w.plan("Greet")
	w.hub("mcp", "--", "--pr").exit(2).says("need a local hub")
	developer.refused("start_run", arguments{"plan": change}, "role")
	wantText(t, owner.ok("list_runs", nil), `"runs":[]`)
}

func TestMCPToolsFollowTheProjectsStagesAndLeaveApprovalsToAPerson(t *testing.T) {
	w := newWorld(t)
	w.Write(files{"felloe.yaml": "pipeline: sdlc\n"})
	served := w.serve()
	in := newInbox(t)
	w.hub("webhook", "create", "team", in.url, "--event", "question.escalated").ok()
	analyst, pm := w.as("analyst", "agent.requirement").assistant(), w.as("pm", "agent.pm").assistant()
	router, owner := w.as("router", "agent.main_agent").assistant(), w.assistant()
	pm.ok("create_task", arguments{"title": "Refunds"})
	analyst.moves("claim_task", "running")
	analyst.moves("suspend_task", "waiting")
	router.ok("escalate_question", arguments{"question_id": "t1", "reason": "It costs money"})
	router.refused("answer_question", arguments{"question_id": "q1", "answer": "Yes"}, "owner.superuser")
	wantText(t, analyst.ok("explain_task", arguments{"task_id": "t1"}), `"needsPerson":true`, "hub answer q1")
	owner.ok("answer_question", arguments{"question_id": "q1", "answer": "Yes"})

	analyst.moves("claim_task", "running")
	analyst.moves("suspend_task", "waiting", "question_type", "approval")
	router.refused("answer_question", arguments{"question_id": "q2", "decision": "approve"}, "owner.superuser")
	owner.ok("answer_question", arguments{"question_id": "q2", "decision": "approve"})
	analyst.moves("move_task", "running", "operation", "claim")
	analyst.moves("submit_task", "review")
	pm.moves("approve_task", "approved")
	pm.refused("complete_task", arguments{"task_id": "t1"}, "advance")
	pm.moves("advance_task", "submitted")
	analyst.refused("claim_task", arguments{"task_id": "t1"}, "agent.design")
	served.await(in.posts, `"type":"question.escalated".*"escalation":"It costs money"`)
}

func TestAnMCPClientStartsARunThatOutlivesIt(t *testing.T) {
	w := newWorld(t)
	w.agent(`implement:1) if first ask; then report needs_context 'Which language?'; else behave; fi ;;
		review:1) hold review; approve ;;`)
	w.plan("Greet")
	w.hub("mcp", "--", "--agnet=x").exit(2).says("unknown flag")
	// The log is a pipe, so that its reader ends with the background process.
	out := w.folder("out")
	expect.OK(t, syscall.Mkfifo(out+"/background.log", 0o600))
	background := w.start("cat", out+"/background.log")
	a := w.assistant("--", "--agent-cmd", agentCmd, "--out", out)
	a.refused("start_run", arguments{"plan": "--no-checks"}, "there is no plan at --no-checks")
	// A client that knows no structured results reads the text alone.
	structured, text := a.call("start_run", nil, false)
	wantText(t, structured, `"id":"r1"`)
	wantText(t, text, `"id":"r1"`, "goes on in the background")
	t.Cleanup(func() {
		if t.Failed() {
			w.hub("cancel", "r1").wait()
		}
	})
	background.await(background.stdout, "Which language")
	wantText(t, a.ok("get_run", arguments{"run_id": "r1", "wait": true}), `"state":"waiting"`)
	wantText(t, a.ok("list_questions", arguments{"run_id": "r1"}), "Which language?")
	a.ok("answer_question", arguments{"question_id": "r1-1", "answer": "Welsh"})
	reviewer := w.held("review", background)
	expect.OK(t, a.Close())
	reviewer.release()
	wantText(t, background.ok(), "Completed tasks: 1/1")
	wantText(t, w.last("implement:1").saw("prompt"), "Welsh")
	wantText(t, w.assistant().ok("get_run_result", arguments{"run_id": "r1"}), `"status":"success"`, "task-1.txt")
	wantText(t, w.hub("audit", "--actor", "mcp:admin").ok(), "run-start", "Welsh")
	w.run().exit(0).says("run r1 already succeeded")
}
