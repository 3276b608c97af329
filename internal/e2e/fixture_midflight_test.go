package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/hub/store"
)

// midFlight lists the runs r1, r2… of a hub that was killed. Each has a plan, a branch and, but for "merge", one task of its name.
var midFlight = []struct {
	name string
	// holds are where its scripts were when the hub was killed, and left is what agents have yet to do.
	flags, holds, left string
}{
	{name: "final", holds: "final", left: "final:"},
	{name: "base", holds: "base-0", left: "implement:base review:base final:"},
	{name: "task", holds: "task-1", left: "review:task final:"},
	{name: "merge", holds: "merge-2 merge-3", left: "final:"},
	{name: "fix", holds: "fix", left: "fix:fix rereview:fix final:"},
	{name: "timed", flags: "--timeout 876000h", holds: "timed", left: "implement:timed review:timed final:"},
	{name: "queued", flags: "--label gpu", left: "implement:queued review:queued final:"},
	{name: "asks", flags: "--timeout 1h", left: "implement:asks review:asks final:"},
	{name: "paused", holds: "paused", left: "implement:paused review:paused final:"},
	{name: "backoff", flags: "--max-retries 9", holds: "backoff", left: "implement:backoff review:backoff final:"},
	{name: "late", flags: "--label none --timeout 20s"},
}

// namedCheck calls the world's check.sh with the run's name and the number of tasks whose work is in the commit.
const namedCheck = `sh "$E2E/check.sh" %s-$(ls | grep -c '^task-')`

func TestEveryFormatFinishesRunsInMidFlight(t *testing.T) {
	slow(t)
	t.Parallel()
	if *writeFixture {
		t.Run("write", func(t *testing.T) { makeMidFlightFixture(newWorld(t)) })
		return
	}
	for format := 1; format <= store.Format; format++ {
		t.Run(fmt.Sprint(format), func(t *testing.T) {
			w := newWorld(t)
			old := w.unpackFixture(fmt.Sprint(format, "-midflight"))
			w.wantMidFlight()
			old.wantMidFlightFinished()
		})
	}
}

func makeMidFlightFixture(w *world) {
	for _, run := range midFlight {
		ids, tasks := []string{run.name}, []string{}
		if run.name == "merge" {
			ids = []string{"a", "b", "c"}
		}
		for _, id := range ids {
			tasks = append(tasks, fmt.Sprintf(`{"id": %q, "title": "Write %[1]s", "dependencies": []}`, id))
		}
		w.Write(files{run.name + "/task-manifest.json": `{"tasks": [` + strings.Join(tasks, ", ") + `]}`})
	}
	w.Commit("Plan", files{"felloe.yaml": "parallel_checks: true\n"})
	w.in(w.scratch).Write(files{"check.sh": script(`case $1 in base-0 | task-1 | merge-[23]) hold "$1" ;; esac`)})
	// The sixth failure backs off for long enough to kill the hub meanwhile.
	w.agent(`final:) hold final ;;
		review:fix) reject F1 "no tests" ;;
		fix:fix) hold fix ;;
		implement:timed) hold timed ;;
		implement:asks) report needs_context "Which colour?" ;;
		implement:paused) echo half >half.txt; hold paused ;;
		implement:backoff) first 1 || first 2 || first 3 || first 4 || first 5 || hold backoff; exit 1 ;;`)
	hub := w.serve()
	fleet := w.hub("token", "create", "--name", "fleet", "--role", "worker").ok()
	w.with("FELLOE_TOKEN="+fleet).worker("ann", "--slots", "16")
	for _, run := range midFlight {
		flags := append(strings.Fields(run.flags), "--branch", run.name, "--check", fmt.Sprintf(namedCheck, run.name))
		follower := w.runPlan(run.name+"/task-manifest.json", flags...)
		follower.await(follower.stderr, `run r\d+ builds`)
		var script *held
		for _, name := range strings.Fields(run.holds) {
			script = w.held(name, follower)
		}
		switch run.name {
		case "asks":
			follower.exit(4)
		case "paused":
			w.hub("pause", run.name).ok()
			script.wantStopped()
		case "backoff":
			script.release()
			follower.await(follower.stderr, `(?s)(implement[^\n]* failed.*){6}`)
		}
	}
	// The rest changes as soon as a hub serves the folder.
	old := w.recollect(hub, fleet, "status asks --json", "status paused --json", "questions --json", "audit --jsonl")
	hub.kill()
	w.packFixture(fmt.Sprint(store.Format, "-midflight"), hub, old)
}

// wantMidFlight keeps the fixture honest: it lists each run's state, its queue and its jobs.
func (w *world) wantMidFlight() {
	w.t.Helper()
	copied := w.folder("copy")
	w.in(copied).Write(files{"hub.db": w.read(filepath.Join(w.scratch, "hub", "hub.db"))})
	db, err := store.OpenBolt(filepath.Join(copied, "hub.db"))
	expect.OK(w.t, err)
	defer db.Close()
	var got []string
	expect.OK(w.t, db.View(func(tx *store.Tx) error {
		for i := range midFlight {
			run := tx.Run(fmt.Sprint("r", i+1))
			line := fmt.Sprint(run.GetBranch(), " ", run.GetState(), " queue=", len(run.GetQueue()))
			for job := range tx.OpenJobs(run.GetId()) {
				standing := "queued"
				if job.GetWorkerId() != "" {
					standing = "held"
				} else if job.GetNotBefore() != nil {
					standing = "backoff"
				}
				line += " " + job.GetKind() + ":" + standing
			}
			got = append(got, line)
		}
		return nil
	}))
	wantEqual(w.t, "the fixture's runs", got, []string{
		"final running queue=0 final:held", "base running queue=0 check:held", "task running queue=0 check:held",
		"merge running queue=2 check:held check:held", "fix running queue=0 fix:held", "timed running queue=0 implement:held",
		"queued running queue=0 check:queued", "asks waiting queue=0", "paused paused queue=0",
		"backoff running queue=0 implement:backoff", "late running queue=0 check:queued",
	})
}

// wantMidFlightFinished serves the folder, and sees every run to its end with nothing done twice and no check left out.
func (old *recollection) wantMidFlightFinished(serveFlags ...string) {
	w := old.w
	w.t.Helper()
	w.in(w.scratch).Write(files{"check.sh": `echo "$1" >>"$E2E/checks"`})
	// The worker that held jobs is gone, so they wait for its lease.
	w.serve(append(serveFlags, "--lease", "8s")...)
	w.with("FELLOE_TOKEN="+old.token("fleet")).worker("bob", "--label", "gpu")
	old.wantWhole()
	w.hub("answer", "q1", "Blue").ok()
	w.hub("resume", "paused").ok()

	var left, done []string
	for _, run := range midFlight {
		left = append(left, strings.Fields(run.left)...)
		if run.name == "late" {
			w.hub("watch", run.name).ok()
			wantText(w.t, w.hub("status", run.name, "--json").ok(), `"code": "timeout"`)
			continue
		}
		w.hub("watch", run.name).ok()
		wantText(w.t, w.hub("status", run.name, "--json").ok(), `"state": "success"`)
		w.hub("fetch", run.name).ok()
		switch run.name {
		case "merge":
			w.wantWork(run.name, "task-a.txt", "task-b.txt", "task-c.txt")
		case "paused":
			w.wantWork(run.name, "half.txt", "task-paused.txt")
		default:
			w.wantWork(run.name, "task-"+run.name+".txt")
		}
	}
	for _, call := range w.calls("") {
		done = append(done, call.name)
	}
	wantEqual(w.t, "the agent's calls", slices.Sorted(slices.Values(done)), slices.Sorted(slices.Values(left)))
	wantText(w.t, w.read(filepath.Join(w.scratch, "checks")), "base-0", "base-1", "task-1", "merge-3", "fix-1", "queued-0", "queued-1")
	wantText(w.t, w.last("implement:asks").saw("prompt"), "Which colour?", "Blue")
}
