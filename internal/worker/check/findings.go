package check

import (
	"fmt"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// Lost returns a red result when some of an agent's work is in no commit, and otherwise nil. An ignored
// source file counts only once made can say whether setup or a check has made it too, which shows that it is generated.
func Lost(leftOut []*pb.LeftOut, made func(name string) bool) *pb.CheckResult {
	var names []string
	var text strings.Builder
	advised := ""
	for _, l := range leftOut {
		if l.GetKind() == pb.LeftOutKind_LEFT_OUT_KIND_LOST || l.GetKind() == pb.LeftOutKind_LEFT_OUT_KIND_IGNORED_SOURCE && made != nil && !made(l.GetPath()) {
			names = append(names, l.GetPath())
			detail := l.GetDetail()
			if detail == advised {
				detail = ""
			}
			advised = l.GetDetail()
			fmt.Fprintf(&text, "%s\n\n", strings.TrimSpace(fmt.Sprintf("%s: %s\n%s", l.GetPath(), l.GetReason(), detail)))
		}
	}
	if len(names) == 0 {
		return nil
	}
	const shown = 3
	if len(names) > shown {
		names = append(names[:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	return &pb.CheckResult{
		Name: "all the work is committed", Detail: "in no commit: " + strings.Join(names, ", "),
		Output: text.String() + "The rest of the work is kept, and these changes may no longer be in the worktree. If the task needs one, make it again where git can commit it: " +
			"with no secret in it, outside any submodule, readable, and not ignored (correct .gitignore, or use `git add --force`). If it does not, undo or delete it. " +
			"If the task cannot be done without changing a submodule, report it as blocked.",
	}
}

// NoteIgnored tells whoever must mend a red check of the likeliest reason why it was green for them.
func NoteIgnored(leftOut []*pb.LeftOut) string {
	var names []string
	for _, l := range leftOut {
		if l.GetKind() == pb.LeftOutKind_LEFT_OUT_KIND_IGNORED || l.GetKind() == pb.LeftOutKind_LEFT_OUT_KIND_IGNORED_SOURCE {
			names = append(names, l.GetPath())
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "\n\nGit ignores these, so they are in no commit and the checks did not have them: " + strings.Join(names, ", ") +
		". If the code needs one, stop ignoring it, or have the setup command make it."
}

// None returns the red result of a commit that has code, such as source, and no check.
func None(source string) *pb.CheckResult {
	return &pb.CheckResult{
		Name: "the code has a check", Detail: "none was found for " + strings.ToValidUTF8(source, "\uFFFD"),
		Output: "Code does not land unchecked. Give the project tests and the usual way to run them for its language, " +
			"such as a \"test\" script in package.json, or else a \"test\" target in a Makefile.",
	}
}
