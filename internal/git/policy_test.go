package git_test

import (
	"cmp"
	"context"
	"errors"
	"os"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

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
		_, err := repo.Recommit(ctx, expect.Must(repo.Policy(ctx, git.Source{Checkout: user.Dir})), base, "m", nil, base)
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

func TestFiltersThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	const lfs = "*.psd filter=lfs diff=lfs merge=lfs -text\r\n"
	for name, c := range map[string]struct {
		attributes, setUp string
		elsewhere         bool
		needed            []string
		refusal           string
	}{
		"none":                   {attributes: "# " + lfs},
		"one that git ignores":   {attributes: "*.ipynb filter=nbstripout\n"},
		"one that is set up":     {attributes: "*.ipynb filter=nbstripout\n", setUp: "nbstripout", elsewhere: true, needed: []string{"nbstripout"}},
		"LFS":                    {attributes: lfs, setUp: "lfs", needed: []string{"lfs"}},
		"LFS, not installed":     {attributes: lfs, refusal: "git lfs install"},
		"LFS through a hub":      {attributes: lfs, setUp: "lfs", elsewhere: true, refusal: "local worker"},
		"encryption, and no key": {attributes: "* filter=git-crypt\n", refusal: `filter "git-crypt"`},
	} {
		t.Run(name, func(t *testing.T) {
			user := gittest.New(t)
			head := user.Commit("base", files{"deep/.gitattributes": c.attributes, "README": lfs})
			user.Git("config", "filter."+cmp.Or(c.setUp, "unused")+".clean", "cat")
			needed, err := user.Open().UsableFilters(t.Context(), head, c.elsewhere)
			if c.refusal != "" {
				expect.Error(t, err, c.refusal)
				return
			}
			expect.OK(t, err)
			expect.Equal(t, needed, c.needed)
		})
	}
}
