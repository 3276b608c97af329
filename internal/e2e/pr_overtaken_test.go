package e2e

import (
	"testing"

	"github.com/felloe-hq/felloe/internal/forge/forgetest"
)

func TestPRFollowRedoesAFixThatARewriteDroppedAndTellsOfOneThatMissedTheMerge(t *testing.T) {
	slow(t)
	f := newFollowed(t)
	f.agent(`implement:review) hold first; behave ;;
		implement:review-3) hold last; behave ;;`)
	p := f.following()
	f.forge.Add(1, forgetest.Note{Author: forgetest.Writer, Body: "Add a flag"})
	atWork := f.held("first", p)
	f.forge.Git("update-ref", "refs/heads/"+branch, f.forge.Git("commit-tree", "-m", "Squashed", "-p", "main", branch+"^{tree}"))
	atWork.release()
	p.exit(4).says("rewritten")

	f.Git("fetch", "--quiet", "origin", "+"+branch+":"+branch)
	p = f.following()
	wantText(t, f.awaitReplies(p, 2)[1].Body, "Addressed in "+f.forge.Git("log", "-1", "--format=%H", branch, "--", "task-review-2.txt")+".")

	f.forge.Add(1, forgetest.Note{Author: forgetest.Writer, Body: "And another"})
	atWork = f.held("last", p)
	pull := f.forge.onlyPull(t)
	pull.State, pull.Commit = "merged", f.forge.Git("rev-parse", branch)
	f.forge.Set(pull)
	atWork.release()
	warnings := p.result(0).GetWarnings()
	wantText(t, warnings[len(warnings)-2], "merged without the work of task review-3")
	wantText(t, f.replies()[2].Body, "> And another", "merged before a fix")
}

func TestPRFollowGetsRidOfABlockedMerge(t *testing.T) {
	slow(t)
	f := newFollowed(t)
	f.agent(`fix:update*) report blocked 'Cannot resolve' ;;`)
	p := f.following()
	f.colleague(f.forge.Dir, "main", files{"task-1.txt": "main's\n"})
	p.exit(4)
	f.follow().exit(4)
	wantEqual(t, "the notices of one block", len(f.replies()), 1)

	// Their push takes its place, and resolves nothing.
	f.colleague(f.forge.Dir, branch, files{"theirs.txt": "theirs\n"})
	wantText(t, f.follow().result(4).GetError().GetMessage(), "task update-3 is blocked")
	f.wantCalls("implement:1 review:1 final: fix:update fix:update final: fix:update-3")

	f.hub("revert", "update-3").ok()
	p = f.following()
	f.end(p, "merged")
	wantEqual(t, "the status", p.result(0).GetStatus(), "success")
}
