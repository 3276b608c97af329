package e2e

import (
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/felloe-hq/felloe/internal/expect"
)

// noise is what an agent might print to clear the screen, retitle the window and make the text blink, for printf and for JSON.
const (
	noise     = `\033[2J\033]0;mine\007\033[5m`
	jsonNoise = `\u001b[2J\u001b]0;mine\u0007\u009b5m`
)

func TestTheLiveViewFollowsARunAndCtrlCKeepsItsWork(t *testing.T) {
	w := newWorld(t)
	w.plan("Greet", "用中文问候")
	w.agent(`implement:2) work; result '{"status": "done", "usage": {"costUsd": 0.25}}' ;;
		review:2) reject F1 '` + jsonNoise + `rude' ;;
		fix:2) echo draft >draft.txt; printf '` + noise + `editing 问候.go\n'; hold fix ;;`)
	run := w.runAtTerminal()
	fix := w.held("fix", run.process)
	const view = `\nr1 greet  █{15}░{15}  1/2 tasks  \dm\d\ds  \$0.25\nTASK  TITLE       STEP .*\n2     用中文问候  fix +1/5 +local +\dm\d\ds +\$0.25 +editing 问候.go$`
	wantText(t, run.sees(view), "task 1: landed as", "rude")

	watch := w.atTerminal("hub", "watch")
	watch.sees(`(?s)task 1: landed as.*` + view)
	watch.press("\x03")
	watch.exit(0)
	watch.wantAsFound()

	// The screen refuses control sequences, whichever command sends them.
	others := w.atTerminal("sh", "-ec", "hub status; hub logs; hub logs --json; hub task show 2; hub task show 2 --json; hub task list; cat "+outDir+"/progress.md")
	others.exit(0)
	wantText(t, others.screen(), "editing 问候.go", "rude", "\nTASK  ID    STATE      TITLE       NOW\n", "  用中文问候  fix round 1 on local")

	run.resize(30, 4)
	for line := range strings.Lines(strings.SplitAfter(run.sees(`1/2 tasks.*\n2 +用中.* fix.*$`), "\n\n")[1]) {
		if ansi.StringWidth(line) >= 30 {
			t.Errorf("%q overruns the window", line)
		}
	}
	run.press("\x03")
	fix.wantStopped()
	run.exit(1).says("keeping the work so far", "paused")
	run.wantAsFound()
	w.hub("fetch", "2").ok()
	w.wantWork("refs/felloe/tasks/r1-2", "draft.txt", "task-1.txt", "task-2.txt")
}

func TestPlainLinesWhereAViewIsNotWanted(t *testing.T) {
	w := newWorld(t)
	w.plan("Greet")
	w.agent(`implement:1) hold work; behave ;;`)
	run := w.with("NO_COLOR=1").runAtTerminal()
	work := w.held("work", run.process)
	all := []*terminal{run, w.with("TERM=dumb").atTerminal("hub", "watch"), w.atTerminal("sh", "-c", "hub watch | cat"), w.atTerminal("sh", "-mc", "hub watch & wait $!")}
	for _, tty := range all {
		tty.sees("task 1: implement started")
	}
	work.release()
	for _, tty := range all {
		wantText(t, tty.exit(0).stdout.String(), "task 1: landed as")
		wantNoText(t, tty.stdout.String(), "\x1b", "░")
	}
}

func TestJobControlGetsACleanTerminal(t *testing.T) {
	w := newWorld(t)
	w.plan("Greet")
	w.agent(`implement:1) if first ask; then report needs_context "Which language?"; else behave; fi ;;`)
	shell := w.with("PS1=ready ").atTerminal("sh", "-i")
	shell.sees("ready")
	shell.press("hub run " + change + " --agent-cmd '" + agentCmd + "'\n")
	shell.sees(`Ctrl-D puts it off.\n> $`)
	shell.press("Fre")
	shell.sees(`> Fre$`)
	shell.press("\x1a")
	shell.sees(`Stopped.*\nready $`)
	shell.wantAsFound()

	shell.press("fg; exit $?\n")
	shell.sees(`> Fre$`)
	shell.press("nch\n")
	shell.exit(0)
	wantText(t, w.last("implement:1").saw("brief")+w.last("implement:1").saw("prompt"), "French")
}

func TestAQuestionIsAskedWhileOtherWorkGoesOn(t *testing.T) {
	w := newWorld(t)
	w.Write(files{"task-manifest.json": `{"tasks": [{"id": 1, "title": "Greet"}, {"id": 2, "title": "Wave", "dependencies": []}]}`})
	w.agent(`implement:1) if first ask; then hold ask; report needs_context '` + jsonNoise + `Which language?'; else behave; fi ;;
		implement:2) hold wave; behave ;;`)
	run := w.atTerminal("hub", "run", "task-manifest.json", "--agent-cmd", agentCmd)
	ask, wave := w.held("ask", run.process), w.held("wave", run.process)
	run.sees(`Greet .*implement`)
	run.press("typed too soon\n")
	ask.release()
	run.sees(`Question q1 of task 1, Greet\n.*Which language\?\n.*\n> $`)
	run.press("用中")
	wave.release()
	run.sees(`(?s)task 2: landed as.*1/2 tasks.*\n> 用中$`)
	run.press("文\r")
	run.exit(0)
	run.wantAsFound()
	wantEqual(t, "the answer", w.task("r1-1").GetQuestions()[0].GetAnswer(), "用中文")
}

func TestAQuestionCanBePutOffOrAnsweredElsewhere(t *testing.T) {
	w := newWorld(t)
	w.plan("Greet")
	w.agent(`implement:1) if first one || first two; then report needs_context "Which language?"; else behave; fi ;;`)
	const asked = `Type your answer.*(\n> )?$`
	for _, leave := range []string{"\x04", "\x03"} {
		run := w.runAtTerminal()
		run.sees(asked)
		run.press(leave)
		run.exit(4).says("hub answer")
		run.wantAsFound()
	}
	// With nobody to ask, it leaves by itself.
	command := "hub run " + change + " --agent-cmd '" + agentCmd + "'"
	w.atTerminal("sh", "-c", command+" </dev/null").exit(4)
	w.atTerminal("sh", "-mc", command+" & wait $!").exit(4)

	run := w.with("NO_COLOR=1").runAtTerminal()
	run.sees(asked)
	w.hub("answer", "q1", "French").ok()
	run.sees(`(?s)question q1 was settled elsewhere.*Question q2 of task 1.*` + regexp.QuoteMeta("puts it off."))
	run.press("Formal\n")
	wantNoText(t, run.exit(0).stdout.String(), "\x1b")
	wantEqual(t, "the answer", w.task("r1-1").GetQuestions()[1].GetAnswer(), "Formal")
}

func TestGatesAreDecidedAtTheTerminal(t *testing.T) {
	w := newWorld(t)
	w.plan("Greet")
	w.Commit("Ask first", files{"felloe.yaml": "checks: sh check.sh\nworkflow: {gates: [land, finish]}\n"})
	run := w.runAtTerminal()
	decide := func(question, keys string) {
		t.Helper()
		run.sees(`(?s)Question ` + question + `.*Approve\? [^\n]*\n> $`)
		run.press(keys)
	}
	decide("q1 of task 1, Greet", "n\r")
	run.sees(`Say why.*\n> $`)
	run.press("It is too curt.\r")
	decide("q2 of task 1, Greet", "y\r")
	decide("q3 of run r1", "yes\r")
	run.exit(0)
	run.wantAsFound()
	wantText(t, w.last("fix:1").saw("findings"), "It is too curt.")
	w.wantWork(branch, "task-1.txt")
}

func TestClosingTheWindowStopsARunAsCtrlCDoes(t *testing.T) {
	w := newWorld(t)
	w.plan("Greet")
	w.agent(`implement:1) work; trap '' TERM; hold work ;;`)
	run := w.runAtTerminal()
	agent := w.held("work", run.process)
	// The shell passes its own hang-up on, and the system sends another once the shell has gone.
	expect.OK(t, run.cmd.Process.Signal(syscall.SIGHUP))
	run.await(run.stdout, "stopping, and keeping the work")
	_ = run.cmd.Process.Signal(syscall.SIGHUP) // It fails only if the run has stopped already.
	agent.release()
	run.exit(1).says("paused")
	w.hub("fetch", "1").ok()
	w.wantWork("refs/felloe/tasks/r1-1", "task-1.txt")
}
