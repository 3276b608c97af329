package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

// Where the plan that world.plan writes is read from, and where its results go.
const (
	change = "openspec/changes/greet"
	branch = "felloe/greet"
	outDir = ".felloe/greet"
)

// agentCmd runs the script that world.agent writes.
const agentCmd = `. "$E2E/agent.sh"`

type files = gittest.Files

// world is one user's machine: a repository, and an environment that shares nothing with the real one.
type world struct {
	*gittest.Repo
	t *testing.T
	// scratch holds all that is not the repository. Scripts know it as $E2E.
	scratch string
	env     []string
	// remote is set once commands go to a served hub.
	remote bool
	// wrapper is a command that runs the world's programs, if they need one.
	wrapper []string
	// ahead leaves running ahead on, as it is by default.
	ahead bool
}

// newWorld makes the test parallel, and returns a repository with one commit, an agent
// that does every job well, and a check that is red while a file named "broken" exists.
func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	dependOnSources()
	w := &world{Repo: gittest.New(t), t: t, scratch: t.TempDir()}
	w.setenv("PATH="+bin, "E2E="+w.scratch, "HOME="+w.folder("home"), "TMPDIR="+w.folder("tmp"),
		"XDG_STATE_HOME="+w.folder("state"), "XDG_CONFIG_HOME="+w.folder("config"), "XDG_CACHE_HOME="+w.folder("cache"),
		"GIT_CONFIG_NOSYSTEM=1", "GORACE=atexit_sleep_ms=0")
	// Most programs live for less than a second, and would spend a tenth of it on collecting a few megabytes.
	w.setenv("GOGC=400")
	// A worker passes on only the variables that its file lists. Linux and macOS keep that in different places.
	const passed = "env: [E2E, WORKER]\n"
	w.in(w.scratch).Write(files{"config/felloe/worker.yaml": passed, "home/Library/Application Support/felloe/worker.yaml": passed})
	w.Commit("Begin", files{"README.md": "A project.\n", "felloe.yaml": "checks:\n  - sh check.sh\n",
		"check.sh": "if [ -e broken ]; then cat broken; exit 1; fi\n"})
	w.agent("")
	return w
}

// setenv sets NAME=value variables for the commands started from now on.
func (w *world) setenv(variables ...string) { w.env = slices.Concat(w.env, variables) }

// needs adds programs of this machine to the world's PATH, and skips the test if one is not installed.
func (w *world) needs(programs ...string) {
	w.t.Helper()
	tools := w.folder("tools")
	for _, program := range programs {
		path, err := exec.LookPath(program)
		if err != nil {
			w.t.Skipf("%s is not installed", program)
		}
		expect.OK(w.t, os.Symlink(path, filepath.Join(tools, program)))
	}
	w.setenv("PATH=" + bin + ":" + tools)
}

// with returns the same world with more variables.
func (w *world) with(variables ...string) *world {
	other := *w
	other.setenv(variables...)
	return &other
}

// in returns the same world with another current directory.
func (w *world) in(dir string) *world {
	other := *w
	other.Repo = gittest.At(w.t, dir)
	return &other
}

// folder makes a folder outside the repository.
func (w *world) folder(name string) string {
	w.t.Helper()
	path := filepath.Join(w.scratch, name)
	expect.OK(w.t, os.MkdirAll(path, 0o700))
	return path
}

// read reads a file. A relative path starts from the repository.
func (w *world) read(path string) string {
	w.t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(w.Dir, path)
	}
	data, err := os.ReadFile(path)
	expect.OK(w.t, err)
	return string(data)
}

// plan writes, and does not commit, an OpenSpec change whose tasks 1, 2… have these titles.
func (w *world) plan(titles ...string) { w.Write(files{change + "/tasks.md": tasksFile(titles...)}) }

func tasksFile(titles ...string) string {
	var text strings.Builder
	for i, title := range titles {
		fmt.Fprintf(&text, "## %d. %s\n\n- [ ] %[1]d.1 Do it\n\n", i+1, title)
	}
	return text.String()
}

// hub starts a hub command.
func (w *world) hub(args ...string) *process {
	w.t.Helper()
	return w.start("hub", args...)
}

// run starts "hub run --json" on the world's plan, with the scripted agent.
func (w *world) run(flags ...string) *process {
	w.t.Helper()
	return w.runPlan(change, append(flags, "--json")...)
}

// runPlan starts "hub run" on any plan, with the scripted agent.
func (w *world) runPlan(plan string, flags ...string) *process {
	w.t.Helper()
	if !w.remote {
		flags = append(flags, "--agent-cmd", agentCmd)
	}
	if !w.ahead {
		// Most tests count on one order of the agent's calls.
		flags = append([]string{"--ahead", "0"}, flags...)
	}
	return w.hub(append([]string{"run", plan}, flags...)...)
}

// unusedAddress is for a hub that must be named before it starts.
func unusedAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.OK(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// server is a running "hub serve".
type server struct {
	*process
	data, address, token string
}

// serve starts a hub and sends later commands to it, as its admin. Called again, it opens the same data folder.
func (w *world) serve(flags ...string) *server {
	w.t.Helper()
	s := &server{data: filepath.Join(w.scratch, "hub")}
	s.process = w.hub(append([]string{"serve", "--data", s.data, "--listen", "127.0.0.1:0"}, flags...)...)
	s.address = s.await(s.stderr, `listening on (127\.0\.0\.1:\d+)\D`)[1]
	s.token = strings.TrimSpace(w.read(filepath.Join(s.data, "admin.token")))
	w.setenv("FELLOE_TOKEN=" + s.token)
	w.remote = true
	return s
}

// tokenOf makes a new token of the served hub.
func (w *world) tokenOf(name, role string) string {
	w.t.Helper()
	return w.hub("token", "create", "--name", name, "--role", role).ok()
}

// as returns the same world with a new token of the served hub.
func (w *world) as(name, role string) *world {
	w.t.Helper()
	return w.with("FELLOE_TOKEN=" + w.tokenOf(name, role))
}

// worker joins a worker with the scripted agent to the served hub. Its name decides its data folder.
func (w *world) worker(name string, flags ...string) *process {
	w.t.Helper()
	args := []string{"run", "--data", filepath.Join(w.scratch, "worker-"+name), "--name", name, "--agent-cmd", agentCmd}
	p := w.in(w.scratch).with("WORKER="+name).start("worker", append(args, flags...)...)
	p.await(p.stderr, `\bconnected`)
	return p
}

// task reads a task by the hub's id, such as r1-2.
func (w *world) task(id string) *pb.Task {
	w.t.Helper()
	return decode(w.t, w.hub("task", "show", id, "--json").ok(), &pb.Task{})
}

// events waits until the latest run is at rest, and returns all of its events.
func (w *world) events() []*pb.Event {
	w.t.Helper()
	watch := w.hub("watch", "--json")
	watch.wait()
	var events []*pb.Event
	for line := range strings.Lines(watch.stdout.String()) {
		events = append(events, decode(w.t, line, &pb.Event{}))
	}
	if len(events) == 0 {
		w.t.Fatal("hub watch printed no event")
	}
	return events
}

// tree lists the files of a commit.
func (w *world) tree(revision string) []string {
	w.t.Helper()
	return strings.Split(w.Git("ls-tree", "-r", "--name-only", revision), "\n")
}
