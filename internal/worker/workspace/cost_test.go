package workspace_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/felloe-hq/felloe/internal/git/gittest"
	"github.com/felloe-hq/felloe/internal/worker/workspace"
)

func TestAnOrdinaryJobStartsFewProcesses(t *testing.T) {
	p := newProject(t)
	s := p.slotAt(t, p.task)
	bin := t.TempDir()
	counter := fmt.Sprintf("#!/bin/sh\nprintf . >>'%s/count'\nexec '%s' \"$@\"\n", bin, must(exec.LookPath("git")))
	ok(t, os.WriteFile(filepath.Join(bin, "git"), []byte(counter), 0o700))
	t.Setenv("PATH", bin)

	ok(t, s.Prepare(t.Context(), p.base))
	must(s.MergeIn(t.Context(), p.base))
	s.agent.Write(files{"new": "new"})
	must(s.Commit(t.Context(), workspace.Work{Start: p.base, Base: p.base, Exclude: []string{"plan"}}))
	equal(t, len(must(os.ReadFile(filepath.Join(bin, "count")))), 8)
}

func BenchmarkJobAmong5000Files(b *testing.B) {
	user, tree := gittest.New(b), files{}
	for i := range 5000 {
		tree[fmt.Sprintf("d%d/f%d", i/50, i)] = fmt.Sprintln(i)
	}
	tip := user.Commit("base", tree)
	clone := must(workspace.Open(b.Context(), b.TempDir()))
	user.CopyTo(clone.Repo(), tip)
	w := clone.Slot(0)
	ok(b, w.Prepare(b.Context(), tip))
	var preparing time.Duration
	for b.Loop() {
		started := time.Now()
		ok(b, w.Prepare(b.Context(), tip))
		preparing += time.Since(started)
		gittest.At(b, w.Dir()).Write(files{"d0/f0": string(tip)})
		tip = must(w.Commit(b.Context(), workspace.Work{Start: tip, Base: tip}))
	}
	b.ReportMetric(preparing.Seconds()*1000/float64(b.N), "prepare-ms/op")
}
