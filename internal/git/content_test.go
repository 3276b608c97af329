package git_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

func TestDiffIgnoresTheUsersSettings(t *testing.T) {
	user := gittest.New(t)
	base, head := user.Commit("one", files{"é": "a\n\nb\n"}), user.Commit("two", files{"é": "a\n\nc\n"})
	hub, _ := newBare(t)
	user.CopyTo(hub, head)
	home := gittest.At(t, t.TempDir())
	const settings = "[color]\nui=always\n[diff]\nnoprefix\nexternal=false\ncontext=0\nsuppressBlankEmpty\n[core]\nquotePath\npager=false\n"
	home.Write(files{"git/attributes": "* -diff", "config": settings})
	user.Sh("cat '" + home.Dir + "/config' >>.git/config")
	t.Setenv("XDG_CONFIG_HOME", home.Dir)
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(home.Dir, "config"))
	t.Setenv("GIT_DIFF_OPTS", "-u0")
	for _, repo := range []*git.Repo{hub, user.Open()} {
		var diff strings.Builder
		expect.OK(t, repo.Diff(t.Context(), &diff, base, head))
		_, body, _ := strings.Cut(diff.String(), "\n--- ")
		expect.Equal(t, body, "a/é\n+++ b/é\n@@ -1,3 +1,3 @@\n a\n \n-b\n+c\n")
	}
	expect.Error(t, hub.Diff(t.Context(), &strings.Builder{}, base, missing), "bad object")
}

func TestChangesNameEveryFile(t *testing.T) {
	t.Parallel()
	user := gittest.New(t)
	base := user.Commit("one", files{"edit": "a", "old": "moved"})
	user.Sh("mv old 'new\nline'")
	var got []string
	for _, c := range expect.Must(user.Open().Changes(t.Context(), base, user.Commit("two", files{"edit": "b"}))) {
		got = append(got, c.GetStatus()+" "+c.GetPath())
	}
	expect.Equal(t, got, []string{"modified edit", "added new\nline", "deleted old"})
}

func TestOnlyAddedConflictMarkersCount(t *testing.T) {
	t.Parallel()
	user := gittest.New(t)
	const conflict = "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"
	base := user.Commit("one", files{"fixture": conflict, "mended": conflict})
	head := user.Commit("two", files{
		"fixture": conflict + "more\n", "mended": "a\n", "heading": "Install\n=======\n", "banner": "<<<<<<<<<<<<<<<<hi\n",
		"left": conflict, "d/half*": strings.Repeat("x", 1<<17) + "\n>>>>>>>\r\n", "long": strings.Repeat("<", 32) + " ours\n",
	})
	expect.Equal(t, expect.Must(user.Open().ConflictMarkers(t.Context(), base, head)), []string{"d/half*", "left", "long"})
}

func TestDescribe(t *testing.T) {
	t.Parallel()
	ctx, user := t.Context(), gittest.New(t)
	base := user.Commit("base", files{"a": "a\n"})
	first, same := user.Commit("feat: one\n\nWhy, at 100%.", files{"a": "b\n"}), user.Commit("empty", nil)
	hub, _ := newBare(t)
	user.CopyTo(hub, same)

	described := expect.Must(hub.Describe(ctx, first, same, base, first))
	expect.Equal(t, described[first].Message, "feat: one\n\nWhy, at 100%.")
	expect.Equal(t, described[first].Parents, []git.Commit{base})
	expect.Equal(t, described[first].Author.GetName()+" "+described[first].Author.GetEmail(), "Tess tess@example.com")
	expect.Equal(t, []bool{described[first].SameTree(described[same]), described[first].SameTree(described[base])}, []bool{true, false})

	var since []git.Commit
	for _, d := range expect.Must(hub.DescribeSince(ctx, same, base)) {
		since = append(since, d.Commit)
	}
	expect.Equal(t, since, []git.Commit{first, same})
	expect.Equal(t, len(expect.Must(hub.DescribeSince(ctx, first, same))), 0)

	_, err := hub.Describe(ctx, missing)
	expect.Error(t, err, string(missing))
	_, err = hub.IsAncestor(ctx, missing, base)
	expect.Error(t, err, string(missing))
}

func TestReplaceFilesChangesOnlyThoseBytes(t *testing.T) {
	t.Parallel()
	ctx, user := t.Context(), gittest.New(t)
	user.Sh("mkdir p; echo '[ ]' >'p/a,b.md'; chmod +x p/*; ln -s p link")
	parent := user.Commit("one", files{".gitattributes": "* text=auto", "other": "o"})
	hub, hubDir := newBare(t)
	user.CopyTo(hub, parent)

	child := expect.Must(hub.ReplaceFiles(ctx, parent, map[string][]byte{"p/a,b.md": []byte("[x]\r\n"), "new": nil}, "tick", nil))
	expect.Equal(t, hubDir.Git("diff", "--summary", "--name-status", string(parent), string(child)), "A\tnew\nM\tp/a,b.md")
	expect.Equal(t, hubDir.Git("ls-tree", "--format=%(objectmode)", string(child), "p/a,b.md"), "100755")
	expect.Equal(t, hubDir.Git("show", string(child)+":p/a,b.md"), "[x]\r")
	expect.Equal(t, expect.Must(hub.ReplaceFiles(ctx, parent, map[string][]byte{"other": []byte("o")}, "tick", nil)), parent)
	for _, path := range []string{"../x", ".git/config", "link", "p", "other/x"} {
		_, err := hub.ReplaceFiles(ctx, parent, map[string][]byte{path: []byte("x")}, "tick", nil)
		expect.Error(t, err, path)
	}
}

func TestFilesAreTheCommittedBytes(t *testing.T) {
	t.Parallel()
	ctx, user := t.Context(), gittest.New(t)
	user.Sh("mkdir p; ln -s /etc/passwd p/link")
	want := files{"p/a": "$Format:%H$\r\n", "p/q/empty": "", "s*": "\x00\n\n"}
	user.Write(files{".gitattributes": "p/* export-ignore export-subst", "sibling": "s"})
	head := user.Commit("one", want)

	root, got := expect.Must(user.Open().Files(ctx, head, "p/", "s*", "absent")), files{}
	expect.OK(t, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			got[path] = string(expect.Must(fs.ReadFile(root, path)))
		}
		return err
	}))
	expect.Equal(t, got, want)
	expect.Equal(t, string(expect.Must(fs.ReadFile(expect.Must(user.Open().Files(ctx, head, ".")), "sibling"))), "s")

	big := user.Sh(`blob=$(head -c 1048576 /dev/zero | git hash-object -w --stdin)
		git commit-tree -m big $(for i in $(seq 65); do printf '100644 blob %s\t%s\n' $blob $i; done | git mktree)`)
	if _, err := user.Open().Files(ctx, git.Commit(big), "."); !errors.Is(err, git.ErrTooLarge) {
		t.Errorf("got %v, want ErrTooLarge", err)
	}
}
