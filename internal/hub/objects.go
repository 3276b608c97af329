package hub

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/chunk"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/workflow"
)

const (
	maxCommits = 10_000
	// A person's first upload is a project's whole history. A worker's is one task's work.
	maxUpload       = 8 << 30
	maxWorkerUpload = 1 << 30
	// uploads is where the commits that people push are kept; a run's are kept under its id.
	uploads = "uploads"
)

var errNoProject = refuse(NotFound, "the hub does not have any commit of this project: upload it first")

// open makes no repository, so that reading leaves nothing on the disk.
func (h *Hub) open(ctx context.Context, project string, ids []string) (*git.Repo, []git.Commit, error) {
	commits, err := parseCommits(project, ids)
	if err != nil {
		return nil, nil, err
	}
	if h.repos.Lacks(project) {
		return nil, nil, errNoProject
	}
	repo, err := h.repos.Open(ctx, project)
	return repo, commits, err
}

func parseCommits(project string, ids []string) ([]git.Commit, error) {
	if err := checkName("project", project, maxName); err != nil {
		return nil, &Error{Invalid, err}
	}
	if len(ids) > maxCommits {
		return nil, refuse(Invalid, "one call may name %d commits at most", maxCommits)
	}
	commits := make([]git.Commit, len(ids))
	for i, id := range ids {
		var err error
		if commits[i], err = git.ParseCommit(id); err != nil {
			return nil, &Error{Invalid, err}
		}
	}
	return commits, nil
}

// commitsOf is open for commits that must be there.
func (h *Hub) commitsOf(ctx context.Context, project string, ids []string) (*git.Repo, []git.Commit, error) {
	repo, commits, err := h.open(ctx, project, ids)
	if err != nil {
		return nil, nil, err
	}
	return repo, commits, missing(ctx, repo, commits)
}

func missing(ctx context.Context, repo *git.Repo, commits []git.Commit) error {
	known, err := repo.Known(ctx, commits)
	if err != nil {
		return err
	}
	for _, commit := range commits {
		if !slices.Contains(known, commit) {
			return refuse(NotFound, "the hub does not have commit %s of this project: upload it first", commit)
		}
	}
	return nil
}

// FindCommits says which of some commits the hub has.
func (h *Hub) FindCommits(ctx context.Context, req *pb.FindCommitsRequest) (*pb.FindCommitsResponse, error) {
	repo, commits, err := h.open(ctx, req.GetProject(), req.GetCommits())
	if errors.Is(err, errNoProject) {
		return &pb.FindCommitsResponse{}, nil
	}
	if err != nil {
		return nil, err
	}
	known, err := repo.Known(ctx, commits)
	if err != nil {
		return nil, err
	}
	// Read second, since a cut is listed before it arrives.
	cuts, err := repo.Cuts()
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
			return refuse(Invalid, "a worker's upload may not cut off history: leave shallow empty")
		}
		return h.upload(ctx, header, pack, maxWorkerUpload)
	}
	return h.upload(ctx, header, pack, maxUpload)
}

func (h *Hub) upload(ctx context.Context, header *pb.PushHeader, pack io.Reader, limit int64) error {
	namespace, err := h.uploadNamespace(Caller(ctx), header)
	if err != nil {
		return err
	}
	commits, err := parseCommits(header.GetProject(), []string{header.GetCommit()})
	if err != nil {
		return err
	}
	cuts, err := parseCommits(header.GetProject(), header.GetShallow())
	if err != nil {
		return err
	}
	repo, err := h.repos.Open(ctx, header.GetProject())
	if err != nil {
		return h.blameDisk(err)
	}
	err = repo.Receive(ctx, http.MaxBytesReader(nil, io.NopCloser(pack), limit), commits, cuts)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch err = h.blameDisk(err); {
	case tooLarge:
		return refuse(Invalid, "the upload is over the limit of %d MiB, and none of it was kept: keep large files out of git", limit>>20)
	case errors.Is(err, git.ErrBadPack):
		return &Error{Invalid, err}
	case err != nil:
		return err
	}
	return h.blameDisk(repo.Keep(ctx, namespace, commits...))
}

func (h *Hub) uploadNamespace(who *pb.Identity, header *pb.PushHeader) (namespace string, err error) {
	if header.GetFence() == nil {
		if !workflow.Holds(who, workflow.Operator) {
			return "", refuse(Denied, "%s may upload only the work of an attempt that it holds; starting a run needs the role %s", who.GetName(), workflow.Operator)
		}
		return uploads, nil
	}
	err = h.store.View(func(tx *store.Tx) error {
		if namespace = uploadingRun(tx, who, header); namespace == "" {
			return refuse(Stale, "that attempt may no longer upload: another has taken its place")
		}
		return nil
	})
	return namespace, err
}

// Download sends a pack with what leads to some commits.
func (h *Hub) Download(ctx context.Context, req *pb.FetchRequest, send func(*pb.FetchResponse) error) error {
	repo, commits, err := h.open(ctx, req.GetProject(), slices.Concat(req.GetWants(), req.GetHaves()))
	if err != nil {
		return err
	}
	wants, haves := commits[:len(req.GetWants())], commits[len(req.GetWants()):]
	cuts, err := repo.Cuts()
	if err != nil {
		return err
	}
	unsaid := idsOf(cuts)
	pack := chunk.Writer(func(piece []byte) error {
		message := &pb.FetchResponse{Chunk: piece, Shallow: unsaid}
		unsaid = nil
		return send(message)
	})
	if err := repo.Ship(ctx, pack, git.Shipment{Wants: wants, Haves: haves, Cuts: cuts}); err != nil {
		return errors.Join(missing(ctx, repo, wants), err)
	}
	return nil
}

// WriteDiff writes the difference between two commits.
func (h *Hub) WriteDiff(ctx context.Context, req *pb.DiffRequest, diff io.Writer) error {
	repo, commits, err := h.commitsOf(ctx, req.GetProject(), []string{req.GetBase(), req.GetHead()})
	if err != nil {
		return err
	}
	return repo.Diff(ctx, diff, commits[0], commits[1])
}
