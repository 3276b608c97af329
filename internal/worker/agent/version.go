package agent

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/lazy"
)

var versionNumber = lazy.Compile(`\d+\.\d+\.\d+`)

// older reports whether the first version number in a text is below another. With none it is not.
func older(text, than string) bool {
	parts := func(version string) (numbers []int) {
		for part := range strings.SplitSeq(version, ".") {
			n, _ := strconv.Atoi(part)
			numbers = append(numbers, n)
		}
		return numbers
	}
	version := versionNumber.FindString(text)
	return version != "" && slices.Compare(parts(version), parts(than)) < 0
}

// version returns the line in which a built-in agent's program gives its version.
func (a *attempt) version(ctx context.Context) (string, *pb.Failure) {
	said, code, failure := a.ask(ctx, "--version")
	if failure != nil {
		return "", failure
	}
	if code != 0 {
		return "", agentFailed("%s --version failed with exit status %d: install it again with `npm install -g %s`. It said: %s", a.agent.command[0], code, a.agent.npm, said)
	}
	for line := range strings.Lines(said) {
		if line = strings.TrimSpace(line); versionNumber.MatchString(line) && !strings.Contains(strings.ToLower(line), "warning") {
			return line, nil
		}
	}
	return "", nil
}

// upgrade is the advice for a version that is older than the tested one, and else empty.
func (p preset) upgrade(version string) string {
	if !older(version, p.tested) {
		return ""
	}
	return fmt.Sprintf("%s %s is older than the tested %s: upgrade it with `npm install -g %s@latest`", p.title, versionNumber.FindString(version), p.tested, p.npm)
}

// blameVersion is for a program that failed before it began a session, as one does at an option
// that it does not know yet. If it is old, no retry will do better, and the task is not at fault.
func (a *attempt) blameVersion(ctx context.Context, failure *pb.Failure) *pb.Failure {
	if a.agent.tested == "" {
		return failure
	}
	version, _ := a.version(ctx)
	if advice := a.agent.upgrade(version); advice != "" {
		return outOfService("%s. %s", advice, failure.GetMessage())
	}
	return failure
}
