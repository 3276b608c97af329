package git_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/sync/errgroup"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

func packOf(t *testing.T, from *git.Repo, want git.Commit, haves ...git.Commit) []byte {
	t.Helper()
	var pack bytes.Buffer
	expect.OK(t, from.Pack(t.Context(), &pack, []git.Commit{want}, haves))
	return pack.Bytes()
}

// chain makes a history of n commits on main, and returns it oldest first.
func chain(user *gittest.Repo, n int) []git.Commit {
	var script strings.Builder
	for i := range n {
		fmt.Fprintf(&script, "commit refs/heads/main\ncommitter T <t@example.com> %d +0000\ndata 0\nM 644 inline n\ndata <<E\n%d\nE\n", 1e9+i, i)
	}
	user.Write(files{".git/script": script.String()})
	var commits []git.Commit
	for _, id := range strings.Fields(user.Sh("git fast-import --quiet <.git/script; git rev-list --reverse main")) {
		commits = append(commits, git.Commit(id))
	}
	return commits
}

func TestInitBareFinishesAfterACrashAndRunsConcurrently(t *testing.T) {
	t.Parallel()
	dir := gittest.At(t, t.TempDir())
	dir.Write(files{"HEAD": "", "config.lock": "", "refs/.keep": ""})
	var opening errgroup.Group
	for range 4 {
		opening.Go(func() error {
			_, err := git.InitBare(t.Context(), dir.Dir)
			return err
		})
	}
	expect.OK(t, opening.Wait())
	expect.Equal(t, dir.Git("rev-parse", "--is-bare-repository"), "true")
}

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(into []byte) (int, error) { return read(into) }

// A sender gives up work whose pack is called bad.
func TestAPackIsNotBlamedWhenAnotherHubClearsItAway(t *testing.T) {
	t.Parallel()
	user := gittest.New(t)
	commit := user.Commit("one", files{"a": "1\n"})
	hub, _ := newBare(t)
	pack := bytes.NewReader(packOf(t, user.Open(), commit))
	err := hub.Unpack(t.Context(), readerFunc(func(into []byte) (int, error) {
		hub.DropUnfinishedPacks()
		return pack.Read(into)
	}), commit)
	if err == nil || errors.Is(err, git.ErrBadPack) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyWhatIsNewTravels(t *testing.T) {
	t.Parallel()
	user := gittest.New(t)
	user.Sh("seq 50000 >big")
	first := user.Commit("one", nil)
	user.Sh("echo more >>big")
	second := user.Commit("two", nil)
	hub, hubDir := newBare(t)
	user.CopyTo(hub, first)
	expect.Equal(t, expect.Must(hub.Known(t.Context(), []git.Commit{missing, second, first, git.Commit(user.Git("rev-parse", "HEAD~^{tree}"))})), []git.Commit{first})

	pack := packOf(t, user.Open(), second, first, missing)
	if len(pack) > 1000 {
		t.Errorf("a one-line change took %d bytes", len(pack))
	}
	expect.OK(t, hub.Unpack(t.Context(), bytes.NewReader(pack), second))
	hubDir.Git("fsck", "--strict", string(second))

	for _, empty := range [][]byte{nil, packOf(t, user.Open(), second, second)} {
		expect.OK(t, hub.Unpack(t.Context(), bytes.NewReader(empty), second))
	}
	back := gittest.New(t)
	expect.OK(t, back.Open().Unpack(t.Context(), bytes.NewReader(packOf(t, hub, second)), second))
	expect.Equal(t, back.Git("log", "--format=%s", string(second)), "two\none")
}

func TestBadPacksLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	user := gittest.New(t)
	first, second := user.Commit("one", files{"a": "a"}), user.Commit("two", files{"b": "b"})
	whole := packOf(t, user.Open(), second)
	flipped := slices.Clone(whole)
	flipped[len(flipped)/2] ^= 0xff
	dotGit := git.Commit(user.Sh(`git commit-tree -m x $(printf '100644 blob %s\t.git\n' $(git rev-parse HEAD:a) | git mktree)`))
	for name, c := range map[string]struct {
		pack []byte
		want git.Commit
	}{
		"truncated":      {whole[:len(whole)-30], second},
		"only a header":  {whole[:12], second},
		"corrupt":        {flipped, second},
		"not a pack":     {[]byte("hello"), second},
		"nothing":        {nil, second},
		"no parent":      {packOf(t, user.Open(), second, first), second},
		"no blob":        {[]byte(user.Sh("git rev-parse HEAD~ HEAD~^{tree} | git pack-objects --stdout; echo")), first},
		"another commit": {packOf(t, user.Open(), first), second},
		"a .git entry":   {packOf(t, user.Open(), dotGit), dotGit},
	} {
		t.Run(name, func(t *testing.T) {
			hub, hubDir := newBare(t)
			if err := hub.Unpack(t.Context(), bytes.NewReader(c.pack), c.want); !errors.Is(err, git.ErrBadPack) {
				t.Errorf("got %v, want ErrBadPack", err)
			}
			expect.Equal(t, hubDir.Sh("find objects -type f"), "")
		})
	}
}

func TestOdditiesOfOldHistoriesAreAccepted(t *testing.T) {
	t.Parallel()
	user := gittest.New(t)
	user.Write(files{"odd": "tree " + user.Git("write-tree") + "\nauthor A<a@example.com> 1 +051800\ncommitter <c> 01 +0000\n\nold\n"})
	odd := git.Commit(user.Git("hash-object", "-w", "-t", "commit", "--literally", "odd"))
	hub, _ := newBare(t)
	user.CopyTo(hub, odd)
	expect.Equal(t, expect.Must(hub.Known(t.Context(), []git.Commit{odd})), []git.Commit{odd})
}

func TestAStreamsOwnErrorIsReported(t *testing.T) {
	t.Parallel()
	user := gittest.New(t)
	head := user.Commit("one", files{"a": "a"})
	hub, _ := newBare(t)
	cut := errors.New("link cut")
	err := hub.Unpack(t.Context(), io.MultiReader(bytes.NewReader(packOf(t, user.Open(), head)[:40]), iotest.ErrReader(cut)), head)
	if !errors.Is(err, cut) || errors.Is(err, git.ErrBadPack) {
		t.Errorf("Unpack: got %v, want only the reader's error", err)
	}
	reader, writer := io.Pipe()
	reader.CloseWithError(cut)
	if err := user.Open().Pack(t.Context(), writer, []git.Commit{head}, nil); !errors.Is(err, cut) {
		t.Errorf("Pack: got %v, want the writer's error", err)
	}
}

func TestManyConcurrentUploadsLeaveFewPacks(t *testing.T) {
	t.Parallel()
	origin := gittest.New(t)
	history := chain(origin, 81)[1:]
	user := shallowClone(t, origin, len(history))
	source := user.Open()
	hub, hubDir := newBare(t)
	user.CopyTo(hub, history[0])
	var uploads errgroup.Group
	uploads.SetLimit(4)
	for _, c := range history {
		pack := packOf(t, source, c, history[0])
		uploads.Go(func() error {
			return errors.Join(hub.Unpack(t.Context(), bytes.NewReader(pack), c), hub.Pack(t.Context(), io.Discard, []git.Commit{c}, nil))
		})
	}
	expect.OK(t, uploads.Wait())
	expect.Equal(t, expect.Must(hub.Known(t.Context(), history)), history)
	if packs := strings.Count(hubDir.Sh("ls objects/pack"), ".pack"); packs > 50 {
		t.Errorf("%d packs are left", packs)
	}
	expect.Equal(t, expect.Must(hub.Cuts()), history[:1])
}

func shallowClone(t *testing.T, origin *gittest.Repo, depth int) *gittest.Repo {
	clone := gittest.At(t, t.TempDir())
	clone.Git("clone", "--quiet", fmt.Sprint("--depth=", depth), "file://"+origin.Dir, ".")
	return clone
}

func TestABundleKeepsTheCuts(t *testing.T) {
	t.Parallel()
	origin := gittest.New(t)
	history := chain(origin, 4)
	hub, _ := newBare(t)
	shallowClone(t, origin, 2).CopyTo(hub, history[3])
	expect.OK(t, hub.SetRef(t.Context(), "refs/tip", history[3]))
	var bundle bytes.Buffer
	expect.OK(t, hub.WriteBundle(t.Context(), &bundle))

	restored, dir := newBare(t)
	expect.OK(t, restored.ReadBundle(t.Context(), &bundle))
	expect.Equal(t, expect.Must(restored.Cuts()), history[2:3])
	expect.Equal(t, dir.Sh("git fsck --strict 2>/dev/null; git for-each-ref --format='%(refname)'"), "refs/tip")
}

func TestLandmarksAreFewAndThinOut(t *testing.T) {
	t.Parallel()
	user := gittest.New(t)
	history := chain(user, 1500)
	slices.Reverse(history)
	marks := expect.Must(user.Open().Landmarks(t.Context(), missing, history[10]))
	expect.Equal(t, marks[:4], history[10:14])
	if last := slices.Index(history, marks[len(marks)-1]); len(marks) > 40 || last < 1000 {
		t.Errorf("%d landmarks reach back %d commits", len(marks), last)
	}
	user.Git("update-ref", "--no-deref", "HEAD", string(history[1400]))
	expect.Equal(t, expect.Must(user.Open().Landmarks(t.Context()))[:2], []git.Commit{history[1400], history[0]})
	empty, _ := newBare(t)
	expect.Equal(t, expect.Must(empty.Landmarks(t.Context())), nil)
}

func TestKeptCommitsSurviveUntilATipContainsThem(t *testing.T) {
	t.Parallel()
	ctx, user := t.Context(), gittest.New(t)
	first, tip := user.Commit("one", nil), user.Commit("two", nil)
	user.Git("checkout", string(first))
	unmerged := user.Commit("side", nil)
	hub, hubDir := newBare(t)
	user.CopyTo(hub, tip, unmerged)

	expect.OK(t, hub.Keep(ctx, "run", first, unmerged, first))
	expect.OK(t, hub.Keep(ctx, "run/task", first))
	hubDir.Git("gc", "--prune=now")
	expect.OK(t, hub.Keep(ctx, "run", unmerged))
	expect.Equal(t, expect.Must(hub.Known(ctx, []git.Commit{tip, unmerged})), []git.Commit{unmerged})
	expect.Error(t, hub.Keep(ctx, "run", missing), string(missing))
	for _, namespace := range []string{"", "../x", "a b", "a\nb", "*"} {
		expect.Error(t, hub.Keep(ctx, namespace, first), "not a valid")
	}

	user.CopyTo(hub, tip)
	// A crash left these locks.
	hubDir.Sh("mkdir -p refs/keep/run; touch -t 200001010000 packed-refs.lock refs/keep/run/" + string(tip) + ".lock")
	expect.OK(t, hub.Release(ctx, "run", tip))
	want := []string{"refs/keep/run/" + string(tip), "refs/keep/run/" + string(unmerged), "refs/keep/run/task/" + string(first)}
	slices.Sort(want)
	expect.Equal(t, strings.Fields(hubDir.Git("for-each-ref", "--format=%(refname)")), want)
	if _, err := os.Stat(filepath.Join(hubDir.Dir, "packed-refs.lock")); err == nil {
		t.Error("the stale lock is still there")
	}
}
