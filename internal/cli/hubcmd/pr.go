package hubcmd

import (
	"context"

	"github.com/spf13/pflag"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// pullRequest is what --pr asks for.
type pullRequest struct {
	// taken are the remote's branches that --fresh must not choose.
	taken []string
}

func (p *pullRequest) register(*pflag.FlagSet) {}

// prepare finds what would stop the pull request, before any agent is paid.
func (p *pullRequest) prepare(context.Context, *execution) error { return nil }

// publish pushes a run's branch and opens or updates its pull request, if that was asked for
// and the run has earned it. It returns the URL, or "". result may be added to.
func (p *pullRequest) publish(ctx context.Context, e *execution, run *pb.Run, result *pb.RunResult, closing string) (string, error) {
	return "", nil
}
