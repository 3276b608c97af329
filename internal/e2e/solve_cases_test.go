package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
)

func TestBlueprintContract(t *testing.T) {
	slow(t)
	t.Parallel()
	t.Run("TC-01 every task succeeds", solveSucceeds)
	t.Run("TC-02 a dry run does nothing", solveDryRun)
	t.Run("TC-03 a failed step is retried", solveRetries)
	t.Run("TC-04 retries run out", solveRunsOutOfRetries)
	t.Run("TC-05 some tasks fail and partial results are allowed", solvePartly)
	t.Run("TC-06 the path is missing or wrong", solveWithoutAPath)
	t.Run("TC-07 the time runs out", solveTimesOut)
	t.Run("TC-08 progress comes after each step", solveReportsEachStep)
	t.Run("TC-08 progress comes at the interval", solveReportsAtTheInterval)
	t.Run("TC-09 the blueprint cannot be carried out", solveTheInfeasible)
	t.Run("TC-10 the options are illegal", solveWithIllegalOptions)
}

func solveSucceeds(t *testing.T) {
	w := newWorld(t)
	w.Write(files{"old.go": "package old\n"})
	w.blueprint(3)
	w.agent(`implement:Task-001) echo "package cart" >cart.go; rm old.go; report done ;;
		implement:Task-002) echo More. >>README.md; echo "[]" >prices.json; report done ;;
		implement:Task-003) echo png >logo.png; result '{"status": "done", "testSummary": "also wrote imagined.go"}' ;;`)
	run := w.solve(requestWith(""))
	result := run.result(0)

	wantResultShape(t, run)
	wantEqual(t, "status", result.GetStatus(), "success")
	wantEqual(t, "deliverables", deliverablesOf(result),
		[]string{"Task-001 code cart.go", "Task-002 document README.md", "Task-002 data prices.json", "Task-003 artifact logo.png"})
	wantEqual(t, "progress", countsOf(result.GetProgress()), "3/3 done, 0 failed, 100%, at Task-003")
	wantEqual(t, "self-review", fmt.Sprint(result.GetSelfReview().GetPassed(), result.GetSelfReview().GetAcChecked()), "true [AC-1 AC-2 AC-3]")
	wantEqual(t, "commit", result.GetCommit(), w.Git("rev-parse", blueprintBranch))
	wantEqual(t, "changes to the blueprint", w.Git("diff", "HEAD", blueprintBranch, "--", blueprintDir), "")
}

func solveDryRun(t *testing.T) {
	w := newWorld(t)
	w.blueprint(2)
	run := w.solve(requestWith(`"dryRun": true`))
	result := run.result(0)

	wantResultShape(t, run)
	wantEqual(t, "status", result.GetStatus(), "success")
	wantEqual(t, "deliverables", deliverablesOf(result), nil)
	wantEqual(t, "the log", logOf(result, "Task-002"), []string{"plan skipped"})
	wantStates(t, result, "submitted", "submitted")
	w.wantNothingStarted()
}

// wantNothingStarted checks that no agent ran, and that no run left a branch, a folder or a hub's data.
func (w *world) wantNothingStarted() {
	w.t.Helper()
	w.wantCalls("")
	wantEqual(w.t, "refs", w.Git("for-each-ref", "--format=%(refname)"), "refs/heads/main")
	for _, made := range []string{filepath.Join(w.Dir, ".felloe"), filepath.Join(w.folder("state"), "felloe")} {
		if _, err := os.Stat(made); err == nil {
			w.t.Errorf("%s was made", made)
		}
	}
}

func solveRetries(t *testing.T) {
	w := newWorld(t)
	w.blueprint(1)
	w.agent(`implement:*) if first try; then echo "out of memory" >&2; exit 9; fi; behave ;;`)
	result := w.solve(requestWith(`"maxRetries": 1`)).result(0)

	wantEqual(t, "status", result.GetStatus(), "success")
	wantEqual(t, "the log", logOf(result, "Task-001"), []string{"implement fail", "implement success", "check: sh check.sh success", "review success"})
	wantText(t, result.GetExecutionLog()[1].GetDetail(), "9", "out of memory")
}

func solveRunsOutOfRetries(t *testing.T) {
	w := newWorld(t)
	w.blueprint(3)
	w.agent(`implement:Task-002) work; exit 9 ;;`)
	run := w.solve(requestWith(`"maxRetries": 1`))
	result := run.result(1)

	wantResultShape(t, run)
	wantEqual(t, "the error", result.GetStatus()+" "+result.GetError().GetCode()+" "+result.GetError().GetTaskId(), "error retries_exhausted Task-002")
	wantEqual(t, "progress", countsOf(result.GetProgress()), "1/3 done, 1 failed, 33%, at Task-002")
	wantEqual(t, "the log", logOf(result, "Task-002"), []string{"implement fail", "implement fail"})
	wantEqual(t, "self-review", result.GetSelfReview().GetPassed(), false)
	w.wantCalls("implement:Task-001 review:Task-001 implement:Task-002 implement:Task-002")
}

func solvePartly(t *testing.T) {
	w := newWorld(t)
	w.blueprint(5)
	w.agent(`implement:Task-00[24]) work; exit 9 ;; final:) met false ;;`)
	result := w.solve(requestWith(`"maxRetries": 0, "allowPartial": true`)).result(3)

	wantEqual(t, "the status and the task at fault", result.GetStatus()+" "+result.GetError().GetTaskId(), "partial Task-002")
	wantEqual(t, "deliverables", deliverablesOf(result),
		[]string{"Task-001 document task-Task-001.txt", "Task-003 document task-Task-003.txt", "Task-005 document task-Task-005.txt"})
	wantEqual(t, "progress", countsOf(result.GetProgress()), "3/5 done, 2 failed, 60%, at Task-002")
	wantEqual(t, "self-review", fmt.Sprint(result.GetSelfReview().GetPassed(), len(result.GetSelfReview().GetAcChecked())), "false 5")
	wantEqual(t, "fixes for the final review", len(w.calls("fix")), 0)
	w.wantWork(blueprintBranch, "task-Task-001.txt", "task-Task-003.txt", "task-Task-005.txt")
}

// wantInvalid checks that each request is answered with a result whose error names its cause.
func (w *world) wantInvalid(causes map[string]string) {
	w.t.Helper()
	for request, cause := range causes {
		run := w.solve(request)
		result := run.result(2)
		wantResultShape(w.t, run)
		wantEqual(w.t, request, result.GetStatus()+" "+result.GetError().GetCode(), "error invalid_input")
		wantText(w.t, result.GetError().GetMessage(), cause)
		wantEqual(w.t, "deliverables", deliverablesOf(result), nil)
	}
	w.wantNothingStarted()
}

func solveWithoutAPath(t *testing.T) {
	w := newWorld(t)
	w.wantInvalid(map[string]string{
		``:                  "is empty",
		`{}`:                "blueprint.path",
		`{"blueprint": {}}`: "blueprint.path",
		`{"blueprint": {"tasks": [{"title": "A"}]}}`: "blueprint.path",
		`{"blueprint": {"path": 7}}`:                 "path",
		`{"blueprint": {"path": "nowhere"}}`:         "nowhere",
	})
}

func solveWithIllegalOptions(t *testing.T) {
	w := newWorld(t)
	w.blueprint(1)
	causes := map[string]string{}
	for _, option := range []string{
		`"maxRetries": -1`, `"maxRetries": "many"`, `"maxRetries": 1.5`, `"timeoutMs": 0`, `"timeoutMs": 1e300`,
		`"reportProgressIntervalMs": -5`, `"allowPartial": "yes"`, `"dryrun": true`,
	} {
		causes[requestWith(option)] = strings.Split(option, `"`)[1]
	}
	w.wantInvalid(causes)
}

func solveTimesOut(t *testing.T) {
	w := newWorld(t)
	w.blueprint(1)
	w.agent(`implement:*) mkfifo "$E2E/never-$$"; mkdir "$E2E/agent-$$"; cat "$E2E/never-$$" ;;`)
	var result *pb.RunResult
	var agents []string
	// On a busy machine the time may run out before the agent starts.
	for ms := 1000; len(agents) == 0; ms *= 2 {
		if ms > 32_000 {
			t.Fatal("the agent never started")
		}
		result = w.solve(requestWith(fmt.Sprint(`"timeoutMs": `, ms))).result(1)
		w.wantNothingLanded(result, "timeout")
		agents, _ = filepath.Glob(filepath.Join(w.scratch, "agent-*"))
	}

	wantText(t, result.GetError().GetMessage(), "time")
	last := result.GetExecutionLog()[len(result.GetExecutionLog())-1]
	wantEqual(t, "the log's last entry", last.GetTaskId()+" "+last.GetAction()+" "+last.GetResult(), "Task-001 implement fail")
	wantText(t, last.GetDetail(), "time")
	pid, err := strconv.Atoi(strings.TrimPrefix(filepath.Base(agents[0]), "agent-"))
	expect.OK(t, err)
	wantEqual(t, "the agent is left running", syscall.Kill(pid, 0) == nil, false)
}

func solveReportsEachStep(t *testing.T) {
	w := newWorld(t)
	w.blueprint(3)
	w.agent(`implement:*) hold "$FELLOE_TASK"; behave ;;`)
	run := w.solve(requestWith(""))
	for done, id := range []string{"Task-001", "Task-002", "Task-003"} {
		agent := w.held(id, run)
		run.await(run.stderr, fmt.Sprintf(`(?m)^\{.*"completedTasks":%d,.*"currentTaskId":"%s"`, done, id))
		agent.release()
	}
	result := run.result(0)

	var counts []string
	var previous *pb.RunProgress
	for line := range strings.Lines(run.stderr.String()) {
		if strings.HasPrefix(line, "{") {
			report := decode(t, line, &pb.RunProgress{})
			if report.GetLastUpdated().AsTime().Before(previous.GetLastUpdated().AsTime()) {
				t.Errorf("lastUpdated went back in %s", line)
			}
			counts, previous = append(counts, countsOf(report)), report
		}
	}
	wantEqual(t, "the reports", slices.Compact(counts), []string{
		"0/3 done, 0 failed, 0%, at Task-001", "1/3 done, 0 failed, 33%, at Task-002", "2/3 done, 0 failed, 67%, at Task-003", countsOf(result.GetProgress()),
	})
	var steps []string
	for _, entry := range result.GetExecutionLog() {
		steps = append(steps, fmt.Sprint(entry.GetTaskId(), "#", entry.GetStepIndex()))
	}
	wantEqual(t, "the log's steps", strings.Join(steps, " "),
		"#0 Task-001#0 Task-001#1 Task-001#2 Task-002#0 Task-002#1 Task-002#2 Task-003#0 Task-003#1 Task-003#2 #1")
	byTime := func(a, b *pb.LogEntry) int { return a.GetTimestamp().AsTime().Compare(b.GetTimestamp().AsTime()) }
	wantEqual(t, "the log is in order", slices.IsSortedFunc(result.GetExecutionLog(), byTime), true)
}

func solveReportsAtTheInterval(t *testing.T) {
	w := newWorld(t)
	w.blueprint(1)
	w.agent(`implement:*) hold work; behave ;;`)
	run := w.solve(requestWith(`"reportProgressIntervalMs": 20`))
	agent := w.held("work", run)
	run.await(run.stderr, `implement started.*\n(\{"totalTasks":1,.*\}\n){5}`)
	agent.release()
	run.exit(0)
}

func solveTheInfeasible(t *testing.T) {
	w := newWorld(t)
	w.blueprint(2)
	w.agent(`implement:*) echo Relaxed. >>` + blueprintDir + `/specs/requirements.md; rm ` + blueprintDir + `/tasks.md
		work; report blocked "AC-1 contradicts the design" ;;`)
	before := w.snapshot()
	result := w.solve(requestWith("")).result(1)

	w.wantNothingLanded(result, "blocked")
	wantText(t, result.GetError().GetSuggestion(), "Task-001", "AC-1 contradicts the design")
	w.wantCalls("implement:Task-001")
	wantEqual(t, "the checkout", w.snapshot(), before)
	w.hub("fetch", "Task-001").ok()
	wantEqual(t, "the kept work", w.Git("diff", "--name-only", "HEAD", "refs/felloe/tasks/r1-Task-001"), blueprintDir+"/specs/requirements.md\ntask-Task-001.txt")
}
