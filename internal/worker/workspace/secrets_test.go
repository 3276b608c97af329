package workspace_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/worker/mask"
	"github.com/felloe-hq/felloe/internal/worker/workspace"
)

const (
	known   = "Zq81-mV7x-Lk29-Pw40"
	shaped  = "gh" + "p_" + "Wd4Kq9Zt2Xb7Nm1Vc8" + "Rj5Hs3Lf6Yp0Gu2Ea9"
	removed = "FELLOE_REMOVED_SECRET"
)

func (s slot) secretWork(start, base git.Commit) workspace.Work {
	work, masker := s.work(start, base), mask.New(known)
	work.Secrets, work.Message.Mask = masker.Detector, masker.Text
	return work
}

// wantNoSecret looks at all that an upload of a commit would carry.
func (s slot) wantNoSecret(t *testing.T, commit git.Commit) {
	t.Helper()
	if log := s.bare.Git("log", "--patch", "--text", "-m", string(commit)); strings.Contains(log, known) || strings.Contains(log, shaped) {
		t.Errorf("the history holds a secret:\n%s", log)
	}
}

func TestASecretIsTakenOutAndAllAroundItIsKept(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for name, c := range map[string]struct{ agent, file, content, place string }{
		"a known value":     {"echo \"key = '$K'\" >>a; echo more >>a", "a", "a\nkey = '@'\nmore", "a:2"},
		"a shape":           {"echo \"$S\" >n; chmod +x n", "n", "@", "n:1"},
		"lines in a row":    {"printf '%s\\n' one $K $S >n", "n", "one\n@\n@", "n:2"},
		"committed":         {"echo $K >n; git add n; git commit -qm \"Use $S\"", "n", "@", "n:1"},
		"a binary file":     {"printf '\\0%s\\0' $S >n", "n", "\x00@\x00", "n:1"},
		"a link":            {"ln -s $K n", "n", "@", "n:1"},
		"a name":            {"mkdir $S; echo x >$S/n", removed + "/n", "x", removed + "/n"},
		"an unmended round": {"echo " + removed + " >n", "n", "@", "n:1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := p.slotAt(t, p.base)
			s.agent.Sh("K=" + known + " S=" + shaped + "; echo other >other; " + c.agent)
			work, before := s.secretWork(p.base, p.base), s.agent.Sh(listing)
			for kind, collected := range map[string]workspace.Collected{
				"BY_RULE ": expect.Must(s.Checkpoint(t.Context(), work, false)), "LOST ": expect.Must(s.Commit(t.Context(), work)),
			} {
				s.wantNoSecret(t, collected.Commit)
				expect.Equal(t, leftOut(collected), []string{kind + c.place})
				expect.Equal(t, s.bare.Git("show", string(collected.Commit)+":other", string(collected.Commit)+":"+c.file), "other\n"+strings.ReplaceAll(c.content, "@", removed))
			}
			expect.Equal(t, s.agent.Sh(listing), before)
		})
	}
}

func TestFilesWhoseNamesDifferOnlyInASecretAreBothKept(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := p.slotAt(t, p.base)
	s.agent.Write(files{known: "one", shaped: "two"})
	expect.Equal(t, s.changed(p.base, expect.Must(s.Commit(t.Context(), s.secretWork(p.base, p.base))).Commit), "A "+removed+" A "+removed+"_")
}

func TestWhatTheBaseOrAPersonPutThereIsNotTheAgentsSecret(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	base := p.Commit("fixtures", files{"compose.yml": "password: " + known + "\n"})
	byHand := p.Commit("by hand", files{"fixture": shaped + "\n"})
	s := p.slotAt(t, byHand)
	s.agent.Sh("git mv compose.yml moved.yml; echo 'connect(" + known + ")' >test.py; echo more >>fixture")
	collected := expect.Must(s.Commit(t.Context(), s.secretWork(byHand, base)))
	expect.Equal(t, leftOut(collected), nil)
	expect.Equal(t, s.bare.Git("show", string(collected.Commit)+":test.py", string(collected.Commit)+":fixture"), "connect("+known+")\n"+shaped+"\nmore")
}

func TestWorkGoesBackUntilWhatStandsForASecretIsGone(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := p.slotAt(t, p.base)
	s.agent.Write(files{"n": shaped})
	start := expect.Must(s.Checkpoint(t.Context(), s.secretWork(p.base, p.base), false)).Commit
	expect.OK(t, s.Prepare(t.Context(), start))
	expect.Equal(t, leftOut(expect.Must(s.Commit(t.Context(), s.secretWork(start, p.base)))), []string{"LOST n:1"})
	s.agent.Write(files{"n": "getenv"})
	expect.Equal(t, leftOut(expect.Must(s.Commit(t.Context(), s.secretWork(start, p.base)))), nil)
}

func TestHooksPutNoSecretInACommit(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		agent, hook, script string
		left                []string
	}{
		"one that stages a secret":      {"work", "pre-commit", "echo " + known + " >made; git add made", []string{"LOST made:1"}},
		"one that passes":               {shaped, "pre-commit", "true", []string{"LOST n:1"}},
		"one that refuses the stand-in": {shaped, "pre-commit", "! grep -q " + removed + " n", []string{"LOST n:1"}},
		"one that edits the message":    {"work", "commit-msg", "echo " + shaped + ` >>"$1"`, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			hook := filepath.Join(p.Dir, ".git/hooks", c.hook)
			expect.OK(t, os.MkdirAll(filepath.Dir(hook), 0o700))
			p.Sh("cat >'" + hook + "' <<'E'\n#!/bin/sh\n" + c.script + "\nE\nchmod +x '" + hook + "'")
			s := p.slotAt(t, p.base)
			s.agent.Write(files{"n": c.agent})
			collected := expect.Must(s.Commit(t.Context(), s.secretWork(p.base, p.base)))
			s.wantNoSecret(t, collected.Commit)
			expect.Equal(t, leftOut(collected), c.left)
		})
	}
}
