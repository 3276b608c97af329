package hub

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// ListWorkers reads the connected workers that could serve one of the caller's projects.
func (h *Hub) ListWorkers(ctx context.Context, _ *pb.ListWorkersRequest) (*pb.ListWorkersResponse, error) {
	res, who := &pb.ListWorkersResponse{}, Caller(ctx)
	return res, h.store.View(func(tx *store.Tx) error {
		busy, _ := tx.Load()
		for _, s := range h.fleet.available() {
			worker := workerSeenBy(who, s.worker, tx.Run(s.worker.GetRunId()))
			if worker == nil {
				continue
			}
			status := &pb.WorkerStatus{Worker: worker, Busy: int32(busy[s.id])}
			for _, name := range worker.GetAgents() {
				if r, resting := h.fleet.restOf(restingAgent{s.id, name}); resting {
					status.Rests = append(status.Rests, &pb.AgentRest{
						Agent: name, Reason: r.reasonFor(who.GetProjects()...), Until: timestamppb.New(r.until), OutOfService: r.outOfService,
					})
				}
			}
			res.Workers = append(res.Workers, status)
		}
		slices.SortFunc(res.Workers, func(a, b *pb.WorkerStatus) int { return cmp.Compare(a.GetWorker().GetName(), b.GetWorker().GetName()) })
		return nil
	})
}

// workerSeenBy names no project that is out of who's reach, and is nil for a worker that serves only such. only is the run that it keeps to, if any.
func workerSeenBy(who *pb.Identity, worker *pb.Worker, only *pb.Run) *pb.Worker {
	if worker.GetRunId() != "" && !workflow.Reaches(who, only.GetProject()) {
		return nil
	}
	seen := proto.CloneOf(worker)
	seen.Projects = slices.DeleteFunc(seen.Projects, func(project string) bool { return !workflow.Reaches(who, project) })
	if len(seen.GetProjects()) == 0 && len(worker.GetProjects()) > 0 {
		return nil
	}
	return seen
}
