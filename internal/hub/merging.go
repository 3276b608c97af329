package hub

import (
	"context"
	"fmt"
	"io/fs"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cycle"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/mergeq"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// gitStep makes a commit outside the writer, and returns the command that records it.
// Git and the store share no transaction, so that command must allow for the run having moved on.
type gitStep func(context.Context, *git.Repo) (record func(*change, *pb.Run), err error)

// askGit starts the run's next step in git, unless one is under way: that one asks again when it ends.
func (c *change) askGit(current *pb.Run) {
	h, run := c.hub, current
	var step gitStep
	if candidate := mergeq.ToBuild(run.GetQueue()); candidate != nil {
		task := c.task(candidate.GetTaskId())
		step = merge(run, proto.CloneOf(candidate), fmt.Sprintf("Merge task %s: %s", task.GetPlacement().GetPlanId(), task.GetTitle()))
	} else if cycle.PhaseOf(run) == cycle.Tick {
		step = h.tick(run)
	} else {
		return
	}
	id, project := run.GetId(), run.GetProject()
	c.after(func() {
		if h.merging[id] {
			return
		}
		h.merging[id] = true
		h.children.Go(func() { h.takeStep(id, project, step) })
	})
}

func (h *Hub) takeStep(runID, project string, step gitStep) {
	var record func(*change, *pb.Run)
	err := outlast(h.ctx, func() error {
		repo, err := h.repos.Open(h.ctx, project)
		if err == nil {
			record, err = step(h.ctx, repo)
		}
		return h.blameDisk(err)
	})
	if h.ctx.Err() != nil {
		return
	}
	h.insist(func(c *change) error {
		c.after(func() { delete(h.merging, runID) })
		switch run := c.run(runID); {
		case !live(run):
		case err != nil:
			c.end(run, vocab.RunError, cycle.Stopped(vocab.CodeFailed, "git failed on the hub, and all work is kept: "+err.Error()))
		default:
			record(c, run)
			c.settle(run)
		}
		return nil
	})
}

func merge(run *pb.Run, built *pb.Candidate, message string) gitStep {
	runID, author := run.GetId(), run.GetSettings().GetAuthor()
	return func(ctx context.Context, repo *git.Repo) (func(*change, *pb.Run), error) {
		merged, err := repo.Merge(ctx, git.Commit(built.GetOnto()), git.Commit(built.GetHead()), message, author)
		if err == nil && merged.Commit != "" {
			err = repo.Keep(ctx, runID, merged.Commit)
		}
		return func(_ *change, run *pb.Run) {
			if now := mergeq.Find(run.GetQueue(), built.GetTaskId()); proto.Equal(now, built) {
				mergeq.Built(now, mergeq.Merge{
					Commit: string(merged.Commit), Conflicts: merged.Conflicts,
					SameTreeAsHead: merged.SameTreeAsHead, SameTreeAsOnto: merged.SameTreeAsOnto,
				})
			}
		}, err
	}
}

// tick makes the closing commit, which ticks the boxes of the completed tasks.
func (h *Hub) tick(run *pb.Run) gitStep {
	runID, tip, author, name := run.GetId(), git.Commit(run.GetTip()), run.GetSettings().GetAuthor(), run.GetPlanName()
	return func(ctx context.Context, repo *git.Repo) (func(*change, *pb.Run), error) {
		ticked := tip
		files, unticked := h.tickedFiles(ctx, repo, runID, tip)
		var err error
		if len(files) > 0 {
			if ticked, err = repo.ReplaceFiles(ctx, tip, files, "Tick the completed tasks of "+name, author); err == nil {
				err = repo.Keep(ctx, runID, ticked)
			}
		}
		return func(c *change, run *pb.Run) {
			if run.GetTip() != string(tip) || cycle.PhaseOf(run) != cycle.Tick {
				return
			}
			if unticked != nil {
				c.warn(run, "the plan's boxes are not ticked: %v", unticked)
			}
			run.Tip, run.TickedCommit, run.FinalCommit = string(ticked), string(ticked), string(ticked)
		}, err
	}
}

func (h *Hub) tickedFiles(ctx context.Context, repo *git.Repo, runID string, tip git.Commit) (map[string][]byte, error) {
	completed := map[string][]*pb.PlanTask{}
	if err := h.store.View(func(tx *store.Tx) error {
		tasks := tx.TasksOf(runID)
		for position, written := range tx.Plan(runID).GetTasks() {
			// The file of a plan outside the repository has no valid path in it.
			if workflow.StateOf(tasks[position]) == workflow.Completed && !written.GetDone() && fs.ValidPath(written.GetFile()) {
				completed[written.GetFile()] = append(completed[written.GetFile()], written)
			}
		}
		return nil
	}); err != nil {
		return nil, err
	}
	ticked := map[string][]byte{}
	for file, tasks := range completed {
		committed, err := repo.Files(ctx, tip, file)
		if err != nil {
			return nil, err
		}
		if info, err := fs.Stat(committed, file); err != nil || info.IsDir() {
			continue
		}
		content, changed, err := plan.Tick(committed, file, tasks)
		if err != nil {
			return nil, err
		}
		if changed {
			ticked[file] = content
		}
	}
	return ticked, nil
}

// tidyGit drops the refs that an ended run's tip makes needless. Unmerged work keeps its own.
func (c *change) tidyGit(run *pb.Run) {
	h, id, project, tip := c.hub, run.GetId(), run.GetProject(), git.Commit(run.GetTip())
	c.after(func() {
		h.children.Go(func() {
			// It is brief, and a local hub stops the moment that its run ends.
			ctx := context.WithoutCancel(h.ctx)
			repo, err := h.repos.Open(ctx, project)
			if err == nil {
				err = repo.Release(ctx, id, tip)
			}
			if err != nil {
				h.config.Log.Warn("cannot drop a run's refs", "run", id, "error", err)
			}
		})
	})
}
