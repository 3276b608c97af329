package hub_test

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/git/gittest"
	"github.com/felloe-hq/felloe/internal/hub/archive"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/refuse"
)

const day = 24 * time.Hour

func days(n int) *durationpb.Duration { return durationpb.New(time.Duration(n) * day) }

func keepAllFor(n int) *pb.Retention {
	return &pb.Retention{Runs: days(n), FailedRuns: days(n), Logs: days(n)}
}

// whileStopped stops the hub, and starts it again afterwards with no worker.
func (w *world) whileStopped(meanwhile func()) {
	w.settle()
	w.stop()
	meanwhile()
	w.workers = nil
	w.boot()
}

func (w *world) comeBackIn(span time.Duration) { w.whileStopped(func() { time.Sleep(span) }) }

// prune returns what went, as in "r2 r1:logs".
func (w *world) prune(keep *pb.Retention, dryRun bool) string {
	var went []string
	for _, run := range expect.Must(w.Prune(w.ctx, &pb.PruneRequest{Keep: keep, DryRun: dryRun})).GetRuns() {
		if run.GetLogsOnly() {
			run.Id += ":logs"
		}
		went = append(went, run.GetId())
	}
	return strings.Join(went, " ")
}

func (w *world) runIDs() (ids []string) {
	for _, run := range expect.Must(w.ListRuns(w.ctx, &pb.ListRunsRequest{})).GetRuns() {
		ids = append(ids, run.GetId())
	}
	return ids
}

func (w *world) hasLog(runID string) bool {
	var log bytes.Buffer
	w.ok(w.CopyLog(w.ctx, &pb.ReadLogRequest{RunId: runID}, &log))
	return log.Len() > 0
}

func (w *world) keptRefs() string {
	return gittest.At(w.t, w.repo.CommonDir()).Git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/keep")
}

// storedKeys returns the keys in the store that match a pattern, with spaces between their parts.
func (w *world) storedKeys(pattern string) (keys []string) {
	w.whileStopped(func() {
		// Not read-only: bbolt would then leave its lock to any child that another test is just starting.
		db := expect.Must(bolt.Open(filepath.Join(w.dir, archive.StoreFile), 0o600, nil))
		defer db.Close()
		w.ok(db.View(func(tx *bolt.Tx) error {
			return tx.Bucket([]byte("felloe")).ForEach(func(key, _ []byte) error {
				keys = append(keys, regexp.MustCompile(pattern).FindAllString(strings.ReplaceAll(string(key), "\x00", " "), 1)...)
				return nil
			})
		}))
	})
	return keys
}

func (w *world) startOn(branch string) string {
	req := w.request("")
	req.Branch = branch
	return w.start(req).GetRun().GetId()
}

func TestPruningTakesOnlyWhatHasEndedAndIsOldEnough(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(9, w.request(""))
		w.doAll()
		expect.Must(w.CancelRun(w.ctx, &pb.CancelRunRequest{RunId: w.startOn("cancelled")}))
		expect.Must(w.PauseRun(w.ctx, &pb.PauseRunRequest{RunId: w.startOn("paused")}))
		w.startOn("waiting")
		w.do("check r4")
		asker := w.job("implement r4-1")
		asker.finish(asker.report("needs_context", nil))
		w.startOn("running")
		w.comeBackIn(10 * day)

		w.same("", w.prune(nil, false), w.prune(keepAllFor(11), false))
		w.same("r2 r1", w.prune(keepAllFor(9), true))
		w.same("r1", w.prune(&pb.Retention{Runs: days(9)}, true))
		w.same("r2 r1:logs", w.prune(&pb.Retention{FailedRuns: days(9), Logs: days(9)}, true))
		w.same("[r5 r4 r3 r2 r1] true", w.runIDs(), w.hasLog("r1"))
		_, err := w.Prune(w.ctx, &pb.PruneRequest{Keep: keepAllFor(-1)})
		w.refused(err, refuse.Invalid, "negative")

		w.same("r2:logs r1:logs", w.prune(&pb.Retention{Logs: days(9)}, false))
		w.same("", w.prune(&pb.Retention{Logs: days(9)}, false))
		w.same("false true true", w.hasLog("r1"), w.hasLog("r3"), w.hasLog("r5"))
		w.same("r2 r1", w.prune(keepAllFor(9), false))
		w.same("[r5 r4 r3]", w.runIDs())
		w.same("r6", w.startOn("cancelled"))
	})
}

func TestPrunedRunLeavesOnlyItsAuditEventAndItsCommits(t *testing.T) {
	inWorld(t, func(w *world) {
		// Enough tasks for several batches of events. The second plan drops one, which stays in the store.
		needs := make([]string, 600)
		w.begin(1, w.request(needs...))
		w.prove("implement r1-1", nil)
		w.start(w.request(needs[1:]...))
		expect.Must(w.CancelRun(w.ctx, &pb.CancelRunRequest{RunId: "r1"}))
		tip := w.run().GetTip()
		w.comeBackIn(31 * day)
		w.same("r1", w.prune(keepAllFor(30), false))

		w.same("uploads/"+tip, w.keptRefs())
		events := w.events(0)
		w.same("1 run-prune", len(events), events[0].GetAdministered().GetOperation())
		w.same("[event]", w.storedKeys(`^(?:event\b[^ ]*|.*\br1\b.*|(?:run|task|job|plan|brief|question|dated).*)`))
		w.same("[]", expect.Must(filepath.Glob(filepath.Join(w.dir, "logs", "*"))))
	})
}

func TestPruningSparesARunThatIsResumedMeanwhile(t *testing.T) {
	inWorld(t, func(w *world) {
		expect.Must(w.CancelRun(w.ctx, &pb.CancelRunRequest{RunId: w.startOn("again")}))
		w.comeBackIn(2 * day)
		release, pruned := make(chan struct{}), make(chan string)
		for _, step := range []func(){
			func() { _ = w.Stall(w.ctx, release) },
			func() {
				req := w.request("")
				req.Branch = "again"
				expect.Must(w.StartRun(w.ctx, req))
			},
			func() { pruned <- w.prune(keepAllFor(1), false) },
		} {
			go step()
			w.settle()
		}
		close(release)
		w.same("running", <-pruned, w.run().GetState())
	})
}

func TestHubFinishesAPruningThatWasCutShort(t *testing.T) {
	inWorld(t, func(w *world) {
		w.begin(1, w.request(""))
		w.doAll()
		run := w.run()
		w.whileStopped(func() {
			db := expect.Must(store.OpenBolt(filepath.Join(w.dir, archive.StoreFile)))
			defer db.Close()
			w.ok(db.Update(func(tx *store.Tx) error {
				tx.DeleteRun(&pb.PrunedRun{Id: "r1", Project: project, Branch: run.GetBranch(), Tip: run.GetTip()})
				return nil
			}))
		})
		w.sleep(time.Hour)
		w.same("0 uploads/"+run.GetTip(), len(w.events(0)), w.keptRefs())
	})
}

func TestRequestIDsAreForgottenAfterThirtyDays(t *testing.T) {
	inWorld(t, func(w *world) {
		create := func(ctx context.Context) string {
			return expect.Must(w.CreateTask(ctx, &pb.CreateTaskRequest{RequestId: "once", Title: "By hand"})).GetTask().GetId()
		}
		w.same("t1", create(w.ctx))
		for i, want := range []string{"t1", "t2", "t2"} {
			w.comeBackIn(29 * day)
			w.prune(nil, false)
			w.same(fmt.Sprint(i, " ", want), i, create(w.ctx))
		}
	})
}

func TestPruningDropsOnlyTheUploadRefsThatAnotherContains(t *testing.T) {
	inWorld(t, func(w *world) {
		first := w.commit(tree{"a": "1\n"}, w.base)
		second, aside := w.commit(tree{"a": "2\n"}, first), w.commit(tree{"b": "1\n"}, w.base)
		w.ok(w.repo.Keep(w.ctx, "uploads", git.Commit(w.base), git.Commit(first), git.Commit(second), git.Commit(aside)))
		w.prune(nil, false)
		w.same("uploads/"+min(second, aside)+"\nuploads/"+max(second, aside), w.keptRefs())
	})
}
