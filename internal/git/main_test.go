package git_test

import (
	"path/filepath"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

const missing = git.Commit("1234567890123456789012345678901234567890")

type files = gittest.Files

func TestMain(m *testing.M) {
	gittest.Isolate()
	m.Run()
}

// newBare makes a repository in a folder whose name git could misread.
func newBare(t *testing.T) (*git.Repo, *gittest.Repo) {
	t.Helper()
	repo := expect.Must(git.InitBare(t.Context(), filepath.Join(t.TempDir(), `a "b":c.git`)))
	return repo, gittest.At(t, repo.CommonDir())
}
