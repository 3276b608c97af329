package hubcmd

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/report"
)

func workersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "workers", Short: "List the connected workers, and those that are lost with a job", Example: "  hub workers", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	return connected(cmd, func(ctx context.Context, hub *connection, _ []string) error {
		res, err := hub.ListWorkers(ctx, &pb.ListWorkersRequest{})
		// After the table, and apart from it, since JSON is a list of the connected ones.
		defer func() {
			for _, j := range res.GetLostJobs() {
				cli.Say("worker %s is lost with the job %q of %s: unless it comes back, that is offered again at %s",
					j.GetWorkerName(), report.JobName(j), cmp.Or(j.GetTaskId(), j.GetRunId()), j.GetLostUntil().AsTime().Local().Format(time.DateTime))
			}
		}()
		return printList(res.GetWorkers(), err, *asJSON, []string{"WORKER", "BUSY", "AGENTS", "LABELS", "VERSION", "RESTING"}, func(status *pb.WorkerStatus) []string {
			w := status.GetWorker()
			var rests []string
			for _, rest := range status.GetRests() {
				until := "it is mended"
				if rest.GetUntil() != nil {
					until = rest.GetUntil().AsTime().Local().Format(time.DateTime)
				}
				rests = append(rests, fmt.Sprintf("%s until %s: %s", report.RestScope(rest), until, rest.GetReason()))
			}
			return []string{
				w.GetName(), fmt.Sprintf("%d/%d", status.GetBusy(), w.GetSlots()), strings.Join(w.GetAgents(), ","), strings.Join(w.GetLabels(), ","),
				w.GetVersion(), strings.Join(rests, "; "),
			}
		})
	})
}
