package hub_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git/gittest"
	"github.com/felloe-hq/felloe/internal/refuse"
)

// logged restarts the hub with a log that the test reads, since it expects errors there.
func (w *world) logged() *safeBuffer {
	log := &safeBuffer{}
	w.log = log
	w.stop()
	w.boot()
	return log
}

type safeBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *safeBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *safeBuffer) count(text string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Count(b.text.String(), text)
}

// rewrite changes one record behind the back of a stopped hub, starts it, and returns what the record was.
func (w *world) rewrite(space, id string, change func([]byte) []byte) (was []byte) {
	w.stop()
	db := expect.Must(bolt.Open(filepath.Join(w.dir, "hub.db"), 0o600, nil))
	w.ok(db.Update(func(tx *bolt.Tx) error {
		bucket, key := tx.Bucket([]byte("felloe")), []byte(space+"\x00"+id)
		was = slices.Clone(bucket.Get(key))
		return bucket.Put(key, change(was))
	}))
	w.ok(db.Close())
	w.boot()
	for _, k := range w.workers {
		k.connect()
	}
	return was
}

func garbage([]byte) []byte { return []byte{0xff, 0xff} }

func TestARunWithBadRecordsIsSetAsideAndTheOthersGoOn(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]struct {
		space, id string
		change    func([]byte) []byte
	}{
		"run": {"run", "r1", garbage}, "task": {"task", "r1-1", garbage}, "job": {"job", "j2", garbage}, "plan": {"plan", "r1", garbage},
		"panic": {"run", "r1", func(stored []byte) []byte {
			run := &pb.Run{}
			_ = proto.Unmarshal(stored, run)
			run.Standings = nil
			return expect.Must(proto.Marshal(run))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				log := w.logged()
				worker := w.begin(1, w.request(""))
				other := w.request("")
				other.Branch = "other"
				w.start(other)
				held := w.job("implement r1-1")
				outcome := held.report("done", tree{"kept": "x\n"})
				was := w.rewrite(harm.space, harm.id, harm.change)
				held.finish(outcome)
				w.same("true", worker.refusal != "" && worker.refusal != "no acknowledgement")
				w.doAll()
				runs := expect.Must(w.ListRuns(w.ctx, &pb.ListRunsRequest{})).GetRuns()
				w.same("success set_aside true", runs[0].GetState(), runs[1].GetError().GetCode(), log.count("a run is set aside") > 0)

				if harm.space != "run" {
					_, err := w.ResumeRun(w.ctx, &pb.ResumeRunRequest{RunId: "r1"})
					w.refused(err, refuse.Illegal, "restore the hub from a backup")
				}
				w.rewrite(harm.space, harm.id, func([]byte) []byte { return was })
				expect.Must(w.ResumeRun(w.ctx, &pb.ResumeRunRequest{RunId: "r1"}))
				w.sleep(time.Second)
				w.doAll()
				// Only a task that cannot be read cannot be told of its work.
				if w.same("success", w.run().GetState()); name == "plan" {
					w.ended("success", "1 README kept")
				}
			})
		})
	}
}

func TestARunThatIsSetAsideCanBeCancelledAndPruned(t *testing.T) {
	inWorld(t, func(w *world) {
		w.logged()
		w.begin(1, w.request(""))
		w.rewrite("task", "r1-1", garbage)
		w.same("waiting set_aside", w.run().GetState(), w.run().GetError().GetCode())
		expect.Must(w.CancelRun(w.ctx, &pb.CancelRunRequest{RunId: "r1"}))
		w.same("error cancelled", w.run().GetState(), w.run().GetError().GetCode())
		w.sleep(time.Minute)
		expect.Must(w.Prune(w.ctx, &pb.PruneRequest{Keep: &pb.Retention{FailedRuns: durationpb.New(time.Second)}}))
		w.same("0", len(expect.Must(w.ListRuns(w.ctx, &pb.ListRunsRequest{})).GetRuns()))
	})
}

// loseObject deletes an object from the hub's repository, and returns what puts it back.
func (w *world) loseObject(name string) (restore func()) {
	repo := gittest.At(w.t, w.repo.CommonDir())
	repo.Sh(`for pack in objects/pack/*.pack; do [ -e "$pack" ] || continue; mv "$pack" moved; rm "${pack%.pack}".*; git unpack-objects -q <moved; done`)
	id := repo.Git("rev-parse", name)
	file := filepath.Join(w.repo.CommonDir(), "objects", id[:2], id[2:])
	w.ok(os.Rename(file, file+".away"))
	return func() { w.ok(os.Rename(file+".away", file)) }
}

func TestWorkThatTheHubsRepositoryLosesIsDoneAgainAtNoCost(t *testing.T) {
	inWorld(t, func(w *world) {
		log := w.logged()
		req := w.request("")
		req.Settings.MaxRetries, req.Settings.MaxFixRounds = proto.Int32(0), proto.Int32(0)
		w.begin(1, req)
		w.do("implement r1-1")
		check := w.job("check r1-1")
		outcome := check.wellDone()
		w.loseObject(check.GetJob().GetCommit())
		check.send(outcome)
		w.sleep(5 * time.Second)
		w.same("2 true", log.count("git failed"), strings.Contains(w.run().GetWarnings()[0], "done again"))
		w.doAll()
		w.ended("success", "1 README")
	})
}

func TestARunWhoseRepositoryIsDamagedWaitsWithTheReasonAndKeepsItsWork(t *testing.T) {
	inWorld(t, func(w *world) {
		w.logged()
		w.begin(1, w.request(""))
		writing := w.job("implement r1-1")
		writing.checkpoint(writing.work(tree{"kept": "x\n"}))
		restore := w.loseObject(w.base + ":README")
		// This is how a worker meets it: the fetch fails.
		writing.finish(failure(pb.FailureKind_FAILURE_KIND_WORKER))
		w.sleep(lease)
		w.expect()
		why := w.explain("r1-1")
		w.same("waiting hub resume r1 true", w.run().GetState(), why.GetCommand(), strings.Contains(why.GetReason(), "git fsck"))
		_, err := w.ResumeRun(w.ctx, &pb.ResumeRunRequest{RunId: "r1"})
		w.refused(err, refuse.Illegal, "git fsck")
		restore()
		expect.Must(w.ResumeRun(w.ctx, &pb.ResumeRunRequest{RunId: "r1"}))
		w.settle()
		w.doAll()
		w.ended("success", "1 README kept")
	})
}

func TestWorkThatTheHubCannotTakeInIsKeptUntilItCan(t *testing.T) {
	inWorld(t, func(w *world) {
		w.logged()
		w.begin(1, w.request(""))
		writing, clone := w.job("implement r1-1"), w.clone()
		commit := clone.Commit("work", map[string]string{"kept": "x\n"})
		// No ref can be written while a file stands in the place of its folder.
		blocked := filepath.Join(w.repo.CommonDir(), "refs", "keep")
		w.ok(os.WriteFile(blocked, []byte(w.base+"\n"), 0o600))
		w.refused(w.upload(w.as("fleet", "worker"), clone, commit, writing.GetJob()), refuse.Stopping, "set aside")
		w.same("waiting set_aside", w.run().GetState(), w.run().GetError().GetCode())
		w.ok(os.Remove(blocked))
		w.ok(w.upload(w.as("fleet", "worker"), clone, commit, writing.GetJob()))
		writing.finish(reportOn(string(commit), "done"))
		expect.Must(w.ResumeRun(w.ctx, &pb.ResumeRunRequest{RunId: "r1"}))
		w.settle()
		w.same(string(commit), w.job("implement r1-1").GetJob().GetCommit())
	})
}
