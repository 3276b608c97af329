// Package repo keeps the hub's bare copy of each project.
package repo

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/felloe-hq/felloe/internal/git"
)

// Shelf is a folder of bare repositories.
type Shelf struct {
	dir, configFrom string

	mu   sync.Mutex
	open map[string]*git.Repo
}

// NewShelf returns the shelf in a folder. configFrom is as in git.Repo.
func NewShelf(dir, configFrom string) *Shelf {
	return &Shelf{dir: dir, configFrom: configFrom, open: map[string]*git.Repo{}}
}

// Open returns a project's repository, making it on first use.
func (s *Shelf) Open(ctx context.Context, project string) (*git.Repo, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if repo := s.open[project]; repo != nil {
		return repo, nil
	}
	// A project's name is its users' text, so it never becomes part of a path.
	sum := sha256.Sum256([]byte(project))
	repo, err := git.InitBare(ctx, filepath.Join(s.dir, fmt.Sprintf("%x.git", sum[:16])))
	if err != nil {
		return nil, fmt.Errorf("open the hub's copy of project %s: %w", project, err)
	}
	repo.ConfigFrom, s.open[project] = s.configFrom, repo
	return repo, nil
}
