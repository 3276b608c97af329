package web

import (
	"context"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

type workersView struct {
	frame
	Workers []workerRow
	// Lost has the jobs of each worker that is.
	Lost        [][]*pb.Job
	Busy, Slots int32
	Local       bool
}

type workerRow struct {
	*pb.WorkerStatus
	// Load has a task for each slot.
	Load progress
}

func loadWorkers(ctx context.Context, v *visit) (view, error) {
	res, err := v.hub.ListWorkers(ctx, &pb.ListWorkersRequest{})
	if err != nil {
		return nil, err
	}
	shown := &workersView{frame: v.frame("workers", "workers", "Workers"), Local: v.config.Local}
	for _, status := range res.GetWorkers() {
		busy, slots := status.GetBusy(), status.GetWorker().GetSlots()
		shown.Workers = append(shown.Workers, workerRow{status, progress{Total: int(slots), Active: int(busy)}})
		shown.Busy, shown.Slots = shown.Busy+busy, shown.Slots+slots
	}
	for _, j := range res.GetLostJobs() {
		if last := len(shown.Lost) - 1; last >= 0 && shown.Lost[last][0].GetWorkerId() == j.GetWorkerId() {
			shown.Lost[last] = append(shown.Lost[last], j)
		} else {
			shown.Lost = append(shown.Lost, []*pb.Job{j})
		}
	}
	return shown, nil
}
