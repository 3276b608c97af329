package check

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// Run runs a selection in order, up to the first check that is red, in a worktree that is set up.
// A red check is no error: that means a cancelled context or a fault of this machine.
//
// A check that fails gets a second try. So that nothing the first left can decide it, the
// worktree is reset, and the commands before it, which may have built what it needs, run again.
func Run(ctx context.Context, j Job, selected Selection) (*pb.CheckRun, error) {
	tries := make([]tries, len(selected.Checks))
	for i := 0; i < len(tries); i++ {
		c, t := selected.Checks[i], &tries[i]
		if t.dropped || t.result != nil && (c.GetHttp() != nil && t.result.GetPassed() || t.final) {
			continue
		}
		if err := j.try(ctx, c, t); err != nil {
			return nil, fmt.Errorf("run the check %q: %w", job.CheckName(c.Check), err)
		}
		switch {
		case t.result.GetPassed():
		case c.OnTrial || c.Unproven && t.notFound && j.lacksProgram(ctx, c.Check):
			t.dropped = true
		case t.final && !selected.PastRed:
			return selected.account(tries[:i+1]), ctx.Err()
		case t.final:
		case c.GetHttp() != nil:
			i--
		default:
			if failed, err := j.Reset(ctx); err != nil {
				return nil, err
			} else if failed != nil {
				// With no second try, the first one stands.
				return selected.account(tries[:i+1]), nil
			}
			i = -1
		}
	}
	return selected.account(tries), ctx.Err()
}

// tries is what is known of one check so far.
type tries struct {
	result, firstFailure *pb.CheckResult
	// final is set when a failure stands, and dropped when it takes the check out of the run.
	final, dropped, notFound bool
	// plain is set when the next try is a last one, with its tests not watched.
	plain bool
	// idempotencyKey is shared by the tries, so that a server acts on them once.
	idempotencyKey string
}

// exitNotFound is the shell's status for a program that is not there.
const exitNotFound = 127

func (j Job) try(ctx context.Context, c Selected, t *tries) (err error) {
	name, started, activity := job.CheckName(c.Check), time.Now(), "check: "
	if t.result != nil {
		activity = "check again: "
	}
	j.announce(activity + name)
	var o outcome
	if t.idempotencyKey = cmp.Or(t.idempotencyKey, rand.Text()); c.GetHttp() != nil {
		o, err = j.call(ctx, c.GetHttp(), t.idempotencyKey)
	} else {
		o, err = j.watched(ctx, c.Check, t.plain || j.earlier(c.Check).Unwatched)
	}
	if t.plain {
		// The watched tries have named the failing tests.
		if t.final = !o.passed; o.passed {
			t.result = o.result(name, started)
			j.announce("it passes only when its tests are not watched, so it gives no result for each")
		}
		return err
	}
	t.result, t.notFound = o.result(name, started), o.exit == exitNotFound
	if !o.passed {
		var base Seen
		if i := slices.IndexFunc(j.RedBase, func(s Seen) bool { return job.SameCheck(s.Check, c.Check) }); i >= 0 {
			base = j.RedBase[i]
		}
		nameFailures(t.result, o.tests.Tests, base, func(suite string) bool {
			return slices.ContainsFunc(j.Changes, func(change *pb.FileChange) bool {
				return change.GetPath() == suite || path.Dir(change.GetPath()) == suite
			})
		})
	}
	switch {
	case !t.result.GetPassed():
		t.plain = !o.timedOut && t.firstFailure != nil && c.GetHttp() == nil && j.mayDisturb(c.Check, o)
		t.final, t.firstFailure = o.timedOut || t.firstFailure != nil && !t.plain, t.result
	case t.firstFailure != nil:
		t.result = proto.CloneOf(t.firstFailure)
		t.result.FailedTests = nil
		t.result.Passed, t.result.Flaky, t.result.Detail = true, true, t.result.GetDetail()+", then passed"
	}
	return err
}

// lacksProgram reports whether a check's own program is missing here, and not one that the project's scripts call.
func (j Job) lacksProgram(ctx context.Context, c *pb.Check) bool {
	program, _, _ := strings.Cut(c.GetCommand(), " ")
	return !strings.ContainsAny(program, "/=(") && j.Lacks(ctx, program)
}

// SameFailure reports whether the same check failed in the same way. other may be nil.
func SameFailure(failed, other *pb.CheckResult) bool {
	return other != nil && failed.GetName() == other.GetName() && failed.GetDetail() == other.GetDetail() &&
		job.MayLackProgram(failed) == job.MayLackProgram(other) && job.MissingProgram(failed.GetOutput()) == job.MissingProgram(other.GetOutput())
}

// Lacks reports whether the job's commands cannot find a program.
func (j Job) Lacks(ctx context.Context, program string) bool {
	o, err := j.command(ctx, "command -v "+vocab.ShellQuote(program), nil, nil)
	return err == nil && !o.passed
}
