package hub

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/chunk"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/hub/access"
	"github.com/felloe-hq/felloe/internal/hub/repo"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/hub/writer"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/refuse"
	"github.com/felloe-hq/felloe/internal/watchdog"
	"github.com/felloe-hq/felloe/internal/workflow"
)

const (
	// A person's first upload is a project's whole history. A worker's is one task's work.
	maxUpload       = 8 << 30
	maxWorkerUpload = 1 << 30
)

// FindCommits says which of some commits the hub has.
func (h *Hub) FindCommits(ctx context.Context, req *pb.FindCommitsRequest) (*pb.FindCommitsResponse, error) {
	ctx, cancel := h.gitContext(ctx, 0)
	defer cancel()
	project, commits, err := h.repos.Find(ctx, req.GetProject(), req.GetCommits())
	if errors.Is(err, repo.ErrNoProject) {
		return &pb.FindCommitsResponse{}, nil
	}
	if err != nil {
		return nil, err
	}
	known, err := project.Known(ctx, commits)
	if err != nil {
		return nil, err
	}
	// Read second, since a cut is listed before it arrives.
	cuts, err := project.Cuts()
	return &pb.FindCommitsResponse{Commits: idsOf(known), Shallow: idsOf(cuts)}, err
}

func idsOf(commits []git.Commit) (ids []string) {
	for _, commit := range commits {
		ids = append(ids, string(commit))
	}
	return ids
}

// Upload takes a pack. It returns once the commit is checked, synced and safe from garbage collection.
func (h *Hub) Upload(ctx context.Context, header *pb.PushHeader, pack io.Reader) error {
	if header.GetFence() != nil {
		if len(header.GetShallow()) > 0 {
			return refuse.Invalid.Errorf("a worker's upload may not cut off history: leave shallow empty")
		}
		return h.upload(ctx, header, pack, maxWorkerUpload)
	}
	return h.upload(ctx, header, pack, maxUpload)
}

func (h *Hub) upload(ctx context.Context, header *pb.PushHeader, pack io.Reader, limit int64) error {
	namespace, err := h.uploadNamespace(access.Caller(ctx), header)
	if err != nil {
		return err
	}
	commits, err := repo.ParseCommits(header.GetProject(), []string{header.GetCommit()})
	if err != nil {
		return err
	}
	cuts, err := repo.ParseCommits(header.GetProject(), header.GetShallow())
	if err != nil {
		return err
	}
	receiving := ctx
	if header.GetFence() != nil {
		// A person sees an upload stall, and can stop it.
		var stop func()
		receiving, stop = watchdog.Start(ctx, h.gitLimit(gitTries-1), "upload")
		defer stop()
		watchdog.Transfer(receiving, "upload")
	}
	project, err := h.repos.Open(receiving, header.GetProject())
	if err == nil {
		err = project.Receive(receiving, http.MaxBytesReader(nil, io.NopCloser(pack), limit), commits, cuts)
	}
	if err == nil {
		err = project.Keep(receiving, namespace, commits...)
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refuse.Invalid.Errorf("the upload is over the limit of %d MiB, and none of it was kept: keep large files out of git", limit>>20)
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	if err = h.blameDisk(cmp.Or(context.Cause(receiving), err)); header.GetFence() != nil && !writer.HeldUp(err) && !h.takesUploads(namespace) {
		// The worker keeps its work and tries again, as when the hub is away.
		return refuse.Stopping.Errorf("the hub's repository takes no uploads, so run %s is set aside: %w", namespace, err)
	}
	if errors.Is(err, git.ErrBadPack) {
		return refuse.Invalid.Wrap(err)
	}
	return err
}

// takesUploads tells a bad upload from a bad repository, by trying a sound one. If that fails too, the run is set aside.
func (h *Hub) takesUploads(runID string) bool {
	var run *pb.Run
	if err := h.store.View(func(tx *store.Tx) error { run = tx.Run(runID); return nil }); err != nil || run.GetSetAside() {
		return false
	}
	err := h.tryGit(h.ctx, run, func(ctx context.Context) error { return h.repos.Probe(ctx, run) })
	if err != nil && h.ctx.Err() == nil {
		h.input(h.badRepository(run, err))
	}
	return err == nil
}

func (h *Hub) uploadNamespace(who *pb.Identity, header *pb.PushHeader) (namespace string, err error) {
	if header.GetFence() == nil {
		if !workflow.Holds(who, workflow.Operator) {
			return "", refuse.Denied.Errorf("%s may upload only the work of an attempt that it holds; starting a run needs the role %s", who.GetName(), workflow.Operator)
		}
		return repo.Uploads, nil
	}
	err = h.store.View(func(tx *store.Tx) error {
		if namespace = uploadingRun(tx, who, header); namespace == "" {
			return refuse.Stale.Errorf("that attempt may no longer upload: another has taken its place")
		}
		return nil
	})
	return namespace, err
}

// Download sends a pack with what leads to some commits.
func (h *Hub) Download(ctx context.Context, req *pb.FetchRequest, send func(*pb.FetchResponse) error) error {
	project, commits, err := h.repos.Find(ctx, req.GetProject(), slices.Concat(req.GetWants(), req.GetHaves()))
	if err != nil {
		return err
	}
	wants, haves := commits[:len(req.GetWants())], commits[len(req.GetWants()):]
	cuts, err := project.Cuts()
	if err != nil {
		return err
	}
	unsaid := idsOf(cuts)
	pack := chunk.Writer(func(piece []byte) error {
		message := &pb.FetchResponse{Chunk: piece, Shallow: unsaid}
		unsaid = nil
		return send(message)
	})
	if err := project.Ship(ctx, pack, git.Shipment{Wants: wants, Haves: haves, Cuts: cuts}); err != nil {
		return errors.Join(repo.Require(ctx, project, wants), err)
	}
	return nil
}

// WriteDiff writes the difference between two commits.
func (h *Hub) WriteDiff(ctx context.Context, req *pb.DiffRequest, diff io.Writer) error {
	project, commits, err := h.repos.OpenWith(ctx, req.GetProject(), []string{req.GetBase(), req.GetHead()})
	if err != nil {
		return err
	}
	return project.Diff(ctx, diff, commits[0], commits[1])
}

// uploadingRun returns the id of the run for which an attempt of the caller's may upload, or "" if it may not.
func uploadingRun(tx *store.Tx, who *pb.Identity, header *pb.PushHeader) string {
	var runID, workerID string
	fence := header.GetFence()
	if task := tx.Task(header.GetTaskId()); engine.MayWrite(task, fence) {
		runID, workerID = task.GetRunId(), task.GetCycle().GetWriterWorkerId()
	} else if j := tx.Job(fence.GetJobId()); job.KindOf(j) == job.Commit && j.GetAttempt() == fence.GetAttempt() {
		runID, workerID = j.GetRunId(), j.GetWorkerId()
	}
	if !strings.HasPrefix(workerID, who.GetName()+"/") || tx.Run(runID).GetProject() != header.GetProject() {
		return ""
	}
	return runID
}
