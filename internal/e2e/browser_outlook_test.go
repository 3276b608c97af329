//go:build browser

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// wantOneReason waits until the front page says that the run cannot move, for a reason with a phrase in it.
// "hub status" and "hub why" must then give each of the page's reasons too, and "hub report" that phrase.
func (w *world) wantOneReason(b *tab, phrase string) {
	w.t.Helper()
	b.sees("#needs-r1:has(.reason) h2", "cannot move")
	b.sees("#needs-r1 .reason", phrase)
	wantNoText(w.t, b.eval(`document.querySelector("#figures").textContent`), "nothing is stuck")
	words := func(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), " ")) }
	reasons := strings.Split(b.eval(`[...document.querySelectorAll("#needs-r1 .reason")].map((e) => e.textContent).join("|")`), "|")
	for _, command := range [][]string{{"status"}, {"why"}} {
		printed := words(w.hub(command...).ok())
		for _, reason := range reasons {
			wantText(w.t, printed, "run r1 cannot move", words(reason))
		}
	}
	wantText(w.t, words(w.hub("why", "1").ok()), words(reasons[0]))
	closing := w.hub("report").ok()
	wantText(w.t, closing, phrase)
	wantNoText(w.t, closing, "**running**")
}

func TestBrowserAndCommandsGiveOneReasonWhyARunCannotMove(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.plan("Greet")
	w.agent(`implement:1) hold work; result '{"retryAfterSeconds": 3600}'; exit 75 ;;`)
	w.run("--detach").exit(0)
	b := newTab(t)
	b.logIn(site, hub.token)
	w.wantOneReason(b, "no worker is connected")

	worker := w.worker("one")
	work := w.held("work", worker)
	b.sees("#figures", "nothing is stuck")
	work.release()
	w.wantOneReason(b, "is resting")
	b.sees("#needs-r1 .until time", "")
	b.sees("#run-r1", "stalled")
	wantText(t, w.hub("status").ok(), "felloe/greet: stalled: 0 of 1 tasks")

	w.hub("pause").ok()
	w.wantOneReason(b, "is paused")
}

func TestBrowserShowsAKilledWorkerAsLostWithItsJob(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.plan("Greet")
	w.agent(`implement:1) hold work ;;`)
	worker := w.worker("one")
	w.run("--detach").exit(0)
	work := w.held("work", worker)
	b := newTab(t)
	b.logIn(site+"/runs/r1", hub.token)
	b.sees("#jobs", "implement on one")

	worker.kill()
	work.release()
	b.sees("#node-r1-1", "worker lost")
	b.sees("h1", "stalled")
	b.sees("#stuck-r1-1 .until time", "")
	w.hub("workers").exit(0).says("worker one is lost", "r1-1")

	b.leaveBy(chromedp.Click(chromedp.CSS(`nav a[href$="/workers"]`)))
	b.sees(".lost:has(time)", "“implement” of task r1-1")
	b.leaveBy(chromedp.Click(chromedp.CSS(".brand")))
	w.wantOneReason(b, "Worker one is lost")
}

func TestBrowserSaysThatALocalRunWasCutOff(t *testing.T) {
	w := newWorld(t)
	w.plan("Greet")
	w.agent(`implement:1) hold work ;;`)
	run := w.run()
	work := w.held("work", run)
	run.kill()
	work.release()

	dashboard := w.hub("dashboard")
	b := newTab(t)
	b.visit(dashboard.await(dashboard.stdout, `^(http\S+)\n`)[1])
	w.wantOneReason(b, "Nothing is working on the run")
}

// independent writes a plan of tasks that need nothing, and returns its path.
func (w *world) independent(tasks int) string {
	var entries []string
	for i := 1; i <= tasks; i++ {
		entries = append(entries, fmt.Sprintf(`{"id": "%d", "title": "Part %[1]d", "dependencies": []}`, i))
	}
	w.Write(files{"plan/task-manifest.json": `{"tasks": [` + strings.Join(entries, ",") + `]}`})
	return "plan/task-manifest.json"
}

func TestBrowserNamesEveryBlockedTaskUntilTheRunIsDismissed(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.agent(`implement:*) report blocked "No library $FELLOE_TASK" ;;`)
	w.worker("one")
	w.runPlan(w.independent(4), "--allow-partial").exit(1)
	b := newTab(t)
	b.logIn(site, hub.token)

	w.wantOneReason(b, "No library 4")
	b.sees("#figure-needs dd", "4")
	for _, task := range "1234" {
		b.sees(fmt.Sprintf("#stuck-r1-%c", task), fmt.Sprintf("Part %c", task))
	}
	b.click("#dismiss-r1 button")
	b.sees("#figure-needs", "nothing is stuck")
	b.sees("#run-r1", "dismissed")

	w.hub("task", "retry", "2").ok()
	b.sees("#figure-needs dd", "4")
}

func TestBrowserCountsCancelledTasksAndTakesUpTheWholeRun(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.agent(`implement:*) hold "work-$FELLOE_TASK"; behave ;;`)
	worker := w.worker("one")
	w.runPlan(w.independent(2), "--detach").exit(0)
	w.held("work-1", worker)
	w.held("work-2", worker)
	w.hub("cancel").ok()
	b := newTab(t)
	b.logIn(site+"/runs/r1", hub.token)

	b.sees("#graph .legend", "2 cancelled")
	wantNoText(t, b.eval(`document.querySelector("#graph .legend").textContent`), "to do")
	b.leaveBy(chromedp.Click(chromedp.CSS("#task-r1-1 a")))
	b.click("#retry-r1-1 button")
	b.sees("h1", "landed")
	b.leaveBy(chromedp.Click(chromedp.CSS("#heading p a")))
	b.sees("h1", "success")
}

func TestBrowserPutsAParkedFindingAtTheTopOfAPhonesScreen(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.plan("Greet")
	w.agent(`review:1) reject F1 "Too curt" false ;; rereview:1) addressed false ;;`)
	w.worker("one")
	w.run("--max-fix-rounds", "1").exit(0)
	wantText(t, w.hub("status").ok(), "parked finding", "Too curt")
	b := newTab(t)
	act(b, "use a phone", chromedp.EmulateViewport(390, 844))
	wantOnScreen := func(selector, text string) {
		t.Helper()
		b.sees(selector, text)
		wantEqual(t, selector+" is on the first screen", b.eval(fmt.Sprintf(
			`((box) => box.height > 0 && box.top < innerHeight && box.right <= innerWidth)(document.querySelector(%q).getBoundingClientRect())`, selector)), "true")
	}

	b.logIn(site, hub.token)
	wantOnScreen("#figure-left", "1 parked finding")
	wantOnScreen("#left-r1", "Too curt")
	b.leaveBy(chromedp.Click(chromedp.CSS("#needs-r1 h2 a")))
	wantOnScreen("#figure-left", "1 parked finding")
	wantOnScreen("#left-r1", "Too curt")
	b.sees("#node-r1-1 .flag", "1")
	wantEqual(t, "the page's width", b.eval(`document.documentElement.scrollWidth`), "390")

	b.click("#mend button")
	b.sees("#tasks", "Mend the deferred findings")
	b.sees("#figure-left", "nothing")
}

func TestBrowserOffersOnlyWhatAPersonMayDo(t *testing.T) {
	w := newWorld(t)
	_, site := w.serveDashboard()
	w.Commit("Add a gate", files{"felloe.yaml": "checks: [sh check.sh]\nworkflow:\n  gates:\n    - before: land\n"})
	w.agent(`implement:1) report blocked "No library" ;; implement:2) report needs_context "Which colour?" ;;`)
	w.worker("one")
	w.runPlan(w.independent(3), "--allow-partial").exit(4)
	b := newTab(t)
	for role, want := range map[string]string{"owner.reader": "", "agent.develop": "", "agent.main_agent": "Answer", "owner.operator": "Answer Retry"} {
		b.logIn(site+"/login", w.tokenOf(role, role))
		b.sees("#figure-needs dd", "3")
		b.sees("#needs-r1:has(#question-q1) h2", "cannot move")
		wantEqual(t, "what "+role+" is offered", b.eval(`[...document.querySelectorAll("main button")].map((e) => e.textContent).join(" ")`), want)
	}
}

func TestBrowserLetsAFingerTapALargeGraph(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.plan(strings.Fields(strings.Repeat("Step ", 100))...)
	w.run("--detach").exit(0)
	b := newTab(t)
	act(b, "use a phone", chromedp.EmulateViewport(390, 844))
	b.logIn(site+"/runs/r1", hub.token)
	wantEqual(t, "a square has 24 pixels", b.eval(`document.querySelector(".cell").getBoundingClientRect().width >= 24`), "true")
	wantEqual(t, "the page's width", b.eval(`document.documentElement.scrollWidth`), "390")
}

func TestBrowserShowsAnApproverWhatIsLeftOpen(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.Commit("Add gates", files{"felloe.yaml": "checks: [sh check.sh]\nworkflow:\n  gates:\n    - before: land\n    - before: finish\n"})
	w.plan("Greet")
	w.agent(`fix:1) work; result '{"status": "done", "stepsNotDone": [{"id": "1.1", "reason": "Needs a person"}]}' ;;
		review:1) reject F1 "Too curt" false ;; rereview:1) addressed false ;;`)
	w.worker("one")
	w.run("--max-fix-rounds", "1", "--detach").exit(0)
	b := newTab(t)
	b.logIn(site+"/runs/r1", hub.token)
	b.sees("#question-q1", "May it land?")
	b.sees("#left-r1", "Too curt")
	wantEqual(t, "the offer to mend what has not landed", b.eval(`document.querySelector("#mend")`), "null")

	wantText(t, w.hub("status").ok(), "Too curt", "Needs a person")
	b.followLink("#task-r1-1 a")
	b.sees("#leftovers", "Needs a person")
	b.followLink("#to-changes")
	b.sees("#final", "Too curt")
	b.sees("#final", "Needs a person")
	b.click("#approve")
	b.sees("h1", "landed")
	wantNoText(t, b.eval(`document.querySelector("#diff h2").textContent`), "not landed")

	b.followLink("#heading p a")
	b.sees("#question-q2", "The whole run")
	b.sees("#figures", "final review passed")
	b.followLink("#whole-diff")
	b.sees("#left-r1", "Too curt")
	b.sees("#final", "final review passed")
}

func TestBrowserKeepsADraftAcrossLocalDashboardsAndDismissesAReplacedRun(t *testing.T) {
	w := newWorld(t)
	w.plan("Greet")
	w.agent(`implement:1) hold work; report needs_context "Which colour?" ;; implement:2) hold other ;;`)
	run := w.run()
	w.held("work", run)
	run.interrupt()
	run.wait()
	run = w.runPlan(w.independent(2), "--fresh", "--branch", branch)
	w.held("other", run)

	b := newTab(t)
	b.visit(run.await(run.stderr, `dashboard: (\S+)\n`)[1])
	b.click("#question-q1 textarea")
	b.press("Dark blue")
	run.interrupt()
	run.wait()
	dashboard := w.hub("dashboard")
	b.visit(dashboard.await(dashboard.stdout, `^(http\S+)\n`)[1])
	b.sees("#link", "Live")
	wantEqual(t, "the draft", b.eval(`document.querySelector("#question-q1 textarea").value`), "Dark blue")

	b.sees("#figure-needs dd", "3")
	b.click("#dismiss-r1 button")
	b.sees("#run-r1", "cancelled")
	b.sees("#figure-needs dd", "2")

	// The draft outlasts its question, and the heading that said the run was waiting does not.
	w.hub("cancel", "r2").ok()
	b.sees("#question-q1.overtaken", "Which colour?")
	wantNoText(t, b.eval(`document.querySelector("main").textContent`), "cannot move")
}
