package git_test

import (
	"context"
	"errors"
	"os"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

func TestMergesAndTicksAreSignedWhenTheConfigurationAsks(t *testing.T) {
	user, ctx := gittest.New(t), t.Context()
	user.SignCommits()
	base := user.Commit("base", files{"plan": "[ ]"})
	onto := user.Commit("onto", files{"a": ""})
	user.Git("checkout", "--detach", string(base))
	head := user.Commit("head", files{"b": ""})
	signatures := func(from string) string {
		hub, bare := newBare(t)
		hub.ConfigFrom = from
		user.CopyTo(hub, onto, head)
		author := &pb.Author{Name: "Ada", Email: "ada@example.com"}
		merged := expect.Must(hub.Merge(ctx, onto, head, "merge", author)).Commit
		ticked := expect.Must(hub.ReplaceFiles(ctx, merged, map[string][]byte{"plan": []byte("[x]")}, "tick", author))
		return bare.Git("-c", "gpg.ssh.allowedSignersFile="+user.Dir+"/.git/signers", "log", "--topo-order", "--format=%G? %an %cn", string(base+".."+ticked))
	}
	const theirs = "\nG Tess Tess\nG Tess Tess"
	expect.Equal(t, signatures(""), "N Ada Ada\nN Ada Ada"+theirs)
	expect.Equal(t, signatures(user.Dir), "G Ada Sig\nG Ada Sig"+theirs)
	t.Setenv("GIT_CONFIG_GLOBAL", user.Dir+"/.git/config")
	expect.Equal(t, signatures(""), "G Ada Sig\nG Ada Sig"+theirs)
}

func TestASignerThatHangsIsEnded(t *testing.T) {
	t.Parallel()
	user := gittest.New(t)
	base := user.Commit("base", nil)
	user.Sh(`mkfifo .git/alive; printf '#!/bin/sh\ntrap "" TERM\nexec sleep 600 3>"%s"\n' "$PWD/.git/alive" >.git/signer; chmod +x .git/signer
		git config commit.gpgSign true; git config gpg.program "$PWD/.git/signer"`)
	repo, _ := newBare(t)
	user.CopyTo(repo, base)
	ctx, stop := context.WithCancel(t.Context())
	failed := make(chan error)
	go func() {
		_, err := repo.Recommit(ctx, expect.Must(repo.Policy(ctx, user.Dir)), base, "m", nil, base)
		failed <- err
	}()
	alive := expect.Must(os.Open(user.Dir + "/.git/alive"))
	defer alive.Close()
	stop()
	expect.Equal(t, errors.Is(<-failed, context.Canceled), true)
	_, err := alive.Read(make([]byte, 1))
	expect.Error(t, err, "EOF")
}

func TestOriginCarriesNoCredentials(t *testing.T) {
	t.Parallel()
	user := gittest.New(t)
	repo := user.Open()
	expect.Equal(t, repo.Origin(t.Context()), "")
	user.Git("config", "url.https://token@example.com/.insteadOf", "https://example.com/")
	for address, want := range map[string]string{
		"https://ann:p@ss@example.com/a@b.git?token=x": "https://example.com/a@b.git",
		"https://token@example.com/a.git":              "https://example.com/a.git",
		"https://example.com/a.git":                    "https://example.com/a.git",
		"ssh://git:secret@example.com:22/a.git":        "ssh://git@example.com:22/a.git",
		"git@example.com:org/a.git":                    "git@example.com:org/a.git",
		"./mirror":                                     user.Dir + "/mirror",
	} {
		user.Git("config", "remote.origin.url", address)
		expect.Equal(t, repo.Origin(t.Context()), want)
	}
}

func TestLFSIsRefusedUpFront(t *testing.T) {
	t.Parallel()
	user := gittest.New(t)
	const lfs = "*.psd filter=lfs diff=lfs merge=lfs -text\n"
	supported := func(commit git.Commit) error { return user.Open().CheckSupported(t.Context(), commit) }
	expect.OK(t, supported(user.Commit("plain", files{".gitattributes": "# " + lfs + "*.x filter=lfsish\n", "README": lfs})))
	expect.Error(t, supported(user.Commit("nested", files{"art/.gitattributes": lfs})), "Git LFS (filter=lfs in art/.gitattributes)")
	expect.Error(t, supported(user.Commit("top", files{".gitattributes": "*.bin filter=lfs\r\n"})), "in .gitattributes")
}
