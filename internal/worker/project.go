package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/worker/workspace"
)

const projectsDir = "projects"

// maxRecent is how many commits a project remembers having, to ask neither git nor the hub about them.
const maxRecent = 32

// project is the worker's clone of one project.
type project struct {
	clone *workspace.Clone

	// mu also makes jobs that start together share one download.
	mu     sync.Mutex
	recent []git.Commit
}

func (w *Worker) project(ctx context.Context, name string) (*project, error) {
	w.opening.Lock()
	defer w.opening.Unlock()
	if p := w.projects[name]; p != nil {
		return p, nil
	}
	clone, err := workspace.Open(ctx, filepath.Join(w.config.Dir, projectsDir, fmt.Sprintf("%x", shortHash(name))))
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.projects[name] = &project{clone: clone}
	return w.projects[name], nil
}

// fetch makes sure that the clone has the job's commits, downloading only what it lacks.
func (w *Worker) fetch(ctx context.Context, p *project, a *attempt) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	wants := slices.DeleteFunc(a.commits(), func(commit git.Commit) bool { return slices.Contains(p.recent, commit) })
	if len(wants) == 0 {
		return nil
	}
	repo := p.clone.Repo()
	known, err := repo.Known(ctx, wants)
	if err != nil {
		return err
	}
	if len(known) < len(wants) {
		a.setActivity("fetching commits")
		haves, err := repo.Landmarks(ctx)
		if err != nil {
			return err
		}
		if err := w.config.Hub.Download(ctx, repo, a.GetProject(), wants, slices.Concat(known, p.recent, haves)); err != nil {
			return err
		}
		// A ref lets a restarted worker, too, tell the hub what it has.
		if err := repo.SetRef(ctx, "refs/fetched", wants[0]); err != nil {
			return err
		}
	}
	p.remember(wants...)
	return nil
}

func (p *project) remember(commits ...git.Commit) {
	p.recent = append(p.recent, commits...)
	p.recent = p.recent[max(0, len(p.recent)-maxRecent):]
}

func (w *Worker) localFiles(a *attempt) workspace.LocalFiles {
	if w.config.LocalFiles == nil {
		return workspace.LocalFiles{}
	}
	return w.config.LocalFiles(a.GetProject())
}

// furnish adds the submodules and the local files to a prepared worktree.
func (w *Worker) furnish(ctx context.Context, b bench) ([]git.MissingSubmodule, error) {
	return b.tree.Furnish(ctx, workspace.Furnishings{Origin: b.GetSettings().GetOriginUrl(), Local: w.localFiles(b.attempt)})
}

// unavailable explains the submodules that should be there. Git, too, leaves an undeclared one empty.
func unavailable(missing []git.MissingSubmodule) error {
	var errs []error
	for _, module := range missing {
		if !errors.Is(module.Err, git.ErrUndeclared) {
			errs = append(errs, module.Err)
		}
	}
	return errors.Join(errs...)
}

// removeWorktrees frees the disk when the worker stops, unless one still holds work that is in no commit.
func (w *Worker) removeWorktrees() {
	if uncommitted, _ := fs.Glob(os.DirFS(w.journals()), "*/"+slotFile); len(uncommitted) > 0 {
		return
	}
	// The folder also has the clones that only a worker that was killed has used.
	clones, _ := os.ReadDir(filepath.Join(w.config.Dir, projectsDir))
	for _, clone := range clones {
		if err := workspace.RemoveWorktrees(context.Background(), filepath.Join(w.config.Dir, projectsDir, clone.Name())); err != nil {
			w.config.Log.Warn("cannot remove worktrees", "error", err)
		}
	}
}

type cachedPlan struct {
	digest    string
	documents []*pb.Document
}

// writePlan gives an attempt its own copy of the plan's documents, so that no agent can edit what the next one reads.
func (w *Worker) writePlan(ctx context.Context, a *attempt, dir string) error {
	w.mu.Lock()
	plan := w.plan
	w.mu.Unlock()
	if plan.digest != a.GetPlanDigest() {
		res, err := w.config.Hub.GetPlan(ctx, &pb.GetPlanRequest{RunId: a.GetJob().GetRunId()})
		if err != nil {
			return err
		}
		plan = cachedPlan{a.GetPlanDigest(), res.GetPlan().GetDocuments()}
		w.mu.Lock()
		w.plan = plan
		w.mu.Unlock()
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, document := range plan.documents {
		if err := root.MkdirAll(filepath.Dir(document.GetPath()), 0o700); err != nil {
			return err
		}
		if err := root.WriteFile(document.GetPath(), []byte(document.GetContent()), 0o600); err != nil {
			return err
		}
	}
	return nil
}
