package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
)

// systemTool returns the path of a program that the world's PATH lacks, or skips the test.
func systemTool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("%s is not installed", name)
	}
	return path
}

// runaway is a grandchild of the agent that ignores SIGTERM, leaves its session and outlives its parent.
type runaway struct {
	t *testing.T
	// start is the command that starts it, and returns once it is loose.
	start string
	// pipe is one that it holds open for as long as it lives.
	pipe    int
	started bool
}

func (w *world) runaway() *runaway {
	w.t.Helper()
	path := filepath.Join(w.scratch, "runaway")
	expect.OK(w.t, syscall.Mkfifo(path, 0o600))
	pipe, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	expect.OK(w.t, err)
	w.t.Cleanup(func() { _ = syscall.Close(pipe) })
	const program = `$SIG{TERM} = $SIG{HUP} = "IGNORE"; fork and exit; setsid; open P, ">", $ARGV[0]; syswrite P, "."; close STDOUT; sleep 200`
	return &runaway{t: w.t, pipe: pipe, start: fmt.Sprintf(`: "$(%s -MPOSIX -e '%s' "$E2E/runaway")"`, systemTool(w.t, "perl"), program)}
}

// wantAlive checks that it has been started, and whether it lives at this moment.
func (r *runaway) wantAlive(want bool) {
	r.t.Helper()
	for {
		n, err := syscall.Read(r.pipe, make([]byte, 1))
		if n <= 0 {
			wantEqual(r.t, "the grandchild was started", r.started, true)
			wantEqual(r.t, "the grandchild is alive", errors.Is(err, syscall.EAGAIN), want)
			return
		}
		r.started = true
	}
}

func TestNothingOutlivesAnAgentThatExitsCleanly(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	child := w.runaway()
	w.agent(`implement:1) ` + child.start + `; behave ;; review:1) hold review; behave ;;`)
	run := w.run()
	review := w.held("review", run)
	child.wantAlive(false)
	review.release()
	run.exit(0)
}

func TestNothingOutlivesACheck(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	child := w.runaway()
	w.agent(`implement:1) hold work; behave ;;`)
	run := w.run("--check", script("if first check; then "+child.start+"; fi"))
	agent := w.held("work", run)
	child.wantAlive(false)
	agent.release()
	run.exit(0)
}

func TestNothingOutlivesAnAgentThatRunsIntoALimit(t *testing.T) {
	t.Parallel()
	for flag, said := range map[string]string{"--job-timeout": "timed out after 3s", "--idle-timeout": "printed nothing for 3s"} {
		t.Run(flag, func(t *testing.T) {
			w := newWorld(t)
			w.plan("Hello")
			child := w.runaway()
			w.agent(`implement:1) ` + child.start + `; hold forever ;;`)
			w.serve()
			w.worker("ann")
			w.run(flag, "3s", "--max-retries", "0").exit(1).says(said)
			child.wantAlive(false)
		})
	}
}

func TestNothingOutlivesACancelledAgent(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	child := w.runaway()
	w.agent(`implement:1) ` + child.start + `; hold work ;;`)
	w.serve()
	worker := w.worker("ann")
	w.held("work", w.run())
	child.wantAlive(true)
	w.hub("cancel").ok()
	worker.await(worker.stderr, `job ended.*accepted=false`)
	child.wantAlive(false)
}

func TestRestartedWorkerEndsWhatTheKilledOneLeftAndKeepsItsWork(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	child := w.runaway()
	w.agent(`implement:1) if first try; then echo half >half.txt; ` + child.start + `; hold work; fi; behave ;;`)
	w.serve()
	killed := w.worker("ann")
	run := w.run("--max-retries", "0")
	agent := w.held("work", run)
	killed.kill()
	child.wantAlive(true)
	w.worker("ann")
	child.wantAlive(false)
	agent.wantStopped()
	run.exit(0)
	w.wantWork(branch, "half.txt", "task-1.txt")
}

func TestOnSIGTERMAWorkerEndsItsAgentsAndAnotherCarriesOn(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	child := w.runaway()
	w.agent(`implement:1) if first try; then echo half >half.txt; ` + child.start + `; hold work; fi; behave ;;`)
	w.serve()
	leaving := w.worker("ann")
	run := w.run("--max-retries", "0")
	w.held("work", run)
	expect.OK(t, leaving.cmd.Process.Signal(syscall.SIGTERM))
	leaving.exit(0)
	child.wantAlive(false)

	w.worker("bob")
	run.exit(0)
	wantEqual(t, "the last implementer", w.last("implement").worker, "bob")
	wantText(t, w.last("implement").saw("files"), "half.txt")
	w.wantWork(branch, "half.txt", "task-1.txt")
}

func TestAHugeLineBriefAndDiffPassInBoundedMemory(t *testing.T) {
	slow(t)
	// The limit holds for the collector's default pace.
	w := newWorld(t).with("GOGC=100")
	perl := systemTool(t, "perl")
	description := strings.Repeat("Keep every word of this. ", 40_000) + "The end of the brief."
	w.Write(files{"big/task-manifest.json": `{"tasks": [{"id": "1", "title": "Big", "description": "` + description + `"}]}`})
	w.agent(`implement:1)
		` + perl + ` -e 'print "x" x 100_000 for 1..1000'
		` + perl + ` -e 'srand 1; print map(sprintf("%08x", rand 2**32), 1..10), "\n" for 1..130_000' >data.txt
		behave ;;`)
	hub := w.serve()
	worker := w.worker("ann")
	w.runPlan("big/task-manifest.json", "--branch", "big").exit(0)

	w.wantCalls("implement:1 review:1 final:")
	wantEqual(t, "the agent got the whole brief", strings.Contains(w.last("implement").saw("brief"), description), true)
	wantEqual(t, "the reviewer got the whole diff", len(w.last("review").saw("diff")) > 130_000*82, true)
	wantEqual(t, "the size of what landed", w.Git("cat-file", "-s", "big:data.txt"), fmt.Sprint(130_000*81))
	if runtime.GOOS != "linux" {
		return
	}
	for _, p := range []*process{hub.process, worker} {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
		expect.OK(t, err)
		peak, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]))
		expect.OK(t, err)
		t.Logf("%.10s peaked at %d MB", p.name, peak/1000)
		if limit := memoryLimit(); peak > limit {
			t.Errorf("%s peaked at %d kB, over %d", p.name, peak, limit)
		}
	}
}

// memoryLimit, in kB, is less than it would take to hold the huge line once.
func memoryLimit() int {
	const line = 100_000
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		// The race detector adds twice as much shadow memory.
		return 3 * line
	}
	return line
}
