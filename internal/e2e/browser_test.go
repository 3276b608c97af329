//go:build browser

package e2e

import (
	"encoding/json"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/felloe-hq/felloe/internal/expect"
)

func TestBrowserFollowsALocalRunToItsEnd(t *testing.T) {
	w := newWorld(t)
	w.plan("Greet", "Wave")
	w.agent(`implement:1) echo "first thought"; hold think; echo "second thought"; hold write; behave ;;
		review:1) result '{"specCompliant": false, "qualityApproved": true, "findings": [
			{"id": "F1", "severity": "critical", "file": "task-1.txt", "line": 1, "description": "Too curt"}]}' ;;
		implement:2) hold wave; behave ;;`)
	run := w.run()
	b := newTab(t)
	think := w.held("think", run)
	b.visit(run.await(run.stderr, `dashboard: (\S+)\n`)[1])
	page := b.eval("location.href")
	b.sees("#node-r1-1.busy", "running")
	b.sees("#node-r1-2.idle", "not started")

	b.leaveBy(chromedp.Click(chromedp.CSS("#node-r1-2 rect")))
	b.sees("#why", "Greet")
	b.leaveBy(chromedp.Click(chromedp.CSS("#heading p a")))
	b.leaveBy(chromedp.Click(chromedp.CSS("#node-r1-1 rect")))
	b.sees("#log", "first thought")
	think.release()
	b.sees("#log", "first thought\nsecond thought")
	w.held("write", run).release()
	b.sees("h1", "landed")
	b.sees("#round-0 tr.added + tr.remark", "Too curt")
	b.sees("#round-1 tr.added", "fix 1 round 1")
	b.sees("#round-1 .finding.good", "Too curt")

	b.leaveBy(chromedp.Click(chromedp.CSS("#heading p a")))
	b.sees("#link", "Live")
	// More tabs than a browser has connections for, each hiding the one before.
	for range 7 {
		b = b.another()
		b.visit(page)
		b.sees("#link", "Live")
	}
	b.another().visit("about:blank")
	wantEqual(t, "the last tab is hidden", b.eval("document.hidden"), "true")
	w.held("wave", run).release()
	run.exit(0)
	b.sees("#notice", "hub dashboard")
	b.sees("h1", "success")
	b.sees("#node-r1-2.good", "landed")
	b.sees("#criteria", "final review passed")
	b.sees("#timeline rect.bad", "Task 1: review")
}

func TestBrowserAnswersRetriesAndSteers(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.Write(files{"plan/task-manifest.json": `{"tasks": [{"id": "1", "title": "Asks", "dependencies": []}, {"id": "2", "title": "Fails", "dependencies": []},
		{"id": "3", "title": "Asks too", "dependencies": []}, {"id": "4", "title": "Lasts", "dependencies": ["1", "2", "3"]}]}`})
	w.agent(`implement:1) if first one; then report needs_context "Which colour?"; else behave; fi ;;
		implement:2) hold fail; if first two; then report blocked "No such library"; else behave; fi ;;
		implement:3) hold ask; if first three; then report needs_context "Which size?"; else behave; fi ;;
		implement:4) hold last ;;`)
	worker := w.worker("one")
	w.runPlan("plan/task-manifest.json", "--detach", "--allow-partial").exit(0)
	b := newTab(t)
	b.logIn(site+"/runs/r1", hub.token)

	// What is typed, the caret and the focus outlast changes all around them.
	b.sees("#question-q1", "Which colour?")
	b.click("#question-q1 textarea")
	b.press("Dark ble" + kb.ArrowLeft)
	w.held("ask", worker).release()
	b.sees("#question-q2", "Which size?")
	w.held("fail", worker).release()
	b.sees("#stuck-r1-2", "No such library")
	b.sees("title", "(3) ")
	b.press("u")
	b.press(kb.Enter, chromedp.KeyModifiers(kb.ModifierCtrl))
	b.sees("#node-r1-1", "landed")
	wantText(t, w.last("implement:1").saw("prompt"), "Dark blue")

	// So does a draft whose question someone else answers.
	b.click("#question-q2 textarea")
	b.press("Large")
	w.hub("answer", "q2", "Small").ok()
	b.sees("#question-q2.overtaken", "Which size?")
	b.press(kb.Tab + kb.Enter)
	b.sees("#question-q2 .refusal", "Not done")
	wantEqual(t, "the draft", b.eval(`document.querySelector("#question-q2 textarea").value`), "Large")

	b.sees("h1", "partial")
	b.click("#stuck-r1-2 button")
	b.sees("#node-r1-2", "landed")
	last := w.held("last", worker)
	b.sees("#jobs", "implement on one")
	b.click("#pause:not([aria-busy]) button")
	b.sees("h1", "paused")
	last.wantStopped()
	worker.interrupt()
	b.click("#pause:not([aria-busy]) button")
	b.sees("#stuck-r1", "No worker")
	b.click(`#steer > button`)
	b.click("#cancel textarea")
	b.press("Enough" + kb.Tab + kb.Enter)
	b.sees("#stuck-r1", "admin cancelled the run: Enough")
}

func TestBrowserApprovesAndRejectsAtGates(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.Commit("Add gates", files{"felloe.yaml": "checks: [sh check.sh]\nworkflow:\n  gates:\n    - before: land\n    - before: finish\n"})
	w.plan("Greet")
	w.worker("one")
	b := newTab(t)
	b.logIn(site, hub.token)
	b.sees("#runs", "There is no run yet")
	w.run("--detach").exit(0)

	b.sees("#question-q1", "Greet")
	b.click("#question-q1 textarea")
	b.press("Say please")
	b.click(`#question-q1 [value="reject"]`)
	b.sees("#question-q2", "Greet")
	wantText(t, w.last("fix:1").saw("findings"), "Say please")
	b.click(`#question-q2 [value="approve"]`)
	b.sees("#question-q3", "The whole run")
	b.click(`#question-q3 [value="approve"]`)
	b.sees("#run-r1", "success")
}

func TestBrowserShowsMarkupAsTextAndOnlyAfterALogin(t *testing.T) {
	const markup = `</title></pre></textarea></svg><img src=x id=planted onerror="window.planted=1"><script>window.planted=1</script>{{.}}`
	quoted, err := json.Marshal(markup)
	expect.OK(t, err)
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.Write(files{"plan/task-manifest.json": `{"tasks": [{"id": "1", "title": ` + string(quoted) + `, "description": ` + string(quoted) + `, "acceptanceCriteria": [` + string(quoted) + `]}]}`})
	w.in(w.scratch).Write(files{
		"markup":   markup + "\n\nevent: end\ndata: \"\"\n\n",
		"review":   `{"specCompliant": false, "qualityApproved": true, "findings": [{"severity": "critical", "file": "<i>.html", "line": 1, "description": ` + string(quoted) + `}]}`,
		"question": `{"status": "needs_context", "concerns": ` + string(quoted) + `}`,
	})
	w.agent(`implement:1) hold start; cat "$E2E/markup"; cp "$E2E/markup" "<i>.html"; report done ;;
		review:1) cp "$E2E/review" "$FELLOE_RESULT" ;;
		fix:1) cp "$E2E/question" "$FELLOE_RESULT" ;;`)
	worker := w.worker("one")
	w.runPlan("plan/task-manifest.json", "--detach", "--check", script(`cat "$E2E/markup"`)).exit(0)
	start := w.held("start", worker)

	b := newTab(t)
	wantLoginOnly := func(path string) {
		t.Helper()
		b.visit(site + path)
		wantEqual(t, "the page", b.eval("location.pathname"), "/login")
		wantNoText(t, b.eval("document.documentElement.outerHTML"), "planted")
	}
	wantText := func(selectors ...string) {
		t.Helper()
		for _, selector := range selectors {
			b.sees(selector, markup)
		}
		b.sees("#link", "Live")
		wantEqual(t, "what the markup planted", b.eval(`window.planted ?? document.querySelector("#planted, main i, main script")`), "null")
	}
	wantLoginOnly("/")
	wantLoginOnly("/tasks/r1-1")

	// First it arrives in live updates, and then in whole pages.
	b.logIn(site+"/tasks/r1-1", hub.token)
	start.release()
	onTask := []string{"title", "h1", "#why", "#brief", "#findings", "tr.added", "tr.remark", ".check pre", "#log", "#history"}
	wantText(onTask...)
	home := site + b.eval(`document.querySelector(".masthead").dataset.home`)
	b.visit(home + "/tasks/r1-1")
	wantText(onTask...)
	b.visit(home + "/runs/r1")
	wantText("#needs", "#graph title", "#tasks", "#criteria", "#latest", "#log")
	b.visit(home + "/audit")
	wantText("#entries")
	b.visit(home + "/log?task=r1-1")
	b.sees("body", markup)
	b.visit(home)
	wantText("#needs a", "#needs .prose")

	b.leaveBy(chromedp.Click(chromedp.CSS(".masthead button")))
	wantLoginOnly("/runs/r1")
}
