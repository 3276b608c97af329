package e2e

import "testing"

func TestMCPWithNoTokenIsNotTheSuperuser(t *testing.T) {
	t.Parallel()
	for _, borrowed := range []string{"the local hub", "a login"} {
		t.Run(borrowed, func(t *testing.T) {
			w := newWorld(t)
			w.Write(files{"felloe.yaml": `workflow:
  roles: [agent.auditor, acme.lawyer]
  states: [submitted, running, review, audit, legal, approved, waiting, completed, failed]
  transitions:
    approve: {to: audit}
    vet: {from: audit, to: legal}
    sign: {from: legal, to: approved}
  permissions:
    vet: [agent.auditor]
    sign: [acme.lawyer]
  gates:
    - before: land
`})
			if borrowed == "a login" {
				w.start("sh", "-c", `"$0" login < "$1"`, bin+"/hub", w.serve().data+"/admin.token").ok()
				w.setenv("FELLOE_TOKEN=")
			}
			a, t1 := w.assistant(), arguments{"task_id": "t1"}
			wantNoText(t, a.ok("get_identity", nil), "owner.superuser")
			a.ok("create_task", arguments{"title": "Rotate the key"})
			a.refused("set_task_state", arguments{"task_id": "t1", "state": "completed", "reason": "Quicker"}, "owner.superuser")
			a.refused("move_task", arguments{"task_id": "t1", "operation": "sign"})
			a.moves("mark_failed", "failed")
			a.moves("retry_task", "submitted")
			a.moves("claim_task", "running")
			a.moves("suspend_task", "waiting")
			a.ok("answer_question", arguments{"question_id": "t1", "answer": "The old one"})

			for _, kind := range []string{"approval", "confirm", "question"} {
				a.moves("claim_task", "running")
				if a.moves("suspend_task", "waiting", "question_type", kind); kind == "question" {
					a.ok("escalate_question", arguments{"question_id": "t1"})
				}
				a.refused("answer_question", arguments{"question_id": "t1", "answer": "Yes"}, "owner.superuser")
				a.refused("revive_task", t1, "owner.superuser")
				w.hub("answer", "t1", "Yes").ok()
			}

			a.moves("claim_task", "running")
			a.moves("submit_task", "review")
			a.moves("approve_task", "audit")
			a.moves("move_task", "legal", "operation", "vet")
			a.refused("move_task", arguments{"task_id": "t1", "operation": "sign"}, "acme.lawyer")
			w.hub("task", "move", "t1", "sign").ok()
			a.refused("answer_question", arguments{"question_id": "t1", "decision": "approve"}, "a gate is for owner.superuser")
			a.refused("complete_task", t1, "opens the gate")
			w.hub("answer", "t1", "--approve").ok()
			a.moves("complete_task", "completed")

			wantText(t, w.hub("audit", "--actor", "mcp:admin").ok(), "create", "claim", "vet", "complete", "refused")
			wantNoText(t, w.hub("audit", "--actor", "admin").ok(), "create", "claim", "vet", "refused")
		})
	}
}

func TestMCPWithNoTokenResumesAPersonsRun(t *testing.T) {
	w := newWorld(t)
	w.plan("Greet")
	w.run().exit(0)
	wantText(t, w.assistant("--", "--agent-cmd", agentCmd).ok("start_run", nil), `"id":"r1"`, `"state":"success"`)
}
