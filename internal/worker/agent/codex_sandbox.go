package agent

import (
	"context"
	"strings"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/lazy"
)

// The modes of Codex's sandbox.
const (
	codexReadOnly       = "read-only"
	codexWorkspaceWrite = "workspace-write"
	codexFullAccess     = "danger-full-access"
)

// codexSandboxMode never lets a judge write, whatever the user's settings allow.
func codexSandboxMode(a *attempt) string {
	switch {
	case a.kind.OnlyReads():
		return codexReadOnly
	case a.own.unsandboxed:
		return codexFullAccess
	default:
		return codexWorkspaceWrite
	}
}

// codexSandboxError tells a sandbox that cannot start from other trouble, such as a version that lacks the command.
var codexSandboxError = lazy.Compile(`(?i)bwrap|bubblewrap|namespace|landlock|seccomp|sandbox-exec|sandbox_apply`)

// tryCodexSandbox runs a command with no model. Where the sandbox cannot start, Codex itself
// carries on: every command fails, and a judge gives its verdict on files that it could not read.
func tryCodexSandbox(ctx context.Context, a *attempt) *pb.Failure {
	if codexSandboxMode(a) == codexFullAccess {
		return nil
	}
	// A sandbox that cannot start says so at once. Any other trouble is left for the job to meet.
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	said, code, _ := a.ask(ctx, "sandbox", "-c", "sandbox_mode="+codexReadOnly, "--", "true")
	if code == 0 || !codexSandboxError.MatchString(said) {
		return nil
	}
	instead := `set sandbox_mode = "` + codexFullAccess + `" in its config.toml, and choose another agent with --reviewer`
	if a.own.unsandboxed {
		instead = "choose another agent with --reviewer, since a judge has to be read-only"
	}
	return outOfService("Codex's sandbox cannot start on this worker, so it can run no command: allow user namespaces "+
		"(on Ubuntu 24.04, install bubblewrap and load its AppArmor profile bwrap-userns-restrict), or %s. It said: %s", instead, strings.TrimSpace(said))
}
