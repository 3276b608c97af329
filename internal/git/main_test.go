package git_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

const missing = git.Commit("1234567890123456789012345678901234567890")

type files = gittest.Files

func TestMain(m *testing.M) {
	gittest.Isolate()
	m.Run()
}

// must lets a test use a call's result in place. An error fails the test, with the line in its trace.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func refused(t *testing.T, err error, mention string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), mention) {
		t.Errorf("got the error %v, want one that mentions %q", err, mention)
	}
}

// newBare makes a repository in a folder whose name git could misread.
func newBare(t *testing.T) (*git.Repo, *gittest.Repo) {
	t.Helper()
	repo := must(git.InitBare(t.Context(), filepath.Join(t.TempDir(), `a "b":c.git`)))
	return repo, gittest.At(t, repo.CommonDir())
}
