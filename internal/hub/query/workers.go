package query

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/dispatch"
	"github.com/felloe-hq/felloe/internal/hub/access"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// ListWorkers reads the connected workers that could serve one of the caller's projects, and those projects' jobs whose worker is lost.
func (v *Views) ListWorkers(ctx context.Context, _ *pb.ListWorkersRequest) (*pb.ListWorkersResponse, error) {
	res, who := &pb.ListWorkersResponse{}, access.Caller(ctx)
	return res, v.Store.View(func(tx *store.Tx) error {
		busy, _ := tx.Load()
		connected := v.Fleet.Heard()
		for _, j := range v.Fleet.LostJobs() {
			if workflow.Reaches(who, projectOfRun(tx, j.GetRunId())) {
				res.LostJobs = append(res.LostJobs, j)
			}
		}
		for _, w := range connected.Workers {
			worker := workerSeenBy(who, w.Self, projectOfRun(tx, w.Self.GetRunId()))
			if worker == nil {
				continue
			}
			status := &pb.WorkerStatus{Worker: worker, Busy: int32(busy[w.ID])}
			for _, rest := range connected.Rests(&w) {
				if rest.RunID == "" || workflow.Reaches(who, projectOfRun(tx, rest.RunID)) {
					status.Rests = append(status.Rests, restSeenBy(who, rest))
				}
			}
			res.Workers = append(res.Workers, status)
		}
		slices.SortFunc(res.Workers, func(a, b *pb.WorkerStatus) int { return cmp.Compare(a.GetWorker().GetName(), b.GetWorker().GetName()) })
		return nil
	})
}

// workerSeenBy names no project that is out of who's reach, and is nil for a worker that serves only such. runProject is that of the run that it keeps to, if any.
func workerSeenBy(who *pb.Identity, worker *pb.Worker, runProject string) *pb.Worker {
	if worker.GetRunId() != "" && !workflow.Reaches(who, runProject) {
		return nil
	}
	seen := proto.CloneOf(worker)
	seen.Projects = slices.DeleteFunc(seen.Projects, func(project string) bool { return !workflow.Reaches(who, project) })
	if len(seen.GetProjects()) == 0 && len(worker.GetProjects()) > 0 {
		return nil
	}
	return seen
}

func restSeenBy(who *pb.Identity, rest dispatch.Rest) *pb.AgentRest {
	seen := &pb.AgentRest{Agent: rest.Agent, RunId: rest.RunID, Reason: rest.ReasonFor(who.GetProjects()...), OutOfService: rest.Kind == dispatch.OutOfService}
	if !rest.Until.IsZero() {
		seen.Until = timestamppb.New(rest.Until)
	}
	return seen
}
