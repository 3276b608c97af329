package e2e

import "testing"

func TestTaskWalksTheStateMachineAndIllegalMovesNameTheLegalOnes(t *testing.T) {
	w := newWorld(t)
	hub := w.serve()
	id := w.hub("task", "create", "--title", "Write the manual").ok()
	for _, step := range []struct{ operation, state, illegal, legal string }{
		{"claim", "running", "claim", "submit, suspend, fail"},
		{"suspend", "waiting", "submit", "revive, fail"},
		{"revive", "submitted", "approve", "claim, fail"},
		{"fail", "failed", "fail", "retry"},
		{"retry", "submitted", "", ""},
		{"claim", "running", "", ""},
		{"submit", "review", "complete", "approve, reject, fail"},
		{"reject", "submitted", "", ""},
		{"claim", "running", "", ""},
		{"submit", "review", "", ""},
		{"approve", "approved", "reject", "complete, fail"},
		{"complete", "completed", "fail", "set-state"},
	} {
		w.hub("task", step.operation, id, "--reason", "it is time").ok()
		if step.illegal != "" {
			w.hub("task", step.illegal, id, "--reason", "why not").refused(step.state, step.legal)
		}
		wantEqual(t, "the state after "+step.operation, w.task(id).GetState(), step.state)
	}
	w.hub("task", "set-state", id, "review").refused("reason")
	w.hub("task", "set-state", id, "limbo", "--reason", "why not").refused("limbo", "submitted")
	w.hub("task", "set-state", id, "review", "--reason", "look again").ok()

	hub.kill()
	w.serve()
	task := w.task(id)
	wantEqual(t, "the task after a crash", task.GetState()+": "+task.GetReason(), "review: look again")
	wantText(t, w.hub("task", "list").ok(), id, "Write the manual")
}

func TestOnlyOneOfManyClaimsWins(t *testing.T) {
	w := newWorld(t)
	w.serve()
	id := w.hub("task", "create", "--title", "Wanted").ok()
	var claims []*process
	for range 6 {
		claims = append(claims, w.hub("task", "claim", id))
	}
	won := 0
	for _, claim := range claims {
		if claim.wait(); claim.cmd.ProcessState.Success() {
			won++
		}
	}
	wantEqual(t, "claims that won", won, 1)
	wantEqual(t, "attempts", w.task(id).GetAttempt(), 1)
}

func TestRolesDecideWhoMayMoveATask(t *testing.T) {
	w := newWorld(t)
	w.serve()
	tester, rival, pm := w.as("tess", "agent.test"), w.as("rita", "agent.test"), w.as("pam", "agent.pm")
	id := w.hub("task", "create", "--title", "Test it", "--role", "agent.test").ok()

	pm.hub("task", "claim", id).refused("agent.test")
	tester.hub("task", "claim", id).ok()
	rival.hub("task", "submit", id).refused("holder")
	tester.hub("task", "submit", id).ok()
	tester.hub("task", "approve", id).refused("agent.pm")
	pm.hub("task", "approve", id).ok()
	pm.hub("task", "set-state", id, "completed", "--reason", "in a hurry").refused("owner.superuser")
	pm.hub("token", "create", "--name", "me", "--role", "owner.superuser").refused("owner.superuser")
	wantEqual(t, "the state", w.task(id).GetState(), "approved")
}

func TestNobodyLandsARunsTaskWithoutEvidence(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`review:1) hold review ;;`)
	run := w.run()
	reviewer := w.held("review", run)

	w.hub("task", "approve", "r1-1").refused("passed review")
	w.hub("task", "set-state", "r1-1", "approved", "--reason", "trust me").refused("passed review")
	w.hub("task", "set-state", "r1-1", "completed", "--reason", "done elsewhere").ok()
	reviewer.wantStopped()
	w.wantWork(run.result(0).GetCommit())
}
