package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cycle"
	"github.com/felloe-hq/felloe/internal/detect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/worker/check"
	"github.com/felloe-hq/felloe/internal/worker/evidence"
)

func (w *Worker) checkJob(b bench) check.Job {
	return check.Job{
		Dir: b.tree.Dir(), Settings: b.GetSettings(), StampPath: b.tree.StampPath(),
		Owner: w.owner(), Sandbox: w.config.Sandbox, Log: b.attempt, Activity: b.setActivity,
	}
}

// setUp runs setup if it is due, and returns its result if it failed.
func (w *Worker) setUp(ctx context.Context, b bench) (failed *pb.CheckResult, err error) {
	result, err := check.Setup(ctx, w.checkJob(b))
	if err == nil {
		err = b.tree.NoteSetup(ctx, result != nil)
	}
	if err != nil || result.GetPassed() {
		return nil, err
	}
	return result, nil
}

// setUpAt turns the worktree to another commit than the job's, and returns setup's result if it failed there.
func (w *Worker) setUpAt(ctx context.Context, b bench, commit git.Commit) (failed *pb.CheckResult, err error) {
	if err := b.tree.Prepare(ctx, commit); err != nil {
		return nil, err
	}
	missing, err := w.furnish(ctx, b)
	if err != nil {
		return nil, err
	}
	if err := unavailable(missing); err != nil {
		return submoduleCheck(err.Error()), nil
	}
	return w.setUp(ctx, b)
}

func checked(run *pb.CheckRun) *pb.Outcome {
	return &pb.Outcome{Result: &pb.Outcome_Checks{Checks: run}}
}

func red(failed *pb.CheckResult) *pb.Outcome {
	return checked(&pb.CheckRun{Results: []*pb.CheckResult{failed}})
}

// check runs setup and the checks on a clean checkout of exactly the job's commit.
func (w *Worker) check(ctx context.Context, b bench) (*pb.Outcome, error) {
	missing, err := w.furnish(ctx, b)
	if err != nil {
		return nil, err
	}
	if failed, err := b.blame(ctx, missing); failed != nil || err != nil {
		return red(failed), err
	}
	failed, err := w.setUp(ctx, b)
	if err != nil {
		return nil, err
	}
	if failed != nil {
		return red(failed), w.ownFault(ctx, b, failed)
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
	run, err := check.Run(ctx, w.checkJob(b))
	if err == nil && b.GetWantsTestEvidence() && cycle.FailedCheck(run) == nil {
		run.Tests, err = w.testEvidence(ctx, b, run.GetDetected())
	}
	return checked(run), err
}

// noteLeftovers tells whoever must mend a red check of the likeliest reason why it was green for them.
func noteLeftovers(failed *pb.CheckResult, names []string) {
	const most = 20
	if failed != nil && len(names) > 0 {
		failed.Output += strings.ToValidUTF8("\n\nGit ignores these, so they are in no commit and were taken away for the checks: "+strings.Join(names[:min(most, len(names))], ", ")+
			". If the code needs one, stop ignoring it, or have the setup command make it.", "?")
	}
}

// changes lists what the job's commit changes since its base.
func (b bench) changes(ctx context.Context) ([]*pb.FileChange, error) {
	base, commit := git.Commit(b.GetJob().GetBase()), git.Commit(b.GetJob().GetCommit())
	if base == "" || base == commit {
		return nil, nil
	}
	return b.project.clone.Repo().Changes(ctx, base, commit)
}

func touches(changes []*pb.FileChange, files ...string) bool {
	return slices.ContainsFunc(changes, func(change *pb.FileChange) bool { return slices.Contains(files, change.GetPath()) })
}

// blame returns a red check for a submodule that is missing through the commit's fault, and an error for one that is through this machine's.
func (b bench) blame(ctx context.Context, missing []git.MissingSubmodule) (*pb.CheckResult, error) {
	if len(missing) == 0 {
		return nil, nil
	}
	changes, err := b.changes(ctx)
	if err != nil {
		return nil, err
	}
	for _, module := range missing {
		badPointer := errors.Is(module.Err, git.ErrUnpublished) || errors.Is(module.Err, git.ErrUndeclared)
		if touches(changes, ".gitmodules") && !errors.Is(module.Err, git.ErrUndeclared) || badPointer && touches(changes, module.Path) {
			return submoduleCheck(fmt.Sprintf("%v\n\nNobody else could check this change out. A submodule needs a URL in .gitmodules and a commit that is published there: "+
				"commits made inside a submodule are never uploaded. To put the pointer back, run: git reset %s -- %s", module.Err, b.GetJob().GetBase(), module.Path)), nil
		}
	}
	if err := unavailable(missing); err == nil || b.GetJob().GetBase() != "" {
		return nil, err
	}
	// On a run's base, a red check stops the run before any agent is paid.
	return submoduleCheck(unavailable(missing).Error()), nil
}

func submoduleCheck(explanation string) *pb.CheckResult {
	return &pb.CheckResult{Name: "git submodule update", Detail: "a submodule's commit is unavailable", Output: explanation}
}

// ownFault returns an error when a failed setup is this machine's doing and not the commit's:
// the commit changes none of its inputs, and it fails here on the base too.
func (w *Worker) ownFault(ctx context.Context, b bench, failed *pb.CheckResult) error {
	base := git.Commit(b.GetJob().GetBase())
	if base == "" || b.GetSettings().GetAllowRedBase() {
		return nil
	}
	changes, err := b.changes(ctx)
	if err != nil {
		return err
	}
	files := os.DirFS(b.tree.Dir())
	if touches(changes, check.SetupInputs(files, cmp.Or(b.GetSettings().GetSetup(), detect.Project(files).GetSetup()))...) {
		return nil
	}
	if onBase, err := w.setUpAt(ctx, b, base); err != nil || onBase == nil {
		return err
	}
	return setupError(failed)
}

// setUpForAgent lets an agent start on a missing submodule or a failed setup
// only where the task's own work may be the cause, for it to mend.
func (w *Worker) setUpForAgent(ctx context.Context, b bench) error {
	mayMend := b.GetJob().GetCommit() != b.GetJob().GetBase() || b.GetSettings().GetAllowRedBase()
	missing, err := w.furnish(ctx, b)
	if err == nil && !mayMend {
		err = unavailable(missing)
	}
	if err != nil {
		return err
	}
	failed, err := w.setUp(ctx, b)
	if err != nil || failed == nil || mayMend {
		return err
	}
	return setupError(failed)
}

func setupError(failed *pb.CheckResult) error {
	return fmt.Errorf("`%s` fails here (%s), though it has passed on the same commit before:\n%s", failed.GetName(), failed.GetDetail(), failed.GetOutput())
}

// testEvidence says what the job's commit did to the tests. It may leave the worktree at another commit.
func (w *Worker) testEvidence(ctx context.Context, b bench, detected *pb.Detected) (*pb.TestEvidence, error) {
	changes, err := b.changes(ctx)
	if err != nil {
		return nil, err
	}
	var commands []string
	for _, c := range slices.Concat(b.GetSettings().GetChecks(), detected.GetChecks()) {
		if command := c.GetCommand(); command != "" {
			commands = append(commands, command)
		}
	}
	repo, base, commit := b.project.clone.Repo(), git.Commit(b.GetJob().GetBase()), git.Commit(b.GetJob().GetCommit())
	survey := evidence.NewSurvey(changes, commands, os.DirFS(b.tree.Dir()))
	reader, writer := io.Pipe()
	var diffing errgroup.Group
	diffing.Go(func() error { return writer.CloseWithError(repo.WholeFiles(ctx, writer, base, commit, survey.Files())) })
	found, proof, err := survey.Read(reader)
	if err := errors.Join(err, reader.Close(), diffing.Wait()); err != nil {
		return nil, fmt.Errorf("compare the tests: %w", err)
	}
	if len(proof) == 0 || len(commands) == 0 || b.GetSettings().GetNoRedProof() {
		return found, nil
	}
	testsAlone, err := repo.Overlay(ctx, base, commit, proof)
	if err == nil {
		found.RedProof, err = w.proveRed(ctx, b, testsAlone, commands)
	}
	if found.GetRedProof() != pb.RedProof_RED_PROOF_UNSPECIFIED {
		found.ProofFiles = evidence.Abridge(proof)
	}
	return found, err
}

// proveRed runs the checks on the base with only the change's tests. A failure that may have another cause proves nothing.
func (w *Worker) proveRed(ctx context.Context, b bench, testsAlone git.Commit, commands []string) (pb.RedProof, error) {
	if failed, err := w.setUpAt(ctx, b, testsAlone); err != nil || failed != nil {
		return pb.RedProof_RED_PROOF_UNSPECIFIED, err
	}
	for _, command := range commands {
		switch result, err := check.Once(ctx, w.checkJob(b), "RED proof: "+command, command); {
		case result.GetPassed():
		case err != nil || result.GetTimedOut() || b.GetSettings().GetAllowRedBase():
			return pb.RedProof_RED_PROOF_UNSPECIFIED, err
		default:
			return pb.RedProof_RED_PROOF_FAILED, nil
		}
	}
	return pb.RedProof_RED_PROOF_PASSED, nil
}
