//go:build browser

package e2e

import (
	"testing"

	"github.com/chromedp/chromedp"
)

func TestBrowserShowsWhatTheEngineMadeOfAReviewThatLeavesAFindingOut(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.plan("Greet")
	w.agent(`review:1) result '{"specCompliant": true, "qualityApproved": true, "findings": [
			{"severity": "critical", "file": "task-1.txt", "line": 1, "description": "It panics"}, {"severity": "important", "description": "Too curt"}]}' ;;
		rereview:1) if first one; then result '{"findings": [{"id": "F2", "addressed": true}]}'
			elif first two; then result '{"findings": [{"id": "F1", "addressed": false, "line": 3, "description": "Still there"}]}'; else behave; fi ;;`)
	w.worker("one")
	run := w.run("--max-fix-rounds", "2").exit(1)
	b := newTab(t)
	b.logIn(site+"/tasks/r1-1", hub.token)

	wantEqual(t, "the rounds", b.eval(`[...document.querySelectorAll(".round > summary .badge")].map((e) => e.className + ": " + e.textContent)`),
		"badge bad: failed review,badge bad: failed review,badge bad: failed review")
	b.sees("#round-1 tr.kept + tr.remark .bad", "task-1.txt:1")
	b.sees("#round-1 .finding.bad", "did not call it addressed")
	b.sees("#round-1 .finding.good", "Too curt")
	for _, finding := range []string{"#round-2 tr.added + tr.remark", "#findings"} {
		b.sees(finding, "task-1.txt:3")
		b.sees(finding, "It panics")
	}
	b.sees("#round-2 .finding", "The re-review says: Still there")
	b.sees("#history", "rereview: rejected: It panics")
	run.says("rereview: rejected: It panics")

	b.click("#why textarea")
	b.press("Check for nil")
	b.click("#why button")
	b.sees("h1", "landed")
	b.sees("#round-2 + .turns li:nth-child(1)", "blockedstill open after fix round 2: It panics")
	b.sees("#round-2 + .turns li:nth-child(2)", "retriedadmin: Check for nil")
	b.sees("#round-3 > summary .good", "passed review")

	b.leaveBy(chromedp.Click(chromedp.CSS("#heading p a")))
	wantEqual(t, "the reviews that are drawn as rejections", b.eval(`document.querySelectorAll("#timeline rect.bad").length`), "3")
}

func TestBrowserTellsOfARepairAndOfARejectionAtAGate(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.Commit("Add a gate", files{"felloe.yaml": "checks: [sh check.sh]\nworkflow:\n  gates:\n    - before: land\n      paths: [task-2.txt]\n"})
	w.Write(files{"plan/task-manifest.json": `{"tasks": [{"id": "1", "title": "One", "dependencies": []}, {"id": "2", "title": "Two", "dependencies": []}]}`})
	w.agent(`implement:1) hold one; echo one >both.txt; behave ;;
		implement:2 | fix:2) echo two >both.txt; behave ;;`)
	worker := w.worker("one", "--slots", "2")
	w.runPlan("plan/task-manifest.json", "--detach").exit(0)
	b := newTab(t)
	b.logIn(site+"/tasks/r1-2", hub.token)

	b.sees("#question-q1", "May it land?")
	w.hub("answer", "q1", "--reject", "Say please").ok()
	b.sees("#round-0 > summary .bad", "rejected at a gate")
	b.sees("#round-0 + .turns", "admin rejected it at the gate before land: Say please")
	b.sees("#round-1 .finding.good", "Say please")

	b.sees("#question-q2", "May it land?")
	w.held("one", worker).release()
	w.hub("watch").ok()
	w.hub("answer", "q2", "--approve").ok()
	b.sees("#round-1 + .turns", "it conflicts with the result branch in both.txt")
	b.sees("#round-2 > summary", "Repair on the new tip")
}
