package rpc

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

const shop = "shop"

// upstream is a repository that serves partial clones.
type upstream struct {
	*gittest.Repo
	w *world
}

func (w *world) upstream() upstream {
	u := upstream{gittest.New(w.t), w}
	u.Sh("git config uploadpack.allowFilter true; git config uploadpack.allowAnySHA1InWant true")
	return u
}

// grow makes commits that each replace the same two files, and returns the last.
func (u upstream) grow(name string, count int) (last git.Commit) {
	for i := range count {
		text := fmt.Sprintln(name, i, strings.Repeat("the same in every version\n", 50))
		last = u.Commit(fmt.Sprint(name, i), gittest.Files{name: text, "deep/" + name: "deep " + text})
	}
	return last
}

func (u upstream) clone(flags ...string) *gittest.Repo {
	clone := gittest.At(u.w.t, u.w.t.TempDir())
	clone.Git(append([]string{"clone", "--quiet", "file://" + u.Dir, "."}, flags...)...)
	return clone
}

func (w *world) publish(from *gittest.Repo, revision string, kin ...git.Commit) git.Commit {
	w.t.Helper()
	commit := from.Resolve(revision)
	expect.OK(w.t, w.admin.Publish(w.ctx, from.Open(), shop, commit, kin...))
	w.shelf().Git("fsck", "--strict")
	return commit
}

func (w *world) shelf() *gittest.Repo {
	return gittest.At(w.t, expect.Must(filepath.Glob(filepath.Join(w.dir, "git", "*")))[0])
}

func (w *world) cuts() []string {
	return expect.Must(pb.NewGitServiceClient(w.conn).FindCommits(w.bearing(w.admin.Token), &pb.FindCommitsRequest{Project: shop})).GetShallow()
}

func history(in *gittest.Repo, c git.Commit) string { return in.Git("rev-list", "--count", string(c)) }

// absent lists the objects that a partial clone has not downloaded.
func absent(clone, from *gittest.Repo) []string {
	const list = "git cat-file --batch-all-objects --batch-check='%(objectname)'"
	here := strings.Fields(clone.Sh(list))
	return slices.DeleteFunc(strings.Fields(from.Sh(list)), func(id string) bool { return slices.Contains(here, id) })
}

// wantOnlyDownloaded fails if a clone has gained an object that is in none of some commits.
func (u upstream) wantOnlyDownloaded(clone *gittest.Repo, absentBefore []string, revisions ...string) {
	u.w.t.Helper()
	needed, still := u.Git(append([]string{"rev-list", "--objects", "--no-walk"}, revisions...)...), absent(clone, u.Repo)
	for _, id := range absentBefore {
		if !slices.Contains(still, id) && !strings.Contains(needed, id) {
			u.w.t.Errorf("the %s %s was downloaded", u.Git("cat-file", "-t", id), id)
		}
	}
	if len(still) == 0 {
		u.w.t.Error("the clone lacks nothing")
	}
}

func TestAShallowAndAFullCloneShareAProjectInEitherOrder(t *testing.T) {
	t.Parallel()
	for _, shallowFirst := range []bool{true, false} {
		t.Run(fmt.Sprint("shallow first ", shallowFirst), func(t *testing.T) {
			w := newWorld(t)
			u := w.upstream()
			old := u.grow("a", 3)
			full := u.clone()
			cut := u.grow("b", 3)
			users := []*gittest.Repo{full, u.clone("--depth=1")}
			if shallowFirst {
				slices.Reverse(users)
			}
			worker := expect.Must(git.InitBare(w.ctx, t.TempDir()))
			workerDir := gittest.At(t, worker.CommonDir())
			var haves []git.Commit
			download := func(c git.Commit) {
				w.ok(w.admin.Download(w.ctx, worker, shop, []git.Commit{c}, haves))
				haves = append(haves, c)
				workerDir.Git("fsck", "--strict", string(c))
			}
			for _, user := range users {
				download(w.publish(user, "HEAD"))
			}
			expect.Equal(t, w.cuts(), []string{string(cut)})
			expect.Equal(t, []string{history(workerDir, old), history(workerDir, cut)}, []string{"3", "1"})

			// The full clone's work can be merged with its earlier work only once the gap is filled.
			full.Git("pull", "--quiet")
			w.publish(full, "HEAD")
			expect.Equal(t, w.cuts(), nil)
			full.Git("switch", "--quiet", "--detach", "HEAD~")
			download(full.Resolve("HEAD"))
			expect.Equal(t, history(workerDir, cut), "6")
			expect.Equal(t, workerDir.Git("rev-parse", "--is-shallow-repository"), "false")
		})
	}
}

func TestASideBranchThatForkedBeforeTheCutArrivesWhole(t *testing.T) {
	w := newWorld(t)
	u := w.upstream()
	u.grow("a", 3)
	u.Git("branch", "side")
	u.grow("b", 3)
	clone := u.clone("--depth=1")
	base := w.publish(clone, "HEAD")
	u.Git("switch", "--quiet", "side")
	u.grow("c", 2)
	u.Sh("git switch --quiet main; git merge --quiet side")

	clone.Git("fetch", "--quiet", "--depth=3")
	head := w.publish(clone, "origin/main")
	expect.Equal(t, history(w.shelf(), head), history(clone, head))
	expect.Equal(t, w.shelf().Git("merge-base", string(base), string(head)), string(base))
	clone.Git("fetch", "--quiet", "--unshallow")
	w.publish(clone, "origin/main")
	expect.Equal(t, history(w.shelf(), head), "9")
}

func TestOnlyACommitThatLacksAParentAndSaysSoBecomesACut(t *testing.T) {
	w := newWorld(t)
	u := w.upstream()
	first := u.grow("a", 2)
	w.publish(u.Repo, "HEAD")
	gap, last := u.grow("b", 1), u.grow("c", 1)
	push := func(cuts ...git.Commit) error {
		var pack bytes.Buffer
		w.ok(u.Open().Ship(w.ctx, &pack, git.Shipment{Wants: []git.Commit{last}, Cuts: []git.Commit{last}}))
		header := &pb.PushHeader{Project: shop, Commit: string(last)}
		for _, cut := range cuts {
			header.Shallow = append(header.Shallow, string(cut))
		}
		stream := expect.Must(pb.NewGitServiceClient(w.conn).Push(w.bearing(w.admin.Token)))
		// When the hub has refused already, CloseAndRecv says why.
		_ = stream.Send(&pb.PushRequest{Part: &pb.PushRequest_Header{Header: header}})
		_ = stream.Send(&pb.PushRequest{Part: &pb.PushRequest_Chunk{Chunk: pack.Bytes()}})
		_, err := stream.CloseAndRecv()
		return w.admin.Explain(err)
	}
	w.refused(push(first), codes.InvalidArgument, "damaged or incomplete")
	w.refused(push("HEAD"), codes.InvalidArgument, "not a commit id")
	expect.Equal(t, w.cuts(), nil)
	w.ok(push(first, gap, last))
	expect.Equal(t, w.cuts(), []string{string(last)})
}

func TestADownloadNeverCutsTheUsersHistory(t *testing.T) {
	w := newWorld(t)
	u := w.upstream()
	u.grow("a", 2)
	behind := u.clone()
	u.grow("b", 2)
	cut := w.publish(u.clone("--depth=1"), "HEAD")
	expect.Error(t, w.admin.Download(w.ctx, behind.Open(), shop, []git.Commit{cut}, nil), "run `git fetch`")
	expect.Equal(t, behind.Git("rev-parse", "--is-shallow-repository"), "false")
	behind.Git("fetch", "--quiet")
	w.ok(w.admin.Download(w.ctx, behind.Open(), shop, []git.Commit{cut}, nil))
}

// eachPartialClone runs a test for each kind of partial clone, given the flags that make it.
func eachPartialClone(t *testing.T, test func(w *world, u upstream, flags []string)) {
	t.Parallel()
	for _, flags := range []string{"--filter=blob:none", "--filter=tree:0", "--filter=blob:none --sparse", "--filter=tree:0 --sparse", "--filter=blob:none --depth=20 --no-single-branch"} {
		t.Run(flags, func(t *testing.T) {
			w := newWorld(t)
			test(w, w.upstream(), strings.Fields(flags))
		})
	}
}

func TestAPartialCloneSendsNoHistory(t *testing.T) {
	eachPartialClone(t, func(w *world, u upstream, flags []string) {
		u.grow("a", 3)
		u.Git("branch", "topic")
		u.grow("b", 4)
		u.Git("switch", "--quiet", "topic")
		u.grow("c", 4)
		clone := u.clone(flags...)
		before, config := absent(clone, u.Repo), clone.Sh("cat .git/config")

		head := w.publish(clone, "HEAD")
		expect.Equal(w.t, w.cuts(), []string{string(head)})
		u.wantOnlyDownloaded(clone, before, "topic")

		both := w.publish(clone, clone.Git("commit-tree", "-m", "Both", "-p", "HEAD", "-p", "origin/main", "HEAD^{tree}"))
		expect.Equal(w.t, history(w.shelf(), both), "3")
		u.wantOnlyDownloaded(clone, before, "topic", "main")

		u.grow("c", 3)
		clone.Git("pull", "--quiet")
		before = absent(clone, u.Repo)
		w.publish(clone, "HEAD")
		u.wantOnlyDownloaded(clone, before, "topic")
		expect.Equal(w.t, clone.Sh("cat .git/config"), config)
	})
}

func TestAPartialCloneSendsWhatAMergeWithItsKinNeeds(t *testing.T) {
	eachPartialClone(t, func(w *world, u upstream, flags []string) {
		u.grow("a", 3)
		u.Git("branch", "side")
		fork := u.grow("b", 3)
		clone := u.clone(flags...)
		clone.Commit("Mine", gittest.Files{"mine": "mine\n"})
		base := w.publish(clone, "HEAD")
		u.Git("switch", "--quiet", "side")
		u.grow("c", 3)
		u.Sh("git switch --quiet main; git merge --quiet side")
		clone.Git("pull", "--quiet", "--rebase")
		before := absent(clone, u.Repo)

		head := w.publish(clone, "HEAD", base)
		expect.Equal(w.t, w.shelf().Git("merge-base", string(base), string(head)), string(fork))
		u.wantOnlyDownloaded(clone, before, string(fork), "main", "side")
	})
}

func TestAPartialCloneDownloadsNoCommitThatItIsAskedAbout(t *testing.T) {
	w := newWorld(t)
	u := w.upstream()
	head := u.grow("a", 2)
	clone := u.clone("--filter=tree:0")
	later := u.grow("a", 2)
	w.publish(u.clone("--depth=1"), "HEAD")
	before, repo := absent(clone, u.Repo), clone.Open()

	w.publish(clone, "HEAD", later)
	expect.Equal(t, expect.Must(repo.Known(w.ctx, []git.Commit{later})), nil)
	_, err := repo.IsAncestor(w.ctx, head, later)
	expect.Error(t, err, string(later))
	expect.Equal(t, absent(clone, u.Repo), before)
}

func TestAPartialCloneTakesWorkOnFilesThatItLacks(t *testing.T) {
	eachPartialClone(t, func(w *world, u upstream, flags []string) {
		u.grow("untouched", 2)
		u.grow("a", 3)
		colleague := u.clone()
		base := colleague.Resolve("HEAD")
		u.grow("untouched", 1)
		u.grow("a", 2)
		clone := u.clone(flags...)
		colleague.Sh("echo more >>deep/a; git commit --quiet --all --message Work")
		work, before := w.publish(colleague, "HEAD"), absent(clone, u.Repo)

		repo := clone.Open()
		w.ok(w.admin.Download(w.ctx, repo, shop, []git.Commit{work}, expect.Must(repo.Landmarks(w.ctx))))
		expect.Must(repo.Deliver(w.ctx, "result", work))
		u.wantOnlyDownloaded(clone, before, string(base))
		clone.Sh("git fsck --strict; git gc --quiet --prune=now; git fsck --strict")
		expect.Equal(w.t, clone.Git("show", "result:deep/a"), colleague.Git("show", "HEAD:deep/a"))
	})
}
