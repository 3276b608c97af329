package worker

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/worker/check"
)

func (w *Worker) checkJob(b bench) check.Job {
	return check.Job{
		Dir: b.tree.Dir(), Settings: b.GetSettings(), StampPath: b.tree.StampPath(),
		Owner: w.owner(), Sandbox: w.config.Sandbox, Log: b.attempt, Activity: b.setActivity,
	}
}

// check runs setup and the checks on a clean checkout of exactly the job's commit.
func (w *Worker) check(ctx context.Context, b bench) (*pb.Outcome, error) {
	job := w.checkJob(b)
	setup, err := check.Setup(ctx, job)
	if err != nil {
		return nil, err
	}
	if setup != nil && !setup.GetPassed() {
		return &pb.Outcome{Result: &pb.Outcome_Checks{Checks: &pb.CheckRun{Results: []*pb.CheckResult{setup}}}}, w.ownFault(ctx, b, setup)
	}
	if !b.GetSettings().GetParallelChecks() {
		b.setActivity("waiting for another check to end")
		select {
		case w.checking <- struct{}{}:
			defer func() { <-w.checking }()
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	run, err := check.Run(ctx, job)
	return &pb.Outcome{Result: &pb.Outcome_Checks{Checks: run}}, err
}

// ownFault returns an error when a failed setup is this machine's doing and not the commit's:
// the commit changes none of its inputs, and it fails here on the base too.
func (w *Worker) ownFault(ctx context.Context, b bench, failed *pb.CheckResult) error {
	base, commit := git.Commit(b.GetJob().GetBase()), git.Commit(b.GetJob().GetCommit())
	if base == "" || b.GetSettings().GetAllowRedBase() {
		return nil
	}
	changes, err := b.project.clone.Repo().Changes(ctx, base, commit)
	if err != nil {
		return err
	}
	files := os.DirFS(b.tree.Dir())
	inputs := check.SetupInputs(files, cmp.Or(b.GetSettings().GetSetup(), check.Detect(files).GetSetup()))
	if slices.ContainsFunc(changes, func(change *pb.FileChange) bool { return slices.Contains(inputs, change.GetPath()) }) {
		return nil
	}
	if err := b.tree.Prepare(ctx, base); err != nil {
		return err
	}
	onBase, err := check.Setup(ctx, w.checkJob(b))
	if err != nil || onBase == nil || onBase.GetPassed() {
		return err
	}
	return setupError(failed)
}

// setUpForAgent lets an agent start on a failed setup only where the task's own work may be the cause, for it to mend.
func (w *Worker) setUpForAgent(ctx context.Context, b bench) error {
	setup, err := check.Setup(ctx, w.checkJob(b))
	if err != nil || setup == nil || setup.GetPassed() || b.GetJob().GetCommit() != b.GetJob().GetBase() || b.GetSettings().GetAllowRedBase() {
		return err
	}
	return setupError(setup)
}

func setupError(failed *pb.CheckResult) error {
	return fmt.Errorf("`%s` fails here (%s), though it has passed on the same commit before:\n%s", failed.GetName(), failed.GetDetail(), failed.GetOutput())
}
