package hub_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/git/gittest"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/formats"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/report"
)

// told returns the run's progress lines that mention something.
func (w *world) told(mention string) (lines []string) {
	for event := range report.Entries(slices.Values(w.events(0))) {
		if line := report.Narrate(event); strings.Contains(line, mention) {
			lines = append(lines, line)
		}
	}
	return lines
}

// alter edits stored records while the hub is stopped.
func (w *world) alter(edit func(*store.Tx)) {
	w.stop()
	db := expect.Must(store.OpenBolt(filepath.Join(w.dir, "hub.db")))
	w.ok(db.Update(func(tx *store.Tx) error { edit(tx); return nil }))
	w.ok(db.Close())
	w.boot()
	w.workers[0].held = nil
	w.workers[0].connect()
}

// queued leaves task 2 in the merge queue, with the tip moved by task 1.
func queued(w *world) *attempt {
	w.holdCommits = true
	w.begin(2, w.request("", ""))
	w.prove("implement r1-1", nil)
	w.prove("implement r1-2", nil)
	return w.job("commit r1-2")
}

func TestEachTaskIsOneCommitAndItsRoundsAreKept(t *testing.T) {
	inWorld(t, func(w *world) {
		w.holdCommits = true
		req := w.request("", "")
		req.Settings.TaskBudget = &pb.Budget{Tokens: 10}
		w.begin(2, req)
		w.prove("implement r1-1", nil)
		first := w.task("r1-1").GetCycle().GetHead()
		w.same(first, w.run().GetTip())

		broken := w.job("implement r1-2").report("done", tree{"broken": "x\n"})
		broken.GetReport().CommitMessage = "only a claim"
		w.job("implement r1-2").finish(broken)
		w.do("check r1-2")
		fix := w.job("fix r1-2")
		w.same("feat: implement r1-2 false", fix.GetCommitTerms().GetMessage(), fix.GetCommitTerms().GetFinished())
		fix.finish(fix.report("done", tree{"broken": ""}))
		w.do("check r1-2")
		costly := w.job("review r1-2").wellDone()
		costly.Usage = &pb.Usage{InputTokens: 99}
		w.job("review r1-2").finish(costly)

		job := w.job("commit r1-2")
		w.same(first+" feat: fix r1-2 true", job.GetJob().GetBase()+job.GetJob().GetAgent(), job.GetCommitTerms().GetMessage(), job.GetCommitTerms().GetFinished())
		w.mentions(w.explain("r1-2").GetReason(), "merge queue")
		w.do("commit r1-2", "check r1-2", "final r1")
		w.ended("success", "1 2 README")
		w.same("feat: implement r1-1; feat: fix r1-2", w.history())

		var ledger []string
		for _, event := range w.events(0) {
			ledger = append(ledger, report.LedgerLines(event)...)
		}
		w.same(w.run().GetTip()[:7], report.ParseLedger(report.LedgerHeader("p") + "\n" + strings.Join(ledger, "\n")).Completed["2"])
		w.mentions(report.Closing(report.Account{Run: w.run(), Tasks: []*pb.Task{w.task("r1-2")}}, req.GetPlan(), report.Readers{}), "| "+first[:7]+".."+w.run().GetTip()[:7]+" |")
		w.same("[]", w.told("commit"))
		for _, entry := range expect.Must(w.GetResult(w.ctx, &pb.GetResultRequest{RunId: "r1"})).GetResult().GetExecutionLog() {
			w.same("false", entry.GetAction() == "commit")
		}
		w.same("["+broken.GetCommit()+"]", w.task("r1-2").GetCycle().GetEarlierHeads())
	})
}

func TestATaskThatChangedNothingNeedsNoCommit(t *testing.T) {
	inWorld(t, func(w *world) {
		w.holdCommits = true
		w.begin(2, w.request("", ""))
		w.prove("implement r1-1", nil)
		w.job("implement r1-2").finish(reportOn(w.base, "done"))
		w.do("check r1-2", "review r1-2", "final r1")
		w.same("feat: implement r1-1", w.history())
	})
}

func TestWorkOfSeveralCommitsIsFoldedEvenOnTheTip(t *testing.T) {
	inWorld(t, func(w *world) {
		w.holdCommits = true
		w.begin(1, w.request(""))
		a := w.job("implement r1-1")
		a.finish(reportOn(w.commit(tree{"a": "x\n"}, a.work(nil)), "done"))
		w.do("check r1-1", "review r1-1")
		w.same("false", w.job("commit r1-1").GetCommitTerms().GetFinished())
		// The files are those that passed, so they are not checked again.
		w.do("commit r1-1", "final r1")
		w.same(w.base, gittest.At(w.t, w.repo.CommonDir()).Git("rev-parse", w.run().GetTip()+"^@"))
	})
}

func TestACommitOfAnotherShapeNeverLands(t *testing.T) {
	inWorld(t, func(w *world) {
		job := queued(w).GetJob()
		files, tip := tree{"2": "x\n"}, w.run().GetTip()
		for _, outcome := range []*pb.Outcome{
			committed(w.commit(files, tip, job.GetCommit())), committed(w.commit(files, w.commit(files, tip))), committed(job.GetCommit()),
			committed(""), committed(w.commit(files, tip), "README"),
		} {
			w.job("commit r1-2").finish(outcome)
			w.sleep(5 * time.Second)
			w.expect("commit r1-2")
		}
		w.same(tip, w.run().GetTip())
	})
}

func TestOnlyTheAttemptThatHoldsACommitJobMayUpload(t *testing.T) {
	inWorld(t, func(w *world) {
		a, clone := queued(w), w.clone()
		commit := clone.Commit("made", nil)
		w.ok(w.upload(w.as("fleet"), clone, commit, a.GetJob()))
		w.refused(w.upload(w.as("other"), clone, commit, a.GetJob()), refuse.Stale, "no longer")
		a.finish(failure(pb.FailureKind_FAILURE_KIND_RELEASED))
		w.refused(w.upload(w.as("fleet"), clone, commit, a.GetJob()), refuse.Stale, "no longer")
		w.do("commit r1-2")
		w.refused(w.upload(w.as("fleet"), clone, commit, w.job("check r1-2").GetJob()), refuse.Stale, "no longer")
	})
}

func TestACandidateThatAnEarlierVersionLeftUnbuiltGetsItsJob(t *testing.T) {
	inWorld(t, func(w *world) {
		job := queued(w).GetJob()
		w.alter(func(tx *store.Tx) {
			run, task := tx.Run("r1"), tx.Task("r1-2")
			run.Queue[0].HeadFinished, task.JobId, task.Cycle.FinishedCommit, task.Cycle.Message = false, "", "", ""
			tx.DeleteJob(job.GetId())
			tx.PutRun(run)
			tx.PutTask(task)
		})
		w.same("false", w.job("commit r1-2").GetCommitTerms().GetFinished())
		w.doAll()
		w.ended("success", "1 2 README")
	})
}

func TestAHandBackIsFoldedAndCreditsOnlyItsOwnAuthors(t *testing.T) {
	inWorld(t, func(w *world) {
		w.holdCommits = true
		w.begin(2, w.request("", ""))
		a := w.job("implement r1-2")
		draft := a.work(nil)
		a.finish(reportOn(draft, "blocked"))
		w.prove("implement r1-1", nil)
		tip := w.run().GetTip()
		own := w.commitBy("Ada", "fix: close it", w.tree(draft).with(tree{"mine": "x\n"}), draft)
		merged := w.commitBy("Bo", "Merge the branch", w.tree(own).with(w.tree(tip)), own, tip)
		w.ok(w.handBack("r1-2", w.commitBy("Ada", "oops", w.tree(merged).with(tree{"more": "x\n"}), merged)))
		w.do("check r1-2", "review r1-2")
		credits := func(terms *pb.CommitTerms) (names []string) {
			for _, author := range terms.GetCoAuthors() {
				names = append(names, author.GetName())
			}
			return names
		}
		terms := w.job("commit r1-2").GetCommitTerms()
		w.same("fix: close it [Ada Bo] false", terms.GetMessage(), credits(terms), terms.GetFinished())

		w.job("commit r1-2").finish(committed("", "mine"))
		w.same("[Ada Bo]", credits(w.job("fix r1-2").GetCommitTerms()))
		w.doAll()
		w.ended("success", "1 2 README mine more")
		w.same("feat: implement r1-1; feat: fix r1-2", w.history())
	})
}

func TestAnUpdateStaysInTheHistoryWithItsEditsOfThePlan(t *testing.T) {
	inWorld(t, func(w *world) {
		w.holdCommits = true
		req := w.request("")
		req.Plan.OwnPaths = []string{"tasks.md"}
		w.begin(1, req)
		w.same("[tasks.md]", w.job("implement r1-1").GetPlanPaths())
		w.doAll()
		theirs := w.commit(tree{"README": "hello\n", "1": "mine\n"}, w.base)
		req.UpdateCommits = []string{theirs}
		w.start(req)
		job := w.job("commit r1.update")
		terms := job.GetCommitTerms()
		w.same("Merge "+theirs[:7]+" into felloe/plan false "+theirs, terms.GetMessage(), terms.GetFinished(), terms.GetBringsIn())
		job.finish(committed(w.run().GetTip()))
		w.sleep(time.Second)
		w.do("commit r1.update")
		fix := w.job("fix r1.update")
		w.same("[] "+theirs, fix.GetPlanPaths(), fix.GetCommitTerms().GetBringsIn())
		w.do("fix r1.update", "check r1.update", "review r1.update", "final r1")
		w.same("true", w.contains(w.run().GetTip(), theirs))

		req.UpdateCommits = []string{w.commit(tree{"ahead": "x\n"}, w.run().GetTip())}
		w.start(req)
		w.do("check r1.update-2", "final r1")
		w.same(req.GetUpdateCommits()[0], w.run().GetTip())
	})
}

// ticking takes a run as far as the job that makes its closing commit.
func ticking(w *world) *attempt {
	w.holdCommits = true
	w.base = w.commit(tree{"tasks.md": "## 1. Store\n- [ ] 1.1 Save\n"})
	req := w.request("")
	req.Settings.MaxRetries = proto.Int32(0)
	req.Plan = expect.Must(formats.Read(expect.Must(w.repo.Files(w.ctx, git.Commit(w.base), ".")), "tasks.md", plan.Options{}))
	req.Plan.Name = "plan"
	w.begin(1, req)
	w.prove("implement r1-1", nil)
	w.do("final r1")
	return w.job("commit r1")
}

func TestAWorkerMakesTheClosingCommitAndMayChangeOnlyThePlan(t *testing.T) {
	inWorld(t, func(w *world) {
		a := ticking(w)
		tip, ticked := w.run().GetTip(), w.tree(a.GetJob().GetCommit())
		w.same(tip+" []", a.GetJob().GetBase(), a.GetPlanPaths())
		for _, commit := range []string{w.commit(ticked, a.GetJob().GetCommit()), w.commit(ticked.with(tree{"unchecked": "x\n"}), tip)} {
			w.job("commit r1").finish(committed(commit))
			w.sleep(time.Second)
		}
		w.do("commit r1")
		w.ended("success", "1 tasks.md")
		w.same("## 1. Store\n- [x] 1.1 Save", w.tree(w.run().GetTip())["tasks.md"])
		w.same("feat: implement r1-1; Tick the completed tasks of plan", w.history())
	})
}

func TestARunFinishesUntickedWhenItsClosingCommitIsRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		ticking(w).finish(failure(pb.FailureKind_FAILURE_KIND_AGENT))
		w.ended("success", "1 tasks.md")
		w.same("feat: implement r1-1 1", w.history(), len(w.told("boxes are not ticked")))
	})
}

func TestAWorkerOfTheFirstProtocolIsToldToUpgrade(t *testing.T) {
	inWorld(t, func(w *world) {
		_, err := w.Join(w.as("fleet"), &pb.Hello{Protocol: 1, Worker: &pb.Worker{Id: "old", Name: "old", Slots: 1}})
		w.refused(err, refuse.Illegal, "upgrade the worker")
	})
}
